package autoscaler

import (
	"slices"
	"strings"
)

func (t *traps) addKEDA(a *Autoscaler) {
	keda, toZero := a.KEDA, a.Min == 0 || a.KEDA.Idle != nil

	t.add(len(keda.Pauses) > 0, "It is paused or overridden by %s, and is replayed as if it ran without that.",
		strings.Join(keda.Pauses, " and "))
	t.add(!toZero && keda.Cooldown != defaultCooldown,
		"cooldownPeriod only delays scaling to zero, and the minimum is %d, so it has no effect. The scale-down window governs the rest.", a.Min)
	t.add(keda.InitialCooldown > 0, "initialCooldownPeriod counts from the object's creation, and ends when a trigger is first active. "+
		"A backtest begins later than that, and so ignores it.")
	t.add(keda.Idle != nil && *keda.Idle > 0,
		"idleReplicaCount is above 0, so the HPA keeps raising the replicas to the minimum and KEDA keeps lowering them.")
	t.add(!toZero && !a.usesCache() && keda.PollingInterval != defaultPollingInterval,
		"pollingInterval does not set how often it scales between 1 and %d replicas. The HPA queries the triggers at every sync.", a.Max)

	for i := range a.Metrics {
		if m := &a.Metrics[i]; m.Kind == External && m.Trigger != nil {
			t.addTrigger(a, m, toZero)
		}
	}

	for _, c := range keda.Crons {
		t.addCron(a, c)
	}

	if keda.Formula != nil {
		t.addFormula(a, toZero)
	}
}

func (t *traps) addTrigger(a *Autoscaler, m *Metric, toZero bool) {
	trigger := m.Trigger

	t.add(trigger.NullIsZero,
		"ignoreNullValues is on, so an empty result of %s counts as 0, and a gap in the metric scales the workload down.", m.Name)
	t.add(trigger.NullIsZero && a.KEDA.Fallback != nil,
		"An empty result is no failure while ignoreNullValues is on, so it never starts the fallback.")

	if a.HasTarget(m) {
		t.addActivation(a, m.Name, trigger.Activation, toZero)
	}
}

func (t *traps) addActivation(a *Autoscaler, name string, activation float64, toZero bool) {
	t.add(toZero && activation > 0,
		"At or below its activation threshold of %v, %s is inactive, and its demand can go unserved with no replicas.", activation, name)
	t.add(!toZero && activation > 0,
		"An activation threshold only governs scaling from and to zero, and the minimum is %d, so it has no effect.", a.Min)
}

func (t *traps) addCron(a *Autoscaler, c Cron) {
	parsed, _ := c.parse()
	parsed.zone = withoutClockChanges(parsed.zone)
	table := parsed.timetable(madeUpStart(parsed.zone), 2*week)

	var longest int64

	for on := range slices.Chunk(table, 2) {
		longest = max(longest, table.next(on[0], 2*week)-on[0])
	}

	t.add(longest > day,
		"A cron trigger is active until its next end, so the one from %q to %q stays active for up to %d hours.", c.Start, c.End, longest/hour)

	if a.KEDA.Formula != nil {
		return
	}

	t.add(c.Replicas > a.Max, "A cron trigger asks for %d replicas, but the maximum of %d applies to it too.", c.Replicas, a.Max)
	t.add(c.TargetType == Value, "The metricType of a cron trigger is Value, so every sync multiplies the ready pods by its desiredReplicas.")
}

func (t *traps) addFormula(a *Autoscaler, toZero bool) {
	formula := a.KEDA.Formula
	result, _ := formula.try(a.operandNames())

	t.add(true, "scalingModifiers has its own activation, and its own target of %v, which is never tuned. "+
		"The triggers' thresholds do not count.", formula.Target)
	t.add(formula.Text == "", "scalingModifiers has no formula. KEDA's operator accepts that, but its admission webhook does not.")
	t.add(result.mayBeNaN, "The formula can divide by zero. A result that is then no number counts as 0, and the workload scales down.")
	t.add(a.KEDA.ignoresFallback(), "The target of scalingModifiers is not a whole number, so KEDA never falls back.")
	t.addActivation(a, "the formula", formula.Activation, toZero)
}
