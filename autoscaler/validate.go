package autoscaler

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/spec"
)

// The API server's limits on a behavior.
const (
	maxWindow = time.Hour
	maxPeriod = 30 * time.Minute
)

// The model's own limits. A pipeline has its load and four signals.
const (
	maxMetrics  = 5
	maxCrons    = 16
	maxPolicies = 8
	maxTarget   = 1e12
)

// Validate refuses settings that Kubernetes or KEDA would refuse, and those past the model's limits.
func (a *Autoscaler) Validate() error {
	err := cmp.Or(a.validateBounds(), a.validateMetrics())
	if a.Behavior != nil {
		err = cmp.Or(err, a.Behavior.Up.validate("scaleUp"), a.Behavior.Down.validate("scaleDown"))
	}

	if err == nil && a.KEDA != nil {
		err = cmp.Or(a.KEDA.validateCrons(), a.validateFormula())
	}

	if err != nil {
		return a.Blame(err)
	}

	return nil
}

func (a *Autoscaler) validateBounds() error {
	outside := slices.ContainsFunc(a.Metrics, func(m Metric) bool { return !m.PerPod() })

	switch {
	case a.Max < 1 || a.Max > spec.MaxWorkers:
		return fmt.Errorf("the maximum is %d replicas; it must be from 1 to %d", a.Max, spec.MaxWorkers)
	case a.Min < 0 || a.Min > a.Max:
		return fmt.Errorf("the minimum is %d replicas; it must be from 0 to the maximum of %d", a.Min, a.Max)
	case a.KEDA == nil && a.Min == 0 && !outside:
		return errors.New("minReplicas: 0 needs an Object or External metric")
	case a.KEDA != nil && a.KEDA.Idle != nil && *a.KEDA.Idle >= max(a.Min, 1):
		return fmt.Errorf("idleReplicaCount is %d; it must be less than the minimum of %d", *a.KEDA.Idle, a.Min)
	default:
		return nil
	}
}

func (a *Autoscaler) validateMetrics() error {
	if len(a.Metrics) == 0 || len(a.Metrics) > maxMetrics {
		return fmt.Errorf("it has %d metrics; from 1 to %d are modelled", len(a.Metrics), maxMetrics)
	}

	for _, m := range a.Metrics {
		switch {
		case !(m.Target >= 0.001 && m.Target <= maxTarget):
			return fmt.Errorf("the target of %s is %v; it must be from 0.001 to %g", m.Name, m.Target, maxTarget)
		case m.TargetType == Utilization && m.Target != math.Trunc(m.Target):
			return fmt.Errorf("the target of %s is %v%%; it must be a whole percentage", m.Name, m.Target)
		case m.TargetType == Utilization && m.Kind != Resource, m.TargetType == Value && m.PerPod():
			return fmt.Errorf("the %s metric %s cannot have a target of type %s", m.Kind, m.Name, m.TargetType)
		}
	}

	return nil
}

func (r *Rules) validate(direction string) error {
	switch {
	case r.Window < 0 || r.Window > maxWindow || r.Window%time.Second != 0:
		return fmt.Errorf("the %s window is %v s; it must be whole seconds from 0 to %v", direction, r.Window.Seconds(), maxWindow.Seconds())
	case len(r.Policies) == 0 || len(r.Policies) > maxPolicies:
		return fmt.Errorf("%s has %d policies; from 1 to %d are modelled", direction, len(r.Policies), maxPolicies)
	case !(r.Tolerance >= 0):
		return fmt.Errorf("the %s tolerance is %v; it must not be negative", direction, r.Tolerance)
	}

	for _, p := range r.Policies {
		if p.Value < 1 {
			return fmt.Errorf("a %s policy has the value %d; it must be 1 or more", direction, p.Value)
		}

		if p.Period < time.Second || p.Period > maxPeriod || p.Period%time.Second != 0 {
			return fmt.Errorf("a %s policy has a period of %v s; it must be whole seconds from 1 to %v",
				direction, p.Period.Seconds(), maxPeriod.Seconds())
		}
	}

	return nil
}
