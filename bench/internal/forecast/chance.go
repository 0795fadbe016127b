package forecast

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics/cost"
)

const (
	// usualIncidentRounds is how long an incident is taken to show, if its document does not say.
	usualIncidentRounds = 30

	// An event is rare if a sample expects fewer than rareCount of it.
	rareCount = 10

	// mostProbed bounds the documents whose chance events are probed.
	mostProbed = 8
)

// A chanceEvent is something that a document leaves to chance: an incident with
// perDay, or a migration that fails or hangs. A sample may well miss it, so its
// effect is measured apart, by a probe: one pipeline runs with it and without it.
type chanceEvent struct {
	pipelines float64 // that it can happen to
	count     float64 // expected per pipeline over the retention
	once      bool    // it happens at the start or not at all
	bytes     float64 // by which one occurrence changes a pipeline's chunks, up or down
	lasting   bool    // the ruleset does not recover from it
	share     float64 // of the retention in which one occurrence shows
}

// countIn returns the expected occurrences per pipeline within a share of the retention.
func (e chanceEvent) countIn(share float64) float64 {
	if e.once {
		return e.count
	}

	return e.count * share
}

// probeChanceEvents probes the chance events of the largest sets, and of a sample of the single pipelines.
// Members of environments need none, since a bounded projection simulates all their chance events.
func (m *model) probeChanceEvents(ctx context.Context) ([]chanceEvent, error) {
	var events []chanceEvent

	docs := m.Roster.docs
	isSingle := func(c cell) bool { return isLone(c) && setOf(docs, int(c.members[0])) < 0 }
	probed := m.Roster.sample(m.Roster.cellMembers(isSingle), mostProbed/2)
	first := len(docs.Pipelines)

	for _, set := range docs.Sets {
		if set.Spec.Template.Spec.Environment == "" {
			probed = append(probed, member{index: first, weight: float64(set.Spec.Count)})
		}

		first += set.Spec.Count
	}

	slices.SortStableFunc(probed, func(a, b member) int { return int(b.weight - a.weight) })

	for _, typical := range probed[:min(len(probed), mostProbed)] {
		found, err := m.probe(ctx, typical)
		if err != nil {
			return nil, err
		}

		events = append(events, found...)
	}

	return events, nil
}

// A forcing makes one chance event happen for certain.
type forcing struct {
	event chanceEvent
	apply func(*spec.Simulation)
}

// forcings returns one for each of a document's chance events. Incidents strike in the given round.
func (m *model) forcings(p *spec.PipelineSpec, round int64) []forcing {
	var all []forcing

	for _, incident := range p.Simulation.Incidents {
		if incident.At == nil && incident.PerDay > 0 {
			event := chanceEvent{count: incidentCount(p, incident, m.Retention)}
			incident.At, incident.PerDay = &round, 0
			all = append(all, forcing{event, func(s *spec.Simulation) { s.Incidents = append(s.Incidents, incident) }})
		}
	}

	migration := func(percent int64, force func(*spec.Simulation)) {
		if percent > 0 {
			all = append(all, forcing{chanceEvent{count: float64(percent) / 100, once: true}, force})
		}
	}

	migration(p.Simulation.Migration.FailPercent, func(s *spec.Simulation) { s.Migration.FailPercent = 100 })
	migration(p.Simulation.Migration.HangPercent, func(s *spec.Simulation) { s.Migration.HangPercent = 100 })

	return all
}

// incidentCount returns how often a chance incident is expected to strike one pipeline in some wall-clock time.
func incidentCount(p *spec.PipelineSpec, incident spec.Incident, span time.Duration) float64 {
	return incident.PerDay / float64(p.Simulation.RoundsPerDay()) * float64(span) / float64(p.Interval)
}

func (m *model) probe(ctx context.Context, typical member) ([]chanceEvent, error) {
	p := &m.Roster.docs.Pipeline(typical.index).Spec

	// The probe is long enough for the longest incident to end, and for its backlog to clear.
	rounds := 20 * max(usualIncidentRounds, p.Simulation.Migration.Rounds)
	for _, incident := range p.Simulation.Incidents {
		rounds = max(rounds, 10*incident.Rounds)
	}

	span := max(m.Interval, time.Duration(min(float64(rounds)*float64(p.Interval), float64(m.Retention))))

	forcings := m.forcings(p, int64(span/time.Duration(p.Interval))/8)
	if len(forcings) == 0 {
		return nil, nil
	}

	calmBytes, calm, err := m.runProbe(ctx, typical.index, span, func(*spec.Simulation) {})
	if err != nil {
		return nil, err
	}

	var events []chanceEvent

	for _, f := range forcings {
		bytes, end, err := m.runProbe(ctx, typical.index, span, f.apply)
		if err != nil {
			return nil, err
		}

		event := f.event
		event.pipelines, event.bytes, event.lasting = typical.weight, math.Abs(bytes-calmBytes), !recovered(end, calm)
		event.share = float64(span) / 10 / float64(m.Retention)

		// A lasting effect goes on for the whole retention or, after an incident, for half of it on average.
		if event.lasting {
			event.share = 0.5
			if event.once {
				event.share = 1
			}

			event.bytes *= event.share * float64(m.Retention) / float64(span)
		}

		events = append(events, event)
	}

	return events, nil
}

