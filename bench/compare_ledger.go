package bench

import (
	"maps"
	"slices"
	"time"

	"github.com/watchbill/watchbill/bench/internal/review"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/timeline"
	"github.com/watchbill/watchbill/metrics"
)

// allIncidents is the kind of the [Recovery] that sums the others.
const allIncidents = "all"

// A ledger sums what one ruleset did over the pipelines that one core ran.
// The order of the pipelines does not show in the result.
type ledger struct {
	trial *Trial
	// views holds the series of the pipelines, by the fields that they export.
	views  map[spec.FieldSet]*metrics.View
	detail Detail

	// groups take the pipelines in the ledger's place, if the detail has labels to break it down by. Each has its labels.
	groups map[groupKey]*ledger
	labels map[string]string

	pipelines              int
	mostRounds             int64
	spread                 spreadSum
	sum                    Sum
	reads                  readCounts
	census                 metrics.Census
	futileActions          int64
	roundsByInterval       map[spec.Duration]int64
	recoveries             review.Recoveries
	overNothing, overFirst contrastSum

	// alone is the sum of the same pipelines outside their environments.
	alone Sum

	// Only a total has these, and no core's part of it.
	environments []EnvironmentResult
	line         *timeline.Timeline
	fleet        *timeline.Fleet
}

// readCounts counts the reads of each of a ruleset's fields.
type readCounts struct {
	// ofAll counts the rounds that read every field, as most do, and ofEach the reads in the others.
	ofAll  int64
	ofEach []int64
}

func (c *readCounts) add(read []int) {
	if len(read) == len(c.ofEach) {
		c.ofAll++

		return
	}

	for _, field := range read {
		c.ofEach[field]++
	}
}

func newLedgers(s *Study) (ledgers []*ledger) {
	for _, trial := range s.Trials {
		views := map[spec.FieldSet]*metrics.View{}
		for exported, shape := range trial.shapes() {
			views[exported] = s.Labels.View(shape)
		}

		ledgers = append(ledgers, newLedger(trial, views, s.detail))
	}

	return ledgers
}

func newLedger(trial *Trial, views map[spec.FieldSet]*metrics.View, detail Detail) *ledger {
	reads := readCounts{ofEach: make([]int64, len(trial.Compiled().Fields()))}

	return &ledger{trial: trial, views: views, detail: detail, reads: reads, roundsByInterval: map[spec.Duration]int64{}}
}

// of returns the ledger that takes a pipeline: that of its group, or l itself.
func (l *ledger) of(doc *spec.Pipeline) *ledger {
	if len(l.detail.By) == 0 {
		return l
	}

	return l.group(keyOf(doc, l.detail.By), doc.Metadata.Labels)
}

func (l *ledger) group(key groupKey, labels map[string]string) *ledger {
	if l.groups == nil {
		l.groups = map[groupKey]*ledger{}
	}

	if l.groups[key] == nil {
		group := newLedger(l.trial, l.views, Detail{Spread: l.detail.Spread})
		group.labels, l.groups[key] = map[string]string{}, group

		for _, name := range l.detail.By {
			group.labels[name] = labels[name]
		}
	}

	return l.groups[key]
}

// add takes in a pipeline that has run, and whose rounds the ledger has seen.
func (l *ledger) add(p *pipeline.Pipeline, futileActions, maxLatency int64) {
	doc, sum := p.Document(), SumOfRun(p)

	if l.detail.Spread {
		world := p.World()
		l.spread.enter(PipelineResult{
			Pipeline: doc.Metadata.Name, Score: sum.Score(), Status: world.Condition(),
			MaxLatencySeconds: maxLatency, LatencyLimitSeconds: doc.Spec.LatencyLimit.Seconds(), PeakQueue: sum.Totals.PeakQueue,
		})
	}

	l.pipelines++
	l.mostRounds = max(l.mostRounds, p.Round())
	l.sum.Add(sum)
	l.roundsByInterval[doc.Spec.Interval] += p.Round()
	l.futileActions += futileActions
	l.census.Add(l.views[doc.Spec.Exported()], metrics.Pipeline{Name: doc.Metadata.Name, Labels: doc.Metadata.Labels}, p.Round())
}

