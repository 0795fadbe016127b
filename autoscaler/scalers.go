package autoscaler

import "slices"

// A scaler says which keys of a trigger's metadata hold its target and its activation threshold.
type scaler struct {
	target, activation string
	// otherwise is the target if its key is left out, and 0 if the key is required.
	otherwise float64
	backlog   bool
}

// scalerOf returns false for a type of trigger that is not modelled.
func scalerOf(kind string, metadata field) (scaler, bool) {
	has := func(key string) bool { return metadata.get(key).given() }

	switch {
	case kind == "rabbitmq" && has("queueLength"):
		return scaler{"queueLength", "activationValue", 0, true}, true
	case kind == "rabbitmq":
		return scaler{"value", "activationValue", 0, choice(metadata.get("mode").required(), "QueueLength", "MessageRate") == "QueueLength"}, true
	case kind == "gcp-pubsub" && has("subscriptionSize"):
		return scaler{"subscriptionSize", "activationValue", 0, true}, true
	case kind == "gcp-pubsub":
		backlog := slices.Contains([]string{"", "SubscriptionSize", "NumUndeliveredMessages"}, metadata.get("mode").text())

		return scaler{"value", "activationValue", 10, backlog}, true
	case kind == "datadog" && has("queryValue"):
		return scaler{"queryValue", "activationQueryValue", 0, false}, true
	case kind == "redis-streams" && has("lagCount"):
		return scaler{"lagCount", "activationLagCount", 0, true}, true
	case kind == "redis-streams" && has("streamLength"):
		return scaler{"streamLength", "activationLagCount", 0, true}, true
	}

	if s, found := queueScalers[kind]; found {
		s.backlog = true

		return s, true
	}

	return gaugeScaler(kind)
}

// queueScalers are the triggers that measure a backlog.
var queueScalers = map[string]scaler{
	"activemq":         {target: "targetQueueSize", activation: "activationTargetQueueSize", otherwise: 10},
	"aws-sqs-queue":    {target: "queueLength", activation: "activationQueueLength", otherwise: 5},
	"azure-eventhub":   {target: "unprocessedEventThreshold", activation: "activationUnprocessedEventThreshold", otherwise: 64},
	"azure-queue":      {target: "queueLength", activation: "activationQueueLength", otherwise: 5},
	"azure-servicebus": {target: "messageCount", activation: "activationMessageCount", otherwise: 5},
	"beanstalkd":       {target: "value", activation: "activationValue"},
	"gcp-cloudtasks":   {target: "value", activation: "activationValue", otherwise: 100},
	"ibmmq":            {target: "queueDepth", activation: "activationQueueDepth", otherwise: 20},
	kafkaTrigger:       {target: "lagThreshold", activation: "activationLagThreshold", otherwise: 10},
	"nats-jetstream":   {target: "lagThreshold", activation: "activationLagThreshold", otherwise: 10},
	"nsq":              {target: "depthThreshold", activation: "activationDepthThreshold", otherwise: 10},
	"pulsar":           {target: "msgBacklogThreshold", activation: "activationMsgBacklogThreshold", otherwise: 10},
	"redis":            {target: "listLength", activation: "activationListLength", otherwise: 5},
	"redis-streams":    {target: "pendingEntriesCount", activation: "activationLagCount", otherwise: 5},
	"temporal":         {target: "targetQueueSize", activation: "activationTargetQueueSize", otherwise: 5},
}

// gaugeScaler knows the triggers whose value can mean anything.
func gaugeScaler(kind string) (scaler, bool) {
	switch kind {
	case CPU, Memory:
		return scaler{target: "value"}, true
	case prometheusTrigger, "azure-data-explorer", "azure-log-analytics", "dynatrace", "loki", "new-relic", "sumologic":
		return scaler{target: "threshold", activation: "activationThreshold"}, true
	case "azure-app-insights", "azure-monitor", "datadog", "elasticsearch", "metrics-api", "mssql", "opensearch":
		return scaler{target: "targetValue", activation: "activationTargetValue"}, true
	case "cassandra", "clickhouse", "postgresql", "solr":
		return scaler{target: "targetQueryValue", activation: "activationTargetQueryValue"}, true
	case "couchdb", "mongodb", "mysql":
		return scaler{target: "queryValue", activation: "activationQueryValue"}, true
	case "etcd", "kubernetes-workload":
		return scaler{target: "value", activation: "activationValue"}, true
	case "aws-cloudwatch":
		return scaler{target: "targetMetricValue", activation: "activationTargetMetricValue"}, true
	case "gcp-stackdriver":
		return scaler{target: "targetValue", activation: "activationTargetValue", otherwise: 5}, true
	case "graphite":
		return scaler{target: "threshold", activation: "activationThreshold", otherwise: 100}, true
	case "influxdb":
		return scaler{target: "thresholdValue", activation: "activationThresholdValue"}, true
	default:
		return scaler{}, false
	}
}

// nullIsZero reads ignoreNullValues, which only some scalers have.
func nullIsZero(kind string, metadata field) bool {
	switch kind {
	case prometheusTrigger, "loki", "aws-cloudwatch":
		return metadata.get("ignoreNullValues").boolean(true)
	case "azure-app-insights", "elasticsearch", "opensearch":
		return metadata.get("ignoreNullValues").boolean(false)
	default:
		return false
	}
}

// HasWholeTarget reports whether KEDA refuses a fraction as the metric's target.
func (m *Metric) HasWholeTarget() bool {
	return slices.ContainsFunc([]string{
		"activemq", "aws-sqs-queue", "azure-eventhub", "azure-queue", "azure-servicebus", "cassandra", "couchdb", "ibmmq", kafkaTrigger,
		"nats-jetstream", "nsq", "pulsar", "redis", "redis-streams", "temporal",
	}, m.isTrigger)
}
