package autoscaler

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/watchbill/watchbill/internal/yamlfile"
)

// The older versions of the API keep in annotations what they have no field for.
const (
	metricsAnnotation  = "autoscaling.alpha.kubernetes.io/metrics"
	behaviorAnnotation = "autoscaling.alpha.kubernetes.io/behavior"
)

const (
	apiV2      = "autoscaling/v2"
	apiV2beta2 = "autoscaling/v2beta2"
	apiV2beta1 = "autoscaling/v2beta1"
	apiV1      = "autoscaling/v1"
)

// defaultCPUTarget is the target of an HPA that has no metrics.
const defaultCPUTarget = 80

func (a *Autoscaler) readHPA(doc field) {
	s, annotations := doc.get("spec").required(), doc.get("metadata", "annotations")

	switch choice(doc.get("apiVersion").required(), apiV2, apiV2beta2, apiV2beta1, apiV1) {
	case apiV1:
		s.only("scaleTargetRef", "minReplicas", "maxReplicas", "targetCPUUtilizationPercentage")
		a.readMetrics(annotations.get(metricsAnnotation).embedded(), readOldTarget)
		a.Behavior = readBehavior(annotations.get(behaviorAnnotation).embedded())

		if target := s.get("targetCPUUtilizationPercentage"); target.given() {
			a.Metrics = append(a.Metrics, Metric{Kind: Resource, Name: CPU, TargetType: Utilization, Target: float64(target.whole(0))})
		}
	case apiV2beta1:
		s.only("scaleTargetRef", "minReplicas", "maxReplicas", "metrics")
		a.readMetrics(s.get("metrics"), readOldTarget)
		a.Behavior = readBehavior(annotations.get(behaviorAnnotation).embedded())
	default:
		s.only("scaleTargetRef", "minReplicas", "maxReplicas", "metrics", "behavior")
		a.readMetrics(s.get("metrics"), readTarget)
		a.Behavior = readBehavior(s.get("behavior"))
	}

	if len(a.Metrics) == 0 {
		a.Metrics = []Metric{{Kind: Resource, Name: CPU, TargetType: Utilization, Target: defaultCPUTarget}}
	}

	a.Workload = readWorkload(s)
	a.Min, a.Max = s.get("minReplicas").whole(1), s.get("maxReplicas").required().whole(1)
	a.MadeBy = doc.get("metadata", "labels", "scaledobject.keda.sh/name").text()

	for _, owner := range doc.get("metadata", "ownerReferences").items() {
		if owner.get("kind").text() == string(KindScaledObject) {
			a.MadeBy = owner.get("name").text()
		}
	}
}

func readWorkload(spec field) Workload {
	ref := spec.get("scaleTargetRef").required()

	return Workload{Kind: cmp.Or(ref.get("kind").text(), "Deployment"), Name: ref.get("name").required().text()}
}

const containerResource MetricKind = "ContainerResource"

// sourceKey returns the key under which a metric of this type has its settings.
func sourceKey(kind MetricKind) string { return strings.ToLower(string(kind[:1])) + string(kind[1:]) }

func (a *Autoscaler) readMetrics(list field, readRest func(*Metric, field)) {
	for _, item := range list.items() {
		m := Metric{Kind: choice(item.get("type").required(), Resource, containerResource, Pods, Object, External)}
		source := item.only("type", sourceKey(m.Kind)).get(sourceKey(m.Kind)).required()

		if m.Kind == containerResource {
			m.Kind, m.Container = Resource, source.get("container").required().text()
		}

		if m.Kind == Resource {
			m.Name = choice(source.get("name").required(), CPU, Memory)
		}

		readRest(&m, source)

		if words := wordsOf(m.Name); !m.PerPod() {
			m.Backlog, m.Inflow = words.nameBacklog(), words.nameInflow()
		}

		a.Metrics = append(a.Metrics, m)
	}
}

