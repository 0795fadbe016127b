package forecast

import (
	"fmt"
	"time"

	"github.com/watchbill/watchbill/fleet/placement"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

// A Roster says which node leads each pipeline. It takes 4 bytes per pipeline, and
// serves any ruleset and labels. It never changes.
type Roster struct {
	docs  *spec.Documents
	size  int
	nodes int
	table placement.Table
	cells []cell
}

// A cell is the pipelines on one node that have the same labels and interval.
type cell struct {
	node    int
	members []int32
}

// NewRoster places the documents' pipelines.
func NewRoster(docs *spec.Documents, nodes int) *Roster {
	names := make([]string, nodes)
	for i := range names {
		names[i] = placement.NodeName(i)
	}

	r := &Roster{docs: docs, nodes: nodes, table: placement.New(names)}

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

	exported     spec.FieldSet // by any member
	interval     time.Duration // the shortest of the members'
	roundsPerDay float64       // of all of them
}

// groups returns the groups under a view, in a fixed order. If the pipeline label
// is selected, members with different intervals or exports are kept apart.
func (r *Roster) groups(view *metrics.View, byPipeline bool) []group {
	type identity struct {
		node     int
		labels   string
		interval time.Duration
		exported spec.FieldSet
	}

	var groups []group

	indexes := map[identity]int{}

	for _, c := range r.cells {
		doc := r.docs.Pipeline(int(c.members[0]))
		interval := time.Duration(doc.Spec.Interval)
		labels := view.Labels(metrics.Pipeline{Labels: doc.Metadata.Labels})

		id := identity{node: c.node, labels: fmt.Sprintf("%q", labels)}
		if byPipeline {
			id.interval, id.exported = interval, doc.Spec.Exported()
		}

		index, found := indexes[id]
		if !found {
			index, indexes[id] = len(groups), len(groups)
			groups = append(groups, group{node: c.node, labels: labels, interval: interval})
		}

		g := &groups[index]
		g.cells = append(g.cells, c.members)
		g.exported |= doc.Spec.Exported()
		g.size += len(c.members)
		g.interval = min(g.interval, interval)
		g.roundsPerDay += float64(len(c.members)) * float64(day) / float64(interval)
	}

	return groups
}

// cellMembers returns the members of every cell: the single pipelines first, and then set by set.
func (r *Roster) cellMembers() [][]int32 {
	members := make([][]int32, len(r.cells))
	for i, c := range r.cells {
		members[i] = c.members
	}

	return members
}
