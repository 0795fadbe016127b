package forecast

import (
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/spec"
)

// A backlog follows the sum of a group's queues through the stretch of time that a projection repeats.
// Each half of the stretch holds every period of the load, so a steady queue is as short in one as in the other.
type backlog struct {
	from, middle int64    // the first round of each half
	shortest     [2]int64 // queue in each half
}

func newBacklog(p *plan, interval time.Duration) backlog {
	return backlog{
		from: int64((p.horizon - p.repeated) / interval), middle: int64((p.horizon - p.repeated/2) / interval),
		shortest: [2]int64{math.MaxInt64, math.MaxInt64},
	}
}

func (b *backlog) note(round, queue int64) {
	if round >= b.middle {
		b.shortest[1] = min(b.shortest[1], queue)
	} else if round >= b.from {
		b.shortest[0] = min(b.shortest[0], queue)
	}
}

// isStillGrowing reports whether a lone pipeline's queue grows towards a queue limit, or towards a value at which a rule may act.
// The time after that is not like the time before it.
func (m *model) isStillGrowing(g *stepper) bool {
	s, shortest, fields := &g.Member(0).Document().Spec.Simulation, g.backlog.shortest, m.Ruleset.Fields()

	return shortest[1] != math.MaxInt64 && shortest[1]-shortest[0] > usualIncidentRounds*s.Arrivals &&
		(s.QueueLimit != nil || slices.Contains(fields, spec.FieldQueue) || slices.Contains(fields, spec.FieldLatency))
}

// isStillChanging reports whether an environment's queues grow or shrink. However slowly, that may end in a collapse or a recovery.
func isStillChanging(g *stepper) bool { return g.backlog.shortest[0] != g.backlog.shortest[1] }
