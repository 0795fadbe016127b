package kube

import "fmt"

// A bundle is goals that go to the store in one write, for as long as it accepts them.
//
// The store checks an environment as a whole. So some changes are refused one by one, and accepted together:
// a new interval for all the members, or a new count for a set and for the set that it feeds.
type bundle []*goal

// bundlesOf gives the members of each environment one bundle, and each other goal its own. It keeps their order.
func bundlesOf(goals []*goal) []bundle {
	return bundle(goals).by(func(g *goal) any {
		if environment := g.document.environment(); environment != "" {
			return environment
		}

		return g.key
	})
}

// split divides a bundle of several members that the store has refused, so that one member's fault does not keep
// out the others. It keeps together for as long as it can those with one clock, and those in one chain of feeds.
func (b bundle) split() []bundle {
	feeds := make(map[string]string, len(b))
	for _, g := range b {
		feeds[g.key.name] = g.document.pipeline.Feeds
	}

	clock := func(g *goal) any {
		s := g.document.pipeline

		return fmt.Sprint(s.Interval, s.Simulation.RoundSeconds(), s.Simulation.Rounds)
	}

	lastOfChain := func(g *goal) any {
		name := g.key.name
		for steps := 0; steps < len(b) && feeds[name] != ""; steps++ { // feeds may lead in a circle
			name = feeds[name]
		}

		return name
	}

	for _, tie := range []func(*goal) any{clock, lastOfChain} {
		if parts := b.by(tie); len(parts) > 1 {
			return parts
		}
	}

	return b.by(func(g *goal) any { return g.key })
}

// by gathers the goals that have one key, in the order of the first of each.
func (b bundle) by(key func(*goal) any) (parts []bundle) {
	places := map[any]int{}

	for _, g := range b {
		place, seen := places[key(g)]
		if !seen {
			place, parts = len(parts), append(parts, nil)
			places[key(g)] = place
		}

		parts[place] = append(parts[place], g)
	}

	return parts
}
