package backtest

import (
	"slices"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/internal/report"
)

// The kinds of gap.
const (
	gapShortHistory  = "short-history"
	gapMissingDemand = "missing-demand"
	gapCoarse        = "coarse-history"
	gapMixed         = "mixed-series"
	gapLessDemand    = "less-demand"
	gapUntrusted     = "untrusted-replay"
	gapThrottled     = "throttled"
	gapOtherPods     = "other-pods"
	gapSymptom       = "symptom"
	gapIdleUse       = "idle-use"
	gapMemory        = "memory"
	gapPartitions    = "partitions"
	gapCapacity      = "capacity"
	gapMaxWait       = "max-wait"
)

// GapKinds returns the IDs that a gap can have.
func GapKinds() []string {
	return []string{
		gapShortHistory, gapMissingDemand, gapCoarse, gapMixed, gapLessDemand, gapUntrusted, gapThrottled, gapOtherPods,
		gapSymptom, gapIdleUse, gapMemory, gapPartitions, gapCapacity, gapMaxWait,
	}
}

const (
	leastHistory = 48 * time.Hour
	// leastOnWeekdays allows for a weekend in another time zone.
	leastOnWeekdays = 12 * time.Hour
	// mostMissing is the share of a history that may lack its demand.
	mostMissing = 0.05
	// A value that stands for longer than fineResolution may hide a burst. Rows can be exported again more finely,
	// but a rate is what the autoscaler itself reads, so that is a gap only if it hides much more.
	fineResolution, coarseRows, coarseRate = 2 * time.Minute, 5 * time.Minute, 15 * time.Minute
)

// A gapList takes reasons and fixes that name settings between braces.
type gapList struct {
	gap.List

	options *Options
}

// add opens a gap if it applies. The arguments are the reason's.
func (l *gapList) add(applies bool, id, reason, fix string, args ...any) {
	if applies {
		l.List = append(l.List, gap.Gap{ID: id, Reason: l.options.Say(reason, args...), Fix: l.options.Say(fix)})
	}
}

// ManifestGaps returns the gaps that an autoscaler has whatever it is tuned on.
func ManifestGaps(a *autoscaler.Autoscaler, options *Options) gap.List {
	gaps := &gapList{gap.List{}, options}
	gaps.add(a.LacksPartitions(), gapPartitions,
		"The topic's partitions are not known, and a consumer without one does no work.", "Give their number as {partitions}.")

	return gaps.List
}

// Gaps returns the reasons why the history may not show what other settings would do. MaxShort is the share of the
// time short of capacity that the user accepts. Wanting says that today's settings miss that, with no saving to be had.
func (m *Model) Gaps(fidelity *Fidelity, maxShort float64, wanting bool) gap.List {
	gaps := &gapList{gap.List{}, m.options}
	m.addHistoryGaps(gaps, maxShort)

	if fidelity != nil && !fidelity.Trusted {
		gaps.List = append(gaps.List, gap.Gap{ID: gapUntrusted, Reason: fidelity.Sentence(), Fix: fidelity.Cause})
	}

	gaps.add(m.unrecordedPods != "", gapOtherPods, "%s, so it is not known which pods the settings are for.",
		"To tune for the recorded pods, leave the workload's manifest out. For the manifest's, give today's files first, and then these.",
		m.unrecordedPods)

	for metric := range m.current().Metrics {
		m.addMetricGap(gaps, metric)
	}

	// These two make a workload seem short too soon. A saving in spite of that is safe, but to pay for more replicas is unfounded.
	gaps.add(wanting && m.capacityAssumed, gapCapacity,
		"What one pod can serve is not known. Today's settings miss the limit only if that is no more than the target and its tolerance.",
		"Give it as {capacity}.")
	gaps.add(wanting && m.Settings.ClosedLoop && m.options.MaxWait == 0, gapMaxWait,
		"How long an item may wait is not known. Today's settings miss the limit only if none may wait at all.", "Give that as {max wait}.")

	return append(gaps.List, ManifestGaps(m.tuned(), m.options)...)
}

