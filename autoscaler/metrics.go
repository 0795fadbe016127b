package autoscaler

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A reading is a metric as the ruleset has it. Its strings are expressions.
type reading struct {
	*Metric

	// name starts the names of all that belongs to the metric.
	name string
	// total is the metric over all pods, an int in thousandths or KiB that is missing if the metric fails.
	total string
	// target is a double in the same unit, or in percent.
	target string
	// request is one pod's, for a Utilization target.
	request string
	// counted is the number of pods whose samples are in the total.
	counted string
	// fallsBack is true while KEDA makes up the value. It is empty if KEDA never does.
	fallsBack string
}

// writeReadings adds each metric's params, and the values that lead from its field to its total.
func (w *writer) writeReadings() []reading {
	if w.a.OnlyCron() {
		return nil
	}

	readings, names := make([]reading, len(w.a.Metrics)), identifiers(w.a.Metrics)

	for i := range readings {
		r, input := &readings[i], w.Inputs[i]
		*r = reading{Metric: &w.a.Metrics[i], name: names[i], total: spec.Schema().Fields[input.Field].Name}

		w.writeSource(r, input)

		if w.a.HasTarget(r.Metric) {
			w.writeTarget(r, input)
		}

		w.writeRequest(r, input)
		w.writePod(r, input, i)
	}

	return readings
}

// identifiers returns a distinct one for each metric, such as httpRequests for http_requests.
func identifiers(metrics []Metric) []string {
	const longest = 32

	names := make([]string, len(metrics))

	for i, m := range metrics {
		base := m.Container + " " + m.Name[strings.LastIndexAny(m.Name, "|/")+1:]
		words := regexp.MustCompile(`[A-Za-z][A-Za-z0-9]*`).FindAllString(base, -1)

		for j := 1; j < len(words); j++ {
			words[j] = capital(words[j])
		}

		name := cmp.Or(strings.Join(words, ""), "metric")
		names[i] = name[:min(len(name), longest)]
	}

	return numberRepeats(names, "")
}

