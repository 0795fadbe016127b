package backtest

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/setting"
)

// A Source has the histories of workloads. It must be safe for concurrent use.
type Source interface {
	// Read returns the history of the one workload that the autoscalers scale.
	Read(ctx context.Context, autoscalers []*autoscaler.Autoscaler) (*workload.History, error)
	// HasArrivals reports whether the demand that it would read for a's backlog is the items that join it.
	HasArrivals(a *autoscaler.Autoscaler) bool
	// Length returns the length of the longest history.
	Length() time.Duration
}

// Options say what a manifest does not. One that is nil or zero is found from the history, or else assumed.
type Options struct {
	// SyncPeriod is the time between the controller's syncs.
	SyncPeriod time.Duration
	// Replicas is the count at the start.
	Replicas *int64
	// Capacity is the demand that one pod can serve: in the first metric's unit, or a queue's items per second.
	Capacity float64
	// Requests are those of one pod.
	Requests             autoscaler.Resources
	Startup, MetricDelay *time.Duration
	// ReplicaPrice is in USD per hour.
	ReplicaPrice *float64
	// Backlog says whether the first metric that is not the pods' own is a queue that the replicas drain.
	Backlog *bool
	// Partitions is the number of a Kafka topic's, for a trigger that does not list them.
	Partitions int64
	// MaxWait makes a queue short of capacity while its oldest item has waited longer than this.
	MaxWait time.Duration
	// StandIn says that a ruleset will run in the autoscaler's place. An item of the pipeline's queue is
	// then one unit of the backlog, and not a thousandth, and no metric delay is fitted.
	StandIn bool
	// DemandScale multiplies the recorded demand.
	DemandScale *float64
	// Cautious is for a replay that leads to advice. A start-up time or a metric delay that nothing shows
	// is then a typical one, and not 0, and a CPU limit that is known always binds.
	Cautious bool

	// Earlier, if set, is a backtest of the manifests that were in force. The recorded replicas say nothing of
	// manifests edited since, so each workload keeps the metric delay and the fidelity that it had there.
	Earlier *Backtest

	// Trace keeps every sync in the results, and Charts what a page needs to draw them.
	Trace, Charts bool
	// Describe turns an error that names settings into the text of a warning. Left out, it is Error.
	Describe func(error) string
	Progress bench.Progress
}

const (
	// longestLag is the limit on the start-up time and on the metric delay.
	longestLag      = time.Hour
	mostDemandScale = 1000.0
)

// Check refuses settings that are out of range.
func (o *Options) Check() error {
	lag := func(name string, d *time.Duration) error {
		if d == nil || *d <= longestLag {
			return nil
		}

		return setting.Errorf("{"+name+"} %s is past the limit of %s", model.Duration(*d), model.Duration(longestLag))
	}

	if o.Replicas != nil && (*o.Replicas < 0 || *o.Replicas > spec.MaxWorkers) {
		return setting.Errorf("{replicas} %d is out of range; it must be from 0 to %d", *o.Replicas, spec.MaxWorkers)
	}

	if o.Partitions < 0 || o.Partitions > spec.MaxWorkers {
		return setting.Errorf("{partitions} %d is out of range; it must be from 1 to %d", o.Partitions, spec.MaxWorkers)
	}

	if o.MaxWait%time.Second != 0 {
		return setting.Errorf("{max wait} must be whole seconds")
	}

	if price := o.ReplicaPrice; price != nil && (!(*price >= 0) || math.IsInf(*price, 0)) {
		return setting.Errorf("{replica price} %v is out of range; it must be a number that is not negative", *price)
	}

	if scale := o.DemandScale; scale != nil && !(*scale >= 1/mostDemandScale && *scale <= mostDemandScale) {
		return setting.Errorf("{demand scale} %v is out of range; it must be from %v to %v", *scale, 1/mostDemandScale, mostDemandScale)
	}

	_, err := workload.StepFor(o.SyncPeriod)

	return cmp.Or(err, lag("startup", o.Startup), lag("metric delay", o.MetricDelay))
}

func (o *Options) describe(err error) string {
	if o.Describe == nil {
		return err.Error()
	}

	return o.Describe(err)
}

// Say is fmt.Sprintf for a sentence that names settings between braces.
func (o *Options) Say(format string, args ...any) string {
	return o.describe(setting.Errorf(format, args...))
}

// withLoop returns a copy of a in which a metric is a backlog only if its queue can be replayed in closed loop.
// It also returns the name of a metric that seems to be a backlog, and has to be replayed as it was recorded.
func (o *Options) withLoop(source Source, a *autoscaler.Autoscaler) (_ *autoscaler.Autoscaler, recordedBacklog string, err error) {
	a = a.Clone()
	queue := a.QueueIndex()

	switch {
	case o.Backlog == nil && (queue < 0 || source.HasArrivals(a)):
		return a, "", nil
	case o.Backlog == nil:
		recordedBacklog = a.Metrics[queue].Name
	case *o.Backlog && queue >= 0:
		return a, "", nil
	case *o.Backlog:
		queue = slices.IndexFunc(a.Metrics, func(m autoscaler.Metric) bool { return !m.PerPod() })
		if queue < 0 {
			return nil, "", setting.Errorf("{backlog} needs an External or Object metric, and it has none")
		}

		a.Metrics[queue].Backlog, a.Metrics[queue].Inflow = true, false

		return a, "", nil
	}

	for i := range a.Metrics {
		a.Metrics[i].Backlog, a.Metrics[i].Inflow = false, false
	}

	return a, recordedBacklog, nil
}
