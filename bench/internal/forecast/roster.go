package forecast

import (
	"fmt"
	"slices"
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
	lone  int // of size, those in no environment

	sharing      Sharing
	environments []*environment
	byName       map[string]*environment
}

// A cell is the pipelines on one node that have the same labels, interval and environment.
type cell struct {
	node        int
	members     []int32
	environment *environment // nil for lone pipelines
}

func isLone(c cell) bool { return c.environment == nil }

// NewRoster places the documents' pipelines. Sharing has the environments that they name.
func NewRoster(docs *spec.Documents, sharing Sharing, nodes int) *Roster {
	names := make([]string, nodes)
	for i := range names {
		names[i] = placement.NodeName(i)
	}

	r := &Roster{docs: docs, nodes: nodes, table: placement.New(names), sharing: sharing, byName: map[string]*environment{}}

	for _, g := range sharing.Groups {
		r.byName[g.Name()] = &environment{Group: g}
		r.environments = append(r.environments, r.byName[g.Name()])
	}

	for i := range docs.Pipelines {
		p := &docs.Pipelines[i]
		r.cells = append(r.cells, cell{
			node: r.place(p.Metadata.Name, &p.Spec), members: []int32{int32(r.size)}, environment: r.byName[p.Spec.Environment],
		})
		r.size++
	}

	for i := range docs.Sets {
		r.addSet(&docs.Sets[i])
	}

	for _, c := range r.cells {
		if e := c.environment; e == nil {
			r.lone += len(c.members)
		} else {
			e.cells, e.size = append(e.cells, c.members), e.size+len(c.members)
			e.interval = time.Duration(docs.Pipeline(int(c.members[0])).Spec.Interval)
		}
	}

	r.environments = slices.DeleteFunc(r.environments, func(e *environment) bool { return e.size == 0 })

	return r
}

// place returns a pipeline's node. One election leads an environment with all its members, and it has the name that a live fleet gives it.
func (r *Roster) place(name string, p *spec.PipelineSpec) int {
	if p.Environment != "" {
		name = "environment:" + p.Environment
	}

	return r.table.Place(name)
}

// addSet places a set's members without making their documents, which would
// take ten times as long.
func (r *Roster) addSet(set *spec.PipelineSet) {
	type place struct{ labels, node int }

	period, cells, template := labelPeriod(set), map[place]int{}, &set.Spec.Template.Spec

	for i := range set.Spec.Count {
		at := place{labels: i % period, node: r.place(set.MemberName(i), template)}

		index, found := cells[at]
		if !found {
			index, cells[at] = len(r.cells), len(r.cells)
			r.cells = append(r.cells, cell{node: at.node, environment: r.byName[template.Environment]})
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
	cells  [][]int32 // of lone pipelines
	shared []cell    // of members of environments

	size, lone int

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
		if isLone(c) {
			g.cells, g.lone = append(g.cells, c.members), g.lone+len(c.members)
		} else {
			g.shared = append(g.shared, c)
		}

		g.exported |= doc.Spec.Exported()
		g.size += len(c.members)
		g.interval = min(g.interval, interval)
		g.roundsPerDay += float64(len(c.members)) * float64(day) / float64(interval)
	}

	return groups
}

// cellMembers returns the members of each cell that is wanted: the single pipelines first, and then set by set.
func (r *Roster) cellMembers(wanted func(cell) bool) (members [][]int32) {
	for _, c := range r.cells {
		if wanted(c) {
			members = append(members, c.members)
		}
	}

	return members
}
