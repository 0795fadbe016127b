package backtest

import (
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/bench/explain"
)

// A Backtest is what autoscalers would have done over their workloads' histories.
type Backtest struct {
	// Results has one for each autoscaler that could be replayed, in the order given.
	Results   []*Result   `json:"results"`
	Workloads []*Workload `json:"workloads"`
	// ByWaste and ByRisk rank the workloads, the worst first, by the IDs of their first results.
	ByWaste []string `json:"byWaste"`
	ByRisk  []string `json:"byRisk"`
	// QueryLoad is that of each workload's first autoscaler together.
	autoscaler.QueryLoad

	// Skipped says why each of the other autoscalers was not replayed.
	Skipped  []string `json:"skipped"`
	Warnings []string `json:"warnings"`
}

// A Result is one autoscaler's replay.
type Result struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	// ID is unique among the results: the namespace and the name, and the file if that is needed.
	ID   string `json:"id"`
	Kind string `json:"kind"`
	File string `json:"file"`
	// Workload is the ID of its entry in the workloads.
	Workload string `json:"workload"`

	Figures

	// ReplicaPrice is in USD per hour. It is not the workload's if the manifest comes with other requests.
	ReplicaPrice *float64 `json:"replicaPrice"`
	// Verdict says what it does under steady demand.
	Verdict  explain.Verdict `json:"verdict"`
	Fidelity *Fidelity       `json:"fidelity,omitempty"`
	// Waste is the cost beyond what perfect foresight would have needed.
	Waste       Cost   `json:"waste"`
	MinReplicas int    `json:"minReplicas"`
	MaxReplicas int    `json:"maxReplicas"`
	Queue       *Queue `json:"queue,omitempty"`
	// LimitedBy has, for each limit that bound a decision, its share of the syncs.
	LimitedBy map[string]float64 `json:"limitedBy"`
	Outage    Outage             `json:"outage"`
	Traps     []string           `json:"traps"`
	autoscaler.QueryLoad

	Trace []Sync `json:"trace,omitempty"`

	manifest *autoscaler.Autoscaler
	sketch   *sketch
}

// Fidelity is how closely a replay follows the recorded replicas.
type Fidelity struct {
	// Error is the sum of |replayed − recorded| over the sum of the recorded replicas.
	Error float64 `json:"error"`
	// ExactShare and WithinOneShare are the shares of the time in which the two are equal, and at most one apart.
	ExactShare     float64 `json:"exactShare"`
	WithinOneShare float64 `json:"withinOneShare"`
	// Trusted is true if the error is at most 10%, and enough of the history was compared.
	Trusted bool `json:"trusted"`
	// Cause is, for a replay that is not trusted, the likeliest reason and its cure.
	Cause string `json:"cause,omitempty"`
	// From is when the comparison starts: after the last recorded change of settings, and the time that the metric delay was fitted to.
	From time.Time `json:"from"`
}

// Queue is the worst that a queue came to.
type Queue struct {
	PeakBacklog        float64 `json:"peakBacklog"`
	LongestWaitSeconds float64 `json:"longestWaitSeconds"`
}

// An Outage is what would have happened with no metrics for 10 minutes around the peak of the demand.
type Outage struct {
	From time.Time `json:"from"`
	// ReplicasBefore is the count as it begins, and FewestReplicas the least in it and the 30 minutes after it.
	ReplicasBefore int `json:"replicasBefore"`
	FewestReplicas int `json:"fewestReplicas"`
	// ShortSeconds is the time short of capacity in those 40 minutes, and ShortSecondsWithout is that with no outage.
	ShortSeconds        float64 `json:"shortSeconds"`
	ShortSecondsWithout float64 `json:"shortSecondsWithout"`
}

// A Sync is one decision of a replay.
type Sync struct {
	Time time.Time `json:"time"`
	// Demand is that of the first metric, or a queue's arrivals per second. In a gap it is the last that was recorded.
	Demand float64 `json:"demand"`
	// Replicas is the count after the sync.
	Replicas  int32    `json:"replicas"`
	Ready     int32    `json:"ready"`
	LimitedBy string   `json:"limitedBy"`
	Recorded  *float64 `json:"recorded,omitempty"`
	Backlog   *float64 `json:"backlog,omitempty"`
}

// A Workload is a history, and what it was replayed with.
type Workload struct {
	// ID is Kind/name, after the namespace if there is one.
	ID   string    `json:"id"`
	From time.Time `json:"from"`
	To   time.Time `json:"to"`

	Settings

	// Recorded is what really happened, if the replicas were recorded.
	Recorded *Figures `json:"recorded,omitempty"`
	// Foresight is the least that a controller which knew the future would have needed.
	Foresight Cost `json:"foresight"`
	// GapSeconds is the time in which some metric was not recorded.
	GapSeconds float64 `json:"gapSeconds"`
	// SaturatedSeconds is the time in which the recorded pods were at their CPU limit, so that the record hides demand.
	SaturatedSeconds float64          `json:"saturatedSeconds"`
	Queries          []workload.Query `json:"queries,omitempty"`

	results  []*Result
	warnings []string
	demand   *demandSketch
}

// Settings are what a replay takes for true of a workload, beside its demand.
type Settings struct {
	// Metric names the demand, and Capacity is how much of it one pod serves.
	Metric   string  `json:"metric"`
	Capacity float64 `json:"capacity"`
	// ClosedLoop is true if the metric is a backlog that the replayed replicas drain.
	ClosedLoop         bool     `json:"closedLoop"`
	MaxWaitSeconds     float64  `json:"maxWaitSeconds,omitempty"`
	Replicas           int64    `json:"replicas"`
	StartupSeconds     float64  `json:"startupSeconds"`
	MetricDelaySeconds float64  `json:"metricDelaySeconds"`
	SyncPeriodSeconds  float64  `json:"syncPeriodSeconds"`
	ReplicaPrice       *float64 `json:"replicaPrice"`
	// DemandScale multiplies the recorded demand in every figure but the recorded ones and the fidelity.
	DemandScale float64 `json:"demandScale"`
	// ManifestChecksum is that of the containers in the workload's manifest. By it, a later run sees that they were edited.
	ManifestChecksum string `json:"manifestChecksum,omitempty"`
	// Origins says where each of them came from.
	Origins []Origin `json:"origins"`
}

// An Origin says in words what a setting is, and how it was found.
type Origin struct {
	Setting string `json:"setting"`
	Value   string `json:"value"`
	From    string `json:"from"`
}
