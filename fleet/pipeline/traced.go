package pipeline

import (
	"maps"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A TracedRound is one round of one pipeline: what struck, which rules fired, and the state at its end.
type TracedRound struct {
	Round     int64               `json:"round"`
	Incidents []spec.IncidentKind `json:"incidents,omitempty"`
	Target    string              `json:"target"`
	// Status is running, stopped or, though no rule can read that, hung.
	Status    string `json:"status"`
	Workers   int64  `json:"workers"`
	Arrivals  int64  `json:"arrivals"`
	Processed int64  `json:"processed"`
	Queue     int64  `json:"queue"`
	// Latency is in seconds.
	Latency  int64    `json:"latency"`
	Exceeded bool     `json:"exceeded"`
	Reads    int64    `json:"reads"`
	Rules    []string `json:"rules"`
	// Ready is the workers that have finished starting, and Dropped the items beyond the queue limit.
	Ready   int64 `json:"ready"`
	Dropped int64 `json:"dropped"`
	// These are left out outside an environment. Pending is the workers that were asked for, beside those that were granted.
	Pending           int64   `json:"pending,omitempty"`
	TargetLoad        float64 `json:"targetLoad,omitempty"`
	TargetConnections int64   `json:"targetConnections,omitempty"`
	// Read holds the fields that the controller read in the round, as it saw them. A missing one is null.
	Read map[string]controller.Value `json:"read"`
	// Memory holds the controller's cells at the round's end.
	Memory map[string]controller.Value `json:"memory"`
	// Derived holds the named values, and the statistics of windows that the rules use, as expressions name them.
	Derived map[string]controller.Value `json:"derived,omitempty"`
	// BeforeRules holds the cells and statistics that the round's rules changed, as they found them.
	BeforeRules map[string]controller.Value `json:"beforeRules,omitempty"`

	// World is all that the round left.
	World World `json:"-"`
}

// Trace is [Group.Step], and describes the round of one member.
func (g *Group) Trace(member int, scratch *Outcome) (TracedRound, error) {
	var before map[string]controller.Value

	scratch.BeforeFiring = func() { before = maps.Collect(scratch.Named) }
	err := g.Preview(member, scratch)
	scratch.BeforeFiring = nil

	if err != nil {
		return TracedRound{}, err
	}

	for name, value := range scratch.Named {
		if before[name] == value {
			delete(before, name)
		}
	}

	p := g.Member(member)
	rules, fields, schema := p.ruleset.Rules(), p.ruleset.Fields(), spec.Schema()
	round := TracedRound{
		Rules: []string{}, Read: map[string]controller.Value{}, Memory: map[string]controller.Value{}, Derived: map[string]controller.Value{},
		BeforeRules: before,
	}

	for i, name := range p.ruleset.Derived() {
		round.Derived[name] = scratch.Derived(i)
	}

	err = g.Step(scratch, func(i int, o *Outcome) {
		if i != member {
			return
		}

		round.end(o)

		for _, i := range o.Read {
			round.Read[schema.Fields[fields[i]].Name] = p.LastRead(i)
		}

		for _, rule := range o.Fired {
			round.Rules = append(round.Rules, rules[rule].Name)
		}
	})

	maps.Copy(round.Memory, p.Save().Controller.Memory)
	round.TargetLoad, round.TargetConnections = g.Shared().Target.Load, g.Shared().Target.Connections

	return round, err
}

// end fills in how the round ended.
func (r *TracedRound) end(o *Outcome) {
	world := o.World()

	r.Round, r.Incidents, r.Target, r.Status = o.Round, append([]spec.IncidentKind(nil), o.Incidents...), "open", world.Condition()
	r.Workers, r.Ready, r.Pending = world.Workers, world.Ready(), world.Pending
	r.Arrivals, r.Processed, r.Dropped, r.Queue, r.Latency = world.Arrivals, world.Processed, world.Dropped, world.Queue, world.Latency
	r.Exceeded, r.Reads, r.World = o.Totals.ExceededRounds > 0, o.Totals.Reads, *world

	if world.TargetClosed {
		r.Target = "maintenance"
	}
}

// Condition says running, stopped or hung. Unlike the status that a ruleset reads, it shows a hang.
func (w *World) Condition() string {
	switch {
	case !w.Running:
		return "stopped"
	case w.Hung:
		return "hung"
	default:
		return "running"
	}
}
