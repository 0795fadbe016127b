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
	leastBadShare        = 0.9
	leastBadShareOfLimit = 0.5
	// A state may hold long before it does harm. A threshold is fitted to the rounds, so it must do better.
	mostOtherShareOfState     = 0.75
	mostOtherShareOfThreshold = 0.2
	// A threshold needs a share of good rounds to be fitted to: some number always sets a run's first few apart.
	leastGoodShare = 0.1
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

// contrast is Youden's J statistic: the true positive rate less the false positive rate.
func (c Clue) contrast() float64 { return c.BadShare - c.OtherShare }

// An observation is a field's true value in one round.
type observation struct {
	value controller.Value
	bad   bool
}

// findClues returns the clues to the examples' problem, the best first, and those
// on states that the ruleset does read, though not to any effect in the bad rounds.
//
// A state is a cause, where a number that moves with it is most often a symptom. So a
// number is named only if no state sets the bad rounds apart, and no other number does it better.
func findClues(examples []*examination) (unread, ignored []Clue) {
	first := examples[0]
	known := slices.Clone(first.ruleset.Fields())

	// Latency is the queue in another unit, so whoever reads one learns nothing from the other.
	if slices.Contains(known, spec.FieldLatency) || slices.Contains(known, spec.FieldQueue) {
		known = append(known, spec.FieldLatency, spec.FieldQueue)
	}

	if first.verdict == Stuck {
		if slices.Contains(known, first.obstacle.field) {
			return nil, nil
		}

		return best([]Clue{first.obstacle.clue(examples)}, 1), nil
	}

	if first.verdict.blamesLimits() {
		return limitClues(examples)
	}

	var readNumbers, unreadNumbers []Clue

	observed := observe(examples)

	for index, field := range spec.Schema().Fields {
		states, numbers := &unread, &unreadNumbers
		if slices.Contains(known, index) {
			states, numbers = &ignored, &readNumbers
		}

		switch {
		case field.Free, !first.setup.canTell(index):
		case len(field.OneOf) > 0:
			*states = append(*states, best(stateClues(field, observed[index], healthy(first, index)), mostOtherShareOfState)...)
		case first.verdict == Oscillates: // a few lone restarts fit some threshold by chance
			*numbers = append(*numbers, best(thresholdClues(field, observed[index]), mostOtherShareOfThreshold)...)
		}
	}

	number := best(slices.Concat(readNumbers, unreadNumbers), 1)
	if len(unread)+len(ignored) == 0 && len(number) > 0 && !slices.Contains(readNumbers, number[0]) {
		return number, nil
	}

	slices.SortStableFunc(unread, func(a, b Clue) int { return cmp.Compare(b.contrast(), a.contrast()) })

	return unread, ignored
}

// limitClues is findClues for members that a limit keeps behind. An experiment has shown that, so a sign need only hold in most bad rounds.
func limitClues(examples []*examination) (unread, ignored []Clue) {
	for _, s := range examples[0].signs() {
		switch clue := s.clue(examples); {
		case clue.BadShare < leastBadShareOfLimit:
		case slices.Contains(examples[0].ruleset.Fields(), s.field):
			ignored = append(ignored, clue)
		default:
			unread = append(unread, clue)
		}
	}

	return unread, ignored
}

// canTell is false of a field about a limit that the setup does not have.
func (s *setup) canTell(field int) bool {
	switch field {
	case spec.FieldPending, spec.FieldFreeWorkers:
		return s.hasQuota()
	case spec.FieldTargetLoad, spec.FieldTargetConnections:
		return s.hasCapacity()
	default:
		return true
	}
}

// clue measures how well the sign sets the examples' bad rounds apart.
func (s sign) clue(examples []*examination) Clue {
	var whole, matching roundCount

	for _, e := range examples {
		for i, bad := range e.badRounds() {
			whole.add(bad)

			if s.shows(&e.rounds[i]) {
				matching.add(bad)
			}
		}
	}

	return matching.clue(whole, spec.Schema().Fields[s.field].Name, s.condition)
}

