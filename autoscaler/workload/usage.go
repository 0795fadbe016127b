package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/promapi"
)

// setAsideBy comes before the pods that a query leaves out.
const setAsideBy = " unless on (pod) "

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
	if m.Name == autoscaler.Memory {
		each := fmt.Sprintf("last_over_time(%s[%s])", selector, model.Duration(found.window()))

		return r.perPod(ctx, name, "sum", "max by (pod, container) ("+each+")", each, 0, found)
	}

	each := fmt.Sprintf("irate(%s[%s])", selector, model.Duration(found.window()))

	return r.perPod(ctx, name, "sum by (container) ", "max by (pod, container) ("+each+")", each, found.interval, found)
}

// perPod sums the distinct samples of the pods that count, and counts those pods among all samples. Each sample is an average over a time.
func (r *reader) perPod(ctx context.Context, name, sum, distinct, all string, averaged time.Duration, found scrape) (reading, error) {
	// A sample is up to a scrape old. One that reaches back to before its pod was ready holds the pod's start.
	var (
		warm    time.Duration
		counted string
	)

	if averaged > 0 {
		warm = averaged + found.interval
	}

	if pods := r.setAside(warm, found.window()); pods != "" {
		counted = setAsideBy + pods
	}

	pods, err := r.use(ctx, name+podsSuffix, func() string { return fmt.Sprintf("count(count by (pod) (%s)%s)", all, counted) })

	return reading{
		total: Query{name, fmt.Sprintf("%s(%s%s)", sum, distinct, counted)}, lag: (averaged + found.interval) / 2,
		pods: pods, scrape: found,
	}, err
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
	oldest, seen := 2*how.lag, how.scrape.interval
	late := reach{added: steps(oldest + seen), removed: steps(seen), shared: steps(oldest), none: steps(2 * how.scrape.window())}

	// If nothing says that a pod went, its last sample counts for as long as it is in the window.
	if !strings.Contains(how.total.PromQL, setAsideBy) {
		late.removed = steps(how.scrape.window())
	}

	return late
}
