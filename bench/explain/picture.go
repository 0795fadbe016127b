package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/bench/internal/history"
	"github.com/watchbill/watchbill/internal/report"
)

const (
	pictureRounds = 72
	pictureRows   = 10
	leadInRounds  = 14
	chartRounds   = 240
)

// excerpt returns up to length rounds that show the start of the problem, and the index of the first.
func (e *examination) excerpt(length int) (rounds []history.Round, from int) {
	if e.afterRun != nil {
		return e.afterRun[:min(length, len(e.afterRun))], 0
	}

	from = max(0, min(slices.Index(e.badRounds(), true)-leadInRounds, len(e.rounds)-length))

	return e.rounds[from:min(from+length, len(e.rounds))], from
}

// picture draws an oscillation in characters, a column a round.
func (r *Result) picture() report.Listing {
	e := r.diagnosis.example
	rounds, _ := e.excerpt(pictureRounds)

	var labels, lanes []string

	lane := func(label string, mark func(*history.Round) byte) {
		marks := make([]byte, len(rounds))
		for i := range rounds {
			marks[i] = mark(&rounds[i])
		}

		labels, lanes = append(labels, label), append(lanes, string(marks))
	}

	step := (e.cycle.most-e.cycle.least)/pictureRows + 1
	for level := e.cycle.most; level > e.cycle.least-step; level -= step {
		lane(report.Quantity(max(level, 0), "worker", "workers"), func(round *history.Round) byte { return workersMark(round, level-step+1, level) })
	}

	for i, rule := range e.cycle.rules {
		lane(r.Rules[i], func(round *history.Round) byte { return markIf(slices.Contains(round.Fired, rule), 'x') })
	}

	if slices.ContainsFunc(rounds, func(round history.Round) bool { return round.TargetClosed }) {
		lane("target in maintenance", func(round *history.Round) byte { return markIf(round.TargetClosed, '=') })
	}

	labels, lanes = append(labels, "round"), append(lanes, ruler(rounds))
	listing := report.Listing{
		Title:    fmt.Sprintf("%s under %s (# workers at a round's end, + within it, x a rule fires)", r.Example, r.Ruleset),
		TextOnly: true,
	}

	width := len(slices.MaxFunc(labels, func(a, b string) int { return len(a) - len(b) }))
	for i, label := range labels {
		listing.Lines = append(listing.Lines, fmt.Sprintf("%*s |%s", width, label, lanes[i]))
	}

	return listing
}

func workersMark(round *history.Round, least, most int64) byte {
	within := func(workers int64) bool { return workers >= least && workers <= most }
	if within(round.Workers) {
		return '#'
	}

	for _, move := range round.Moves {
		if within(move.WorkersAfter) {
			return '+'
		}
	}

	return ' '
}

func markIf(condition bool, mark byte) byte {
	if condition {
		return mark
	}

	return ' '
}

// ruler numbers every tenth round, with the number's first digit in its column.
func ruler(rounds []history.Round) string {
	var text strings.Builder

	for i, round := range rounds {
		if round.Number%10 == 0 {
			fmt.Fprintf(&text, "%*s%d", i-text.Len(), "", round.Number)
		}
	}

	return text.String()
}

// charts draws the example around its problem, beside the same rounds under the best remedy.
func (r *Result) charts() []report.Chart {
	e := r.diagnosis.example
	rounds, from := e.excerpt(chartRounds)
	runs := []history.Run{{Name: r.Ruleset, Rounds: rounds}}

	if r.fixed != nil && e.afterRun == nil && len(r.fixed.rounds) == len(e.rounds) {
		runs = append(runs, history.Run{Name: r.Ruleset + ", fixed", Rounds: r.fixed.rounds[from : from+len(rounds)]})
	}

	return history.Charts(e.doc, runs...)
}
