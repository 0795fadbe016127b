package forecast

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Work is counted in steps: one pipeline through one round or one scrape,
// whichever come more often.
const (
	// stepsPerSet is the work of starting a set of series, or a pipeline. It is set
	// by their memory, so that a limit on work is one on memory too.
	stepsPerSet = 500

	// mostSamples bounds the least that a projection needs. Chunks take 16 bytes for 120.
	mostSamples = 1.5e9
)

// The sizes of sample to aim for, and below which none falls. A sum over
// pipelines needs many of them, and a pipeline's own series need few.
const (
	wantedAlone  = 48
	wantedSummed = 1024
	leastSampled = 4
	leastBirths  = 16
	leastHorizon = 16 * time.Hour
)

// ErrTooFine is returned when even the smallest sample is too much work.
var ErrTooFine = errors.New("even a sample has too many rounds or scrapes; lengthen the intervals or shorten the retention")

// A plan says what to simulate, and what that stands for.
type plan struct {
	horizon time.Duration
	units   []unit
	whole   bool // nothing is left out
}

// A unit is one set of series, with the pipelines that feed it.
type unit struct {
	node     int
	labels   []metrics.Label
	interval time.Duration
	weight   float64
	members  []member
	thinning float64 // above 1 if the members are a sample: the pipelines for each of them
}

// A member is a pipeline whose counts are taken weight times.
type member struct {
	index  int
	weight float64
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
// leave too few pipelines.
func (m *model) samplePlan(steps float64) (plan, error) {
	wanted := wantedSummed
	if m.byPipeline {
		wanted = wantedAlone
	}

	least := leastHorizon
	if m.FailoversPerDay > 0 {
		// The stretch that is repeated must hold the series of a whole block.
		least = max(least, (cost.LongestBlock(m.Retention)*4/3).Truncate(cost.HeadRange)+cost.HeadRange)
	}

	horizon := m.Retention
	if share := steps / float64(min(wanted, m.Roster.size)) / m.stepsOver(horizon); share < 1 {
		horizon = min(horizon, max(least, time.Duration(share*float64(horizon)).Truncate(cost.HeadRange)))
	}

	if leastSampled*m.stepsOver(horizon)*float64(len(m.view.Series())) > mostSamples {
		return plan{}, ErrTooFine
	}

	return m.planFor(max(leastSampled, int(min(steps/m.stepsOver(horizon), float64(m.Roster.size)))), horizon), nil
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
			members = min(members, max(leastSampled, left/(len(drawn)-i)))
		}

		left -= members
		p.units = append(p.units, unit{
			node: g.node, labels: g.labels, interval: g.interval, weight: g.weight,
			members: weigh(m.Roster.sample(g.size, members, g.member), g.size), thinning: float64(g.size) / float64(members),
		})
	}

	return p
}

// A drawnGroup stands for weight groups.
type drawnGroup struct {
	group

	weight float64
}

// drawGroups returns up to count groups, whose weights sum to the number of groups.
// Half of a group's chance follows its share of the rounds, so that a few busy
// groups among many quiet ones are not missed.
func (m *model) drawGroups(count int) []drawnGroup {
	groups := make([]drawnGroup, len(m.groups))
	for i, g := range m.groups {
		groups[i] = drawnGroup{group: g, weight: 1}
	}

	if count >= len(groups) {
		return groups
	}

	slices.SortStableFunc(groups, func(a, b drawnGroup) int { return cmp.Compare(a.roundsPerDay, b.roundsPerDay) })

	var drawsBefore, total float64

	for i := range groups {
		expected := float64(count) * (1/float64(len(groups)) + groups[i].roundsPerDay/m.roundsPerDay) / 2
		groups[i].weight = (math.Round(drawsBefore+expected) - math.Round(drawsBefore)) / expected
		drawsBefore += expected
		total += groups[i].weight
	}

	groups = slices.DeleteFunc(groups, func(g drawnGroup) bool { return g.weight == 0 })
	for i := range groups {
		groups[i].weight *= float64(len(m.groups)) / total
	}

	return groups
}

func (m *model) pipelineUnits(count int) []unit {
	indexes := m.Roster.sample(m.Roster.size, count, func(i int) int { return i })
	units := make([]unit, len(indexes))

	for i, index := range indexes {
		doc := m.Roster.pipeline(index)

		units[i] = unit{
			node:     m.Roster.table.Place(doc.Metadata.Name),
			labels:   m.view.Labels(metrics.Pipeline{Name: doc.Metadata.Name, Labels: doc.Metadata.Labels}),
			interval: time.Duration(doc.Spec.Interval),
			weight:   float64(m.Roster.size) / float64(len(indexes)),
			members:  []member{{index: index, weight: 1}},
		}
	}

	return units
}

// weigh gives a group's sample whole weights that sum to the group's size. They
// are uneven on purpose: sums of equal weights, such as 16, would end in zero
// bits and compress better than real ones.
func weigh(indexes []int, size int) []member {
	members := make([]member, len(indexes))
	each, before := float64(size)/float64(len(indexes)), 0.0

	for i, index := range indexes {
		upTo := float64(size)
		if i < len(indexes)-1 {
			upTo = math.Round(each*float64(i+1) + (each-1)*(fraction(i)-0.5))
		}

		members[i], before = member{index: index, weight: upTo - before}, upTo
	}

	return members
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
