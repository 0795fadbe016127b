package backtest

import (
	"time"

	"github.com/watchbill/watchbill/internal/gap"
)

// The kinds of gap.
const (
	gapShortHistory = "short-history"
	gapUntrusted    = "untrusted-replay"
	gapSymptom      = "symptom"
	gapIdleUse      = "idle-use"
	gapMemory       = "memory"
	gapThrottled    = "throttled"
	gapPartitions   = "partitions"
)

// GapKinds returns the IDs that [Model.Gaps] can give.
func GapKinds() []string {
	return []string{gapShortHistory, gapUntrusted, gapSymptom, gapIdleUse, gapMemory, gapThrottled, gapPartitions}
}

const (
	leastHistory = 48 * time.Hour
	// briefSaturation is how long a burst can throttle pods before new ones show how high it was.
	briefSaturation = 15 * time.Minute
)

// Gaps returns the reasons why the history may not show what other settings would do.
// MaxShort is the share of the time short of capacity that the user accepts.
func (m *Model) Gaps(fidelity *Fidelity, maxShort float64) gap.List {
	h, a, gaps := m.History, m.current(), gap.List{}

	add := func(id, reason, fix string, args ...any) {
		gaps = append(gaps, gap.Gap{ID: id, Reason: m.options.Say(reason, args...), Fix: m.options.Say(fix)})
	}

	recorded := time.Duration(h.Len()) * h.Step
	for _, missing := range m.load().Missing {
		recorded -= time.Duration(missing.To-missing.From+1) * h.Step
	}

	// Two days of rows, or of scrapes, end a little before two days do.
	if recorded < leastHistory-leastHistory/50 {
		add(gapShortHistory, "The history holds %s of demand, so settings that suit it may not suit the next peak.",
			"Give at least 2 days, and a week if the demand changes by the day.", span(recorded))
	}

	if fidelity != nil && !fidelity.Trusted {
		gaps = append(gaps, gap.Gap{ID: gapUntrusted, Reason: fidelity.Sentence(), Fix: fidelity.Cause})
	}

	for i := range a.Metrics {
		switch metric, use := &a.Metrics[i], m.idle[0][i]; {
		case metric.Name == m.RecordedBacklog || metric.Backlog && i != a.QueueIndex():
			add(gapSymptom, "%s seems to be a backlog, which the replicas of the time caused. Its record holds for no other settings.",
				"Set {backlog} and give the items that arrive per second as the {load} or as {query} 'arrivals=PROMQL'; "+
					"or set {backlog}=false if it is no backlog.", metric.Name)
		case metric.IsSymptom():
			add(gapSymptom, "%s seems to be a symptom, such as a latency or an average over the pods. Its record holds for no other replicas.",
				"Scale on the demand itself, such as requests per second or CPU, with a target per pod.", metric.Name)
		case m.isFixed(0, i) && !m.judgesOtherThan(i):
			add(gapMemory, "The history does not show that a pod's memory falls as pods are added, so it says little of how many are needed.",
				"Scale on CPU too, or put a metric of the demand first. If the memory does fall, give a history in which the replicas often changed.")
		case isCPU(metric) && use.isUnclear():
			add(gapIdleUse, "The history cannot tell a pod's idle use from its demand: it may be from %s to %s of the %s CPU that a pod used.",
				"Give a history in which the demand or the replicas changed more.", number(use.low), number(use.high), number(use.mean))
		}
	}

	if a.LacksPartitions() {
		add(gapPartitions, "The topic's partitions are not known, and a consumer without one does no work.", "Give their number as {partitions}.")
	}

	if hidden := m.saturatedFor(briefSaturation); hidden.Seconds() > maxShort*recorded.Seconds() {
		add(gapThrottled, "The recorded pods stayed at their CPU limit for %s, so the demand of that time is not known.",
			"Raise the limit or the maximum, and tune on a history from after that.", span(hidden))
	}

	return gaps
}
