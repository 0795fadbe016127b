package explain

import (
	"slices"

	"github.com/watchbill/watchbill/bench/internal/review"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A setup is what every run and experiment starts from: a lone pipeline, or all the members of an environment. It never changes.
type setup struct {
	// environment is nil for a lone pipeline.
	environment *spec.Environment
	members     []pipeline.Member
	// owned has the indexes of the members that run the ruleset being explained. The others are their neighbours.
	owned []int

	// nominal has the nominal load of each member of an environment, less what others feed it.
	nominal []float64
	// cycleSearches is the number of members for which the budget allows experiments of their own.
	cycleSearches int

	timing
}

func loneSetup(doc *spec.Pipeline, ruleset *controller.Ruleset) *setup {
	members := []pipeline.Member{{Document: doc, Ruleset: ruleset}}

	return &setup{members: members, owned: []int{0}, timing: timingOf(members)}
}

func (s *setup) start() *pipeline.Group { return pipeline.NewGroup(s.environment, s.members...) }

func (s *setup) owns(member int) bool {
	_, found := slices.BinarySearch(s.owned, member)

	return found
}

func (s *setup) ownRuleset() string { return s.members[s.owned[0]].Document.Spec.Ruleset }

// runRounds returns the length of the run, which all the members have in common.
func (s *setup) runRounds() int { return int(s.members[0].Document.Spec.Simulation.Rounds) }

func (s *setup) lastTenth() span {
	return span{int(review.LastTenth(int64(s.runRounds()))), s.runRounds() - 1}
}

// with returns the setup with a change to its members.
func (s *setup) with(change func(members []pipeline.Member)) *setup {
	changed := *s
	changed.members = slices.Clone(s.members)
	change(changed.members)
	changed.timing = timingOf(changed.members)

	return &changed
}

// under returns the setup in which the owned members run another ruleset.
func (s *setup) under(ruleset *controller.Ruleset) *setup {
	return s.with(func(members []pipeline.Member) {
		for _, i := range s.owned {
			members[i].Ruleset = ruleset
		}
	})
}

// ownedBy returns the setup in which the members under the named ruleset are the owned ones. There may be none.
func (s *setup) ownedBy(ruleset string) *setup {
	other := *s
	other.owned = nil

	for i, m := range s.members {
		if m.Document.Spec.Ruleset == ruleset {
			other.owned = append(other.owned, i)
		}
	}

	return &other
}

// withoutLag returns the setup in which workers start at once, and metrics are not late.
func (s *setup) withoutLag() *setup {
	return s.with(func(members []pipeline.Member) {
		for i := range members {
			prompt := *members[i].Document
			prompt.Spec.Simulation.Startup, prompt.Spec.Simulation.MetricDelay = 0, 0
			members[i].Document = &prompt
		}
	})
}

func (s *setup) isFed(member int) bool {
	name := s.members[member].Document.Metadata.Name

	return slices.ContainsFunc(s.members, func(m pipeline.Member) bool { return m.Document.Spec.Feeds == name })
}

// fedSteadily returns the setup in which no others feed a member, and it gets so many items in every round.
func (s *setup) fedSteadily(member int, arrivals float64) *setup {
	fed := *s.members[member].Document
	fed.Spec.Simulation.Load = spec.LoadShape{Trace: &spec.Trace{Values: []float64{arrivals}}}

	changed := s.with(func(members []pipeline.Member) {
		members[member].Document = &fed

		for i, m := range members {
			if feeder := *m.Document; feeder.Spec.Feeds == fed.Metadata.Name {
				feeder.Spec.Feeds = ""
				members[i].Document = new(feeder)
			}
		}
	})
	changed.nominal = slices.Clone(s.nominal)
	changed.nominal[member] = arrivals

	return changed
}

// in returns the setup with another version of its environment.
func (s *setup) in(environment *spec.Environment) *setup {
	moved := *s
	moved.environment = environment

	return &moved
}

// alone returns the setup with no quota, and no limit on the target.
func (s *setup) alone() *setup { return s.in(&spec.Environment{Header: s.environment.Header}) }

func (s *setup) hasQuota() bool { return s.environment != nil && s.environment.Spec.WorkerQuota != nil }

func (s *setup) hasCapacity() bool { return s.environment != nil && s.environment.Spec.Capacity > 0 }

// flows returns the load of each member with what others feed it, if all keep up but the idle, which have none.
func (s *setup) flows(own []float64, idle func(member int) bool) []float64 {
	feeders := map[string][]int{}
	for i, m := range s.members {
		feeders[m.Document.Spec.Feeds] = append(feeders[m.Document.Spec.Feeds], i)
	}

	flows := slices.Clone(own)

	// fill works out the flows into the member of that name, and returns their sum.
	var fill func(name string) float64

	fill = func(name string) (sum float64) {
		for _, i := range feeders[name] {
			flows[i] += fill(s.members[i].Document.Metadata.Name)
			if idle(i) {
				flows[i] = 0
			}

			sum += flows[i]
		}

		return sum
	}

	fill("") // Every chain ends in a member that feeds none.

	return flows
}

func (s *setup) ownArrivalsIn(within span) []float64 {
	arrivals := make([]float64, len(s.members))
	for i, m := range s.members {
		arrivals[i] = ownArrivals(m, within)
	}

	return arrivals
}

// ownArrivals returns a member's mean arrivals in some rounds, less what others feed it.
// Those depend on its document only, so no other member has to run.
func ownArrivals(m pipeline.Member, within span) float64 {
	var (
		outcome pipeline.Outcome
		sum     int64
	)

	p := pipeline.Resume(m.Document, m.Ruleset, pipeline.Snapshot{Round: int64(within.from)})
	p.Abandon()

	for p.Round() <= int64(within.to) && p.Step(&outcome) == nil {
		sum += outcome.World().Arrivals
	}

	return float64(sum) / float64(within.to-within.from+1)
}

// steady returns a group that goes on from g under conditions that no longer change: the given arrivals
// but for noise, the signals as they are, and no incidents. Targets are open, unless they are to stay as they are.
func (s *setup) steady(g *pipeline.Group, arrivals []float64, keepTargets bool) *pipeline.Group {
	members := slices.Clone(s.members)

	for i := range members {
		p := g.Member(i)
		saved := p.Save()

		saved.World.ClosedUntil, saved.World.OutageUntil = 0, 0
		if keepTargets && saved.World.TargetClosed {
			saved.World.ClosedUntil = spec.MaxRounds
		}

		members[i].Document, members[i].Saved = steadyDocument(p, arrivals[i]), &saved
	}

	return pipeline.ResumeGroup(s.environment, g.Shared(), members...)
}

func steadyDocument(p *pipeline.Pipeline, arrivals float64) *spec.Pipeline {
	doc := *p.Document()
	simulation := &doc.Spec.Simulation

	load := &spec.Trace{Values: []float64{arrivals}}
	if trace := simulation.Load.Trace; trace != nil && trace.Per != 0 {
		load.Per = spec.Duration(simulation.RoundSeconds() * 1e9) // so that 0.4 per round is not 0
	}

	simulation.Signals = slices.Clone(simulation.Signals)
	for i := range simulation.Signals {
		simulation.Signals[i] = spec.Trace{Values: []float64{float64(p.Field(spec.FieldSignal1 + i).Int())}}
	}

	simulation.Rounds, simulation.Maintenance, simulation.Incidents = 0, nil, nil
	simulation.Load = spec.LoadShape{Trace: load, NoisePercent: simulation.Load.NoisePercent}
	doc.Metadata.Generation++ // The waiting items came from other arrivals.

	return &doc
}

// A timing says how slow the slowest controller of a setup is, in rounds.
type timing struct {
	// reaction is how long a controller may wait before it acts, and then for the action to work.
	reaction int
	// window is the longest window of the rules.
	window int
	// schedule is a model day if the rules name the time, as those of a schedule do, and otherwise 0.
	schedule int
}

func timingOf(members []pipeline.Member) (slowest timing) {
	for _, m := range members {
		s := &m.Document.Spec
		window := int(windowRounds(m.Ruleset, s))
		slowest.reaction, slowest.window = max(slowest.reaction, lag(s)+window), max(slowest.window, window)

		if namesTime(m.Ruleset) {
			slowest.schedule = int(min(s.Simulation.RoundsPerDay(), longestRun))
		}
	}

	return slowest
}

// experimentLength leaves a controller time to correct itself several times.
func (t timing) experimentLength() int {
	return experimentRounds + provingReversals*t.reaction + t.schedule
}

// tailLength returns the rounds at the end of an experiment by which it is judged. Every rule has had its chance in them.
func (t timing) tailLength() int { return tailRounds + t.window + t.schedule }

// enoughCalm returns the healthy rounds without a change after which none is to come.
func (t timing) enoughCalm() int { return calmRounds + t.reaction }

// lag returns the rounds from a change in the load until a worker added for it can work.
func lag(s *spec.PipelineSpec) int {
	return int(min(s.Simulation.RoundsIn(s.Simulation.Startup)+s.Simulation.RoundsIn(s.Simulation.MetricDelay), longestRun))
}

// windowRounds returns the length of a ruleset's longest window, in the rounds of a pipeline.
func windowRounds(ruleset *controller.Ruleset, s *spec.PipelineSpec) int64 {
	longest, _ := ruleset.TimeDependence()

	return min(s.Simulation.RoundsIn(spec.Duration(longest)), longestRun)
}

func namesTime(ruleset *controller.Ruleset) bool {
	_, names := ruleset.TimeDependence()

	return names
}