func (m *Model) addHistoryGaps(gaps *gapList, maxShort float64) {
	h, load := m.History, m.load()

	var missing time.Duration
	for _, span := range load.Missing {
		missing += time.Duration(span.To-span.From+1) * h.Step
	}

	length, throttled := h.Length(), m.saturatedFor()

	// Two days of rows, or of scrapes, end a little before two days do.
	isShort := length-missing < leastHistory-leastHistory/50

	gaps.add(isShort, gapShortHistory,
		"The history holds %s of demand, so settings that suit it may not suit the next peak.",
		"Give at least 2 days, and a week if the demand changes by the day.", report.Span((length - missing).Seconds()))
	gaps.add(!isShort && m.onWeekdays() < leastOnWeekdays, gapShortHistory,
		"The history is of a weekend, so settings that suit it may not suit a working day.", "Give a week.")
	gaps.add(h.Mixed != "", gapMixed, "%s. If they are of several clusters or of an HA pair, the demand is counted several times.",
		"Choose one value of that label with {match}, or all of them with a regular expression.", h.Mixed)
	gaps.add(missing.Seconds() > mostMissing*length.Seconds(), gapMissingDemand,
		"The demand was not recorded for %s of the history, and that may be when it was highest.",
		"Give a history without those holes.", report.Percent(missing.Seconds()/length.Seconds()))
	gaps.add(slices.Max(load.Values) == 0, gapMissingDemand, "The demand is 0 throughout.", "Check that it is the workload's.")
	gaps.add(h.Spacing >= coarseRows || m.resolution() >= coarseRate, gapCoarse,
		"Each value of the demand stands for %s, so its peaks may not show.",
		"Give a value for every minute or two.", report.Duration(m.resolution()))
	gaps.add(m.Settings.DemandScale < 1, gapLessDemand, "The settings are for %s times the recorded demand, and may not serve all of it.",
		"Tune again once the demand has fallen.", number(m.Settings.DemandScale))
	gaps.add(throttled.Seconds() > maxShort*length.Seconds(), gapThrottled,
		"The recorded pods were at their CPU limit for %s, which is more than {max short} allows. The demand of that time is not known.",
		"Raise the CPU limit or the replicas, and tune on a history from after that.", report.Duration(throttled))
}

// onWeekdays returns the hours of the history that fall on Monday to Friday.
func (m *Model) onWeekdays() (total time.Duration) {
	for after := time.Duration(0); after < m.History.Length(); after += time.Hour {
		if day := m.History.Start.Add(after).UTC().Weekday(); day != time.Saturday && day != time.Sunday {
			total += time.Hour
		}
	}

	return total
}

// resolution returns the time for which one value of the demand stands: a file's row, or the window of a rate.
func (m *Model) resolution() time.Duration { return max(m.History.Spacing, 2*m.load().Lag) }

func (m *Model) addMetricGap(gaps *gapList, index int) {
	a, use := m.current(), m.idle[0][index]

	switch metric := &a.Metrics[index]; {
	case metric.Name == m.RecordedBacklog:
		gaps.add(true, gapSymptom, "%s seems to be a backlog, which the replicas of the time caused. Its record holds for no other settings.",
			"Set {backlog}, and give the items that arrive per second as the {load} or as {query} 'arrivals=PROMQL'.", metric.Name)
	case metric.Backlog && index != a.QueueIndex():
		gaps.add(true, gapSymptom, "%s is a second backlog. Only the first is replayed as a queue, and its record holds for no other settings.",
			"Tune a copy of the manifest for each queue, and take the higher minimum.", metric.Name)
	case metric.IsSymptom():
		gaps.add(true, gapSymptom, "%s seems to be a symptom, such as a latency or waiting requests. Its record holds for no other replicas.",
			"Scale on the demand itself, such as requests per second or CPU, with a target per pod.", metric.Name)
	case m.isFixed(0, index):
		gaps.add(!m.judgesOtherThan(index), gapMemory,
			"The history does not show that a pod's memory falls as pods are added, so it says little of how many are needed.",
			"Scale on CPU too, or put a metric of the demand first. If the memory does fall, give a history in which the replicas often changed.")
	default:
		gaps.add(isCPU(metric) && use.isUnclear(), gapIdleUse,
			"The history cannot tell a pod's idle use from its demand: it may be from %s to %s of the %s CPU that a pod used.",
			"Give a history in which the demand or the replicas changed more.", number(use.low), number(use.high), number(use.mean))
	}
}
