package autoscaler

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

type traps []string

func (t *traps) add(applies bool, format string, args ...any) {
	if sentence := fmt.Sprintf(format, args...); applies && !slices.Contains(*t, sentence) {
		*t = append(*t, sentence)
	}
}

// Traps says, in whole sentences, where the manifest is likely to do something
// that its author did not mean, and where its model is less than exact.
func (a *Autoscaler) Traps(syncPeriod time.Duration) []string {
	var t traps

	place := ""
	if a.KEDA != nil {
		place = " under advanced.horizontalPodAutoscalerConfig"
	}

	t.add(a.Min == a.Max, "The minimum and the maximum are both %d, so it never scales.", a.Max)
	t.add(a.Behavior == nil && a.Min < a.Max,
		"It has no behavior, so the controller's older algorithm applies: one high sample goes on doubling the replicas "+
			"after the load has gone, until they reach that sample's count. Even `behavior: {}`%s prevents that.", place)
	t.add(a.KEDA == nil && a.Min == 0, "minReplicas: 0 needs the feature gate HPAScaleToZero, which is off by default before Kubernetes 1.37.")
	t.add(a.MadeBy != "", "KEDA made this HPA from the ScaledObject %q, and undoes changes to it. "+
		"Give that manifest to include scaling to zero and the triggers' queries.", a.MadeBy)
	t.add(a.Workload.Replicas > 0 && a.Min < a.Max,
		"The manifest of %s %s sets replicas: %d. If that is the file you apply, every apply resets the replicas to it.",
		a.Workload.Kind, a.Workload.Name, a.Workload.Replicas)
	t.add(len(a.Metrics) > 1, "It has several metrics. While any one of them fails, it cannot scale down.")

	for i := range a.Metrics {
		t.addMetric(a, i)
		t.addPartitions(a, &a.Metrics[i])
	}

	if a.Behavior != nil {
		t.addBehavior(a.Behavior, syncPeriod)
	}

	if a.KEDA != nil {
		t.addKEDA(a)
	}

	return t
}

func (t *traps) addMetric(a *Autoscaler, i int) {
	m, containers := &a.Metrics[i], a.Workload.Containers

	if m.TargetType == Utilization && len(containers) > 0 {
		request, most := m.Request(containers), cmp.Or(m.Ceiling(containers), m.Limit(containers))

		subject := "A"
		if most != m.Limit(containers) && !isUseKnown(containers) {
			subject = "If the sidecars are idle, a"
		}

		t.add(request == 0, "A measured container has no %s request, so the %[1]s metric always fails.", m.Name)
		t.add(request > 0 && most > 0 && !a.CanScaleUp(m, most),
			"%s %s limit stops a pod at %.0f%% of its request, so utilization can never pass the target of %v%% and its tolerance. "+
				"This metric never scales up.",
			subject, m.Name, 100*most/request, m.Target)
	}

	t.add(m.IsResource(Memory), "Memory seldom falls when pods are added, so a memory target tends to scale up and stay there.")
	t.add(m.IsSymptom() && m.TargetType != Value,
		"By its name, %s is a symptom of the replicas that ran, and no demand. Its record holds for no other replicas.", m.Name)
	t.add(m.TargetType == Value, "The target of %s is a Value: every sync multiplies the ready pods by the metric's ratio to it. "+
		"If more pods do not lower the metric at once, as in a replay of its record, the replicas run to the maximum or the minimum.", m.Name)

	t.add(m.Inflow && a.QueueIndex() >= 0, "By its name, %s is taken for the rate per second at which items join the backlog.", m.Name)

	if m.Backlog {
		t.add(len(a.Metrics) == 1, "It scales on a backlog alone. Once the queue is drained it scales down, however many items arrive, "+
			"so it can swing under steady load. A second metric on the rate of arrival prevents that.")
		t.add(true, "A backlog also grows while the service that the pods write to is down, "+
			"and the replicas then climb to the maximum of %d to no effect.", a.Max)
		t.add(i != a.QueueIndex(), "Only the first backlog is modelled as a queue that the replicas drain. %s is replayed as recorded.", m.Name)
	}
}

func (t *traps) addBehavior(b *Behavior, sync time.Duration) {
	t.add(b.Up.Select == SelectDisabled, "scaleUp is Disabled, so it never scales up.")
	t.add(b.Down.Select == SelectDisabled, "scaleDown is Disabled, so it never scales down.")
	t.add(b.Up.Window > sync, "The scale-up window is not a cooldown: "+
		"every sync of the last %v s must ask for more replicas before any is added.", b.Up.Window.Seconds())
	t.add(b.Down.Window <= sync && b.Down.Select != SelectDisabled,
		"The scale-down window is no longer than one sync, so one low sample removes replicas.")
	t.add(b.Up.Tolerance != DefaultTolerance || b.Down.Tolerance != DefaultTolerance,
		"Before Kubernetes 1.35, a behavior's tolerance is ignored unless the feature gate HPAConfigurableTolerance is on.")
	t.add(max(listLength(&b.Up, &b.Down, sync), listLength(&b.Down, &b.Up, sync)) > maxSlots,
		"The periods of scaleUp and scaleDown differ, and both are long. "+
			"The controller then forgets some changes early, which is not modelled, so a step after a change of direction can differ.")
}
