package autoscaler

import "time"

// The types of trigger that the model treats in a way of their own.
const (
	prometheusTrigger = "prometheus"
	kafkaTrigger      = "kafka"
	cronTrigger       = "cron"
)

// A Trigger is what KEDA adds to a metric.
type Trigger struct {
	// Type is the scaler, such as prometheus or kafka.
	Type string
	// Query and Server are those of a prometheus trigger.
	Query, Server string
	// Activation is the value above which the trigger is active.
	Activation float64
	// NullIsZero is ignoreNullValues: an empty result counts as 0 and not as a failure.
	NullIsZero bool
	// Cached is useCachedMetrics: the HPA gets the value of KEDA's last poll.
	Cached bool
	// AllowIdleConsumers lifts the cap that the partitions put on the lag.
	AllowIdleConsumers bool `json:",omitzero"`
}

// KEDA holds a ScaledObject's own settings.
type KEDA struct {
	PollingInterval, Cooldown, InitialCooldown time.Duration
	// Idle is idleReplicaCount, if given.
	Idle     *int64
	Fallback *Fallback
	Crons    []Cron   `json:",omitzero"`
	Formula  *Formula `json:",omitzero"`
	// HPAName is the name of the HPA that KEDA makes, if that is not the usual one.
	HPAName string `json:"-"`
	// Pauses are the annotations that pause the object or force it to be active, as NAME=VALUE. The model runs without them.
	Pauses []string `json:",omitzero"`
}

// A Fallback is the replica count that KEDA asks for after more than FailureThreshold failures in a row.
type Fallback struct {
	FailureThreshold, Replicas int64
	Behavior                   FallbackBehavior
}

// A FallbackBehavior says how a fallback takes the present replicas into account.
type FallbackBehavior string

// The fallback behaviors that are modelled.
const (
	fallbackStatic   FallbackBehavior = "static"
	fallbackCurrent  FallbackBehavior = "currentReplicas"
	fallbackIfHigher FallbackBehavior = "currentReplicasIfHigher"
	fallbackIfLower  FallbackBehavior = "currentReplicasIfLower"
	// fallbackFormula makes a failed trigger nil in the formula.
	fallbackFormula FallbackBehavior = "scalingModifiers"
)

// OnlyCron reports whether every trigger is a cron trigger.
// The one metric, named demand, is then what the replicas are judged by, and no controller reads it.
func (a *Autoscaler) OnlyCron() bool { return a.Metrics[0].isTrigger(cronTrigger) }

// TriggerIndex returns a metric's place among the triggers of a ScaledObject, in which the cron triggers count too.
func (a *Autoscaler) TriggerIndex(metric int) int {
	for _, c := range a.KEDA.Crons {
		if c.Index <= metric {
			metric++
		}
	}

	return metric
}

// HasTarget reports whether the HPA compares a metric with that metric's own target. Under a formula it does not.
func (a *Autoscaler) HasTarget(m *Metric) bool {
	return a.KEDA == nil || m.PerPod() || a.KEDA.Formula == nil && !a.OnlyCron()
}

// TargetOf returns the metric's target, or that of the formula which has taken its place.
func (a *Autoscaler) TargetOf(m *Metric) float64 {
	if a.HasTarget(m) || a.KEDA.Formula == nil {
		return m.Target
	}

	return a.KEDA.Formula.Target
}

func (m *Metric) isTrigger(kind string) bool { return m.Trigger != nil && m.Trigger.Type == kind }
