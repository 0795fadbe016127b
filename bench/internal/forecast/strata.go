package forecast

import (
	"math"
	"slices"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/sample"
)

// leastPerStratum is the smallest sample that shows both ends of a stratum and its middle.
const leastPerStratum = 3

// A member is a pipeline that stands for weight pipelines.
type member struct {
	index   int
	weight  float64
	stratum int

	// events, if not nil, replaces the chance events of the pipeline's document.
	events func(*spec.Simulation)
}

// stratify returns the pipelines of the cells in strata, which are sampled apart: one for each set,
// and one for the single pipelines. If count pipelines are too few to sample every set, all form one stratum.
func (r *Roster) stratify(cells [][]int32, count int) [][]int32 {
	var strata [][]int32

	for i, members := range cells {
		if i == 0 || setOf(r.docs, int(members[0])) != setOf(r.docs, int(cells[i-1][0])) {
			strata = append(strata, nil)
		}

		strata[len(strata)-1] = append(strata[len(strata)-1], members...)
	}

	if len(strata) > max(3, count/leastPerStratum) {
		return [][]int32{slices.Concat(strata...)}
	}

	return strata
}

// sample returns about count of the cells' pipelines, with weights that sum to
// their number. Each stratum gets its share, so that a small set is never missed.
func (r *Roster) sample(cells [][]int32, count int) []member {
	var (
		members []member
		size    int
	)

	strata := r.stratify(cells, count)
	for _, s := range strata {
		size += len(s)
	}

	for i, s := range strata {
		share := int(math.Round(float64(count) * float64(len(s)) / float64(size)))

		for _, m := range r.sampleStratum(s, max(share, min(count, leastPerStratum))) {
			m.stratum = i
			members = append(members, m)
		}
	}

	return members
}

// sampleStratum takes pipelines at even steps in the order of their load, which
// decides most of what they cost. It includes the lightest and the heaviest, each
// with half a step's weight (the trapezoidal rule), because a ruleset often
// behaves differently at one end of a range.
func (r *Roster) sampleStratum(s []int32, count int) []member {
	if count >= len(s) {
		all := make([]member, len(s))
		for i, index := range s {
			all[i] = member{index: int(index), weight: 1}
		}

		return all
	}

	sorted := sample.Candidates(len(s), count, func(i int) sortKey { return sortKeyOf(r.docs, int(s[i])) }, sortKey.compare)

	if count == 1 {
		return []member{{index: int(s[sorted[len(sorted)/2]]), weight: float64(len(s))}}
	}

	members, step := make([]member, count), float64(len(s)-1)/float64(count-1)

	for i := range members {
		members[i] = member{index: int(s[sorted[(2*i*(len(sorted)-1)+count-1)/(2*(count-1))]]), weight: step}
	}

	members[0].weight, members[count-1].weight = (step+1)/2, (step+1)/2

	return members
}

// roundWeights makes the weights whole numbers of at least 1, with the same sum. They are
// uneven on purpose: sums of equal weights, such as 16, would end in zero bits
// and compress better than real ones.
func roundWeights(members []member) {
	var exact, rounded float64

	for i := range members {
		exact += members[i].weight

		upTo := exact
		if i < len(members)-1 {
			upTo += (min(members[i].weight, members[i+1].weight) - 1) * (uniform(i) - 0.5) / 2
		}

		members[i].weight = max(1, math.Round(upTo)-rounded)
		rounded += members[i].weight
	}
}

// uniform returns a fixed number in [0, 1) that looks random.
func uniform(i int) float64 {
	return float64(sample.Hash(uint64(i))>>11) / (1 << 53)
}
