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
	LimitTolerance
	LimitWindow
	// LimitPolicy is a behavior's policy or, with no behavior, the doubling per sync.
	LimitPolicy
	LimitMin
	LimitMax
	LimitFailedMetric
	// LimitCooldown is KEDA waiting to scale to zero.
	LimitCooldown
	// LimitActivation is KEDA starting from zero, or staying there under demand because it saw no active trigger.
	LimitActivation
	LimitFallback
	// LimitDisabled is an HPA whose workload something else has scaled to zero.
	LimitDisabled

	// NumLimits is the length of an array that a Limit indexes.
	NumLimits = iota
)

// String returns the word that the ruleset's values.limitedBy has for l.
func (l Limit) String() string {
	return [NumLimits]string{"none", "tolerance", "window", "policy", "min", "max", "failed metric", "cooldown", "activation", "fallback", "disabled"}[l]
}

// MarshalText returns what String does.
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

const limitValue = "limitedBy"

// A LimitReader finds the limit in the decisions of one compiled ruleset.
type LimitReader struct{ index int }

// Limits returns the reader for a translated ruleset. For any other, every decision has LimitNone.
func Limits(ruleset *controller.Ruleset) LimitReader {
	return LimitReader{slices.Index(ruleset.Derived(), "values."+limitValue)}
}

// Of returns what bound the round just decided. It does not allocate.
func (r LimitReader) Of(d *controller.Decision) Limit {
	if r.index < 0 {
		return LimitNone
	}

	word := d.Derived(r.index).Text()
	for l := range Limit(NumLimits) {
		if word == l.String() {
			return l
		}
	}

	return LimitNone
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
		when(LimitActivation, "values.wakes || %s && has(values.needed) && values.needed > 0", asleep)
		when(LimitNone, asleep)
		when(LimitCooldown, "values.coolsDown && values.desired == %s", w.floor)
	}

	outside := fmt.Sprintf("values.current > params.maxReplicas ? %q : values.current > 0 ? %q : %q", LimitMax, LimitMin, LimitDisabled)
	cases = append(cases, "!values.syncs ? ("+outside+")")

	when(LimitFailedMetric, "!has(values.proposal)")

	if len(fallsBack) > 0 {
		when(LimitFallback, "%s", strings.Join(fallsBack, " || "))
	}

	cases = append(cases, fmt.Sprintf("values.desired == values.proposal ? (values.proposal == values.needed ? %q : %q)", LimitNone, LimitTolerance))

	when(LimitMax, "values.desired == params.maxReplicas && values.proposal > values.desired")
	when(LimitMin, "values.desired == %s && values.proposal < values.desired", w.floor)

	if w.a.Behavior == nil {
		when(LimitPolicy, "values.desired < values.proposal")
	} else {
		when(LimitPolicy, "values.allowed != values.wish")
	}

	w.value(limitValue, "What bound this sync's decision. It is for traces and reports, and no rule reads it.", "",
		"%s\n: %q", strings.Join(cases, "\n: "), LimitWindow)
}
