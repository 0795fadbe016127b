package autoscaler

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/watchbill/watchbill/controller"
)

// A PodUse is what one pod shows of a metric of which each pod has a sample, in the metric's own unit.
type PodUse struct {
	// Idle is what it shows beside its share of the demand, and Ceiling the most that it can show, or 0.
	Idle, Ceiling float64
}

// A CPUUse is the CPU that a container uses, as a line in what its whole pod uses: Base cores, and Share of the pod's.
type CPUUse struct{ Base, Share float64 }

// Ceiling returns the most that a pod with these containers can show of a CPU metric, or 0 if no limit binds.
//
// A limit is per container, and a pod serves no more once one of its containers is throttled.
// If their use is not known, the [MainContainer] is taken to do all the work, and the others to be idle.
func (m *Metric) Ceiling(containers []Container) float64 {
	if !m.IsResource(CPU) || len(containers) == 0 {
		return 0
	}

	if m.Container != "" {
		return m.Limit(containers)
	}

	ceiling := cmp.Or(m.Limit(containers), math.Inf(1))

	for _, c := range containers {
		if c.Limits.CPU > 0 && c.Use.Share > 0 {
			ceiling = min(ceiling, max(c.Limits.CPU, (c.Limits.CPU-c.Use.Base)/c.Use.Share))
		}
	}

	if limit := containers[MainContainer(containers)].Limits.CPU; !isUseKnown(containers) && limit > 0 {
		ceiling = min(ceiling, limit)
	}

	if math.IsInf(ceiling, 1) {
		return 0
	}

	return ceiling
}

func isUseKnown(containers []Container) bool {
	return slices.ContainsFunc(containers, func(c Container) bool { return c.Use != CPUUse{} })
}

// ContainerNamed returns the index of the container of a name, or -1.
func ContainerNamed(containers []Container, name string) int {
	return slices.IndexFunc(containers, func(c Container) bool { return c.Name == name })
}

// MainContainer returns the index of the first container that requests the most CPU.
func MainContainer(containers []Container) int {
	largest := slices.MaxFunc(containers, func(a, b Container) int { return cmp.Compare(a.Requests.CPU, b.Requests.CPU) })

	return slices.Index(containers, largest)
}

// CanScaleUp reports whether pods that show so much of a metric, in its own unit, are past its target and the tolerance.
func (a *Autoscaler) CanScaleUp(m *Metric, perPod float64) bool {
	if m.TargetType == Utilization {
		perPod = math.Floor(100*perPod/a.request(m) + 1e-9)
	}

	return perPod/m.Target > 1+a.BehaviorOrDefault().Up.Tolerance
}

// writePod turns the demand of a metric of which each pod has a sample into the sum of the samples that the controller counts.
func (w *writer) writePod(r *reading, input Input, index int) {
	r.counted = "pipeline.ready"
	if !r.PerPod() {
		return
	}

	usage, comment := r.total, ""
	amount := func(name, comment string, value float64) string {
		return w.param(r.name+name, fmt.Sprintf("%s, in %s.", comment, unitOf(r.Metric)), controller.Int(int64(math.Round(value*input.Scale))))
	}

	if w.options.MetricDelay > 0 {
		ready := w.writeReadyWindow()
		r.counted, usage = ready+".min", fmt.Sprintf("%s * pipeline.ready / math.greatest(%s.max, 1)", usage, ready)
		comment = "A pod that has gone took its share of the late demand with it. "
	}

	var use PodUse

	if len(w.options.Pods) > 0 {
		use = w.options.Pods[index]
	} else if r.IsResource(CPU) {
		use.Ceiling = r.Limit(w.a.Workload.Containers)
	}

	if use.Idle > 0 {
		usage += fmt.Sprintf(" + %s * %s", r.counted, amount("Idle", "What one pod uses whatever its demand", use.Idle))
	}

	if use.Ceiling > 0 {
		usage = fmt.Sprintf("math.least(%s, %s * %s)", usage, r.counted, amount("Ceiling", "The most that one pod can use", use.Ceiling))
		comment += "Saturated pods hide the rest of the demand."
	}

	if usage != r.total {
		r.total = w.value(r.name+"Usage", comment, "", "%s", usage)
	}
}

func (w *writer) writeReadyWindow() string {
	const name = "ready"

	if !slices.ContainsFunc(w.Ruleset.Spec.Windows, func(window controller.Window) bool { return window.Name == name }) {
		sync := w.options.syncPeriod()
		age := w.secondsParam("sampleWindow", "The metric delay and one sync, in seconds.", w.options.MetricDelay+sync)

		w.window("The ready pods since the samples were taken. One that became ready later is not counted yet.",
			controller.Window{Name: name, Seconds: controller.Expression(age), Of: "pipeline.ready"})
	}

	return "windows." + name
}
