package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

const (
	leastBadShare = 0.9
	// A state may hold long before it does harm. A threshold is fitted to the rounds, so it must do better.
	mostOtherShareOfState     = 0.75
	mostOtherShareOfThreshold = 0.2
)

// A Clue is a condition, on a field that no rule reads, that sets the bad rounds apart.
type Clue struct {
	Field string `json:"field"`
	// Condition is an expression that a rule could use.
	Condition string `json:"condition"`
	// BadShare and OtherShare are the fractions of the bad rounds, and of the others, in which it holds.
	BadShare   float64 `json:"badShare"`
	OtherShare float64 `json:"otherShare"`
}

func (c Clue) contrast() float64 { return c.BadShare - c.OtherShare }

// An observation is a field's true value in one round.
type observation struct {
	value controller.Value
	bad   bool
}

// findClues returns the best clue of each unread field that has one, the best
// first. A field that names a state is a cause, where a number that moves with it
// is most often a symptom, so numbers are offered only if no state is.
func findClues(examined []*examination) []Clue {
	var states, numbers []Clue

	observed, known := observe(examined), examined[0].ruleset.Fields()

	// Latency is the queue in another unit, so whoever reads one learns nothing from the other.
	if slices.Contains(known, spec.FieldLatency) || slices.Contains(known, spec.FieldQueue) {
		known = append(known, spec.FieldLatency, spec.FieldQueue)
	}

	for index, field := range spec.Schema().Fields {
		switch {
		case field.Free || slices.Contains(known, index):
		case len(field.OneOf) > 0:
			states = append(states, best(stateClues(field, observed[index]), mostOtherShareOfState)...)
		case examined[0].verdict != Settles: // a few lone restarts fit some threshold by chance
			numbers = append(numbers, best(thresholdClues(field, observed[index]), mostOtherShareOfThreshold)...)
		}
	}

	if len(states) == 0 {
		states = append([]Clue{}, numbers...)
	}

	slices.SortStableFunc(states, func(a, b Clue) int { return cmp.Compare(b.contrast(), a.contrast()) })

	return states
}

// observe returns the observations of each field of the schema.
func observe(examined []*examination) [][]observation {
	observed := make([][]observation, len(spec.Schema().Fields))
	first, anyGood := examined[0], false

	add := func(e *examination, round int64, world pipeline.World, bad bool) {
		p := pipeline.Resume(e.doc, e.ruleset, pipeline.Snapshot{Round: round + 1, World: world})
		for field := range observed {
			observed[field] = append(observed[field], observation{value: p.Field(field), bad: bad})
		}

		anyGood = anyGood || !bad
	}

	for _, e := range examined {
		for i, bad := range e.badRounds() {
			add(e, e.rounds[i].Number, e.rounds[i].World, bad)
		}
	}

	// Where every round is bad, a healthy pipeline stands in for the others.
	if s := first.doc.Spec; !anyGood {
		load := s.Simulation.Arrivals
		add(first, 0, pipeline.World{Running: true, Workers: s.Workers, Arrivals: load, Processed: load, Version: s.Version}, false)
	}

	return observed
}

// A tally counts rounds.
type tally struct{ bad, other float64 }

func (t *tally) add(o observation) {
	if o.bad {
		t.bad++
	} else {
		t.other++
	}
}

func tallyOf(observed []observation) tally {
	var whole tally
	for _, o := range observed {
		whole.add(o)
	}

	return whole
}

func (t tally) clue(whole tally, field, operator string, value controller.Value) Clue {
	return Clue{
		Field: field, Condition: fmt.Sprintf("%s %s %s", field, operator, value),
		BadShare: t.bad / max(1, whole.bad), OtherShare: t.other / whole.other,
	}
}

func stateClues(field controller.Field, observed []observation) []Clue {
	var clues []Clue

	for _, state := range field.OneOf {
		var matching tally

		for _, o := range observed {
			if o.value.Text() == state {
				matching.add(o)
			}
		}

		clues = append(clues, matching.clue(tallyOf(observed), field.Name, "==", controller.String(state)))
	}

	return clues
}

func thresholdClues(field controller.Field, observed []observation) []Clue {
	var (
		clues []Clue
		below tally
	)

	whole := tallyOf(observed)

	slices.SortFunc(observed, func(a, b observation) int { return cmp.Compare(a.value.Int(), b.value.Int()) })

	for i, o := range observed[:len(observed)-1] {
		if below.add(o); o.value != observed[i+1].value {
			above := tally{bad: whole.bad - below.bad, other: whole.other - below.other}
			clues = append(clues, below.clue(whole, field.Name, "<=", o.value), above.clue(whole, field.Name, ">", o.value))
		}
	}

	return clues
}

// best returns the clue of the greatest contrast, if any is good enough.
func best(clues []Clue, mostOtherShare float64) []Clue {
	clues = slices.DeleteFunc(clues, func(c Clue) bool { return c.BadShare < leastBadShare || c.OtherShare > mostOtherShare })
	if len(clues) == 0 {
		return nil
	}

	return []Clue{slices.MaxFunc(clues, func(a, b Clue) int { return cmp.Compare(a.contrast(), b.contrast()) })}
}
