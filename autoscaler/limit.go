package autoscaler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/controller"
)

// A Limit is what kept a sync's replicas from being what the metrics needed.
type Limit uint8

// The limits. If several bind at once, a sync has the one that would still bind without the others.
const (
	// LimitNone is a sync that gave what the metrics needed.
	LimitNone Limit = iota
	limitTolerance
	limitWindow
	// limitPolicy is a behavior's policy or, with no behavior, the doubling per sync.
	limitPolicy
	limitMin
	LimitMax
	LimitFailedMetric
	// limitCooldown is KEDA waiting to scale to zero.
	limitCooldown
	// limitActivation is KEDA starting from zero, or staying there under demand because it saw no active trigger.
	limitActivation
	limitFallback
	// limitDisabled is an HPA whose workload something else has scaled to zero.
	limitDisabled

	// NumLimits is the length of an array that a Limit indexes.
	NumLimits = iota
)

// limitWords are those that the ruleset's values.limitedBy has.
var limitWords = [NumLimits]string{
	"none", "tolerance", "window", "policy", "min", "max", "failed metric", "cooldown", "activation", "fallback", "disabled",
}

func (l Limit) String() string { return limitWords[l] }

const limitValue = "limitedBy"

// Limits returns what finds the limit in a decision of a translated ruleset. It does not allocate.
func Limits(ruleset *controller.Ruleset) func(*controller.Decision) Limit {
	index := slices.Index(ruleset.Derived(), "values."+limitValue)

	return func(d *controller.Decision) Limit {
		return Limit(max(0, slices.Index(limitWords[:], d.Derived(index).Text())))
	}
}

func (w *writer) writeLimit(readings []reading) {
	var cases, fallsBack []string

	when := func(limit Limit, format string, args ...any) {
		cases = append(cases, fmt.Sprintf("%s ? %q", fmt.Sprintf(format, args...), limit))
	}

	for _, r := range readings {
		if r.fallsBack != "" {
			fallsBack = append(fallsBack, r.fallsBack)
		}
	}

	if w.a.KEDA != nil {
		const asleep = "(has(values.kedaSets) || values.current == 0)"

		when(LimitFailedMetric, "!values.wakes && values.current == 0 && values.triggerFails")
		when(limitActivation, "values.wakes || %s && has(values.needed) && values.needed > 0", asleep)
		when(LimitNone, asleep)
		when(limitCooldown, "values.coolsDown && values.desired == %s", w.floor)
	}

	outside := fmt.Sprintf("values.current > params.maxReplicas ? %q : values.current > 0 ? %q : %q", LimitMax, limitMin, limitDisabled)
	cases = append(cases, "!values.syncs ? ("+outside+")")

	when(LimitFailedMetric, "!has(values.proposal)")

	if len(fallsBack) > 0 {
		when(limitFallback, "%s", strings.Join(fallsBack, " || "))
	}

	cases = append(cases, fmt.Sprintf("values.desired == values.proposal ? (values.proposal == values.needed ? %q : %q)",
		LimitNone, limitTolerance))

	when(LimitMax, "values.desired == params.maxReplicas && values.proposal > values.desired")
	when(limitMin, "values.desired == %s && values.proposal < values.desired", w.floor)

	if w.a.Behavior == nil {
		when(limitPolicy, "values.desired < values.proposal")
	} else {
		when(limitPolicy, "values.allowed != values.wish")
	}

	w.value(limitValue, "What bound this sync's decision. It is for traces and reports, and no rule reads it.", "",
		"%s\n: %q", strings.Join(cases, "\n: "), limitWindow)
}
