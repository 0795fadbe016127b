package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/fleet/timeline"
	"github.com/watchbill/watchbill/internal/report"
)

const (
	pictureRounds = 72
	pictureRows   = 10
	leadInRounds  = 14
	chartRounds   = 240
)

// excerpt returns up to length rounds that show the start of the problem, and the index of the first.
func (e *examination) excerpt(length int) (rounds []keptRound, from int) {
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

	lane := func(label string, mark func(*keptRound) byte) {
		marks := make([]byte, len(rounds))
		for i := range rounds {
			marks[i] = mark(&rounds[i])
		}

		labels, lanes = append(labels, label), append(lanes, string(marks))
	}

	step := (e.cycle.most-e.cycle.least)/pictureRows + 1
	for level := e.cycle.most; level > e.cycle.least-step; level -= step {
		label := report.Quantity(max(level, 0), "worker", "workers")
		lane(label, func(round *keptRound) byte { return workersMark(round, level-step+1, level) })
	}

	for i, rule := range e.cycle.rules {
		lane(r.Rules[i], func(round *keptRound) byte { return markIf(slices.Contains(round.fired, rule), 'x') })
	}

	if slices.ContainsFunc(rounds, func(round keptRound) bool { return round.TargetClosed }) {
		lane("target in maintenance", func(round *keptRound) byte { return markIf(round.TargetClosed, '=') })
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

func workersMark(round *keptRound, least, most int64) byte {
	within := func(workers int64) bool { return workers >= least && workers <= most }
	if within(round.Asked()) {
		return '#'
	}

	for _, move := range round.moves {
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
func ruler(rounds []keptRound) string {
	var text strings.Builder

	for i, round := range rounds {
		if round.number%10 == 0 {
			fmt.Fprintf(&text, "%*s%d", i-text.Len(), "", round.number)
		}
	}

	return text.String()
}

// A shownRun is the rounds of one line in a chart.
type shownRun struct {
	name   string
	rounds []keptRound
}

// charts draws the example around its problem, beside the same rounds under the best remedy.
func (r *Result) charts() []report.Chart {
	e := r.diagnosis.example
	rounds, from := e.excerpt(chartRounds)
	runs := []shownRun{{r.Ruleset, rounds}}

	if r.fixed != nil && e.afterRun == nil && len(r.fixed.rounds) == len(e.rounds) {
		runs = append(runs, shownRun{r.Ruleset + ", fixed", r.fixed.rounds[from : from+len(rounds)]})
	}

	var lines []*timeline.Timeline
	for _, run := range runs {
		lines = append(lines, e.timelineOf(run.name, run.rounds))
	}

	return append(timeline.Draw(e.doc, lines...), e.limitCharts(runs)...)
}

func (e *examination) timelineOf(name string, rounds []keptRound) *timeline.Timeline {
	line := timeline.NewInModelTime(name, e.doc, int64(len(rounds)))
	for _, round := range rounds {
		line.Observe(round.number, round.incidents, &round.World)
	}

	return line
}
