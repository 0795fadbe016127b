package forecast

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/pricing"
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

	// Time after the horizon repeats the stretch that ends there; see [calendar.repeated].
	horizon, repeated time.Duration
	misfit            float64

	// stepsToBound, if not 0, is the work that would simulate enough time to bound the error.
	stepsToBound float64
}

// A unit is one set of series, with the pipelines that feed it.
type unit struct {
	group

	weight  float64
	stratum int
	members []member

	// If the members are a sample, scaleUp is the number of pipelines per member, and
	// extra are the members that meet the rare events; see [model.withRareEvents].
	scaleUp float64
	extra   []member
}

// stepsOver returns the mean work of one pipeline over some time.
func (m *model) stepsOver(span time.Duration) float64 {
	days := float64(span) / float64(day)
	steps := days * max(m.roundsPerDay/float64(m.Roster.size), float64(day)/float64(m.Interval))
	sets := 1 + days*m.FailoversPerDay/float64(m.Roster.nodes)

	return steps + stepsPerSet*(1+(sets-1)*float64(m.unitCount())/float64(m.Roster.size))
}

// wholeSteps returns the work of measuring everything.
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
	return m.planFor(m.Roster.size, m.Retention)
}

// samplePlan spends the steps on time first: only a pipeline that runs for the
// whole retention shows what happens late. It shortens the time when that would
// leave too few pipelines, but not below what the documents' events need.
// If the pipelines never become steady, no stretch is like the ones after it, and they need the whole retention.
func (m *model) samplePlan(work budget, neverSteady bool) (plan, error) {
	wanted, least, mostSteps := wantedAggregated, leastAggregated, max(2*work.steps, cheapSteps)
	if m.byPipeline {
		wanted, least = wantedPerPipeline, leastPerPipeline
	}

	if work.rough {
		least, mostSteps = leastRough, 2*work.steps
	}

	wanted, least = min(wanted, m.Roster.size), min(least, m.Roster.size)

	// With failovers, the stretch that is repeated must hold the series of a whole block.
	var leastRepeated time.Duration
	if m.FailoversPerDay > 0 {
		leastRepeated = cost.LongestBlock(m.Retention) + cost.HeadRange
	}

	affordable := min(1, work.steps/float64(wanted)/m.stepsOver(m.Retention)) * float64(m.Retention)
	horizon := max(shortestHorizon, pricing.WholeHeadRanges(leastRepeated*4/3), time.Duration(affordable).Truncate(cost.HeadRange))

	calendar, stepsToBound := m.calendar(), 0.0

	needed := max(horizon, calendar.leastHorizon())
	if neverSteady {
		needed = m.Retention
	}

	if needed > m.Retention/2 && float64(least)*m.stepsOver(m.Retention) <= mostSteps || horizon >= m.Retention {
		horizon = m.Retention
	} else if steps := float64(least) * m.stepsOver(needed); steps <= mostSteps || needed == horizon {
		horizon = needed
	} else {
		stepsToBound = steps / 2
	}

	if leastRough*m.stepsOver(horizon)*float64(len(m.view.Series())) > mostSamples {
		return plan{}, ErrTooFine
	}

	p := m.planFor(max(least, int(min(work.steps/m.stepsOver(horizon), float64(m.Roster.size)))), horizon)
	p.stepsToBound = stepsToBound

	if horizon < m.Retention {
		p.repeated, p.misfit = calendar.repeated(horizon, leastRepeated)
	}

	return p, nil
}

// planFor plans to simulate about so many pipelines until the horizon.
func (m *model) planFor(pipelines int, horizon time.Duration) plan {
	p := plan{horizon: horizon, whole: pipelines >= m.Roster.size && horizon == m.Retention}

	if m.byPipeline {
		p.units = m.pipelineUnits(pipelines)

		return p
	}

	// Groups are sampled too when there are so many that each would get few members.
	meanSize := float64(m.Roster.size) / float64(len(m.groups))
	count := max(int(math.Sqrt(float64(pipelines))), int(math.Ceil(float64(pipelines)/meanSize)))

	if pipelines >= m.Roster.size {
		count = len(m.groups)
	}

	drawn, left := m.drawGroups(count), pipelines

	for i, g := range drawn {
		members := g.size
		if pipelines < m.Roster.size {
			members = min(members, max(leastPerSum, left/(len(drawn)-i)))
		}

		left -= members
		p.units = append(p.units, m.sumUnit(g, members, horizon))
	}

	return p
}

// sumUnit returns the unit of a drawn group, with a sample of about so many of its members.
func (m *model) sumUnit(g unit, members int, horizon time.Duration) unit {
	u := unit{group: g.group, weight: g.weight, members: m.Roster.sample(g.cells, members)}
	u.scaleUp = float64(g.size) / float64(len(u.members))

	if u.scaleUp == 1 {
		return u
	}

	roundWeights(u.members)

	return m.withRareEvents(u, horizon)
}

// drawGroups returns the units of up to count groups, without members, whose weights sum to the number of groups.
// It is systematic sampling with unequal probabilities: half of a group's chance
// follows its share of the rounds, so that a few busy groups among many quiet ones are not missed.
func (m *model) drawGroups(count int) []unit {
	groups := make([]unit, len(m.groups))
	for i, g := range m.groups {
		groups[i] = unit{group: g, weight: 1}
	}

	if count >= len(groups) {
		return groups
	}

	slices.SortStableFunc(groups, func(a, b unit) int { return cmp.Compare(a.roundsPerDay, b.roundsPerDay) })

	var drawsBefore, total float64

	for i := range groups {
		expected := float64(count) * (1/float64(len(groups)) + groups[i].roundsPerDay/m.roundsPerDay) / 2
		groups[i].weight = (math.Round(drawsBefore+expected) - math.Round(drawsBefore)) / expected
		drawsBefore += expected
		total += groups[i].weight
	}

	groups = slices.DeleteFunc(groups, func(g unit) bool { return g.weight == 0 })
	for i := range groups {
		groups[i].weight *= float64(len(m.groups)) / total
	}

	return groups
}

func (m *model) pipelineUnits(count int) []unit {
	members := m.Roster.sample(m.Roster.cellMembers(), count)
	units := make([]unit, len(members))

	for i, sampled := range members {
		doc := m.Roster.docs.Pipeline(sampled.index)

		units[i] = unit{
			group: group{
				node:     m.Roster.table.Place(doc.Metadata.Name),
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

func (p plan) pipelines() int {
	count := 0
	for _, u := range p.units {
		count += len(u.members)
	}

	return count
}

// valueCopies returns, by label, how many of the fleet's values each value among
// the units stands for.
func (m *model) valueCopies(units []unit) map[string]float64 {
	inFleet, inSample := map[metrics.Label]bool{}, map[metrics.Label]bool{}

	for _, g := range m.groups {
		for _, label := range g.labels {
			inFleet[label] = true
		}
	}

	for _, u := range units {
		for _, label := range u.labels {
			inSample[label] = true
		}
	}

	fleet, copies := countByName(inFleet), countByName(inSample)
	fleet[metrics.LabelPipeline] = float64(m.Roster.size)

	for name, sampled := range copies {
		copies[name] = fleet[name] / sampled
	}

	return copies
}

func countByName(labels map[metrics.Label]bool) map[string]float64 {
	counts := map[string]float64{}
	for label := range labels {
		counts[label.Name]++
	}

	return counts
}