// readTarget reads a metric of autoscaling/v2. The controller goes by which value
// is given and not by the target's type, except in an Object metric.
func readTarget(m *Metric, source field) {
	source.only("name", "container", "metric", "describedObject", "target")

	if m.Kind != Resource {
		metric := source.get("metric").required().only("name", "selector")
		m.Name, m.Selector = metric.get("name").required().text(), readSelector(metric.get("selector"))
	}

	target := source.get("target").required().only("type", "value", "averageValue", "averageUtilization")
	m.TargetType = choice(target.get("type").required(), Utilization, AverageValue, Value)

	switch {
	case m.Kind == Object:
		m.Object = readObject(source.get("describedObject"))
	case target.get("averageValue").given():
		m.TargetType = AverageValue
	case m.Kind == Resource && target.get("averageUtilization").given():
		m.TargetType = Utilization
	case m.Kind == External && target.get("value").given():
		m.TargetType = Value
	}

	m.Target = target.get(targetKey(m.TargetType)).required().quantity(1)
}

func targetKey(t TargetType) string {
	switch t {
	case Utilization:
		return "averageUtilization"
	case Value:
		return "value"
	default:
		return "averageValue"
	}
}

// readOldTarget reads a metric of autoscaling/v2beta1, or of v1's annotation.
func readOldTarget(m *Metric, source field) {
	source.only("name", "container", "metricName", "selector", "metricSelector", "target",
		"targetValue", "averageValue", "targetAverageValue", "targetAverageUtilization")

	switch m.Kind {
	case Object:
		m.Object = readObject(source.get("target"))

		fallthrough
	case Pods:
		m.Name, m.Selector = source.get("metricName").required().text(), readSelector(source.get("selector"))
	case External:
		m.Name, m.Selector = source.get("metricName").required().text(), readSelector(source.get("metricSelector"))
	}

	for _, m.TargetType = range []TargetType{AverageValue, Utilization, Value} {
		if target := source.get(oldTargetKey(m)); target.given() {
			m.Target = target.quantity(1)

			return
		}
	}

	source.failf("it has no target")
}

func oldTargetKey(m *Metric) string {
	if m.Kind == Object && m.TargetType == AverageValue {
		return "averageValue"
	}

	key := targetKey(m.TargetType)

	return "target" + strings.ToUpper(key[:1]) + key[1:]
}

func readObject(ref field) string {
	return ref.required().get("kind").required().text() + "/" + ref.get("name").required().text()
}

func readSelector(selector field) string {
	var matchers []string

	match := func(label, operator, value string) {
		if !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(label) {
			label = strconv.Quote(label)
		}

		matchers = append(matchers, label+operator+strconv.Quote(value))
	}

	labels := selector.only("matchLabels", "matchExpressions").get("matchLabels")
	byKey := func(a, b yamlfile.Entry) int { return cmp.Compare(a.Key.Value, b.Key.Value) }

	for _, label := range slices.SortedFunc(slices.Values(labels.entries()), byKey) {
		match(label.Key.Value, "=", labels.get(label.Key.Value).text())
	}

	for _, expression := range selector.get("matchExpressions").items() {
		var values []string
		for _, value := range expression.get("values").items() {
			values = append(values, regexp.QuoteMeta(value.text()))
		}

		operators := map[string]string{"In": "=~", "NotIn": "!~", "Exists": "!=", "DoesNotExist": "="}
		operator := choice(expression.get("operator").required(), "In", "NotIn", "Exists", "DoesNotExist")
		match(expression.get("key").required().text(), operators[operator], strings.Join(values, "|"))
	}

	return strings.Join(matchers, ",")
}

func readBehavior(f field) *Behavior {
	if !f.only("scaleUp", "scaleDown").given() {
		return nil
	}

	b := DefaultBehavior()
	b.Up.read(f.get("scaleUp"))
	b.Down.read(f.get("scaleDown"))

	return b
}

// read replaces the defaults in r by what f gives.
func (r *Rules) read(f field) {
	f.only("stabilizationWindowSeconds", "selectPolicy", "policies", "tolerance")

	r.Window = f.get("stabilizationWindowSeconds").seconds(r.Window)
	r.Select = choice(f.get("selectPolicy"), SelectMax, SelectMin, SelectDisabled)
	r.Tolerance = f.get("tolerance").quantity(r.Tolerance)

	if f.get("policies").given() {
		r.Policies = nil
	}

	for _, p := range f.get("policies").items() {
		r.Policies = append(r.Policies, Policy{
			Type:   choice(p.only("type", "value", "periodSeconds").get("type").required(), PodsPolicy, PercentPolicy),
			Value:  p.get("value").required().whole(1),
			Period: p.get("periodSeconds").required().seconds(0),
		})
	}
}
