package workload

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/promapi"
)

// The series of kube-state-metrics about an HPA's settings.
const (
	hpaMin    = "kube_horizontalpodautoscaler_spec_min_replicas"
	hpaMax    = "kube_horizontalpodautoscaler_spec_max_replicas"
	hpaTarget = "kube_horizontalpodautoscaler_spec_target_metric"
)

// settingLabel tells those series apart in an answer. A user's query may leave that to their names.
const settingLabel = "setting"

// A RecordedHPA is the last settings of an HPA that kube-state-metrics recorded. A count that it did not record is NaN.
type RecordedHPA struct {
	Min, Max float64
	// Targets have a name, a type and a target. KEDA names its metrics sN-…, where N is the index of the trigger.
	Targets []autoscaler.Metric
	// Until is the step after the last at which the HPA is known to have existed.
	Until int
}

// readHPA reads the settings of the HPA in force, and when each last changed. They only explain recorded replicas.
func (r *reader) readHPA(ctx context.Context) error {
	const times = 2000

	h := r.history
	if h.Replicas == nil {
		return nil
	}

	query, err := r.use(ctx, queryHPA, func() string {
		var each []string

		for _, metric := range []string{hpaMin, hpaMax, hpaTarget} {
			settings := fmt.Sprintf("max by (metric_name, metric_target_type) (%s)", r.objectState(metric, r.hpa()))
			each = append(each, fmt.Sprintf(`label_replace(%s, %q, %q, "", "")`, settings, settingLabel, metric))
		}

		return strings.Join(each, " or ")
	})
	if err != nil {
		return err
	}

	span := probes(r.kept(), times)

	answer, err := r.over(ctx, query, span)
	if err != nil || len(answer) == 0 {
		return err
	}

	recorded := timesOf(answer)
	end := recorded[len(recorded)-1]
	h.HPA = &RecordedHPA{Min: math.NaN(), Max: math.NaN(), Until: h.stepAt(end) + 1}

	// The replicas were recorded at the time before, so the exporter was there and the HPA was not.
	if before := h.stepAt(recorded[0] - span.Step.Milliseconds()); before >= 0 && isRecorded(h.Replicas.Recorded()[before]) {
		h.Changes = append(h.Changes, Change{Step: h.stepAt(recorded[0]), What: "the HPA was created"})
	}

	for _, series := range answer {
		h.takeSetting(series, recorded)
	}

	return nil
}

// takeSetting notes the last change of one of the HPA's settings, and its value if it still has one at the last of some times.
func (h *History) takeSetting(series promapi.Series, times []int64) {
	types := map[string]autoscaler.TargetType{
		"utilization": autoscaler.Utilization, "average": autoscaler.AverageValue, "value": autoscaler.Value,
	}
	target := autoscaler.Metric{Name: series.Labels.Get("metric_name"), TargetType: types[series.Labels.Get("metric_target_type")]}
	name, value := fmt.Sprintf("%s target for %s", target.TargetType, target.Name), &target.Target

	switch cmp.Or(series.Labels.Get(settingLabel), series.Labels.Get(model.MetricNameLabel)) {
	case hpaMin:
		name, value = "minimum", &h.HPA.Min
	case hpaMax:
		name, value = "maximum", &h.HPA.Max
	}

	if at, before, after, changed := lastChange(series, times); changed {
		what := fmt.Sprintf("the HPA's %s went from %s to %s", name, amount(before), amount(after))
		h.Changes = append(h.Changes, Change{Step: h.stepAt(at), What: what})
	}

	if last := len(series.Times) - 1; series.Times[last] == times[len(times)-1] {
		*value = series.Values[last]

		if target.Name != "" {
			h.HPA.Targets = append(h.HPA.Targets, target)
		}
	}
}

// timesOf returns the times at which any series has a value, in order.
func timesOf(answer []promapi.Series) (times []int64) {
	for _, series := range answer {
		times = append(times, series.Times...)
	}

	slices.Sort(times)

	return slices.Compact(times)
}

// lastChange returns the last of some times at which a series is not what it was at the time before. It is 0 where it has no value.
func lastChange(series promapi.Series, times []int64) (at int64, before, after float64, changed bool) {
	valueAt := func(at int64) float64 {
		if i, found := slices.BinarySearch(series.Times, at); found {
			return series.Values[i]
		}

		return 0
	}

	for i := len(times) - 1; i > 0; i-- {
		if before, after := valueAt(times[i-1]), valueAt(times[i]); before != after {
			return times[i], before, after, true
		}
	}

	return 0, 0, 0, false
}

// amount writes a setting as a manifest would.
func amount(value float64) string {
	const mebibyte = 1 << 20

	switch {
	case value == 0:
		return "none"
	case math.Mod(value, mebibyte) == 0:
		return resource.NewQuantity(int64(value), resource.BinarySI).String()
	default:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
}
