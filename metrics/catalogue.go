// Package metrics is the catalogue of Watchbill's series, each declared once,
// and their exposition.
//
// A [Shape] lists the series that a ruleset gives to each of its pipelines, and a
// [Tally] holds one pipeline's values of them. A [Selection] of labels turns a
// shape into a [View], in which series that differed only in a dropped label are
// one. An [Exporter] exposes views, and a [Census] counts what it would expose.
package metrics

// A Metric is one entry of the catalogue.
type Metric uint8

// The metrics of a node's own health.
const (
	BuildInfo Metric = iota
	NodeReady
	NodeMembers
	NodeHeld
	NodeLeaderless
	NodeStalled
	NodeSeries
	NodeLag
	NodeTerms
	NodeCommits
	NodeFencedCommits
	NodeFailedCommits
	NodeCommitDuration
	NodeEtcdWrites
)

// The metrics of a pipeline, exported by the node that leads it. [GaugeOf] gives the gauges of the other fields.
const (
	Reads Metric = NodeEtcdWrites + 1 + iota
	Actions
	Holds
	Rounds
	ExceededRounds
	LatencyLimit
	Running
	Workers
	Latency
	QueueLength
	TargetOpen
)

// A Kind is a metric's type in Prometheus.
type Kind string

// The kinds of metric.
const (
	Counter   Kind = "counter"
	Gauge     Kind = "gauge"
	Histogram Kind = "histogram"
)

// The labels that Watchbill gives to the series of pipelines.
const (
	LabelPipeline = "pipeline"
	LabelRuleset  = "ruleset"
	LabelField    = "field"
	LabelRule     = "rule"
	LabelAction   = "action"
	LabelRound    = "round"
)

type declaration struct {
	name   string
	kind   Kind
	help   string
	labels []string
	field  string // the field whose value the gauge shows
}

func counter(name, help string, labels ...string) declaration {
	return declaration{name: name, kind: Counter, help: help, labels: labels}
}

func gauge(name, help string, labels ...string) declaration {
	return declaration{name: name, kind: Gauge, help: help, labels: labels}
}

func fieldGauge(field, name, help string) declaration {
	return declaration{name: name, kind: Gauge, help: help, field: field}
}

