package forecast

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Work is counted in steps: one pipeline through one round or one scrape,
// whichever come more often.
const (
	// stepsPerSet is the work of starting a set of series, or a pipeline. It is set
	// by their memory, so that a limit on work is one on memory too.
	stepsPerSet = 500

	// cheapSteps are spent whatever the effort, if less would leave the error unbounded.
	cheapSteps = 1.5e6

	// mostSamples limits the smallest sample that a projection needs. In memory, a chunk of 120 takes 16 bytes.
	mostSamples = 1.5e9
)

// The wanted and the least sample sizes, in pipelines. Aggregated series need
// a large sample, and series with the pipeline label need a small one.
const (
	wantedPerPipeline = 12
	wantedAggregated  = 1024
	leastPerPipeline  = 8
	leastAggregated   = 16
	leastPerSum       = 4
	leastRough        = 4
	leastRoundSets    = 16
	shortestHorizon   = 16 * time.Hour
)

// ErrTooFine is returned when even the smallest sample is too much work.
var ErrTooFine = errors.New("even a sample has too many rounds or scrapes; lengthen the intervals or shorten the retention")

// A plan says what to simulate, and what that stands for.
type plan struct {
	units []unit
	whole bool // nothing is left out

	environments int // that are simulated

	// Time after the horizon repeats the stretch that ends there; see [calendar.repeated].
	horizon, repeated time.Duration
	misfit            float64

	// stepsToBound, if not 0, is the work that would simulate enough time, and environments, to bound the error.
	stepsToBound float64
}

// sharedStratum is the stratum of the units that have members of environments.
const sharedStratum = -1

// A unit is one set of series, with the pipelines that feed it.
type unit struct {
	group

	weight  float64
	stratum int
	members []member // lone pipelines
	joined  []member // members of environments

	// If the members are a sample, scaleUp is the number of pipelines per member, and
	// extra are the members that meet the rare events; see [model.withRareEvents].
	scaleUp float64
	extra   []member
}

// stepsOver returns the mean work of one pipeline over some time.
func (m *model) stepsOver(span time.Duration) float64 {
	return m.stepsAt(m.roundsPerDay/float64(m.Roster.size), span)
}

// stepsAt returns the work of a pipeline with so many rounds per day.
func (m *model) stepsAt(roundsPerDay float64, span time.Duration) float64 {
	days := float64(span) / float64(day)
	steps := days * max(roundsPerDay, float64(day)/float64(m.Interval))
	sets := 1 + days*m.FailoversPerDay/float64(m.Roster.nodes)

	return steps + stepsPerSet*(1+(sets-1)*float64(m.unitCount())/float64(m.Roster.size))
}

// wholeSteps returns the work of measuring everything, but for stepping the members under other rulesets.
func (m *model) wholeSteps(counts census) float64 {
	steps := float64(m.Roster.size) * m.stepsOver(m.Retention)
	if m.byRound {
		steps += (counts.samples + stepsPerSet*counts.everSeen) / float64(len(m.view.Series()))
	}

	return steps
}

func (m *model) unitCount() int {
	if m.byPipeline {
		return m.Roster.size
	}

	return len(m.groups)
}

func (m *model) wholePlan() plan {
	return m.planFor(m.Roster.lone, m.everyMember(), m.Retention)
}

// samplePlan plans to simulate for as long as the documents' events need, as far as the work allows.
// If the pipelines never become steady, no stretch is like the ones after it, and they need the whole retention.
func (m *model) samplePlan(work budget, neverSteady bool) (plan, error) {
	calendar, size := m.calendarOf(m.Roster.docs, &m.Roster.sharing.Documents), m.sizing(work)

	needed := calendar.leastHorizon()
	if neverSteady {
		needed = m.Retention
	}

	horizon, stepsToBound := m.horizonFor(work, needed)
	if leastRough*m.stepsOver(horizon)*float64(len(m.view.Series())) > mostSamples {
		return plan{}, ErrTooFine
	}

	taken := m.selectFor(environmentAllowance*size.mostSteps, horizon)
	if m.sharedSteps(taken.environments, horizon) > work.mostShared {
		return plan{}, ErrTooManyMembers
	}

	p := m.planFor(max(size.least, int(min(work.steps/m.stepsOver(horizon), float64(m.Roster.lone)))), taken, horizon)
	p.stepsToBound = stepsToBound

	if horizon < m.Retention {
		p.repeated, p.misfit = calendar.repeated(horizon, m.leastRepeated())
	}

	return p, nil
}

// planFor plans to simulate about so many lone pipelines, and some environments, until the horizon.
func (m *model) planFor(pipelines int, taken selection, horizon time.Duration) plan {
	p := plan{horizon: horizon, environments: len(taken.environments)}

	if m.byPipeline {
		p.units = append(m.pipelineUnits(m.Roster.cellMembers(isLone), pipelines), m.memberUnits(taken)...)
	} else {
		p.units = append(m.loneSums(pipelines, horizon), m.sharedSums(taken, pipelines, horizon)...)
	}

	p.whole = pipelines >= m.Roster.lone && p.pipelines() == m.Roster.size && horizon == m.Retention

	return p
}

