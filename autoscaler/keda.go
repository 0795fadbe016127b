package autoscaler

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/watchbill/watchbill/controller"
)

// writeKEDA adds KEDA's own loop, which acts between 0 and 1 replicas, and puts
// its handling of null values, failures and cached values before the HPA's metrics.
func (w *writer) writeKEDA(readings []reading) {
	keda := w.a.KEDA

	w.secondsParam("pollingInterval", "KEDA's periods, in seconds.", keda.PollingInterval)
	w.secondsParam("cooldownPeriod", "", keda.Cooldown)
	w.secondsParam("initialCooldownPeriod", "", keda.InitialCooldown)
	w.value("polls", "Whether KEDA has polled its triggers since the last round.", "", "time.now %% params.pollingInterval < time.roundLength")

	var active, failed, begun []string

	for i := range readings {
		if r := &readings[i]; r.Kind == External && r.Trigger != nil {
			active = append(active, w.writeTrigger(r))
			failed = append(failed, "!has("+r.total+")")

			if w.options.WasActive {
				begun = append(begun, "memory."+r.name+"Begun == 1")
			}

			if r.Trigger.Cached {
				cached := w.cell(r.name+"Cached", "The value of KEDA's last poll, or -1 if that failed.", -1,
					expression("!values.polls ? memory.%sCached : has(%s) ? %[2]s : -1", r.name, r.total))
				r.total = w.value(r.name+"FromCache", "", cached+" >= 0", "%s", cached)
			}
		}
	}

	w.value("active", "Triggers on CPU and memory have no say, unless there is no other.", "",
		"%s", cmp.Or(strings.Join(active, " ||\n"), "true"))
	w.value("triggerFails", "", "", "%s", cmp.Or(strings.Join(failed, " || "), "false"))
	w.writeActivation(cmp.Or(strings.Join(begun, " && "), "true"))
}

// writeTrigger returns the condition under which the trigger is active.
func (w *writer) writeTrigger(r *reading) string {
	activation := w.param(r.name+"Activation", "The trigger is active above this value.", controller.Double(r.Trigger.Activation))

	// A workload in the middle of its life had its metric all along, even if the first rounds have nothing to read yet.
	andBegun, orNotBegun := "", ""

	if w.options.WasActive {
		begun := w.cell(r.name+"Begun", "1 from the metric's first value on. Before that, a missing value is neither a 0 nor a failure.", 0,
			expression("has(%s) ? 1 : memory.%sBegun", r.total, r.name))
		andBegun, orNotBegun = " && "+begun+" == 1", " || "+begun+" == 0"
	}

	if r.Trigger.NullIsZero || r.Trigger.Type == prometheusTrigger {
		ignore := w.param(r.name+"IgnoreNullValues", "Whether a missing value counts as 0, or as a failure.",
			controller.Bool(r.Trigger.NullIsZero))
		r.total = w.value(r.name+"Result", "", fmt.Sprintf("has(%s) || %s", r.total, ignore+andBegun), "has(%s) ? %[1]s : 0", r.total)
	}

	active := fmt.Sprintf("has(%s) && double(%[1]s) / 1000.0 > %s", r.total, activation)

	if w.a.KEDA.Fallback != nil {
		w.writeFallback(r, "has("+r.total+")"+orNotBegun)

		active += " || " + r.fallsBack
	}

	return active
}

// writeFallback counts a failure unless the expression answers is true.
func (w *writer) writeFallback(r *reading, answers string) {
	fallback := w.a.KEDA.Fallback
	threshold := w.param("failureThreshold", "After more failures in a row than this, KEDA falls back.",
		controller.Int(fallback.FailureThreshold))
	replicas := w.param("fallbackReplicas", "", controller.Int(fallback.Replicas))

	switch fallback.Behavior {
	case fallbackCurrent:
		replicas = "values.current"
	case fallbackIfHigher:
		replicas = "math.greatest(values.current, " + replicas + ")"
	case fallbackIfLower:
		replicas = "math.least(values.current, " + replicas + ")"
	case fallbackStatic:
	}

	failures := w.cell(r.name+"Failures", "Failures in a row. KEDA's polls and the HPA's requests both count.", 0, expression(
		"%s ? 0 : math.least(%s + 1, memory.%sFailures +\n"+
			"  (values.polls ? math.greatest(1, time.roundLength / params.pollingInterval) : 0) + (values.current > 0 ? 1 : 0))",
		answers, threshold, r.name))

	condition, pods := failures+" > "+threshold, "double("+replicas+")"
	if r.TargetType == Value {
		condition, pods = condition+" && pipeline.ready > 0", "("+pods+" / double(pipeline.ready))"
	}

	r.fallsBack = w.value(r.name+"FallsBack", "", "", "%s", condition)
	r.total = w.value(r.name+"OrFallback", "A fallback is a made-up value, so tolerance, windows and policies apply to it.", "",
		"%s ? int(%s * %s) : %s", r.fallsBack, r.target, pods, r.total)
}

// writeActivation takes the condition under which every trigger has had its first value.
func (w *writer) writeActivation(begun string) {
	wakes := "values.active && values.current == 0 || !values.triggerFails && values.current < params.minReplicas"
	canRest, rest := "params.minReplicas == 0 && values.current > 0", "0"

	if idle := w.a.KEDA.Idle; idle != nil {
		rest = w.param("idleReplicas", "The replicas while no trigger is active.", controller.Int(*idle))
		wakes, canRest = "values.active && values.current < params.minReplicas", "values.current > "+rest
	}

	healthy := "!values.triggerFails"
	if w.a.KEDA.Fallback != nil && w.a.KEDA.Fallback.Replicas == 0 {
		healthy = begun
	}

	inactiveFor := int64(-1)
	if w.options.WasActive {
		inactiveFor = 0
	}

	w.value("wakes", "", "", "values.polls && (%s)", wakes)
	w.cell("inactiveFor", "Seconds since a poll last found a trigger active, or -1 if none has.", inactiveFor,
		"values.polls && values.active && (values.wakes || !values.triggerFails) ? 0\n"+
			": memory.inactiveFor < 0 ? -1\n"+
			": math.least(memory.inactiveFor + time.roundLength, params.cooldownPeriod + 1)")
	w.value("coolsDown", "No trigger is active or failing, and there are replicas to take away.", "",
		"!values.active && %s && %s", healthy, canRest)
	w.value("kedaSets", "KEDA sets the replicas itself, past every window and policy, to activate or after the cooldown.",
		"values.wakes || values.polls && values.coolsDown &&\n"+
			"(memory.inactiveFor < 0 ? time.now >= params.initialCooldownPeriod : memory.inactiveFor > params.cooldownPeriod)",
		"values.wakes ? %s : %s", w.floor, rest)

	w.rule("KEDA's own changes. The HPA's policies do not count them.",
		controller.Rule{Name: "activate", When: "values.wakes", Do: "scale(values.kedaSets)"})
	w.rule("", controller.Rule{Name: "deactivate", When: "values.kedaSets < values.current", Do: "scale(values.kedaSets)"})
}
