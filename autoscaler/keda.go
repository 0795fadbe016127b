package autoscaler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/controller"
)

// A trigger is what one of KEDA's triggers answers in a round.
type trigger struct {
	// polled is the answer to KEDA's own poll, and synced that to the HPA's request, which comes after it.
	polled, synced reading
	// active is the condition under which the poll finds the trigger active.
	active string
}

// atPoll ends the names of what belongs to a poll, where that can differ from what the HPA gets.
const atPoll = "AtPoll"

// answers returns the condition under which the reading is no error.
func (r *reading) answers() string {
	if r.fallsBack == "" {
		return "has(" + r.total + ")"
	}

	return "(has(" + r.total + ") || " + r.fallsBack + ")"
}

// above returns whether a total in thousandths is above a double.
func above(total, limit string) string {
	return fmt.Sprintf("has(%s) && double(%[1]s) / 1000.0 > %s", total, limit)
}

// writeKEDA adds KEDA's own loop, which acts between 0 and 1 replicas. It returns the metrics that KEDA gives the HPA.
func (w *writer) writeKEDA(readings []reading) (metrics []reading) {
	keda := w.a.KEDA

	w.secondsParam("pollingInterval", "KEDA's periods, in seconds.", keda.PollingInterval)
	w.secondsParam("cooldownPeriod", "", keda.Cooldown)
	w.secondsParam("initialCooldownPeriod", "", keda.InitialCooldown)
	w.value("pollCount", "How often KEDA has polled its triggers since the last round.", "",
		"(time.roundLength + params.pollingInterval - 1 - time.now %% params.pollingInterval) / params.pollingInterval")
	w.value("polls", "", "", "values.pollCount > 0")

	var (
		triggers                            []trigger
		active, pollFails, syncFails, begun []string
	)

	for _, r := range readings {
		if r.PerPod() {
			metrics = append(metrics, r)

			continue
		}

		t := w.writeTrigger(r)
		triggers, begun = append(triggers, t), append(begun, w.hasBegun(&r))
		pollFails, syncFails = append(pollFails, "!"+t.polled.answers()), append(syncFails, "!"+t.synced.answers())
	}

	if w.a.usesCache() {
		w.cell("cacheDropped", "1 after a request of the HPA's has failed, which drops the cached values of all triggers.", 0,
			expression("values.current > 0 && (%s) ? 1 : 0", strings.Join(syncFails, " || ")))
	}

	cronNames, formulaName := w.a.furtherIdentifiers()
	triggers = append(triggers, w.writeCrons(cronNames)...)

	if keda.Formula != nil {
		triggers = []trigger{w.writeFormula(formulaName, triggers)}
	}

	for _, t := range triggers {
		metrics, active = append(metrics, t.synced), append(active, t.active)
	}

	w.value("triggerFails", "", "", "%s", cmp.Or(strings.Join(pollFails, " || "), "false"))
	w.value("active", "Triggers on CPU and memory have no say, unless there is no other.", "",
		"%s", cmp.Or(strings.Join(active, " ||\n"), "true"))
	w.writeActivation(cmp.Or(strings.Join(begun, " && "), "true"))

	return metrics
}

func (a *Autoscaler) usesCache() bool {
	return slices.ContainsFunc(a.Metrics, func(m Metric) bool { return m.Trigger != nil && m.Trigger.Cached })
}

// furtherIdentifiers returns those of the cron triggers and of a formula, which differ from the metrics'.
func (a *Autoscaler) furtherIdentifiers() (crons []string, formula string) {
	all := slices.Clone(a.Metrics)
	for _, c := range a.KEDA.Crons {
		all = append(all, c.metric())
	}

	names := identifiers(append(all, new(Formula).metric()))

	return names[len(a.Metrics):len(all)], names[len(all)]
}

// hasBegun returns the condition under which a missing value counts. A workload in the middle
// of its life had its metric all along, even if the first rounds have nothing to read yet.
func (w *writer) hasBegun(r *reading) string {
	if !w.options.WasActive {
		return "true"
	}

	return "memory." + r.name + "Begun == 1"
}

func (w *writer) writeTrigger(live reading) (t trigger) {
	if w.options.WasActive {
		w.cell(live.name+"Begun", "1 from the metric's first value on. Before that, a missing value is neither a 0 nor a failure.", 0,
			expression("has(%s) ? 1 : memory.%sBegun", live.total, live.name))
	}

	w.writeEmptyResult(&live)

	if w.a.KEDA.Formula == nil {
		t.active = above(live.total,
			w.param(live.name+"Activation", "The trigger is active above this value.", controller.Double(live.Trigger.Activation)))
	}

	w.writeLagCap(&live)

	t.polled, t.synced = live, live
	canFallBack := w.a.KEDA.Fallback != nil && !w.a.KEDA.ignoresFallback()

	if canFallBack {
		t.polled.name += atPoll
		w.writeFailures(&t.polled, w.hasBegun(&live), "memory."+live.name+"Failures", "values.pollCount")
		t.active += " || " + t.polled.fallsBack
	}

	if live.Trigger.Cached {
		w.writeCache(&t.synced, t.polled.total)
	}

	if canFallBack {
		w.writeFailures(&t.synced, w.hasBegun(&live), "memory."+t.polled.name+"Failures", "(values.current > 0 ? 1 : 0)")
	}

	return t
}

const missingFailsParam = "missingFails"

