package forecast

import (
	"context"
	"maps"
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/metrics"
)

// A track is a unit being simulated.
type track struct {
	*unit

	out  sink
	seen *observations

	// These are set by [model.start].
	frame         *frame
	unseen        *unseenChanges
	sampled, rare []*stepper // of its members and its extra members
	runners       []*runner  // of its members and its joined members
}

// A stepper is a group being simulated: a lone pipeline, or all the members of an environment.
type stepper struct {
	*pipeline.Group

	interval time.Duration
	backlog  backlog
	runners  []*runner
	byMember []*runner // nil for a member that is in no series
}

// A runner is a pipeline whose rounds are metered.
type runner struct {
	*pipeline.Pipeline

	interval time.Duration
	weight   float64
	tally    metrics.Tally
	columns  []column
	frame    *frame // of its unit

	reads, idleReads int64
}

// together returns the indexes of a plan's units, in the sets that must be simulated together so that no environment is simulated twice.
// The units of a set are on one node.
func (m *model) together(p *plan) (sets [][]int) {
	type identity struct {
		node        int
		environment string
	}

	indexes := map[identity]int{}

	for i, u := range p.units {
		if u.joined == nil {
			sets = append(sets, []int{i})

			continue
		}

		// A sum may take in any environment on its node.
		id := identity{node: u.node}
		if m.byPipeline {
			id.environment = m.Roster.docs.Pipeline(u.joined[0].index).Spec.Environment
		}

		if _, found := indexes[id]; !found {
			indexes[id], sets = len(sets), append(sets, nil)
		}

		sets[indexes[id]] = append(sets[indexes[id]], i)
	}

	return sets
}

// start readies the tracks for round 0, and returns the environments that they draw on.
func (m *model) start(tracks []track, p *plan) (environments []*stepper) {
	// Many frames are shorter, so that they take about the memory of this many.
	const mostFullFrames = 1024

	scrapes := min(batch, max(8, batch*mostFullFrames/len(tracks)))
	started := map[string]*stepper{}

	for i := range tracks {
		t := &tracks[i]
		t.frame, t.unseen = newFrame(len(m.view.Series()), scrapes), m.newUnseenChanges(t.unit)
		t.sampled, t.rare = m.startLone(t.members, t.frame, p), m.startLone(t.extra, t.frame, p)

		for _, s := range t.sampled {
			t.runners = append(t.runners, s.runners...)
		}

		for _, joined := range t.joined {
			doc := m.Roster.docs.Pipeline(joined.index)
			e := m.Roster.byName[doc.Spec.Environment]

			if started[e.Name()] == nil {
				started[e.Name()] = m.startEnvironment(e, p)
				environments = append(environments, started[e.Name()])
			}

			t.runners = append(t.runners, m.watch(started[e.Name()], e.Index(doc.Metadata.Name), joined.weight, t.frame))
		}
	}

	return environments
}

func (m *model) startLone(members []member, f *frame, p *plan) []*stepper {
	steppers := make([]*stepper, len(members))

	for i, member := range members {
		doc := m.Roster.docs.Pipeline(member.index)
		if member.events != nil {
			member.events(&doc.Spec.Simulation)
		}

		steppers[i] = newStepper(pipeline.NewGroup(nil, pipeline.Member{Document: doc, Ruleset: m.Ruleset}), p)
		m.watch(steppers[i], 0, member.weight, f)
	}

	return steppers
}

// startEnvironment runs the fleet's members under the fleet's ruleset, which may be a variant of the one that they name.
func (m *model) startEnvironment(e *environment, p *plan) *stepper {
	rulesets := maps.Clone(m.Roster.sharing.Rulesets)
	rulesets[m.Name] = m.Ruleset

	return newStepper(pipeline.NewGroup(e.Environment, rulesets.Members(e.Group)...), p)
}

func newStepper(g *pipeline.Group, p *plan) *stepper {
	interval := time.Duration(g.Member(0).Document().Spec.Interval)

	return &stepper{Group: g, interval: interval, backlog: newBacklog(p, interval), byMember: make([]*runner, g.Len())}
}

// watch meters one of a group's members, for the series of a frame.
func (m *model) watch(s *stepper, member int, weight float64, f *frame) *runner {
	p := s.Member(member)
	r := &runner{
		Pipeline: p, interval: s.interval, weight: weight,
		tally: m.meter.NewTally(), columns: m.columnsOf(p.Document().Spec.Exported()), frame: f,
	}
	s.byMember[member], s.runners = r, append(s.runners, r)

	return r
}

// runTo runs s until it has done so many rounds.
func (m *model) runTo(ctx context.Context, s *stepper, rounds int64, scratch *pipeline.Outcome) error {
	const roundsBetweenChecks = 256

	var queued int64

	record := func(member int, o *pipeline.Outcome) {
		queued += o.Totals.PeakQueue

		if r := s.byMember[member]; r != nil {
			m.meter.Record(r.tally, r.Pipeline, o)

			r.reads += o.Totals.Reads
			if o.Totals.Actions == 0 {
				r.idleReads += o.Totals.Reads
			}
		}
	}

	for round := s.Round(); round < rounds; round++ {
		if (round%roundsBetweenChecks == 0 || s.Len() > 1) && ctx.Err() != nil {
			return ctx.Err()
		}

		queued = 0

		if err := s.Step(scratch, record); err != nil {
			return err
		}

		s.backlog.note(round+1, queued)
	}

	return nil
}

func (r *runner) clearCounters() {
	r.reads, r.idleReads = 0, 0

	for _, c := range r.columns {
		if !c.gauge {
			r.tally[c.entry] = 0
		}
	}
}
