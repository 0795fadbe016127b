package fleet

import (
	"time"
	"weak"
)

// Lag lets a benchmark sample the lag more often than it could afford to scrape.
func (n *Node) Lag() time.Duration { return n.Progress().lag(n.now()) }

// Commits returns how many of the node's writes were of a pipeline's state.
func (n *Node) Commits() int64 { return n.health.commits.Load() }

// RoundCosts returns what the node charges for a round of each of its groups, by name. The node must be idle.
func (n *Node) RoundCosts() map[string]int64 {
	costs := map[string]int64{}
	for id, t := range n.session.Load().terms {
		costs[id.Name()] = t.roundCost
	}

	return costs
}

// Parts tells, by name, whether each of some things is still reachable.
type Parts map[string]func() bool

// Parts returns what one of its pipelines runs on. The node must be idle.
func (n *Node) Parts() Parts {
	for _, t := range n.session.Load().terms {
		document, ruleset := t.group.Member(0).Document(), t.members[0].ruleset

		return Parts{
			"compiled ruleset": reachable(ruleset.compiled),
			"meter":            reachable(ruleset.meter),
			"view":             reachable(ruleset.view),
			"document":         reachable(document),
			"trace":            reachable(&document.Spec.Simulation.Load.Trace.Values[0]),
		}
	}

	panic("the node holds no pipeline")
}

func reachable[T any](pointer *T) func() bool {
	held := weak.Make(pointer)

	return func() bool { return held.Value() != nil }
}
