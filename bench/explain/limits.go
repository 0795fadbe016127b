package explain

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

// These are the changes to try where the limits of an environment keep its members behind.

// releases returns the changes by which the members under a ruleset leave more to the example.
func (d *diagnosis) releases(definition controller.Definition) []candidate {
	switch {
	case d.example.verdict == Collapses, d.example.cause == crowdedOut:
		return d.shedding(definition)
	case d.example.verdict == Starved && d.example.setup.hasQuota():
		return givingBack(definition)
	default:
		return nil
	}
}

// holderChanges returns releases for the ruleset that holds the most spare workers, if that is one of the neighbours.
func (d *diagnosis) holderChanges(neighbours []spec.Ruleset) (candidates []candidate) {
	if d.example.heldBack == nil {
		return nil
	}

	name := d.example.heldBack.greatestHolder().ruleset

	at := slices.IndexFunc(neighbours, func(r spec.Ruleset) bool { return r.Metadata.Name == name })
	if at < 0 {
		return nil
	}

	for _, c := range d.releases(neighbours[at].Spec) {
		candidates = append(candidates, candidate{
			kind: c.kind + " in " + name, description: "in ruleset " + name + ", " + c.description,
			definition: d.definition, neighbour: &spec.Ruleset{Header: neighbours[at].Header, Spec: c.definition},
		})
	}

	return candidates
}

// givingBack has the members that can spare a worker release it to those that wait.
func givingBack(definition controller.Definition) []candidate {
	const (
		description = "give back an idle worker while the quota is used up"
		healthy     = "pipeline.latency <= spec.latencyLimit"
		full        = "environment.freeWorkers == 0 && " + healthy
		idle        = "pipeline.arrivals > 0 && pipeline.utilization * double(pipeline.ready) < double(pipeline.ready - 1)"
	)

	give := controller.Rule{Name: "give-back-worker", When: full + " && " + idle, Do: "scale(pipeline.ready - 1)"}
	hold := controller.Rule{Name: "hold-while-quota-is-full", When: full, Hold: true}
	// This is for rules that would take the worker again as soon as one is free.
	rest := controller.Rule{Name: "hold-while-worker-is-idle", When: healthy + " && pipeline.utilization > 0.0 && " + idle, Hold: true}

	return []candidate{
		newRules(definition, description, give, hold),
		newRules(definition, description+", and hold while it has one", give, hold, rest),
	}
}

