package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/promapi"
)

// usage reads the CPU or the memory of the pods from cAdvisor. A container that is scraped twice counts once.
func (r *reader) usage(ctx context.Context, name string, m *autoscaler.Metric) (reading, error) {
	if err := r.findPods(ctx); err != nil {
		return reading{}, err
	}

	metric := map[string]string{autoscaler.CPU: cpuCounter, autoscaler.Memory: memoryGauge}[m.Name]

	found, err := r.scrapeOf(ctx, r.ofPods(metric))
	if err != nil {
		return reading{}, err
	}

	// The series without a container is the whole pod's, and POD is its sandbox.
	isContainer := func(s promapi.Series) bool { return cmp.Or(s.Labels.Get("container"), "POD") != "POD" }
	selector := r.ofPods(metric, `container!=""`, `container!="POD"`)

	if m.Container != "" {
		selector = r.ofPods(metric, equals("container", m.Container))
	} else if len(found.series) > 0 && !slices.ContainsFunc(found.series, isContainer) {
		selector = r.ofPods(metric, `container=""`)
	}

	// Both ranges end what cAdvisor last said of a pod sooner than the server's 5 minutes would.
	function, sum, averaged := "irate", "sum by (container) ", found.interval
	if m.Name == autoscaler.Memory {
		function, sum, averaged = "last_over_time", "sum", 0
	}

	each := fmt.Sprintf("%s(%s[%s])", function, selector, model.Duration(found.window()))

	return r.perPod(ctx, name, sum, "max by (pod, container) ("+each+")", each, averaged, found)
}

// perPod sums the distinct samples of the pods that count, and counts those pods among all samples. Each sample is an average over a time.
func (r *reader) perPod(ctx context.Context, name, sum, distinct, all string, averaged time.Duration, found scrape) (reading, error) {
	how := reading{lag: (averaged + found.interval) / 2, scrape: found}

	// A sample is up to a scrape old. One that reaches back to before its pod was ready holds the pod's start.
	var (
		warm    time.Duration
		without string
		err     error
	)

	if averaged > 0 {
		warm = averaged + found.interval
	}

	if known, counted := r.podStates(warm); known != "" {
		state, err := r.scrapeOf(ctx, known)
		if err != nil {
			return how, err
		}

		how.stateInterval = state.interval
		without = " unless on (pod) " + r.setAside(known, counted, found, state)
	}

	how.total = Query{name, fmt.Sprintf("%s(%s%s)", sum, distinct, without)}
	how.pods, err = r.use(ctx, name+podsSuffix, func() string { return fmt.Sprintf("count(count by (pod) (%s)%s)", all, without) })

	return how, err
}

// pageOfPods returns the steps of one request for the pods' series. At each step the server passes over
// every pod that the page ever had, so a large workload is read faster in small pages, and a small one in few.
func (r *reader) pageOfPods() int {
	const podSteps, fewestSteps = 150_000, 2_000

	most := 1.0
	for _, replicas := range r.replicas {
		most = max(most, orZero(replicas))
	}

	return max(fewestSteps, int(podSteps/most))
}

func (r *reader) reachOf(how reading) reach {
	steps := func(d time.Duration) int { return int((d + r.span.Step - 1) / r.span.Step) }

	// The oldest sample reaches back twice the lag, and it takes another scrape to see that a pod came or went.
	oldest, seen := 2*how.lag, max(how.scrape.interval, how.stateInterval)
	late := reach{added: steps(oldest + seen), removed: steps(seen), shared: steps(oldest), none: steps(max(2*how.scrape.window(), 6*seen))}

	// If nothing says that a pod went, its last sample counts for as long as it is in the window.
	if how.stateInterval == 0 {
		late.removed = steps(how.scrape.window())
	}

	return late
}