// catalogue is constant. The order of a pipeline's metrics is that of a scrape.
var catalogue = [...]declaration{
	BuildInfo:          gauge("watchbill_build_info", "Always 1; the labels describe the build.", "version", "revision", "goversion"),
	NodeReady:          gauge("watchbill_node_ready", "1 while the node is a member of the fleet and able to write to etcd, else 0."),
	NodeMembers:        gauge("watchbill_node_members", "Live members of the fleet, as this node sees it."),
	NodeHeld:           gauge("watchbill_node_pipelines_held", "Pipelines that this node leads."),
	NodeLeaderless:     gauge("watchbill_node_pipelines_leaderless", "Pipelines placed on this node that no live member leads."),
	NodeStalled:        gauge("watchbill_node_pipelines_stalled", "Pipelines that this node leads and that cannot run a round."),
	NodeSeries:         gauge("watchbill_node_pipeline_series", "Series that this node exports for its pipelines."),
	NodeLag:            gauge("watchbill_node_lag_seconds", "How long the most overdue round on this node has been due."),
	NodeTerms:          counter("watchbill_node_terms_total", "Terms of leadership that this node has begun."),
	NodeCommits:        counter("watchbill_node_commits_total", "Pipeline states that this node has committed."),
	NodeFencedCommits:  counter("watchbill_node_fenced_commits_total", "Commits that etcd refused because their fence was out of date."),
	NodeFailedCommits:  counter("watchbill_node_failed_commits_total", "Commits that ended in an error, and may or may not have landed."),
	NodeCommitDuration: {name: "watchbill_node_commit_duration_seconds", kind: Histogram, help: "Time that a batch of commits took."},
	NodeEtcdWrites:     counter("watchbill_node_etcd_writes_total", "Keys that this node has put or deleted in etcd."),

	Reads:          counter("watchbill_reads_total", "Reads of a field by the pipeline's controller.", LabelField),
	Actions:        counter("watchbill_actions_total", "Actions taken, by the rule that took them.", LabelRule, LabelAction),
	Holds:          counter("watchbill_holds_total", "Rounds that a rule ended by holding.", LabelRule),
	Rounds:         counter("watchbill_rounds_total", "Rounds run."),
	ExceededRounds: counter("watchbill_exceeded_rounds_total", "Rounds that ended with latency above the limit."),
	LatencyLimit:   gauge("watchbill_pipeline_latency_limit_seconds", "The pipeline's latency limit."),
	Running:        fieldGauge("pipeline.status", "watchbill_pipeline_running", "1 if the pipeline was running when last read, else 0."),
	Workers:        fieldGauge("pipeline.workers", "watchbill_pipeline_workers", "Workers, as last read."),
	Latency:        fieldGauge("pipeline.latency", "watchbill_pipeline_latency_seconds", "Latency, as last read."),
	QueueLength:    fieldGauge("pipeline.queue", "watchbill_pipeline_queue_length", "Readings on the queue, as last read."),
	TargetOpen:     fieldGauge("target.state", "watchbill_target_open", "1 if the target was open when last read, 0 if in maintenance."),

	fieldGauge("pipeline.arrivals", "watchbill_pipeline_arrivals", "Readings that arrived in a round, as last read."),
	fieldGauge("pipeline.processed", "watchbill_pipeline_processed", "Readings cleared in a round, as last read."),
	fieldGauge("pipeline.version", "watchbill_pipeline_version", "The version installed, as last read."),
	fieldGauge("pipeline.migration", "watchbill_pipeline_migration_state", "The migration as last read: 0 none, 1 running, 2 failed."),
	fieldGauge("pipeline.backupAge", "watchbill_pipeline_backup_age_rounds",
		"Rounds since the last backup, as last read; -1 if there is none."),
	fieldGauge("pipeline.ready", "watchbill_pipeline_ready_workers", "Workers that have finished starting, as last read."),
	fieldGauge("pipeline.utilization", "watchbill_pipeline_utilization_percent",
		"The share of the ready workers' capacity that a round used, as last read."),
	fieldGauge("pipeline.dropped", "watchbill_pipeline_dropped", "Items dropped in a round, as last read."),
	fieldGauge("pipeline.signal1", "watchbill_pipeline_signal1", "Recorded signal 1, as last read."),
	fieldGauge("pipeline.signal2", "watchbill_pipeline_signal2", "Recorded signal 2, as last read."),
	fieldGauge("pipeline.signal3", "watchbill_pipeline_signal3", "Recorded signal 3, as last read."),
	fieldGauge("pipeline.signal4", "watchbill_pipeline_signal4", "Recorded signal 4, as last read."),
	fieldGauge("pipeline.pending", "watchbill_pipeline_pending_workers", "Workers that were asked for and not granted, as last read."),
	fieldGauge("environment.freeWorkers", "watchbill_environment_free_workers", "What is left of the environment's quota, as last read."),
	fieldGauge("target.load", "watchbill_target_load_percent", "Items offered in a round, as a share of what the target could accept, as last read."),
	fieldGauge("target.connections", "watchbill_target_connections", "Ready workers that offered items to the target in a round, as last read."),
}

// All returns the catalogue.
func All() []Metric {
	all := make([]Metric, len(catalogue))
	for i := range all {
		all[i] = Metric(i)
	}

	return all
}

// SeriesPerNode returns the number of series that a node on Linux exports about itself.
func SeriesPerNode() int {
	const (
		runtimeSeries   = 44 // go_* and process_*
		histogramSeries = 14 // 12 buckets, the sum and the count
	)

	count := runtimeSeries

	for _, metric := range All() {
		switch {
		case metric.OfPipeline():
		case metric.Kind() == Histogram:
			count += histogramSeries
		default:
			count++
		}
	}

	return count
}

// GaugeOf returns the gauge that shows a field's value. It panics if the catalogue has none.
func GaugeOf(field string) Metric {
	for i := range catalogue {
		if catalogue[i].field == field {
			return Metric(i)
		}
	}

	panic("the catalogue has no gauge for field " + field)
}

// Name returns the metric's name in Prometheus.
func (m Metric) Name() string { return catalogue[m].name }

func (m Metric) String() string { return m.Name() }

// Kind returns the metric's type.
func (m Metric) Kind() Kind { return catalogue[m].kind }

// Help returns one sentence on what the metric measures.
func (m Metric) Help() string { return catalogue[m].help }

// Labels returns the metric's labels, beyond those that identify a pipeline.
func (m Metric) Labels() []string { return append([]string(nil), catalogue[m].labels...) }

// OfPipeline reports whether the metric is exported for pipelines rather than for a node.
func (m Metric) OfPipeline() bool { return m >= Reads }
