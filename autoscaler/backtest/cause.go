package backtest

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/internal/report"
)

// An inquiry looks for the one reason why an autoscaler's replay is off the recorded replicas.
type inquiry struct {
	*Model

	a   *autoscaler.Autoscaler
	all pairs
	// apart is the sum of the differences.
	apart float64
}

// most is the share of the error that a cause has to account for.
const most = 0.7

// cause tries what was recorded before what only the shape of the error suggests. Each test returns "" if it finds nothing.
func (q *inquiry) cause() string {
	for _, test := range []func() string{
		q.annotated, q.otherTargets, q.otherBounds, q.noHPA, q.outOfRange, q.neverMoved, q.unrecordedDemand,
		q.heldAtABound, q.paused, q.steadyRatio, q.changedUnrecorded,
	} {
		if cause := test(); cause != "" {
			return cause
		}
	}

	switch {
	case q.Settings.ClosedLoop:
		return q.options.Say("A queue's replay rests on the %s items per second that a pod is taken to clear; give the real rate as {capacity}.",
			number(q.Settings.Capacity))
	case q.explains(func(p pair) bool { return p.recorded > p.replayed }):
		return "The recorded replicas stayed higher than the replayed, as under a slower scale-down; " +
			"give the manifest whose behavior was in force."
	default:
		return "The recorded replicas moved at another pace than the replayed, as under other windows or policies; " +
			"give the manifest whose behavior was in force."
	}
}

// explains reports whether most of the error is at the steps that pass a test.
func (q *inquiry) explains(test func(pair) bool) bool {
	others := slices.DeleteFunc(slices.Clone(q.all), test)

	return others.sum(pair.apart) <= (1-most)*q.apart
}

func (q *inquiry) moment(step int) string { return report.Moment(q.History.Time(step)) }

// extremes returns the fewest and the most replicas that were recorded, and that were replayed.
func (all pairs) extremes() (low, high pair) {
	low, high = all[0], all[0]

	for _, p := range all {
		low.recorded, low.replayed = min(low.recorded, p.recorded), min(low.replayed, p.replayed)
		high.recorded, high.replayed = max(high.recorded, p.recorded), max(high.replayed, p.replayed)
	}

	return low, high
}

func differs(setting, recorded, declared string) string {
	return fmt.Sprintf("The recorded HPA's %s is %s, and the manifest's is %s; give the manifest that was in force first.",
		setting, recorded, declared)
}

func (q *inquiry) annotated() string {
	if keda := q.a.KEDA; keda != nil && len(keda.Pauses) > 0 {
		return q.options.Say("The manifest has %s, and is replayed as if it ran without that; choose a history from before it with {end}.",
			strings.Join(keda.Pauses, " and "))
	}

	return ""
}

func (q *inquiry) otherTargets() string {
	if q.History.HPA == nil {
		return ""
	}

	describe := func(m *autoscaler.Metric) string {
		if m.TargetType == autoscaler.Utilization {
			return number(m.Target) + "%"
		}

		return strconv.FormatFloat(m.Target, 'f', -1, 64) + " (" + string(m.TargetType) + ")"
	}

	for _, recorded := range q.History.HPA.Targets {
		var named []*autoscaler.Metric

		for i := range q.a.Metrics {
			m := &q.a.Metrics[i]
			if m.Name == recorded.Name || m.Trigger != nil && strings.HasPrefix(recorded.Name, fmt.Sprintf("s%d-", q.a.TriggerIndex(i))) {
				named = append(named, m)
			}
		}

		isSame := func(m *autoscaler.Metric) bool {
			return m.TargetType == recorded.TargetType && math.Abs(m.Target-recorded.Target) < 0.001
		}

		switch {
		case len(named) == 0 && q.a.KEDA == nil:
			return fmt.Sprintf("The recorded HPA scales on %s, and the manifest does not; give the manifest that was in force first.", recorded.Name)
		case len(named) > 0 && !slices.ContainsFunc(named, isSame):
			return differs("target for "+named[0].Name, describe(&recorded), describe(named[0]))
		}
	}

	return ""
}

// otherBounds names only a bound that the recorded or the replayed replicas reached. One that was not recorded is NaN, and none reaches it.
func (q *inquiry) otherBounds() string {
	hpa := q.History.HPA
	if hpa == nil {
		return ""
	}

	low, high := q.all.extremes()
	least, greatest := float64(q.a.Min), float64(q.a.Max)

	if q.a.KEDA != nil {
		least = max(least, 1) // KEDA itself takes the last replica away.
	}

	switch {
	case hpa.Min != least && min(low.recorded, low.replayed) <= max(hpa.Min, least):
		return differs("minimum", number(hpa.Min), number(least))
	case hpa.Max != greatest && max(high.recorded, high.replayed) >= min(hpa.Max, greatest):
		return differs("maximum", number(hpa.Max), number(greatest))
	default:
		return ""
	}
}

func (q *inquiry) noHPA() string {
	if hpa := q.History.HPA; hpa != nil && q.explains(func(p pair) bool { return p.step >= hpa.Until }) {
		return q.options.Say("The HPA was not recorded after %s, so it was deleted or paused; give that time as the {end}.", q.moment(hpa.Until))
	}

	return ""
}