// runProbe runs pipeline i with no chance events but those that force adds.
// It returns the chunk bytes and the final world, which after a stall is the zero World.
func (m *model) runProbe(ctx context.Context, i int, span time.Duration, force func(*spec.Simulation)) (float64, pipeline.World, error) {
	var seen observations

	out := storeSink{store: new(cost.Store)}
	only := member{index: i, weight: 1, events: func(s *spec.Simulation) {
		s.Incidents = slices.DeleteFunc(slices.Clone(s.Incidents), func(i spec.Incident) bool { return i.At == nil })
		s.Migration.FailPercent, s.Migration.HangPercent = 0, 0
		force(s)
	}}

	// A stall is an error only where it happens to a pipeline of the fleet.
	_ = m.emit(ctx, []track{{unit: &unit{weight: 1, members: []member{only}}, out: &out, seen: &seen}}, &plan{horizon: span})

	return out.bytes, seen.end, ctx.Err()
}

// recovered reports whether a pipeline that met an event ends as it would have without it.
func recovered(end, calm pipeline.World) bool {
	return end.Running == calm.Running && end.Hung == calm.Hung && end.Migration.To == calm.Migration.To &&
		end.Workers >= calm.Workers && end.Queue <= calm.Queue+usualIncidentRounds*calm.Arrivals
}

// withRareEvents moves the rare chance events of a sum's sample to extra members.
//
// A sum changes whenever any of its pipelines meets an event, but its sample may
// meet none, or one that then counts hundreds of times. So the sample runs without
// them, and extra members of weight 1 meet as many as all the pipelines would:
// their rate is the document's × pipelines ÷ extra members (importance sampling).
func (m *model) withRareEvents(u unit, horizon time.Duration) unit {
	var members []member

	for rest := u.members; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(other member) bool { return other.stratum != rest[0].stratum })
		if end < 0 {
			end = len(rest)
		}

		sampled, extra := m.splitRareEvents(slices.Clone(rest[:end]), horizon)
		members, u.extra, rest = append(members, sampled...), append(u.extra, extra...), rest[end:]
	}

	u.members = members

	return u
}

func (m *model) splitRareEvents(members []member, horizon time.Duration) (sampled, extra []member) {
	var pipelines float64

	count := float64(len(members))

	for i := range members {
		pipelines += members[i].weight
	}

	// scale multiplies the rate of each rare event, and reports whether there is one.
	scale := func(p *spec.PipelineSpec, s *spec.Simulation, factor float64) (found bool) {
		s.Incidents = slices.Clone(s.Incidents)

		for i, incident := range s.Incidents {
			if incident.At == nil && count*incidentCount(p, incident, horizon) < rareCount {
				// Beyond this rate, an incident would strike again before the last had worn off.
				most := float64(s.RoundsPerDay()) / float64(2*max(incident.Rounds, usualIncidentRounds))
				s.Incidents[i].PerDay, found = min(factor*incident.PerDay, max(most, incident.PerDay)), true
			}
		}

		for _, percent := range []*int64{&s.Migration.FailPercent, &s.Migration.HangPercent} {
			if *percent > 0 && count*float64(*percent)/100 < rareCount {
				*percent, found = int64(min(100, math.Round(factor*float64(*percent)))), true
			}
		}

		s.Migration.FailPercent = min(s.Migration.FailPercent, max(50, 100-s.Migration.HangPercent))

		return found
	}

	extras := (len(members) + 1) / 2

	for i := range members {
		p := &m.Roster.docs.Pipeline(members[i].index).Spec
		if trial := p.Simulation; pipelines < 2*count || !scale(p, &trial, 0) {
			continue
		}

		members[i].events = func(s *spec.Simulation) { scale(p, s, 0) }

		// The extra member takes its weight from this one, so that the sum counts the right number of rounds.
		if i%2 == 0 && members[i].weight > 1 {
			members[i].weight--
			frequent := func(s *spec.Simulation) { scale(p, s, pipelines/float64(extras)) }
			extra = append(extra, member{index: members[i].index, weight: 1, events: frequent})
		}
	}

	return members, extra
}
