package bench

import (
	"time"

	"github.com/watchbill/watchbill/bench/internal/audit"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

const (
	worstNamed   = 3
	allIncidents = "all"
)

// A ledger sums what one ruleset did over the pipelines that one core ran.
// The order of the pipelines does not show in the result.
type ledger struct {
	trial *Trial
	views views

	sum                    Sum
	reads                  readCounts
	census                 metrics.Census
	futileActions          int64
	roundsByInterval       map[spec.Duration]int64
	recoveries             audit.Recoveries
	overNothing, overFirst contrastSum

	// These serve one pipeline after another.
	pipeline pipeline.Pipeline
	scratch  pipeline.Outcome
	futility audit.Futility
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

// views holds the series of a trial's pipelines, by the fields that they export.
type views map[spec.FieldSet]*metrics.View

func viewsOf(trial *Trial, labels metrics.Selection) views {
	all := views{}
	for exported, shape := range trial.Shapes() {
		all[exported] = labels.View(shape)
	}

	return all
}

func newLedgers(trials []*Trial, views []views) []*ledger {
	ledgers := make([]*ledger, len(trials))
	for i, trial := range trials {
		ledgers[i] = &ledger{trial: trial, views: views[i], roundsByInterval: map[spec.Duration]int64{}}
		ledgers[i].reads.ofEach = make([]int64, len(trial.Compiled().Fields()))
	}

	return ledgers
}

func (l *ledger) merge(other *ledger) {
	l.sum.Add(other.sum)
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
	}

	if followsFirst {
		a.OverFirst = new(l.overFirst.contrast(&l.sum))
	}

	for i, field := range l.trial.Compiled().Fields() {
		a.ReadsByField[spec.Schema().Fields[field].Name] = l.reads.ofAll + l.reads.ofEach[i]
	}

	for interval, rounds := range l.roundsByInterval {
		a.pipelineRounds += rounds
		a.wallSeconds += time.Duration(interval).Seconds() * float64(rounds)
	}

	return a
}

func summariseRecoveries(recoveries *audit.Recoveries) []Recovery {
	summarise := func(kind string, lengths audit.Lengths) Recovery {
		r := Recovery{Kind: kind, Incidents: lengths.Count(), Unrecovered: lengths.Unrecovered()}

		if median, ok := lengths.Percentile(50); ok {
			r.Median = &median
		}

		if p95, ok := lengths.Percentile(95); ok {
			r.P95 = &p95
		}

		return r
	}

	var byKind []Recovery

	all := audit.Lengths{}

	for _, kind := range spec.Maintenance.Choices() {
		if lengths := recoveries.ByKind[spec.IncidentKind(kind)]; lengths != nil {
			all.Merge(lengths)
			byKind = append(byKind, summarise(kind, lengths))
		}
	}

	return append([]Recovery{summarise(allIncidents, all)}, byKind...)
}
