package review

import (
	"maps"
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// never is the length of an incident that the run ended in.
const never = 1<<63 - 1

// Lengths counts incidents by the rounds or the seconds that they lasted. Its size grows with the rounds, not with the incidents.
type Lengths map[int64]int64

// Count returns the number of incidents.
func (l Lengths) Count() int64 {
	var count int64
	for _, incidents := range l {
		count += incidents
	}

	return count
}

// Unrecovered returns the number of incidents that outlasted the run.
func (l Lengths) Unrecovered() int64 { return l[never] }

// Percentile returns the least length that the given percentage of the incidents
// do not exceed. Unrecovered ones count as the longest; if it falls on one, it is nil.
func (l Lengths) Percentile(percent int64) *int64 {
	left := (l.Count()*percent + 99) / 100

	for _, length := range slices.Sorted(maps.Keys(l)) {
		left -= l[length]
		if left <= 0 && length != never {
			return &length
		}
	}

	return nil
}

// Merge counts in the incidents of other.
func (l Lengths) Merge(other Lengths) {
	for length, count := range other {
		l[length] += count
	}
}

// Recoveries holds the lengths of the incidents of many pipelines. The zero value is empty.
type Recoveries struct {
	// Pipelines can differ in the length of a round, so neither of these follows from the other.
	Rounds, Seconds ByKind
}

// ByKind holds lengths by the kind of incident.
type ByKind map[spec.IncidentKind]Lengths

// A Recovery times one pipeline's incidents. An incident lasts from the round in which it strikes through the first that
// ends with the pipeline running, not hung, within its latency limit and with its target open; and, if workers were lost,
// with them back, up to spec.workers. The zero value is ready for round 0.
type Recovery struct {
	open    []incident
	workers int64 // at the end of the last round
}

type incident struct {
	kind           spec.IncidentKind
	round, workers int64
}

// Observe takes in a round and the world that it left, and counts the incidents that it ends.
func (r *Recovery) Observe(s *spec.PipelineSpec, round *pipeline.Outcome, world *pipeline.World, into *Recoveries) {
	if len(round.Incidents) > 0 || len(r.open) > 0 && !world.TargetClosed {
		r.observe(s, round, world, into)
	}

	r.workers = world.Workers
}

func (r *Recovery) observe(s *spec.PipelineSpec, round *pipeline.Outcome, world *pipeline.World, into *Recoveries) {
	for _, kind := range round.Incidents {
		began := incident{kind: kind, round: round.Round}
		if kind == spec.LostWorkers {
			began.workers = min(r.workers, s.Workers)
		}

		r.open = append(r.open, began)
	}

	if !world.Running || world.Hung || world.TargetClosed || round.Totals.ExceededRounds > 0 {
		return
	}

	r.open = slices.DeleteFunc(r.open, func(i incident) bool {
		over := world.Workers >= i.workers
		if over {
			rounds := round.Round - i.round + 1
			into.Rounds.of(i.kind)[rounds]++
			into.Seconds.of(i.kind)[rounds*s.Simulation.RoundSeconds()]++
		}

		return over
	})
}

// End counts the incidents still open as unrecovered, and makes way for the next pipeline.
func (r *Recovery) End(into *Recoveries) {
	for _, i := range r.open {
		into.Rounds.of(i.kind)[never]++
		into.Seconds.of(i.kind)[never]++
	}

	r.open, r.workers = r.open[:0], 0
}

// Merge counts in the ended incidents of other.
func (r *Recoveries) Merge(other *Recoveries) {
	for kind := range other.Rounds {
		r.Rounds.of(kind).Merge(other.Rounds[kind])
		r.Seconds.of(kind).Merge(other.Seconds[kind])
	}
}

func (b *ByKind) of(kind spec.IncidentKind) Lengths {
	if *b == nil {
		*b = ByKind{}
	}

	lengths := (*b)[kind]
	if lengths == nil {
		lengths = Lengths{}
		(*b)[kind] = lengths
	}

	return lengths
}
