package autoscaler

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"
)

// KEDA's defaults.
const (
	defaultPollingInterval = 30 * time.Second
	defaultCooldown        = 5 * time.Minute
	defaultMaxReplicaCount = 100
)

func (a *Autoscaler) readScaledObject(doc field) {
	choice(doc.get("apiVersion").required(), "keda.sh/v1alpha1")

	s := doc.get("spec").required().only("scaleTargetRef", "pollingInterval", "initialCooldownPeriod", "cooldownPeriod",
		"idleReplicaCount", "minReplicaCount", "maxReplicaCount", "advanced", "triggers", "fallback")

	advanced := s.get("advanced").only("horizontalPodAutoscalerConfig", "restoreToOriginalReplicaCount", "scalingModifiers")
	hpa := advanced.get("horizontalPodAutoscalerConfig").only("name", "behavior")

	a.Workload = readWorkload(s)
	a.Min, a.Max = s.get("minReplicaCount").whole(0), s.get("maxReplicaCount").whole(defaultMaxReplicaCount)
	a.Behavior = readBehavior(hpa.get("behavior"))
	a.KEDA = &KEDA{
		PollingInterval: max(time.Second, s.get("pollingInterval").seconds(defaultPollingInterval)),
		Cooldown:        s.get("cooldownPeriod").seconds(defaultCooldown),
		InitialCooldown: s.get("initialCooldownPeriod").seconds(0),
		HPAName:         hpa.get("name").text(),
		Pauses:          readPauses(doc.get("metadata", "annotations")),
	}

	if idle := s.get("idleReplicaCount"); idle.given() {
		a.KEDA.Idle = new(idle.whole(0))

		if !s.get("minReplicaCount").given() {
			idle.failf("it needs a minReplicaCount beside it, " + neverReady)
		}
	}

	if f := s.get("fallback").only("failureThreshold", "replicas", "behavior"); f.given() {
		a.KEDA.Fallback = &Fallback{
			FailureThreshold: f.get("failureThreshold").required().whole(0),
			Replicas:         f.get("replicas").required().whole(0),
			Behavior:         choice(f.get("behavior"), fallbackStatic, fallbackCurrent, fallbackIfHigher, fallbackIfLower, fallbackFormula),
		}
	}

	names := a.readTriggers(s.get("triggers").required())
	a.readFormula(advanced.get("scalingModifiers").only("formula", "target", "activationTarget", "metricType"), names)
}

// neverReady ends the refusal of a manifest that the API server accepts and KEDA's operator does not.
const neverReady = "or KEDA never makes the object ready"

// readTriggers returns the names that a formula can use.
func (a *Autoscaler) readTriggers(triggers field) (names []string) {
	taken := make(map[string]bool)

	for index, trigger := range triggers.items() {
		trigger.only("type", "name", "metadata", "metricType", "useCachedMetrics", "authenticationRef")

		kind, name := triggerType(trigger), trigger.get("name").text()
		isResource := kind == CPU || kind == Memory

		if name != "" && taken[name] {
			trigger.get("name").failf("an earlier trigger is named %q too; rename one, "+neverReady, name)
		}

		taken[name] = true

		if name != "" && !isResource {
			names = append(names, name)
		}

		if cached := trigger.get("useCachedMetrics"); cached.boolean(false) && (isResource || kind == cronTrigger) {
			cached.failf("a %s trigger cannot be cached; remove this, "+neverReady, kind)
		}

		if kind == cronTrigger {
			a.KEDA.Crons = append(a.KEDA.Crons, readCron(trigger, index))
		} else {
			a.Metrics = append(a.Metrics, readTrigger(trigger))
		}
	}

	if len(a.Metrics) == 0 && len(a.KEDA.Crons) > 0 {
		a.Metrics = []Metric{{Kind: External, Name: "demand", TargetType: AverageValue, Target: 1, Trigger: &Trigger{Type: cronTrigger}}}
	}

	return names
}

func readPauses(annotations field) (pauses []string) {
	for _, name := range []string{"paused-replicas", "paused", "paused-scale-in", "paused-scale-out", "force-activation"} {
		key := "autoscaling.keda.sh/" + name
		annotation := annotations.get(key)

		// To KEDA, any value but a false one turns the annotation on.
		on, err := strconv.ParseBool(annotation.text())
		if annotation.given() && (on || err != nil || name == "paused-replicas") {
			pauses = append(pauses, key+"="+annotation.text())
		}
	}

	return pauses
}

// triggerType gives the clustered forms of a scaler the name of the plain one, whose settings they share.
func triggerType(trigger field) string {
	return strings.NewReplacer("-cluster", "", "-sentinel", "", "apache-", "").Replace(trigger.get("type").required().text())
}

func readTrigger(trigger field) Metric {
	kind, metadata := triggerType(trigger), trigger.get("metadata")

	s, found := scalerOf(kind, metadata)
	if !found {
		trigger.get("type").failf("a trigger of type %q is not modelled", trigger.get("type").text())

		return Metric{}
	}

	if even := metadata.get("ensureEvenDistributionOfPartitions"); even.boolean(false) {
		even.failf("it is not modelled")
	}

	for _, key := range []string{"valueIfNull", "metricUnavailableValue"} {
		if standIn := metadata.get(key); standIn.given() {
			standIn.failf("a value that stands in for a missing one is not modelled")
		}
	}

	target := metadata.get(s.target)
	if s.otherwise == 0 {
		target.required()
	}

	if kind == CPU || kind == Memory {
		targetType := trigger.get("metricType")
		if old := metadata.get("type"); old.given() && !targetType.given() {
			old.failf("KEDA 2.18 and later ignore it; write metricType: %s beside the trigger's type, "+neverReady, old.text())
		}

		return Metric{
			Kind: Resource, Name: kind, Container: metadata.get("containerName").text(), Trigger: &Trigger{Type: kind},
			TargetType: choice(targetType.required(), Utilization, AverageValue), Target: target.quantity(1),
		}
	}

	m := Metric{
		Kind: External, Name: cmp.Or(trigger.get("name").text(), kind),
		TargetType: choice(trigger.get("metricType"), AverageValue, Value), Target: target.number(s.otherwise),
		Backlog: s.backlog, Inflow: kind == "rabbitmq" && !s.backlog,
		Trigger: &Trigger{
			Type:       kind,
			Activation: metadata.get(s.activation).number(0),
			NullIsZero: nullIsZero(kind, metadata),
			Cached:     trigger.get("useCachedMetrics").boolean(false),
		},
	}

	if kind == prometheusTrigger {
		m.Trigger.Query, m.Trigger.Server = strings.TrimSpace(metadata.get("query").required().text()), metadata.get("serverAddress").text()
		m.Backlog, m.Inflow = classifyQuery(m.Trigger.Query)
	}

	if kind == kafkaTrigger {
		m.readKafka(metadata)
	}

	if m.HasWholeTarget() && m.Target != math.Trunc(m.Target) {
		target.failf("%q must be a whole number, "+neverReady, target.text())
	}

	return m
}
