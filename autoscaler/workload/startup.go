package workload

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/promapi"
)

// longestStartup is the longest that a pod is taken to start. One that seems to take longer became ready a second time.
const longestStartup = time.Hour

// readStartups reads how long each pod took until it was first ready. A pod that never was has no such time.
func (r *reader) readStartups(ctx context.Context) error {
	if r.options.HasStartup {
		return nil
	}

	h, span := r.history, r.kept()
	h.ReadyLags = slices.Sorted(slices.Values(h.readyLags()))

	const hoursOfAPage = 48

	// Each point looks back as far as the one before it, so no sample is missed and none is read twice.
	every := min(time.Hour, span.End.Sub(span.Start)+span.Step)
	span = promapi.Range{Start: span.Start.Add(span.End.Sub(span.Start) % every), End: span.End, Step: every, Page: hoursOfAPage}

	query, err := r.useOfPods(ctx, queryStartup, func() string { return r.startup(h.Start.Add(-h.Step), every) })
	if err != nil {
		return err
	}

	var answer []promapi.Series

	// The user's query may give one time for all pods, which it then has at the end.
	if r.options.replaces(queryStartup) {
		answer, err = r.over(ctx, query, promapi.Range{Start: span.End, End: span.End, Step: every})
	}

	if err == nil && (len(answer) != 1 || answer[0].Labels.Has("pod") || answer[0].Labels.Has(exported+"pod")) {
		answer, err = r.over(ctx, query, span)
	}

	for _, series := range answer {
		if seconds := series.Values[0]; seconds >= 0 && seconds <= longestStartup.Seconds() {
			h.Startups = append(h.Startups, time.Duration(math.Round(seconds))*time.Second)
		}
	}

	slices.Sort(h.Startups)

	return err
}

// startup gives, for each pod that was created since a time, the seconds until it was first ready within a window.
func (t *target) startup(since time.Time, window time.Duration) string {
	return fmt.Sprintf("min by (%s, uid) (min_over_time(%s[%s])) - (max by (%[1]s, uid) (max_over_time(%[4]s[%[3]s])) > %[5]d)",
		t.state.pod, t.podState(podReadyTime), model.Duration(window), t.podState(podCreated), since.Unix())
}

// readyLags returns, for each rise of the recorded replicas, the time until as many were ready.
func (h *History) readyLags() (lags []time.Duration) {
	if h.Replicas == nil || h.Ready == nil {
		return nil
	}

	replicas, ready := h.Replicas.Values, h.Ready.Values

	for rise := 1; rise < len(replicas); rise++ {
		if replicas[rise] <= replicas[rise-1] {
			continue
		}

		for i := rise; i < len(replicas) && replicas[i] >= replicas[rise] && time.Duration(i-rise)*h.Step <= longestStartup; i++ {
			if ready[i] >= replicas[rise] {
				lags = append(lags, time.Duration(i-rise)*h.Step)

				break
			}
		}
	}

	return lags
}
