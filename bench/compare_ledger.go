package bench

import (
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
	views map[spec.FieldSet]*metrics.View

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

func newLedgers(trials []*Trial, labels metrics.Selection) (ledgers []*ledger) {
	for _, trial := range trials {
		views := map[spec.FieldSet]*metrics.View{}
		for exported, shape := range trial.shapes() {
			views[exported] = labels.View(shape)
		}

		ledgers = append(ledgers, newLedger(trial, views))
	}

	return ledgers
}

func newLedger(trial *Trial, views map[spec.FieldSet]*metrics.View) *ledger {
	reads := readCounts{ofEach: make([]int64, len(trial.Compiled().Fields()))}

	return &ledger{trial: trial, views: views, reads: reads, roundsByInterval: map[spec.Duration]int64{}}
}

// add takes in a pipeline that has run, and whose rounds the ledger has seen.
func (l *ledger) add(p *pipeline.Pipeline, futileActions int64) {
	doc := p.Document()

	l.sum.Add(SumOfRun(p))
	l.roundsByInterval[doc.Spec.Interval] += p.Round()
	l.futileActions += futileActions
	l.census.Add(l.views[doc.Spec.Exported()], metrics.Pipeline{Name: doc.Metadata.Name, Labels: doc.Metadata.Labels}, p.Round())
}

func (l *ledger) merge(other *ledger) {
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

func (l *ledger) assessment(followsFirst bool) Assessment {
	a := Assessment{
		Result: Result{
			Ruleset: l.trial.Name(), Pipelines: l.trial.Len(), Rounds: l.trial.Rounds(),
			Totals: l.sum.Totals, ReadsByField: map[string]int64{}, Series: l.census.Series(),
		},
		Score:            l.sum.Score(),
		WorkerRounds:     l.sum.WorkerRounds,
		FutileActions:    l.futileActions,
		Recovery:         summariseRecoveries(&l.recoveries),
		OverDoingNothing: l.overNothing.contrast(&l.sum),
		pipelineRounds:   l.sum.Rounds,
	}

	if len(l.environments) > 0 {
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
	summarise := func(kind string, lengths review.Lengths) Recovery {
		return Recovery{
			Kind: kind, Incidents: lengths.Count(), Unrecovered: lengths.Unrecovered(),
			Median: lengths.Percentile(50), P95: lengths.Percentile(95),
		}
	}

	var byKind []Recovery

	all := review.Lengths{}

	for _, kind := range spec.Maintenance.Choices() {
		if lengths := recoveries.ByKind[spec.IncidentKind(kind)]; lengths != nil {
			all.Merge(lengths)
			byKind = append(byKind, summarise(kind, lengths))
		}
	}

	return append([]Recovery{summarise(allIncidents, all)}, byKind...)
}