// shedding removes workers from a full target, for rules that add too many before a guard can see it.
func (d *diagnosis) shedding(definition controller.Definition) []candidate {
	var candidates []candidate

	for _, s := range d.example.signs() {
		least := "spec.workers"
		if s.field == spec.FieldTargetConnections {
			least = "1"
		}

		description := fmt.Sprintf("remove a quarter of the workers, down to %s, while %s, and add none to a full target", least, s.condition)
		shed := newRules(definition, description,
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

// limitEvidence returns the tail in which the limits are in the example's way, or nil if they are not.
func (d *diagnosis) limitEvidence() *tail {
	if d.example.heldBack == nil && d.limitsAreCause {
		return d.environment(d.example.doc.Spec.Environment).ahead
	}

	return d.example.heldBack
}

// changeLimits tries a quota where there are too many workers for the target, and higher limits unless a quota helps a collapse.
func (s *search) changeLimits(ctx context.Context, d *diagnosis, base *Remedy) (remedies []Remedy, err error) {
	t := d.limitEvidence()
	if t == nil {
		return nil, nil
	}

	if t.overloaded > 0 && t.shortage() == "" && d.example.cause != starvedOfWorkers {
		if remedies, err = s.firstEnough(ctx, base, d.tighterQuotas(t)); err != nil {
			return nil, err
		}
	}

	if d.example.verdict == Collapses && len(remedies) > 0 && remedies[0].Helps {
		return remedies, nil
	}

	raised, err := s.raiseLimits(ctx, d, base, t)

	return append(remedies, raised...), err
}

// tighterQuotas go from the workers that the target can serve down towards those that the load needs.
// The last is above them, since a target with a few connections too many may still keep up.
func (d *diagnosis) tighterQuotas(t *tail) (candidates []candidate) {
	limits := t.environment.Spec

	served := t.needed.workers * float64(limits.Capacity) / max(1, t.needed.items)
	if limits.Connections > 0 {
		served = float64(limits.Connections)
	}

	for _, room := range []float64{1, 0.5, 0.25, 2} {
		quota := int64(math.Ceil(t.needed.workers + room*(served-t.needed.workers)))
		if !t.hasQuota() || quota < *t.environment.Spec.WorkerQuota {
			limits.WorkerQuota = &quota
			candidates = append(candidates, d.limitChange("quota", limits))
		}
	}

	candidates = slices.CompactFunc(candidates, func(a, b candidate) bool { return a.description == b.description })

	return candidates
}

const (
	// limitMargin is the factor to within which the least limits are found, and by which those advised are higher.
	limitMargin   = 1.1
	mostDoublings = 10
)

// raiseLimits returns limits a margin above the least that are enough, since higher ones can fail where lower ones passed.
// It measures limits by their room: a multiple of what the load needs. If none are enough, it returns the highest that it tried.
func (s *search) raiseLimits(ctx context.Context, d *diagnosis, base *Remedy, t *tail) (last []Remedy, err error) {
	enough := func(limits spec.EnvironmentSpec) bool {
		if err != nil {
			return false
		}

		c := d.limitChange("higher limits", limits)
		last, err = s.try(ctx, base, nil, c)

		return slices.ContainsFunc(last, func(r Remedy) bool { return c.isEnough(base, r) })
	}

	low := t.room()
	high, most := 2*low, low*(1<<mostDoublings)

	for !enough(t.limitsWith(high)) {
		if high >= most {
			return last, err
		}

		low, high = high, 2*high
	}

	best := last

	for high > limitMargin*low {
		if middle := math.Sqrt(low * high); enough(t.limitsWith(middle)) {
			high = middle
		} else {
			low = middle
		}
	}

	for room := limitMargin * high; room < 2*high; room *= limitMargin {
		if enough(t.limitsWith(room)) {
			best = last

			break
		}
	}

	// A limit that was not in the way stays as it is.
	for _, keep := range keepers(t.environment.Spec) {
		raised := best[0].survey.environment(t.environment.Metadata.Name).environment.Spec

		fewer := raised
		keep(&fewer)

		if describeLimits(raised, fewer) != "" && describeLimits(t.environment.Spec, fewer) != "" && enough(fewer) {
			best = last
		}
	}

	return best, err
}

// keepers each put one of the limits back.
func keepers(was spec.EnvironmentSpec) []func(*spec.EnvironmentSpec) {
	return []func(*spec.EnvironmentSpec){
		func(limits *spec.EnvironmentSpec) { limits.Capacity = was.Capacity },
		func(limits *spec.EnvironmentSpec) { limits.Connections = was.Connections },
		func(limits *spec.EnvironmentSpec) { limits.WorkerQuota = was.WorkerQuota },
	}
}

// room returns the multiple of what the load needs that the tightest limit allows, or 1 if that is more.
func (t *tail) room() float64 {
	limits, least := &t.environment.Spec, math.Inf(1)

	if t.hasQuota() {
		least = float64(*limits.WorkerQuota) / max(1, t.needed.workers)
	}

	if limits.Capacity > 0 {
		least = min(least, float64(limits.Capacity)/max(1, t.needed.items))
	}

	if limits.Connections > 0 {
		least = min(least, float64(limits.Connections)/max(1, t.needed.workers))
	}

	return max(1, least)
}

// limitsWith returns the environment's limits, each raised if it allows less than so many times what the load needs.
func (t *tail) limitsWith(room float64) spec.EnvironmentSpec {
	limits := t.environment.Spec
	raise := func(limit int64, needed float64) int64 { return max(limit, int64(math.Ceil(room*max(1, needed)))) }

	if t.hasQuota() {
		limits.WorkerQuota = new(raise(*limits.WorkerQuota, t.needed.workers))
	}

	if limits.Capacity > 0 {
		limits.Capacity = raise(limits.Capacity, t.needed.items)
	}

	if limits.Connections > 0 {
		limits.Connections = raise(limits.Connections, t.needed.workers)
	}

	return limits
}

// limitChange gives the example's environment other limits.
func (d *diagnosis) limitChange(kind string, limits spec.EnvironmentSpec) candidate {
	was := d.example.setup.environment
	is := &spec.Environment{Header: was.Header, Spec: limits}

	return candidate{kind: kind, description: describeChange(was, is), definition: d.definition, environment: is}
}

func describeChange(was, is *spec.Environment) string {
	return fmt.Sprintf("in environment %s, set %s", was.Metadata.Name, describeLimits(was.Spec, is.Spec))
}

func raises(was, is spec.EnvironmentSpec) bool {
	return is.Capacity > was.Capacity || is.Connections > was.Connections || was.WorkerQuota != nil && *is.WorkerQuota > *was.WorkerQuota
}

// describeLimits lists the limits that change, or is empty if none does.
func describeLimits(was, is spec.EnvironmentSpec) string {
	var settings []string

	note := func(key string, before, after *int64) {
		if after != nil && (before == nil || *before != *after) {
			settings = append(settings, fmt.Sprintf("%s to %d", key, *after))
		}
	}

	note("workerQuota", was.WorkerQuota, is.WorkerQuota)
	note("capacity", &was.Capacity, &is.Capacity)
	note("connections", &was.Connections, &is.Connections)

	return report.List(settings...)
}