// observe returns the observations of each field of the schema.
func observe(examples []*examination) [][]observation {
	observed := make([][]observation, len(spec.Schema().Fields))

	for _, e := range examples {
		for i, bad := range e.badRounds() {
			p := pipeline.Resume(e.doc, e.ruleset, pipeline.Snapshot{Round: e.rounds[i].number + 1, World: e.rounds[i].World})
			for field := range observed {
				observed[field] = append(observed[field], observation{value: e.rounds[i].field(p, field), bad: bad})
			}
		}
	}

	return observed
}

// field returns a field's value after the round. The pipeline must have the round's world, but has no environment to ask.
func (r *keptRound) field(p *pipeline.Pipeline, field int) controller.Value {
	switch field {
	case spec.FieldFreeWorkers:
		return controller.Int(r.freeWorkers)
	case spec.FieldTargetLoad:
		return controller.Double(r.target.Load)
	case spec.FieldTargetConnections:
		return controller.Int(r.target.Connections)
	default:
		return p.Field(field)
	}
}

// healthy returns a state's value when nothing is wrong. That is never a clue: a guard on it would switch the controller off.
func healthy(e *examination, field int) string {
	return pipeline.Resume(e.doc, e.ruleset, pipeline.Snapshot{Round: 1, World: pipeline.World{Running: true}}).Field(field).Text()
}

// A roundCount counts rounds.
type roundCount struct{ bad, other float64 }

func (t *roundCount) add(bad bool) {
	if bad {
		t.bad++
	} else {
		t.other++
	}
}

func countRounds(observed []observation) roundCount {
	var whole roundCount
	for _, o := range observed {
		whole.add(o.bad)
	}

	return whole
}

func (t roundCount) clue(whole roundCount, field, condition string) Clue {
	return Clue{Field: field, Condition: condition, BadShare: t.bad / max(1, whole.bad), OtherShare: t.other / max(1, whole.other)}
}

func stateClues(field controller.Field, observed []observation, healthy string) []Clue {
	var clues []Clue

	for _, state := range field.OneOf {
		if state == healthy {
			continue
		}

		var matching roundCount

		for _, o := range observed {
			if o.value.Text() == state {
				matching.add(o.bad)
			}
		}

		clues = append(clues, matching.clue(countRounds(observed), field.Name, fmt.Sprintf("%s == %q", field.Name, state)))
	}

	return clues
}

func thresholdClues(field controller.Field, observed []observation) []Clue {
	var (
		clues []Clue
		below roundCount
	)

	whole := countRounds(observed)
	if whole.other < leastGoodShare*float64(len(observed)) {
		return nil
	}

	// The bits of a share sort as it does.
	slices.SortFunc(observed, func(a, b observation) int { return cmp.Compare(a.value.Int(), b.value.Int()) })

	for i, o := range observed[:len(observed)-1] {
		below.add(o.bad)

		if o.value != observed[i+1].value {
			above := roundCount{bad: whole.bad - below.bad, other: whole.other - below.other}
			clues = append(clues,
				below.clue(whole, field.Name, fmt.Sprintf("%s <= %s", field.Name, o.value)),
				above.clue(whole, field.Name, fmt.Sprintf("%s > %s", field.Name, o.value)))
		}
	}

	return clues
}

// best returns the first clue of the greatest contrast, if any is good enough.
func best(clues []Clue, mostOtherShare float64) []Clue {
	clues = slices.DeleteFunc(clues, func(c Clue) bool { return c.BadShare < leastBadShare || c.OtherShare > mostOtherShare })
	if len(clues) == 0 {
		return nil
	}

	return []Clue{slices.MaxFunc(clues, func(a, b Clue) int { return cmp.Compare(a.contrast(), b.contrast()) })}
}