func capital(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

func unitOf(m *Metric) string {
	switch {
	case m.Kind != Resource:
		return "thousandths"
	case m.Name == CPU:
		return "millicores"
	default:
		return "KiB"
	}
}

func (w *writer) writeSource(r *reading, input Input) {
	if w.a.QueueIndex() < 0 || input.Signal > 0 {
		w.units = append(w.units, fmt.Sprintf("%s is the workload's total of the metric %q, in %s.", r.total, r.Name, unitOf(r.Metric)))

		return
	}

	size := w.param("itemSize", "What one item of the pipeline counts for in the backlog, in thousandths.",
		controller.Int(int64(1000/input.Scale)))

	if input.Field == spec.FieldQueue {
		w.units = append(w.units, fmt.Sprintf("%s is the backlog that the metric %q measures. The replicas drain it.", r.total, r.Name))
		r.total = w.value(r.name+"Backlog", "", "", "%s * %s", r.total, size)
	} else {
		w.units = append(w.units, fmt.Sprintf("%s is the items that join the backlog in a round, whose rate the metric %q measures.",
			r.total, r.Name))
		r.total = w.value(r.name+"PerSecond", "The rate at which items join the queue.", "", "%s * %s / time.roundLength", r.total, size)
	}
}

func (w *writer) writeTarget(r *reading, input Input) {
	const searched = 4 // times the target, either way

	name := r.name + "Target"

	if r.TargetType == Utilization {
		percent := int64(r.Target)
		r.target = "double(" + w.rangedParam(name, "In percent of the request.",
			controller.Int(percent), controller.Int(min(percent, 10)), controller.Int(max(percent, 100))) + ")"

		return
	}

	comment := "Per replica, in the metric's own unit."
	if r.TargetType == Value {
		comment = "For the whole workload, in the metric's own unit."
	}

	low, high := max(r.Target/searched, 0.001), r.Target*searched
	param := w.rangedParam(name, comment, controller.Double(r.Target), controller.Double(low), controller.Double(high))

	if input.Scale < 1 {
		r.target = w.value(name, "", "", "%s / 1024.0", param)
	} else {
		r.target = w.value(name, "The controller computes in whole thousandths.", "", "math.round(%s * 1000.0)", param)
	}
}

func (w *writer) writeRequest(r *reading, input Input) {
	if r.TargetType != Utilization {
		return
	}

	request := w.a.request(r.Metric) * input.Scale
	comment := fmt.Sprintf("What one pod requests, in %s. With 0 the metric fails, as it does if a container has no request.",
		unitOf(r.Metric))

	if len(w.a.Workload.Containers) == 0 {
		comment = "ASSUMED, since the workload's manifest was not given. " + comment
		w.assumed = append(w.assumed,
			fmt.Sprintf("The pods' %s request is not known, so the param %sRequest assumes %.0f %s. Set it, or give the manifest of %s %s too.",
				r.Name, r.name, request, unitOf(r.Metric), w.a.Workload.Kind, w.a.Workload.Name))
	}

	r.request = w.param(r.name+"Request", comment, controller.Int(int64(math.Round(request))))
}

// writeProposal adds values.proposal, which is missing in a sync that decides
// nothing, and values.needed, which is what it would be with no tolerance.
func (w *writer) writeProposal(readings []reading) {
	behavior := w.a.BehaviorOrDefault()
	w.param("upTolerance", "How far the ratio of metric to target may be above 1, and below it, with no change.",
		controller.Double(behavior.Up.Tolerance))
	w.param("downTolerance", "", controller.Double(behavior.Down.Tolerance))

	inRange := fmt.Sprintf("values.current >= %s && values.current <= params.maxReplicas", w.floor)
	if w.a.KEDA != nil {
		inRange += " && !has(values.kedaSets)"
	}

	w.value("syncs", "Outside the minimum and maximum, the controller looks at no metric.", "", "%s", inRange)

	if len(readings) == 1 {
		w.writeMetric(&readings[0], "needed", "proposal", "values.syncs")

		return
	}

	var needed, proposed, present []string

	for i := range readings {
		r := &readings[i]
		w.writeMetric(r, r.name+"Needed", r.name+"Proposal", "")

		needed = append(needed, fmt.Sprintf("has(values.%sNeeded) ? values.%[1]sNeeded : -1", r.name))
		proposed = append(proposed, fmt.Sprintf("has(values.%sProposal) ? values.%[1]sProposal : -1", r.name))
		present = append(present, fmt.Sprintf("has(values.%sProposal)", r.name))
	}

	w.value("needed", "The largest count wins.", "", "%s", call("math.greatest", needed))
	w.value("largest", "", "", "%s", call("math.greatest", proposed))
	w.value("proposal", "While a metric fails, the others cannot scale down, and such a sync records nothing.",
		fmt.Sprintf("values.syncs && (%s || values.largest >= values.current)", strings.Join(present, " && ")), "values.largest")
}

// call writes a call of math.least or math.greatest with one argument per line.
func call(function string, args []string) string {
	if len(args) == 1 {
		return args[0]
	}

	return function + "(\n  " + strings.Join(args, ",\n  ") + ")"
}

func within(ratio string) string {
	return fmt.Sprintf("%s >= 1.0 - params.downTolerance && %[1]s <= 1.0 + params.upTolerance", ratio)
}

// writeMetric adds the replicas that one metric needs, and those that it proposes.
// The order of the operations on doubles is the controller's, and decides ties.
func (w *writer) writeMetric(r *reading, neededName, proposalName, when string) {
	var ratio, needed string

	unchanged := "values.current"

	switch {
	case r.PerPod():
		ratio, needed = w.writePerPod(r, neededName)
	case r.TargetType == AverageValue:
		unchanged += " + " + w.param("surgePods",
			"Pods beyond spec.replicas, as in a rollout. Within the tolerance, an AverageValue target adopts them.", controller.Int(0))
		ratio = w.value(r.name+"Ratio", "", "values.current > 0", "double(%s) / (%s * double(%s))", r.total, r.target, unchanged)
		needed = w.value(neededName, "", "", "int(math.ceil(double(%s) / %s))", r.total, r.target)
	default:
		ratio = w.value(r.name+"Ratio", "", "", "double(%s) / %s", r.total, r.target)
		needed = w.value(neededName, "A Value target multiplies the ready pods, whether or not more pods would lower the metric.", "",
			"int(math.ceil(%s * double(values.current == 0 ? 1 : %s)))", ratio, w.ready)
	}

	w.value(proposalName, "Within the tolerance, nothing changes. A failed metric proposes nothing.", when,
		"values.current > 0 && %s\n? %s : %s", within(ratio), unchanged, needed)
}

func (w *writer) writePerPod(r *reading, neededName string) (ratio, needed string) {
	when := r.counted + " > 0"
	over := func(pods string) string { return fmt.Sprintf("double(%s / %s) / %s", r.total, pods, r.target) }

	if r.TargetType == Utilization {
		when += " && " + r.request + " > 0"
		over = func(pods string) string {
			return fmt.Sprintf("double(100 * %s / (%s * %s)) / %s", r.total, pods, r.request, r.target)
		}
	}

	ready := w.value(r.name+"ReadyRatio", "The ready pods' average, rounded down, over the target.", when, "%s", over(r.counted))
	ratio = w.value(r.name+"Ratio", "On the way up, pods that are still starting count as idle.", "",
		"%s > 1.0 && values.current > %s\n? %s : %[1]s", ready, r.counted, over("values.current"))
	needed = w.value(neededName, "", "",
		"%s > 1.0\n? math.greatest(values.current, int(math.ceil(%s * double(values.current))))\n"+
			": int(math.ceil(%[2]s * double(%[3]s)))", ready, ratio, r.counted)

	return ratio, needed
}