// writeEmptyResult makes 0 of an empty result, if the trigger does. A failed query stays missing.
func (w *writer) writeEmptyResult(r *reading) {
	if !r.Trigger.NullIsZero && !r.isTrigger(prometheusTrigger) {
		return
	}

	fails := w.param(missingFailsParam, "Whether a missing measurement is a failed query, as when a server is down, or an empty result.",
		controller.Bool(w.options.MissingFails))
	isZero := w.param(r.name+"IgnoreNullValues", "Whether an empty result counts as 0, or as a failure.",
		controller.Bool(r.Trigger.NullIsZero))

	if w.options.WasActive {
		isZero += " && " + w.hasBegun(r)
	}

	r.total = w.value(r.name+"Result", "", fmt.Sprintf("has(%s) || !%s && %s", r.total, fails, isZero), "has(%s) ? %[1]s : 0", r.total)
}

// ServerDown returns a translated ruleset that takes a missing measurement for a failed query. Any other ruleset stays as it is.
func ServerDown(ruleset *controller.Ruleset) *controller.Ruleset {
	if down, err := ruleset.With(controller.Setting{Name: missingFailsParam, Value: controller.Bool(true)}); err == nil {
		return down
	}

	return ruleset
}

// writeCache gives the HPA the answer to the last poll, while KEDA still has it.
func (w *writer) writeCache(r *reading, polled string) {
	cached := w.cell(r.name+"Cached", "The answer to KEDA's last poll: -1 if that failed, and -2 once the cache is dropped.", -2,
		expression("values.polls ? (has(%s) ? %[1]s : -1) : memory.cacheDropped == 1 ? -2 : memory.%sCached", polled, r.name))
	r.total = w.value(r.name+"FromCache", "", cached+" != -1", "%s >= 0 ? %[1]s : %s", cached, r.total)
}

// writeFailures adds the queries that r answers to the failures so far, and falls back if those are too many.
func (w *writer) writeFailures(r *reading, begun, soFar, queries string) {
	threshold := w.param("failureThreshold", "After more failures in a row than this, KEDA falls back.",
		controller.Int(w.a.KEDA.Fallback.FailureThreshold))

	failed := "!has(" + r.total + ")"
	if w.options.WasActive {
		failed += " && " + begun
	}

	failures := w.cell(r.name+"Failures", "Failures in a row. KEDA's polls and the HPA's requests add to one count.", 0,
		expression("%s == 0 ? %s\n: %s ? math.least(%[2]s + %[1]s, %[4]s + 1) : 0", queries, soFar, failed, threshold))

	condition := fmt.Sprintf("%s && %s > %s", failed, failures, threshold)
	if r.TargetType == Value && w.a.KEDA.Fallback.Behavior != fallbackFormula {
		condition += " && pipeline.ready > 0"
	}

	r.fallsBack = w.value(r.name+"FallsBack", "", "", "%s", condition)

	// Under a formula, it is the formula's value that is made up.
	if w.a.KEDA.Formula == nil {
		w.writeMadeUpValue(r)
	}
}

// writeMadeUpValue gives r, while it falls back, the value that asks for the fallback's replicas.
func (w *writer) writeMadeUpValue(r *reading) {
	fallback := w.a.KEDA.Fallback
	replicas := w.param("fallbackReplicas", "", controller.Int(fallback.Replicas))

	switch fallback.Behavior {
	case fallbackCurrent:
		replicas = "values.current"
	case fallbackIfHigher:
		replicas = "math.greatest(values.current, " + replicas + ")"
	case fallbackIfLower:
		replicas = "math.least(values.current, " + replicas + ")"
	case fallbackStatic, fallbackFormula:
	}

	pods := "double(" + replicas + ")"
	if r.TargetType == Value && fallback.Behavior != fallbackFormula {
		pods = "(" + pods + " / double(" + w.ready + "))"
	}

	r.total = w.value(r.name+"OrFallback", "A fallback is a made-up value, so tolerance, windows and policies apply to it.", "",
		"%s ? int(%s * %s) : %s", r.fallsBack, r.target, pods, r.total)
}

// writeActivation takes the condition under which every trigger has had its first value.
func (w *writer) writeActivation(begun string) {
	wakes := "values.active && values.current == 0 || !values.triggerFails && values.current < params.minReplicas"
	canRest, rest := "params.minReplicas == 0 && values.current > 0", "0"

	if idle := w.a.KEDA.Idle; idle != nil {
		rest = w.param("idleReplicas", "The replicas while no trigger is active.", controller.Int(*idle))
		wakes, canRest = "values.active && values.current < "+w.floor, "values.current > "+rest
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
	w.cell("inactiveFor", "Seconds from the last poll that found a trigger active until the latest poll, or -1 if none has.", inactiveFor,
		"values.polls && values.active && (values.wakes || !values.triggerFails) ? 0\n"+
			": memory.inactiveFor < 0 || time.now == 0 ? memory.inactiveFor\n"+
			": math.least(memory.inactiveFor + values.pollCount * params.pollingInterval, params.cooldownPeriod)")
	w.value("coolsDown", "No trigger is active or failing, and there are replicas to take away.", "",
		"!values.active && %s && %s", healthy, canRest)
	w.value("kedaSets", "KEDA sets the replicas itself, past every window and policy, to activate or after the cooldown.",
		"values.wakes || values.polls && values.coolsDown &&\n"+
			"(memory.inactiveFor < 0 ? time.now >= params.initialCooldownPeriod : memory.inactiveFor >= params.cooldownPeriod)",
		"values.wakes ? %s : %s", w.floor, rest)

	w.scale("KEDA's own changes. The HPA's policies do not count them.",
		controller.Rule{Name: "activate", When: "values.wakes"}, "values.kedaSets")
	w.scale("", controller.Rule{Name: "deactivate", When: "values.kedaSets < values.current"}, "values.kedaSets")
}
