// Package gate sets a command's result against that of an earlier run: it says what
// changed and what caused it, and holds the change to a budget.
//
// Every command uses it in the same way, through a [Study]. A result's JSON is recorded with the inputs that
// gave it. Settings, which are the conditions of the measurement, must be the same in both runs. Documents are what is
// under review: each edit to them is undone in turn and the study is run again, which gives that edit's effect.
package gate

import (
	"context"
	"encoding/json"

	"github.com/watchbill/watchbill/internal/report"
)

// A Study is one run of a command, as a gate needs to know it.
type Study struct {
	Command, Version string
	// Noun is what a subject is, such as "ruleset".
	Noun string
	// Measures are the figures of each subject, the most telling first.
	Measures []Measure
	// Subjects reads the JSON of a result, this run's or a baseline's, given the documents that it was made from.
	Subjects func(result []byte, documents json.RawMessage) ([]Subject, error)

	// Settings are the conditions of the measurement, by the names that the user knows.
	Settings map[string]string
	// Documents is what is under review, as a JSON object, or nil. The elements of a list are matched by their name, if they have one.
	Documents json.RawMessage
	// Place says what a path of keys and names in the documents is.
	Place func(path []string) Place
	// Adopt, if set, is given a baseline's settings and JSON before the conditions are checked, to take over those left open.
	Adopt func(settings map[string]string, result []byte) error
	// Rerun runs the study over other documents. It may leave out the subjects that these do not change.
	Rerun func(ctx context.Context, documents json.RawMessage) ([]Subject, error)
}

// A Place is a part of the documents.
type Place struct {
	// Kind is a word such as "rule" or "setting". With the Name it tells the user where the part is.
	Kind, Name string
	// Whole says that all edits within the part are one.
	Whole bool
	// Note, if set, qualifies the figures when the part is edited.
	Note string
	// Show, if set, words a value of it, given its JSON.
	Show func(value string) string
}

// A Measure is a kind of figure. More of it is worse.
type Measure struct {
	// Key names it in JSON and in budgets.
	Key   string
	Label string
	Unit  report.Unit
	// Lead marks those that the answer gives and by which causes are ranked.
	Lead bool
	// Weighed marks those that decide whether a subject got better or worse.
	Weighed bool
	// Unless is the key of a figure that is weighed in its place, where both runs have that.
	Unless string
	// Under, if set, is the key of the relative limit that holds it in place of one of its own.
	Under string
	// Held marks those whose absolute limit the result holds itself, as one does that also finds the size at which it is exceeded.
	Held bool
	// Spent marks the dollars of a run, whose period is that of the subject's [Rate].
	Spent bool
}

// Figures are values by the keys of their measures. One that is not known is absent.
type Figures map[string]float64

// A Subject is one of the things that a result gives figures for.
type Subject struct {
	Name    string
	Figures Figures
	Parts   []Part
	// Pipelines is how many it runs. Total marks the sum of the others, which a study gives last if they divide one fleet.
	Pipelines int
	Total     bool
	// Basis says what the figures were taken from, where a command has several kinds of source. Figures of two kinds are not compared.
	Basis string
	// Shared are the keys of figures that also move with what is outside the subject. A relative limit holds only those under them.
	Shared []string
	// Notes qualify the figures, such as that they are projected.
	Notes []string
	Rate  Rate
}

// A Rate says what a subject's figure that is [Measure.Spent] comes to over time.
type Rate struct {
	// Seconds is the time that the dollars are for, or 0 if their parts differ in that.
	Seconds float64
	// PerMonth is needed only in that case. A baseline may lack it.
	PerMonth float64
}

// monthly returns the dollars of 30 days, if they are known.
func (r Rate) monthly(dollars float64) (_ float64, known bool) {
	const month = 30 * 24 * 3600

	if r.Seconds > 0 {
		return dollars * month / r.Seconds, true
	}

	return r.PerMonth, r.PerMonth > 0 || dollars == 0
}

// A Part is a share of a subject's figures, such as one metric's.
type Part struct {
	Kind, Name string
	Figures    Figures
	// Labels are a metric's.
	Labels []string
	// Values counts a label's. A part that has some is a cause only if their number changed.
	Values int
}

// cell writes a value with as many decimal places as its size calls for.
func (m Measure) cell(value float64) report.Cell {
	switch {
	case m.Unit == report.UnitBytes:
		return report.Bytes(value)
	case m.Unit == report.UnitMoney:
		return report.Money(value)
	case m.Unit == report.UnitPercent:
		return report.Percent(value)
	case value == float64(int64(value)) || max(value, -value) >= 1000:
		return report.Decimal(value, 0)
	default:
		return report.Decimal(value, 2)
	}
}