// loneSums returns units for the groups that have only lone pipelines, with their share of a sample of so many.
func (m *model) loneSums(pipelines int, horizon time.Duration) (units []unit) {
	groups, size := slices.DeleteFunc(slices.Clone(m.groups), func(g group) bool { return g.shared != nil }), 0
	if len(groups) == 0 {
		return nil
	}

	for _, g := range groups {
		size += g.size
	}

	pipelines = max(1, pipelines*size/m.Roster.lone)

	// Groups are sampled too when there are so many that each would get few members.
	meanSize := float64(size) / float64(len(groups))
	count := max(int(math.Sqrt(float64(pipelines))), int(math.Ceil(float64(pipelines)/meanSize)))

	if pipelines >= size {
		count = len(groups)
	}

	taken, left := drawGroups(groups, count), pipelines

	for i, g := range taken {
		members := g.size
		if pipelines < size {
			members = min(members, max(leastPerSum, left/(len(taken)-i)))
		}

		left -= members
		units = append(units, m.sumUnit(g, members, horizon))
	}

	return units
}

// sumUnit returns the unit of a drawn group, with a sample of about so many of its lone pipelines.
func (m *model) sumUnit(g unit, members int, horizon time.Duration) unit {
	u := unit{group: g.group, weight: g.weight, stratum: g.stratum, members: m.Roster.sample(g.cells, members), joined: g.joined}
	u.scaleUp = float64(g.lone) / float64(max(1, len(u.members)))

	if u.scaleUp <= 1 {
		return u
	}

	roundWeights(u.members)

	return m.withRareEvents(u, horizon)
}

// drawGroups returns the units of up to count groups, without members, whose weights sum to the number of groups.
// It is systematic sampling with unequal probabilities: half of a group's chance
// follows its share of the rounds, so that a few busy groups among many quiet ones are not missed.
func drawGroups(all []group, count int) []unit {
	groups, roundsPerDay := make([]unit, len(all)), 0.0
	for i, g := range all {
		groups[i] = unit{group: g, weight: 1}
		roundsPerDay += g.roundsPerDay
	}

	if count >= len(groups) {
		return groups
	}

	slices.SortStableFunc(groups, func(a, b unit) int { return cmp.Compare(a.roundsPerDay, b.roundsPerDay) })

	var drawsBefore, total float64

	for i := range groups {
		expected := float64(count) * (1/float64(len(groups)) + groups[i].roundsPerDay/roundsPerDay) / 2
		groups[i].weight = (math.Round(drawsBefore+expected) - math.Round(drawsBefore)) / expected
		drawsBefore += expected
		total += groups[i].weight
	}

	groups = slices.DeleteFunc(groups, func(g unit) bool { return g.weight == 0 })
	for i := range groups {
		groups[i].weight *= float64(len(all)) / total
	}

	return groups
}

// pipelineUnits returns a unit for each of a sample of the cells' pipelines.
func (m *model) pipelineUnits(cells [][]int32, count int) []unit {
	members := m.Roster.sample(cells, count)
	units := make([]unit, len(members))

	for i, sampled := range members {
		doc := m.Roster.docs.Pipeline(sampled.index)

		units[i] = unit{
			group: group{
				node:     m.Roster.place(doc.Metadata.Name, &doc.Spec),
				labels:   m.view.Labels(metrics.Pipeline{Name: doc.Metadata.Name, Labels: doc.Metadata.Labels}),
				interval: time.Duration(doc.Spec.Interval),
				exported: doc.Spec.Exported(),
			},
			weight:  sampled.weight,
			stratum: sampled.stratum,
			members: []member{{index: sampled.index, weight: 1}},
		}
	}

	return units
}

// pipelines returns the number of pipelines that are in the plan's series.
func (p plan) pipelines() (count int) {
	for _, u := range p.units {
		count += len(u.members) + len(u.joined)
	}

	return count
}

// lone returns how many of them are in no environment.
func (p plan) lone() (count int) {
	for _, u := range p.units {
		count += len(u.members)
	}

	return count
}

// valueCopies returns, by label, how many of the fleet's values each value among the units stands for.
// Members of environments are sampled apart, so their names are exceptions.
func (m *model) valueCopies(units []unit) cost.Projection {
	inFleet, inSample := map[metrics.Label]bool{}, map[metrics.Label]bool{}
	members, otherNames := map[labels.Label]float64{}, m.Roster.size

	for _, g := range m.groups {
		for _, label := range g.labels {
			inFleet[label] = true
		}
	}

	for _, u := range units {
		for _, label := range u.labels {
			if label.Name == metrics.LabelPipeline && u.joined != nil {
				members[labels.Label{Name: label.Name, Value: label.Value}], otherNames = u.weight, m.Roster.lone
			} else {
				inSample[label] = true
			}
		}
	}

	fleet, copies := countByName(inFleet), countByName(inSample)
	fleet[metrics.LabelPipeline] = float64(otherNames)

	for name, sampled := range copies {
		copies[name] = fleet[name] / sampled
	}

	return cost.Projection{Values: copies, Exceptions: members}
}

func countByName(all map[metrics.Label]bool) map[string]float64 {
	counts := map[string]float64{}
	for label := range all {
		counts[label.Name]++
	}

	return counts
}
