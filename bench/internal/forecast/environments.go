package forecast

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics/cost"
)

// An environment cannot be thinned, since fewer members behave differently, and what one does says little of another, which
// may be just past the load at which it collapses. So the error is bounded only if every member of every environment is
// simulated and encoded, until the environment is steady or the retention ends. With less work than that, a projection
// takes some environments, steps all their members, and encodes a sample of those.
const (
	// environmentAllowance is how many times the work of the lone pipelines the environments may take.
	environmentAllowance = 2

	// leastEnvironments are sampled, if that leaves the shortest horizon or more.
	leastEnvironments = 8

	// shortestSharedHorizon takes the place of shortestHorizon for environments that are too large for it.
	shortestSharedHorizon = 3 * cost.HeadRange

	// mostSharedSteps limits the work on environments, at any effort, to several minutes.
	mostSharedSteps = 3e9
)

// ErrTooManyMembers is returned when even the shortest simulation of an environment is too much work.
var ErrTooManyMembers = errors.New("the members of an environment are simulated together, and they are too many")

// Sharing is the environments in which a fleet has pipelines. It includes their members under other rulesets, whose series are not the fleet's.
type Sharing struct {
	Documents spec.Documents
	Groups    []*spec.Group
	Rulesets  pipeline.Rulesets
}

// An environment is a group, with the fleet's own pipelines in it.
type environment struct {
	*spec.Group

	interval time.Duration
	cells    [][]int32
	size     int // of the cells
}

// A drawn environment stands for weight environments.
type drawn struct {
	*environment

	weight float64
}

// A selection is what a plan takes of the environments.
type selection struct {
	environments []drawn
	// encoded is about how many of their members get series of their own. Sums take in all of them.
	encoded int
}

// everyMember returns the selection that leaves nothing out.
func (m *model) everyMember() selection {
	all := selection{encoded: m.Roster.size - m.Roster.lone}
	for _, e := range m.Roster.environments {
		all.environments = append(all.environments, drawn{environment: e, weight: 1})
	}

	return all
}

// memberSteps returns the work of one of an environment's members over some time.
func (m *model) memberSteps(e *environment, span time.Duration) float64 {
	return m.stepsAt(float64(day)/float64(e.interval), span)
}

// sharedSteps returns the work of some environments over some time.
func (m *model) sharedSteps(environments []drawn, span time.Duration) (steps float64) {
	for _, e := range environments {
		steps += float64(e.Len()) * m.memberSteps(e.environment, span)
	}

	return steps
}

// selectFor returns about as many environments as so many steps take to the horizon.
func (m *model) selectFor(steps float64, horizon time.Duration) selection {
	all := m.everyMember()

	needed := m.sharedSteps(all.environments, horizon)
	if needed <= steps {
		return all
	}

	// A large environment is drawn more often, so the mean is weighted by size.
	var mean float64
	for i, e := range all.environments {
		mean += m.sharedSteps(all.environments[i:i+1], horizon) * float64(e.size) / float64(all.encoded)
	}

	return selection{
		environments: m.drawEnvironments(max(1, int(math.Round(steps/mean)))),
		encoded:      max(leastPerPipeline, int(steps/environmentAllowance/2/m.stepsOver(horizon))),
	}
}

// drawEnvironments returns up to count environments, from the tightest to the roomiest. It is systematic
// sampling of the fleet's members, so an environment's chance follows its size, and a large one is not missed.
func (m *model) drawEnvironments(count int) []drawn {
	all := m.everyMember()
	if count >= len(all.environments) {
		return all.environments
	}

	capacity := func(e drawn) float64 { return float64(e.Environment.Spec.Capacity) / float64(e.Len()) }
	quota := func(e drawn) float64 {
		return float64(*cmp.Or(e.Environment.Spec.WorkerQuota, new(int64))) / float64(e.Len())
	}

	slices.SortStableFunc(all.environments, func(a, b drawn) int {
		return cmp.Or(cmp.Compare(capacity(a), capacity(b)), cmp.Compare(quota(a), quota(b)))
	})

	step, draws, passed := float64(all.encoded)/float64(count), 0, 0

	for i := range all.environments {
		e := &all.environments[i]
		e.weight, passed = 0, passed+e.size

		for ; draws < count && (float64(draws)+uniform(draws))*step < float64(passed); draws++ {
			e.weight += step / float64(e.size)
		}
	}

	return slices.DeleteFunc(all.environments, func(e drawn) bool { return e.weight == 0 })
}

// memberUnits returns a unit for each member that is encoded under the pipeline label.
func (m *model) memberUnits(taken selection) (units []unit) {
	all := float64(m.Roster.size - m.Roster.lone)

	for _, e := range taken.environments {
		share := math.Ceil(float64(taken.encoded) * e.weight * float64(e.size) / all)

		for _, u := range m.pipelineUnits(e.cells, int(share)) {
			u.weight, u.stratum = u.weight*e.weight, sharedStratum
			u.members, u.joined = nil, u.members
			units = append(units, u)
		}
	}

	return units
}

// sharedSums returns the units of the groups that have members of environments. Their lone pipelines are a sample of so many in the fleet.
func (m *model) sharedSums(taken selection, pipelines int, horizon time.Duration) (units []unit) {
	weights := make(map[*environment]float64, len(taken.environments))
	for _, e := range taken.environments {
		weights[e.environment] = e.weight
	}

	shared := slices.DeleteFunc(slices.Clone(m.groups), func(g group) bool { return g.shared == nil })
	reached := slices.DeleteFunc(slices.Clone(shared), func(g group) bool {
		return !slices.ContainsFunc(g.shared, func(c cell) bool { return weights[c.environment] > 0 })
	})

	for _, g := range drawGroups(reached, taken.encoded) {
		g.weight *= float64(len(shared)) / float64(len(reached))
		g.stratum, g.joined = sharedStratum, joinedOf(g.group, weights)

		units = append(units, m.sumUnit(g, max(leastPerSum, pipelines*g.lone/max(1, m.Roster.lone)), horizon))
	}

	return units
}

// joinedOf returns a group's members in the environments that have a weight. They stand for its members in all environments.
func joinedOf(g group, weights map[*environment]float64) (joined []member) {
	var total float64

	for _, c := range g.shared {
		if weight := weights[c.environment]; weight > 0 {
			total += weight * float64(len(c.members))

			for _, index := range c.members {
				joined = append(joined, member{index: int(index), weight: weight})
			}
		}
	}

	for i := range joined {
		joined[i].weight *= float64(g.size-g.lone) / total
	}

	roundWeights(joined)

	return joined
}

// mayChangeLate reports whether an environment may meet at any time a load that it has not met before, and so collapse or recover:
// something is left to chance, or cycles of different lengths may coincide.
func (m *model) mayChangeLate() bool {
	docs, byChance := &m.Roster.sharing.Documents, false

	docs.EachSpec(func(p *spec.PipelineSpec) {
		byChance = byChance || p.Simulation.Load.NoisePercent > 0 || len(m.forcings(p, 0)) > 0
	})

	return byChance || len(m.calendarOf(docs).periods) > 1
}
