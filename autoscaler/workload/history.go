// Package workload reads what an autoscaled workload went through, from CSV
// files or from a Prometheus: its demand, its replicas and its pods' requests.
//
// It reads demand, such as total CPU or arrivals, which the replicas of the time
// did not cause. It fills no hole in silence: a [Series] lists what was not recorded.
package workload

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/setting"
)

// MaxSteps is the most steps of one history: 173 days at 15 s.
const MaxSteps = spec.MaxTraceValues

// A History is what one workload went through. All of its series have the same steps.
type History struct {
	Start time.Time
	Step  time.Duration
	// Spacing is the mean time between the rows of the first load. It is 0 for events, and for a server.
	Spacing time.Duration
	// Namespace is where the workload was found, if a server was asked.
	Namespace string

	// Demand has, for each autoscaler, the workload's total of each of its metrics. For the
	// queue that the replicas drain, and its inflow, that is the items that arrive per second.
	Demand [][]*Series
	// Replicas, Ready and Backlog are nil if they were not recorded.
	Replicas, Ready, Backlog *Series

	// Containers are those of the newest running pod, if their requests were recorded.
	Containers []autoscaler.Container
	// Startups has, for each pod that started in the history, the time from its creation until it was ready, the shortest first.
	Startups []time.Duration
	// ReadyLags has, for each rise of the replicas, the time until as many were ready, the shortest first.
	ReadyLags []time.Duration
	// CorePrice and GiBPrice are USD per hour, or 0 if they were not recorded.
	CorePrice, GiBPrice float64

	// HPA is nil if the settings of the autoscaler in force were not recorded.
	HPA *RecordedHPA
	// Changes are those of the HPA's settings and of the pods' requests, the earliest first.
	Changes []Change

	// Mixed says, if a metric's series may be of several clusters and are all summed, in which label they differ. It is a clause.
	Mixed string

	// Queries are those that a server was asked.
	Queries  []Query
	Warnings []string
}

// A Change makes the replicas before it no evidence of what the autoscaler does after it.
type Change struct {
	// Step is the first that is known to be after the change.
	Step int
	// What is a clause, such as "the HPA's minimum went from 2 to 4".
	What string
	// Resource names the resource whose request changed. It is empty for a change of the HPA.
	Resource string
}

// Len returns the number of steps.
func (h *History) Len() int { return len(h.Demand[0][0].Values) }

// Length returns the time that the steps cover.
func (h *History) Length() time.Duration { return time.Duration(h.Len()) * h.Step }

// Time returns when a step begins.
func (h *History) Time(step int) time.Time { return h.Start.Add(time.Duration(step) * h.Step) }

// stepAt returns the step that is nearest to a time in Unix milliseconds.
func (h *History) stepAt(at int64) int {
	return int(time.UnixMilli(at).Sub(h.Start).Round(h.Step) / h.Step)
}

func (h *History) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(h.Warnings, text) {
		h.Warnings = append(h.Warnings, text)
	}
}

// A Series has a value for each step of a history.
type Series struct {
	// Values are finite and not negative. In a gap, the value before it holds.
	Values []float64
	// Missing lists the gaps, in order.
	Missing []spec.Span

	// Lag is how long before its step, on average, the demand that a value shows occurred. A rate over 2 minutes lags by about 1.
	Lag time.Duration
	// Pods has, for a metric of which each pod has a sample, how many pods' samples are in each value. It is nil if that is not known.
	// It has fractions while pods come or go, since a sample is an average over a time in which their number changed.
	Pods []float64
	// Parts has, for CPU, what each container adds to the values. It is nil if that is not known.
	Parts []Part
}

// A Part is one container's use, summed over the pods, at each step.
type Part struct {
	Container string
	Values    []float64
}

// NewSeries takes over values in which NaN marks a step that was not recorded. It returns nil if none was.
func NewSeries(values []float64) *Series {
	first := slices.IndexFunc(values, isRecorded)
	if first < 0 {
		return nil
	}

	s, held := &Series{Values: values}, values[first]

	for i, value := range values {
		switch step, last := int64(i), len(s.Missing)-1; {
		case isRecorded(value):
			held = value
		case last >= 0 && s.Missing[last].To == step-1:
			s.Missing[last].To = step
		default:
			s.Missing = append(s.Missing, spec.Span{From: step, To: step})
		}

		values[i] = held
	}

	return s
}

// Recorded returns the values with NaN in the gaps.
func (s *Series) Recorded() []float64 {
	values := slices.Clone(s.Values)

	for _, gap := range s.Missing {
		for i := gap.From; i <= gap.To; i++ {
			values[i] = math.NaN()
		}
	}

	return values
}

func isRecorded(value float64) bool { return !math.IsNaN(value) }

func orZero(value float64) float64 {
	if isRecorded(value) {
		return value
	}

	return 0
}

func unrecorded(steps int) []float64 { return slices.Repeat([]float64{math.NaN()}, steps) }

// StepFor returns the step at which to read a history for a sync period. A long period still
// gets a step of 15 s, so that demand which rises between two syncs counts against it.
func StepFor(sync time.Duration) (time.Duration, error) {
	switch {
	case !autoscaler.IsSyncPeriod(sync):
		return 0, setting.Errorf("{sync period} %s is out of range; it must be whole seconds from 1s to 1h", model.Duration(sync))
	case sync%autoscaler.DefaultSyncPeriod == 0:
		return autoscaler.DefaultSyncPeriod, nil
	default:
		return sync, nil
	}
}

func checkLength(length, step time.Duration) error {
	if length/step > MaxSteps {
		return fmt.Errorf("%s of history is past the limit of %s, which is %d steps of %s",
			model.Duration(length), model.Duration((MaxSteps * step).Truncate(24*time.Hour)), MaxSteps, model.Duration(step))
	}

	return nil
}

// carriesArrivals reports whether a metric's demand is the arrivals of a's queue.
func carriesArrivals(a *autoscaler.Autoscaler, metric int) bool {
	queue := a.QueueIndex()

	return metric == queue || queue >= 0 && a.Metrics[metric].Inflow
}