func (l *ledger) merge(other *ledger) {
	for key, group := range other.groups {
		l.group(key, group.labels).merge(group)
	}

	l.pipelines += other.pipelines
	l.mostRounds = max(l.mostRounds, other.mostRounds)
	l.spread.merge(&other.spread)
	l.sum.Add(other.sum)
	l.alone.Add(other.alone)
	l.census.Merge(&other.census)
	l.futileActions += other.futileActions
	l.recoveries.Merge(&other.recoveries)
	l.overNothing.merge(other.overNothing)
	l.overFirst.merge(other.overFirst)

	for i, reads := range other.reads.ofEach {
		l.reads.ofEach[i] += other.reads.ofAll + reads
	}

	for interval, rounds := range other.roundsByInterval {
		l.roundsByInterval[interval] += rounds
	}
}

// result closes a total: it adds up the groups, and so may be called only once.
func (l *ledger) result(followsFirst bool) Assessment {
	var groups []Group

	shared := len(l.environments) > 0

	for _, key := range slices.Sorted(maps.Keys(l.groups)) {
		group := l.groups[key]
		l.merge(group)
		groups = append(groups, Group{Labels: group.labels, Assessment: group.assessment(followsFirst, shared)})
	}

	a := l.assessment(followsFirst, shared)
	a.By = groups

	return a
}

func (l *ledger) assessment(followsFirst, shared bool) Assessment {
	a := Assessment{
		Result: Result{
			Ruleset: l.trial.Name(), Pipelines: l.pipelines, Rounds: l.mostRounds, ModelSeconds: l.sum.longestRun,
			Totals: l.sum.Totals, ReadsByField: map[string]int64{}, Series: l.census.Series(),
		},
		Score:            l.sum.Score(),
		Spread:           l.spread.spread(),
		WorkerRounds:     l.sum.WorkerRounds,
		FutileActions:    l.futileActions,
		Recovery:         summariseRecoveries(&l.recoveries),
		OverDoingNothing: l.overNothing.contrast(&l.sum),
		pipelineRounds:   l.sum.Rounds,
	}

	if shared {
		a.Environments, a.PendingWorkerHours = l.environments, l.sum.PendingWorkerHours()
		a.Alone = &Alone{Score: l.alone.Score(), Totals: l.alone.Totals}
	}

	if followsFirst {
		a.OverFirst = new(l.overFirst.contrast(&l.sum))
	}

	for i, field := range l.trial.Compiled().Fields() {
		a.ReadsByField[spec.Schema().Fields[field].Name] = l.reads.ofAll + l.reads.ofEach[i]
	}

	for interval, rounds := range l.roundsByInterval {
		a.wallSeconds += time.Duration(interval).Seconds() * float64(rounds)
	}

	return a
}

func summariseRecoveries(recoveries *review.Recoveries) []Recovery {
	summarise := func(kind string, lengths, seconds review.Lengths) Recovery {
		return Recovery{
			Kind: kind, Incidents: lengths.Count(), Unrecovered: lengths.Unrecovered(),
			Median: lengths.Percentile(50), P95: lengths.Percentile(95), MedianSeconds: seconds.Percentile(50), P95Seconds: seconds.Percentile(95),
		}
	}

	var byKind []Recovery

	all, allSeconds := review.Lengths{}, review.Lengths{}

	for _, kind := range spec.Maintenance.Choices() {
		if lengths := recoveries.Rounds[spec.IncidentKind(kind)]; lengths != nil {
			seconds := recoveries.Seconds[spec.IncidentKind(kind)]
			allSeconds.Merge(seconds)
			all.Merge(lengths)
			byKind = append(byKind, summarise(kind, lengths, seconds))
		}
	}

	return append([]Recovery{summarise(allIncidents, all, allSeconds)}, byKind...)
}
