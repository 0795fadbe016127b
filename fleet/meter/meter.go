// Package meter turns rounds into the values of series. Live nodes and studies
// both count through it, which is why a study's series are a fleet's.
package meter

import (
	"math"
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

const noSeries = -1

// A Meter knows the series of one ruleset. It never changes, and is safe for concurrent use.
type Meter struct {
	shape metrics.Shape

	// These are indexes into a tally.
	fields                  []field
	exports                 []export
	rules                   []int
	rounds, exceeded, limit int
}

type field struct {
	reads, gauge int
	oneOf        []string
}

// An export is the gauge of a field that no rule reads.
type export struct {
	field, gauge int
	oneOf        []string
}

// New returns the meter of a ruleset that was compiled against [spec.Schema].
//
// The pipelines may also export some fields. One that the ruleset reads has its gauge already.
// The others show their true value after the round.
func New(name string, ruleset *controller.Ruleset, exported spec.FieldSet) *Meter {
	m := &Meter{shape: metrics.Shape{Ruleset: name}}

	add := func(series metrics.Series) int {
		m.shape.Series = append(m.shape.Series, series)

		return len(m.shape.Series) - 1
	}

	schema := spec.Schema()

	for _, index := range ruleset.Fields() {
		read := schema.Fields[index]
		m.fields = append(m.fields, field{
			reads: add(metrics.Series{Metric: metrics.Reads, Field: read.Name}),
			gauge: add(metrics.Series{Metric: metrics.GaugeOf(read.Name)}),
			oneOf: read.OneOf,
		})
	}

	for index, field := range schema.Fields {
		if exported.Has(index) && !slices.Contains(ruleset.Fields(), index) {
			m.exports = append(m.exports, export{field: index, gauge: add(metrics.Series{Metric: metrics.GaugeOf(field.Name)}), oneOf: field.OneOf})
		}
	}

	for _, rule := range ruleset.Rules() {
		switch {
		case rule.Holds:
			m.rules = append(m.rules, add(metrics.Series{Metric: metrics.Holds, Rule: rule.Name}))
		case rule.Action != "":
			m.rules = append(m.rules, add(metrics.Series{Metric: metrics.Actions, Rule: rule.Name, Action: rule.Action}))
		default:
			m.rules = append(m.rules, noSeries)
		}
	}

	m.rounds = add(metrics.Series{Metric: metrics.Rounds})
	m.exceeded = add(metrics.Series{Metric: metrics.ExceededRounds})
	m.limit = add(metrics.Series{Metric: metrics.LatencyLimit})

	return m
}

// Shape returns the series that each pipeline has under the ruleset.
func (m *Meter) Shape() metrics.Shape { return m.shape }

// NewTally returns a tally of the meter's shape, all zero.
func (m *Meter) NewTally() metrics.Tally { return make(metrics.Tally, len(m.shape.Series)) }

// Record adds the round that p has just run to the tally's counters, and sets its gauges.
func (m *Meter) Record(tally metrics.Tally, p *pipeline.Pipeline, round *pipeline.Outcome) {
	for _, i := range round.Read {
		tally[m.fields[i].reads]++
	}

	for _, i := range round.Fired {
		if m.rules[i] != noSeries {
			tally[m.rules[i]]++
		}
	}

	tally[m.rounds]++
	tally[m.exceeded] += round.Totals.ExceededRounds

	m.SetGauges(tally, p)
}

// RecordActions adds only a round's actions to the tally's counters.
func (m *Meter) RecordActions(tally metrics.Tally, round *pipeline.Outcome) {
	for _, i := range round.Fired {
		if series := m.rules[i]; series != noSeries && m.shape.Series[series].Metric == metrics.Actions {
			tally[series]++
		}
	}
}

// SetGauges sets the tally's gauges to what p last read, and counts nothing.
func (m *Meter) SetGauges(tally metrics.Tally, p *pipeline.Pipeline) {
	for i, field := range m.fields {
		setGauge(&tally[field.gauge], p.LastRead(i), field.oneOf)
	}

	for _, export := range m.exports {
		setGauge(&tally[export.gauge], p.Field(export.field), export.oneOf)
	}

	tally[m.limit] = p.Document().Spec.LatencyLimit.Seconds()
}

func setGauge(gauge *int64, value controller.Value, oneOf []string) {
	switch value.Type() {
	case controller.IntType, controller.BoolType:
		*gauge = value.Int()
	case controller.StringType:
		*gauge = int64(slices.Index(oneOf, value.Text()))
	case controller.DoubleType: // a share, which its gauge gives in percent
		*gauge = int64(math.Round(100 * value.Double()))
	default: // missing, so the gauge keeps the last value that was read
	}
}
