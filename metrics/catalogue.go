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

// The metrics of a pipeline, exported by the node that leads it.
const (
	Reads Metric = iota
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
	Arrivals
	Processed
	Version
	MigrationState
	BackupAge

	pipelineMetrics = iota
)

// The metrics of a node's own health.
const (
	BuildInfo Metric = pipelineMetrics + iota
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

// More metrics of a pipeline. They come last because the numbers of the others are fixed.
const (
	ReadyWorkers Metric = NodeEtcdWrites + 1 + iota
	Utilization
	Dropped
	Signal1
	Signal2
	Signal3
	Signal4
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

// catalogue is constant.
var catalogue = [...]declaration{
	Reads:          {name: "watchbill_reads_total", kind: Counter, help: "Reads of a field by the pipeline's controller.", labels: []string{LabelField}},
	Actions:        {name: "watchbill_actions_total", kind: Counter, help: "Actions taken, by the rule that took them.", labels: []string{LabelRule, LabelAction}},
	Holds:          {name: "watchbill_holds_total", kind: Counter, help: "Rounds that a rule ended by holding.", labels: []string{LabelRule}},
	Rounds:         {name: "watchbill_rounds_total", kind: Counter, help: "Rounds run."},
	ExceededRounds: {name: "watchbill_exceeded_rounds_total", kind: Counter, help: "Rounds that ended with latency above the limit."},
	LatencyLimit:   {name: "watchbill_pipeline_latency_limit_seconds", kind: Gauge, help: "The pipeline's latency limit."},
	Running:        {name: "watchbill_pipeline_running", kind: Gauge, help: "1 if the pipeline was running when last read, else 0.", field: "pipeline.status"},
	Workers:        {name: "watchbill_pipeline_workers", kind: Gauge, help: "Workers, as last read.", field: "pipeline.workers"},
	Latency:        {name: "watchbill_pipeline_latency_seconds", kind: Gauge, help: "Latency, as last read.", field: "pipeline.latency"},
	QueueLength:    {name: "watchbill_pipeline_queue_length", kind: Gauge, help: "Readings on the queue, as last read.", field: "pipeline.queue"},
	TargetOpen:     {name: "watchbill_target_open", kind: Gauge, help: "1 if the target was open when last read, 0 if in maintenance.", field: "target.state"},
	Arrivals:       {name: "watchbill_pipeline_arrivals", kind: Gauge, help: "Readings that arrived in a round, as last read.", field: "pipeline.arrivals"},
	Processed:      {name: "watchbill_pipeline_processed", kind: Gauge, help: "Readings cleared in a round, as last read.", field: "pipeline.processed"},
	Version:        {name: "watchbill_pipeline_version", kind: Gauge, help: "The version installed, as last read.", field: "pipeline.version"},
	MigrationState: {name: "watchbill_pipeline_migration_state", kind: Gauge, help: "The migration as last read: 0 none, 1 running, 2 failed.", field: "pipeline.migration"},
	BackupAge:      {name: "watchbill_pipeline_backup_age_rounds", kind: Gauge, help: "Rounds since the last backup, as last read; -1 if there is none.", field: "pipeline.backupAge"},
	ReadyWorkers:   {name: "watchbill_pipeline_ready_workers", kind: Gauge, help: "Workers that have finished starting, as last read.", field: "pipeline.ready"},
	Utilization:    {name: "watchbill_pipeline_utilization_percent", kind: Gauge, help: "The share of the ready workers' capacity that a round used, as last read.", field: "pipeline.utilization"},
	Dropped:        {name: "watchbill_pipeline_dropped", kind: Gauge, help: "Items dropped in a round, as last read.", field: "pipeline.dropped"},
	Signal1:        {name: "watchbill_pipeline_signal1", kind: Gauge, help: "Recorded signal 1, as last read.", field: "pipeline.signal1"},
	Signal2:        {name: "watchbill_pipeline_signal2", kind: Gauge, help: "Recorded signal 2, as last read.", field: "pipeline.signal2"},
	Signal3:        {name: "watchbill_pipeline_signal3", kind: Gauge, help: "Recorded signal 3, as last read.", field: "pipeline.signal3"},
	Signal4:        {name: "watchbill_pipeline_signal4", kind: Gauge, help: "Recorded signal 4, as last read.", field: "pipeline.signal4"},

	BuildInfo:          {name: "watchbill_build_info", kind: Gauge, help: "Always 1; the labels describe the build.", labels: []string{"version", "revision", "goversion"}},
	NodeReady:          {name: "watchbill_node_ready", kind: Gauge, help: "1 while the node is a member of the fleet and in touch with etcd, else 0."},
	NodeMembers:        {name: "watchbill_node_members", kind: Gauge, help: "Live members of the fleet, as this node sees it."},
	NodeHeld:           {name: "watchbill_node_pipelines_held", kind: Gauge, help: "Pipelines that this node leads."},
	NodeLeaderless:     {name: "watchbill_node_pipelines_leaderless", kind: Gauge, help: "Pipelines placed on this node that no live member leads."},
	NodeStalled:        {name: "watchbill_node_pipelines_stalled", kind: Gauge, help: "Pipelines that this node leads and that cannot run a round."},
	NodeSeries:         {name: "watchbill_node_pipeline_series", kind: Gauge, help: "Series that this node exports for its pipelines."},
	NodeLag:            {name: "watchbill_node_lag_seconds", kind: Gauge, help: "How long the most overdue round on this node has been due."},
	NodeTerms:          {name: "watchbill_node_terms_total", kind: Counter, help: "Terms of leadership that this node has begun."},
	NodeCommits:        {name: "watchbill_node_commits_total", kind: Counter, help: "Pipeline states that this node has committed."},
	NodeFencedCommits:  {name: "watchbill_node_fenced_commits_total", kind: Counter, help: "Commits that etcd refused because their fence was out of date."},
	NodeFailedCommits:  {name: "watchbill_node_failed_commits_total", kind: Counter, help: "Commits that ended in an error, and may or may not have landed."},
	NodeCommitDuration: {name: "watchbill_node_commit_duration_seconds", kind: Histogram, help: "Time that a batch of commits took."},
	NodeEtcdWrites:     {name: "watchbill_node_etcd_writes_total", kind: Counter, help: "Keys that this node has put or deleted in etcd."},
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
func (m Metric) OfPipeline() bool { return m < pipelineMetrics || m >= ReadyWorkers && m <= Signal4 }
