package backtest

import (
	"context"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// An environment is what makes a [Case] that of all the members of one. Its indexes are theirs.
type environment struct {
	doc     *spec.Environment
	members []pipeline.Member
	cases   []*Case
	// own run the ruleset that the case is run under, and are what it measures.
	own        []int
	neighbours []Neighbour
}

// A Neighbour is the members of one Pipeline or set that keep one ruleset of their own, whatever a case is run under.
type Neighbour struct {
	Name    string
	members []int
}

// CaseOfEnvironment returns the case of the trial's pipelines in one of its environments, which always runs whole.
// Its Pipeline is the middle one of them, which the charts show.
func CaseOfEnvironment(trial *bench.Trial, group *spec.Group) *Case {
	e := &environment{doc: group.Environment, members: trial.Members(group)}
	places := map[[2]string]int{}

	for i, m := range e.members {
		e.cases = append(e.cases, CaseOf(m.Document))

		if trial.Owns(m.Document) {
			e.own = append(e.own, i)

			continue
		}

		name := group.DocumentOf(i).Metadata.Name

		key := [2]string{name, m.Document.Spec.Ruleset}
		if _, seen := places[key]; !seen {
			places[key], e.neighbours = len(e.neighbours), append(e.neighbours, Neighbour{Name: name})
		}

		e.neighbours[places[key]].members = append(e.neighbours[places[key]].members, i)
	}

	c := *e.cases[e.shown()]
	c.environment = e

	return &c
}

func (e *environment) shown() int { return e.own[len(e.own)/2] }

// Len returns the number of pipelines that the case measures.
func (c *Case) Len() int {
	if c.environment == nil {
		return 1
	}

	return len(c.environment.own)
}

// Neighbours returns the other members of the case's environment. The caller must not change them.
func (c *Case) Neighbours() []Neighbour {
	if c.environment == nil {
		return nil
	}

	return c.environment.neighbours
}

// Measure sums up the rounds of t, which is a run of the case, from one to just before another.
func (c *Case) Measure(t *Timeline, from, to int) Usage {
	if c.environment == nil {
		return c.yardstick.Measure(t, from, to)
	}

	return c.environment.measure(t, c.environment.own, from, to)
}

// MeasureNeighbour is Measure for one of the case's neighbours.
func (c *Case) MeasureNeighbour(t *Timeline, n *Neighbour, from, to int) Usage {
	return c.environment.measure(t, n.members, from, to)
}

func (e *environment) measure(t *Timeline, members []int, from, to int) (sum Usage) {
	for _, i := range members {
		sum.Add(e.cases[i].Measure(&t.members[i], from, to))
	}

	return sum
}

func (e *environment) start(ruleset *controller.Ruleset, t *Timeline) {
	members := slices.Clone(e.members)
	for _, i := range e.own {
		members[i].Ruleset = ruleset
	}

	t.group.Reset(e.doc, members...)
	t.members = slices.Grow(t.members[:0], len(members))[:len(members)]

	for i := range members {
		t.members[i].reset(t.group.Member(i), e.cases[i].Rounds())
	}
}

func (e *environment) runTo(ctx context.Context, t *Timeline, until int) error {
	idleOf := autoscaler.IdleConsumers(t.ruleset)
	idle := make([]int64, len(e.members))

	record := func(i int, o *pipeline.Outcome) { t.members[i].record(o, idle[i]) }

	for int(t.group.Round()) < until && ctx.Err() == nil {
		// Only a preview keeps the values that a member derives.
		for i := 0; idleOf != nil && i < len(e.own); i++ {
			if err := t.group.Preview(e.own[i], &t.outcome); err != nil {
				return fmt.Errorf("environment %q: %w", e.doc.Metadata.Name, err)
			}

			idle[e.own[i]] = idleOf(&t.outcome.Decision)
		}

		if err := t.group.Step(&t.outcome, record); err != nil {
			return fmt.Errorf("environment %q: %w", e.doc.Metadata.Name, err)
		}
	}

	return ctx.Err()
}
