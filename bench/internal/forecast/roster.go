package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/placement"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

// A Roster says which node leads each pipeline. It takes 4 bytes a pipeline, and
// serves any ruleset and labels. It never changes.
type Roster struct {
	size     int
	nodes    int
	table    placement.Table
	pipeline func(i int) *spec.Pipeline
	cells    []cell
	starts   []int // the index of each set's first member
}

// A cell is the pipelines on one node that have the same labels and interval.
type cell struct {
	node    int
	members []int32
}

// NewRoster places the pipelines of docs. The function must return them in order:
// the single pipelines, then each set's members.
func NewRoster(docs *spec.Documents, pipeline func(i int) *spec.Pipeline, nodes int) *Roster {
	names := make([]string, nodes)
	for i := range names {
		names[i] = placement.NodeName(i)
	}

	r := &Roster{nodes: nodes, table: placement.New(names), pipeline: pipeline}

	for _, p := range docs.Pipelines {
		r.cells = append(r.cells, cell{node: r.table.Place(p.Metadata.Name), members: []int32{int32(r.size)}})
		r.size++
	}

	for i := range docs.Sets {
		r.addSet(&docs.Sets[i])
	}

	return r
}

// addSet places a set's members without making their documents, which would
// take ten times as long.
func (r *Roster) addSet(set *spec.PipelineSet) {
	type place struct{ labels, node int }

	period, cells := labelPeriod(set), map[place]int{}
	r.starts = append(r.starts, r.size)

	for i := range set.Spec.Count {
		at := place{labels: i % period, node: r.table.Place(set.MemberName(i))}

		index, found := cells[at]
		if !found {
			index, cells[at] = len(r.cells), len(r.cells)
			r.cells = append(r.cells, cell{node: at.node})
		}

		r.cells[index].members = append(r.cells[index].members, int32(r.size))
		r.size++
	}
}

// labelPeriod returns after how many members a set's labels repeat.
func labelPeriod(set *spec.PipelineSet) int {
	period := 1

	for _, values := range set.Spec.Spread {
		step := period
		for period%len(values) != 0 && period < set.Spec.Count {
			period += step
		}
	}

	return period
}

// A group is the pipelines on one node that differ in no selected label but
// their name. Without the pipeline label, they share one set of series.
type group struct {
	node   int
	labels []metrics.Label
	cells  [][]int32
	size   int

	interval     time.Duration // the shortest of the members'
	roundsPerDay float64       // of all of them
}

// groups returns the groups under a view, in a fixed order. If the pipeline label
// is selected, members with different intervals are kept apart.
func (r *Roster) groups(view *metrics.View, byPipeline bool) []group {
	type identity struct {
		node     int
		labels   string
		interval time.Duration
	}

	var groups []group

	indexes := map[identity]int{}

	for _, c := range r.cells {
		doc := r.pipeline(int(c.members[0]))
		interval := time.Duration(doc.Spec.Interval)
		labels := view.Labels(metrics.Pipeline{Labels: doc.Metadata.Labels})

		id := identity{node: c.node, labels: fmt.Sprintf("%q", labels)}
		if byPipeline {
			id.interval = interval
		}

		index, found := indexes[id]
		if !found {
			index, indexes[id] = len(groups), len(groups)
			groups = append(groups, group{node: c.node, labels: labels, interval: interval})
		}

		g := &groups[index]
		g.cells = append(g.cells, c.members)
		g.size += len(c.members)
		g.interval = min(g.interval, interval)
		g.roundsPerDay += float64(len(c.members)) * float64(day) / float64(interval)
	}

	return groups
}

// member returns the roster's index of the group's member i.
func (g *group) member(i int) int {
	for _, members := range g.cells {
		if i < len(members) {
			return int(members[i])
		}

		i -= len(members)
	}

	panic("no such member")
}

// sample returns count of the size pipelines that member gives, or all of them.
//
// What a pipeline costs follows mostly from its document and its load. So more
// candidates are drawn than are needed, and the sample is spread evenly over them
// in that order, which leaves far less to chance than a plain draw.
func (r *Roster) sample(size, count int, member func(i int) int) []int {
	const candidatesEach = 32

	type candidate struct {
		index, set int
		interval   spec.Duration
		arrivals   int64
	}

	if count >= size {
		all := make([]int, size)
		for i := range all {
			all[i] = member(i)
		}

		return all
	}

	candidates := make([]candidate, min(size, count*candidatesEach))

	for i := range candidates {
		// A draw from each stretch, as even steps could keep time with a set's spread.
		from, to := i*size/len(candidates), (i+1)*size/len(candidates)
		index := member(from + int(scramble(uint64(i))%uint64(to-from)))
		set, _ := slices.BinarySearch(r.starts, index+1)
		doc := r.pipeline(index)

		candidates[i] = candidate{index: index, set: set, interval: doc.Spec.Interval, arrivals: doc.Spec.Simulation.Arrivals}
	}

	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.set, b.set), cmp.Compare(a.interval, b.interval), cmp.Compare(a.arrivals, b.arrivals))
	})

	chosen := make([]int, count)
	for i := range chosen {
		chosen[i] = candidates[midpoint(i, count, len(candidates))].index
	}

	return chosen
}

// midpoint returns the middle of stretch i when size is cut into count stretches.
func midpoint(i, count, size int) int {
	return (2*i + 1) * size / (2 * count)
}

// scramble is the finaliser of SplitMix64: fixed, so that a forecast repeats.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb

	return x ^ x>>31
}

// fraction returns a fixed number in [0, 1) that looks random.
func fraction(i int) float64 {
	return float64(scramble(uint64(i))>>11) / (1 << 53)
}