func (q *inquiry) outOfRange() string {
	least := float64(q.a.Min)
	if q.a.KEDA != nil && q.a.KEDA.Idle != nil {
		least = float64(*q.a.KEDA.Idle)
	}

	isOutside := func(p pair) bool { return p.recorded < least || p.recorded > float64(q.a.Max) }
	if !q.explains(isOutside) {
		return ""
	}

	low, high := q.all.extremes()

	return fmt.Sprintf("The recorded replicas went from %s to %s, and were outside the manifest's %d to %d for %s of the time; "+
		"give the manifest that was in force, or stop what else sets them.",
		number(low.recorded), number(high.recorded), q.a.Min, q.a.Max, report.Percent(q.all.share(isOutside)))
}

// neverMoved leaves a replay that soon stood still too to steadyRatio.
func (q *inquiry) neverMoved() string {
	low, high := q.all.extremes()
	lateLow, lateHigh := q.all[len(q.all)/4:].extremes()

	if low.recorded != high.recorded || lateLow.replayed == lateHigh.replayed {
		return ""
	}

	return fmt.Sprintf("The recorded replicas never moved from %s while the demand did, so the autoscaler was not acting; "+
		"see why in its status conditions, or give a history in which it was.", number(low.recorded))
}

func (q *inquiry) unrecordedDemand() string {
	demand := q.load().Recorded()
	if !q.explains(func(p pair) bool { return math.IsNaN(demand[p.step]) }) {
		return ""
	}

	return q.options.Say("The replay is off where the demand was not recorded, and the real autoscaler still had its metric; " +
		"choose a history without those gaps with {last} and {end}.")
}

// heldAtABound finds a minimum or a maximum that the manifest does not have.
func (q *inquiry) heldAtABound() string {
	const text = "The recorded replicas never went %s %s, where the replayed did, which points at a %s of %[2]s; " +
		"give the manifest that was in force first."

	switch low, high := q.all.extremes(); {
	case low.recorded == high.recorded:
		return ""
	case q.explains(func(p pair) bool { return p.recorded == low.recorded && p.replayed < p.recorded }):
		return fmt.Sprintf(text, "below", number(low.recorded), "minimum")
	case q.explains(func(p pair) bool { return p.recorded == high.recorded && p.replayed > p.recorded }):
		return fmt.Sprintf(text, "above", number(high.recorded), "maximum")
	default:
		return ""
	}
}

// paused finds one stretch in which the recorded replicas stood still, and the replayed did not.
func (q *inquiry) paused() string {
	for rest := q.all; len(rest) > 0; {
		length := slices.IndexFunc(rest, func(p pair) bool { return p.recorded != rest[0].recorded })
		if length < 0 {
			length = len(rest)
		}

		still := rest[:length]
		rest = rest[length:]

		if low, high := still.extremes(); length < len(q.all) && high.replayed > low.replayed && still.sum(pair.apart) >= most*q.apart {
			return q.options.Say("The recorded replicas stood at %s from %s to %s while the demand moved, as in a pause; "+
				"choose a history without it with {last} and {end}.", number(low.recorded), q.moment(still[0].step), q.moment(still[length-1].step))
		}
	}

	return ""
}

// steadyRatio finds replicas that would follow the record if they were multiplied by one factor.
func (q *inquiry) steadyRatio() string {
	ratio := q.all.sum(func(p pair) float64 { return p.recorded }) / max(1, q.all.sum(func(p pair) float64 { return p.replayed }))
	left := q.all.sum(func(p pair) float64 { return math.Abs(ratio*p.replayed - p.recorded) })

	if left > q.apart/2 || q.Settings.ClosedLoop {
		return ""
	}

	metric := q.a.LoadMetric()
	found := fmt.Sprintf("The recorded replicas are steadily %s times the replayed", strconv.FormatFloat(ratio, 'f', 2, 64))
	requests := total(q.pods[0].containers)
	wereRecorded := len(q.History.Containers) > 0 && requests == total(q.History.Containers)

	switch {
	case metric.TargetType == autoscaler.Utilization && !wereRecorded:
		request := metric.Request(q.pods[0].containers) / ratio
		implied := autoscaler.Resources{Memory: request}

		if isCPU(metric) {
			implied = autoscaler.Resources{CPU: request}
		}

		return q.options.Say("%s, as if a pod requested %s; give the real request, with any sidecar's, as {"+metric.Name+" request}.",
			found, describeResources(implied))
	case metric.TargetType == autoscaler.Utilization && q.History.HPA == nil:
		return fmt.Sprintf("%s, as if the target were %.0f%%; give the manifest that was in force first.", found, metric.Target/ratio)
	case len(q.History.Queries) > 0:
		return q.options.Say("%s, so the demand that was read is not what the autoscaler saw; "+
			"give that as {query} '%s=PROMQL'.", found, workload.QueryName(q.a, q.a.LoadIndex()))
	default:
		return q.options.Say("%s, so the demand is not what the autoscaler saw; "+
			"give the workload's total, in the metric's unit, as the {load}.", found)
	}
}

// changedUnrecorded finds a time since which the replay follows the record.
func (q *inquiry) changedUnrecorded() string {
	var ahead, lead float64

	// The error before the split is furthest ahead of an even spread.
	split := 0

	for i, p := range q.all {
		ahead += p.apart() - q.apart/float64(len(q.all))
		if ahead > lead {
			lead, split = ahead, i+1
		}
	}

	later := q.all[split:]
	if len(later) < len(q.all)/5 || later.error() > trustedError/2 {
		return ""
	}

	return q.options.Say("The replay follows the recorded replicas only since %s, so something changed then; "+
		"replay that time alone, with {last} %s.",
		q.moment(later[0].step), model.Duration((time.Duration(q.History.Len()-later[0].step) * q.History.Step).Truncate(time.Minute)))
}
