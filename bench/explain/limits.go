package explain

import (
	"fmt"
	"math"
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

// These are the changes to try where the limits of an environment keep its members behind.

// ruleChangesForLimits returns the changes to the ruleset.
func (d *diagnosis) ruleChangesForLimits() []candidate {
	switch {
	case d.example.verdict == Undersized:
		return nil
	case d.example.cause == starvedOfWorkers, d.example.cause == leftWithBacklog:
		return []candidate{d.giveBack()}
	default:
		return slices.Concat(d.guards(), d.shedding(), d.backoffs(), d.cooldowns())
	}
}

// giveBack has the members that can spare a worker release it to those that wait.
func (d *diagnosis) giveBack() candidate {
	const spare = "environment.freeWorkers == 0 && pipeline.latency <= spec.latencyLimit && " +
		"pipeline.arrivals > 0 && pipeline.utilization * double(pipeline.ready) < double(pipeline.ready - 1)"

	return newRules(d.definition, "give back an idle worker while the quota is used up",
		controller.Rule{Name: "give-back-worker", When: spare, Do: "scale(pipeline.ready - 1)"},
		controller.Rule{
			Name: "hold-while-quota-is-full", Hold: true,
			When: "environment.freeWorkers == 0 && pipeline.latency <= spec.latencyLimit",
		})
}

// shedding removes workers from a full target, for rules that add too many before a guard can see it.
func (d *diagnosis) shedding() []candidate {
	var candidates []candidate

	for _, s := range d.example.signs() {
		least := "spec.workers"
		if s.field == spec.FieldTargetConnections {
			least = "1"
		}

		description := fmt.Sprintf("remove a quarter of the workers, down to %s, while %s, and add none to a full target", least, s.condition)
		shed := newRules(d.definition, description,
			controller.Rule{
				Name: "shed-workers", When: expressionf("%s && pipeline.workers > %s", s.condition, least),
				Do: expressionf("scale(math.greatest(%s, pipeline.workers * 3 / 4))", least),
			},
			controller.Rule{Name: "hold-while-target-is-full", When: targetIsFull, Hold: true})
		shed.kind = "shedding"
		candidates = append(candidates, shed)
	}

	return candidates
}

// limitChanges returns series of changes to the example's environment. In each, a milder change comes before a stronger.
func (d *diagnosis) limitChanges() [][]candidate {
	if !d.example.verdict.blamesLimits() {
		return nil
	}

	e := d.environmentOf(&d.example.finding)

	var series [][]candidate

	if d.example.verdict == Collapses || d.example.cause == crowdedOut {
		series = append(series, d.changeLimits("quota", d.example.evidence.tighterQuotas()))
	}

	if d.example.verdict != Collapses {
		series = append(series, d.changeLimits("higher limits", e.higherLimits(d.example.evidence.needed)))
	}

	return series
}

// tighterQuotas go from the workers that the target can serve down towards those that the load needs.
func (t *tail) tighterQuotas() (changed []spec.EnvironmentSpec) {
	limits := t.environment.Spec

	served := t.needed.workers * float64(limits.Capacity) / t.needed.items
	if limits.Connections > 0 {
		served = float64(limits.Connections)
	}

	for _, room := range []float64{1, 0.5, 0.25} {
		quota := int64(math.Ceil(t.needed.workers + room*(served-t.needed.workers)))
		if !t.hasQuota() || quota < *t.environment.Spec.WorkerQuota {
			limits.WorkerQuota = &quota
			changed = append(changed, limits)
		}
	}

	return changed
}

// higherLimits go from a little more than the load needs up to the most that the members use with no limits.
func (e *environmentFinding) higherLimits(needed use) (changed []spec.EnvironmentSpec) {
	var sizes []use

	for _, room := range []float64{1.25, 1.5, 2} {
		sizes = append(sizes, use{room * needed.workers, room * needed.items, room * needed.connections})
	}

	for _, size := range append(sizes, use{workers: e.unlimited.workers}, e.unlimited) {
		limits := e.environment.Spec

		raise := func(limit int64, to float64) int64 { return max(limit, int64(math.Ceil(to))) }
		if e.hasQuota() {
			limits.WorkerQuota = new(raise(*limits.WorkerQuota, size.workers))
		}

		if limits.Capacity > 0 {
			limits.Capacity = raise(limits.Capacity, size.items)
		}

		if limits.Connections > 0 {
			limits.Connections = raise(limits.Connections, size.connections)
		}

		changed = append(changed, limits)
	}

	return changed
}

// changeLimits returns a candidate for each of the limits that differs from the example's, and from those before it.
func (d *diagnosis) changeLimits(kind string, changed []spec.EnvironmentSpec) (candidates []candidate) {
	was := d.example.setup.environment

	for _, limits := range changed {
		environment := &spec.Environment{Header: was.Header, Spec: limits}

		description := describeLimits(was, environment)
		if description != "" && !slices.ContainsFunc(candidates, func(c candidate) bool { return c.description == description }) {
			candidates = append(candidates, candidate{kind: kind, description: description, definition: d.definition, environment: environment})
		}
	}

	return candidates
}

// describeLimits says how to change the limits of one environment into those of another, or is empty if they are the same.
func describeLimits(was, is *spec.Environment) string {
	var settings []string

	note := func(key string, before, after *int64) {
		if after != nil && (before == nil || *before != *after) {
			settings = append(settings, fmt.Sprintf("%s to %d", key, *after))
		}
	}

	note("workerQuota", was.Spec.WorkerQuota, is.Spec.WorkerQuota)
	note("capacity", &was.Spec.Capacity, &is.Spec.Capacity)
	note("connections", &was.Spec.Connections, &is.Spec.Connections)

	if len(settings) == 0 {
		return ""
	}

	return fmt.Sprintf("in environment %s, set %s", was.Metadata.Name, report.List(settings...))
}
