package autoscaler

import "slices"

func (t *traps) addKEDA(a *Autoscaler) {
	keda, toZero := a.KEDA, a.Min == 0 || a.KEDA.Idle != nil

	t.add(!toZero && keda.Cooldown != defaultCooldown,
		"cooldownPeriod only delays scaling to zero, and the minimum is %d, so it has no effect. The scale-down window governs the rest.", a.Min)
	t.add(keda.Idle != nil && *keda.Idle > 0,
		"idleReplicaCount is above 0, so the HPA keeps raising the replicas to the minimum and KEDA keeps lowering them.")

	cached := slices.ContainsFunc(a.Metrics, func(m Metric) bool { return m.Trigger != nil && m.Trigger.Cached })
	t.add(!toZero && !cached && keda.PollingInterval != defaultPollingInterval,
		"pollingInterval does not set how often it scales between 1 and %d replicas. The HPA queries the triggers at every sync.", a.Max)

	for _, m := range a.Metrics {
		if m.Kind != External || m.Trigger == nil {
			continue
		}

		t.add(m.Trigger.NullIsZero,
			"ignoreNullValues is on, so an empty result of %s counts as 0, and a gap in the metric scales the workload down.", m.Name)
		t.add(m.Trigger.NullIsZero && keda.Fallback != nil,
			"An empty result is no failure while ignoreNullValues is on, so it never starts the fallback.")
		t.add(toZero && m.Trigger.Activation > 0, "At or below its activation threshold of %v, %s is inactive, "+
			"and its demand can go unserved with no replicas.", m.Trigger.Activation, m.Name)
		t.add(!toZero && m.Trigger.Activation > 0,
			"An activation threshold only governs scaling from and to zero, and the minimum is %d, so it has no effect.", a.Min)
		t.add(m.Trigger.Type == "kafka", "Unless allowIdleConsumers is on, KEDA caps the replicas at the topic's partitions. "+
			"The manifest does not give their number, so the model has no such cap.")
	}
}
