package pipeline

import "fmt"

// runTogether is [Group.Run] in an environment. In a round the members decide, the free workers are granted, and the target
// shares out what it accepts, upon which each member's round can end. A member ends one round and decides the next in one visit,
// so that a round reads a large environment from memory only once.
func (g *Group) runTogether(until int64, observe Observer) error {
	e := g.environment

	for ends := false; ends || e.Round < until; {
		decides := e.Round < until

		claims, err := g.visit(ends, decides, observe)
		if err != nil || !decides {
			return err
		}

		if err := g.grant(&claims); err != nil {
			return err
		}

		e.share(claims.items, e.accept(claims.items, claims.connections))
		g.feed(func(member int32) int64 { return e.notes.members[member].items })

		e.Round++
		ends = true
	}

	return nil
}

// claims sums what the members hold of the quota, and offer to the target.
type claims struct{ held, items, connections int64 }

// add takes in one member, or with a sign of -1 takes it back. It reports false if the items overflow.
func (c *claims) add(sign, offer int64, w *World) bool {
	c.held += sign * w.Workers
	c.items += sign * offer
	c.connections += sign * (w.Workers - w.Starting) * bit(offer > 0)

	return c.items >= 0
}

// visit has each member end a round, or decide the next, or both. What they read of the environment stays as that round left it.
func (g *Group) visit(ends, decides bool, observe Observer) (sum claims, err error) {
	e := g.environment
	notes, left := e.notes.members[:len(g.members)], e.notes.turn()
	e.askers = e.askers[:0]

	for i := range g.members {
		p, n := &g.members[i], &notes[i]

		if ends {
			o := e.notes.show(&left, n, p)
			p.finish(o, n.items)

			if observe != nil {
				observe(i, o)
			}
		}

		if !decides {
			continue
		}

		p.fed = n.fed

		offer, err := p.decide(n.scratch)
		if err != nil {
			return claims{}, p.stalled(err)
		}

		p.commit(n.scratch)
		e.notes.take(n, offer)

		if !sum.add(1, offer, &p.world) {
			return claims{}, p.overflowed()
		}

		if p.world.Pending > 0 {
			e.askers = append(e.askers, ask{member: i, workers: p.world.Pending})
		}
	}

	return sum, nil
}

// grant deals the free workers, and corrects the claims of the members that get any.
func (g *Group) grant(sum *claims) error {
	e := g.environment
	e.held = sum.held

	if len(e.askers) == 0 || e.held >= e.quota {
		return nil
	}

	e.deal(len(g.members))

	for _, a := range e.askers {
		if a.granted == 0 {
			continue
		}

		p, n := &g.members[a.member], &e.notes.members[a.member]
		sum.add(-1, n.items, &p.world)

		p.grant(a.granted)
		n.items = p.offer(p.world.Queue)

		if !sum.add(1, n.items, &p.world) {
			return p.overflowed()
		}
	}

	return nil
}

func (p *Pipeline) overflowed() error {
	return p.stalled(fmt.Errorf("round %d: %w", p.round, errOverflow))
}
