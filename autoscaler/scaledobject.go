package autoscaler

import (
	"cmp"
	"strings"
	"time"
)

// KEDA's defaults.
const (
	defaultPollingInterval = 30 * time.Second
	defaultCooldown        = 5 * time.Minute
	defaultMaxReplicaCount = 100
)

const prometheusTrigger = "prometheus"

func (a *Autoscaler) readScaledObject(doc field) {
	choice(doc.get("apiVersion").required(), "keda.sh/v1alpha1")
	refusePauses(doc.get("metadata", "annotations"))

	s := doc.get("spec").required().only("scaleTargetRef", "pollingInterval", "initialCooldownPeriod", "cooldownPeriod",
		"idleReplicaCount", "minReplicaCount", "maxReplicaCount", "advanced", "triggers", "fallback")

	advanced := s.get("advanced").only("horizontalPodAutoscalerConfig", "restoreToOriginalReplicaCount", "scalingModifiers")
	if formula := advanced.get("scalingModifiers", "formula"); formula.text() != "" {
		formula.failf("a formula is not modelled")
	}

	a.Workload = readWorkload(s)
	a.Min, a.Max = s.get("minReplicaCount").whole(0), s.get("maxReplicaCount").whole(defaultMaxReplicaCount)
	a.Behavior = readBehavior(advanced.get("horizontalPodAutoscalerConfig").only("name", "behavior").get("behavior"))
	a.KEDA = &KEDA{
		PollingInterval: max(time.Second, s.get("pollingInterval").seconds(defaultPollingInterval)),
		Cooldown:        s.get("cooldownPeriod").seconds(defaultCooldown),
		InitialCooldown: s.get("initialCooldownPeriod").seconds(0),
	}

	if idle := s.get("idleReplicaCount"); idle.given() {
		a.KEDA.Idle = new(idle.whole(0))
	}

	if f := s.get("fallback").only("failureThreshold", "replicas", "behavior"); f.given() {
		a.KEDA.Fallback = &Fallback{
			FailureThreshold: f.get("failureThreshold").required().whole(0),
			Replicas:         f.get("replicas").required().whole(0),
			Behavior:         choice(f.get("behavior"), fallbackStatic, fallbackCurrent, fallbackIfHigher, fallbackIfLower),
		}
	}

	for _, trigger := range s.get("triggers").required().items() {
		a.Metrics = append(a.Metrics, readTrigger(trigger))
	}
}

func refusePauses(annotations field) {
	for _, name := range []string{"paused-replicas", "paused", "paused-scale-in", "paused-scale-out", "force-activation"} {
		if f := annotations.get("autoscaling.keda.sh/" + name); f.given() && (name == "paused-replicas" || f.boolean(true)) {
			f.failf("this override is not modelled; remove it to see what the triggers would do")
		}
	}
}

// triggerType gives the clustered forms of a scaler the name of the plain one, whose settings they share.
func triggerType(trigger field) string {
	return strings.NewReplacer("-cluster", "", "-sentinel", "", "apache-", "").Replace(trigger.get("type").required().text())
}

func readTrigger(trigger field) Metric {
	trigger.only("type", "name", "metadata", "metricType", "useCachedMetrics", "authenticationRef")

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
		// Before KEDA 2.18 the type could be in the metadata.
		targetType := trigger.get("metricType")
		if old := metadata.get("type"); old.given() {
			targetType = old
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

	return m
}
