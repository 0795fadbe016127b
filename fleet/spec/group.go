package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/watchbill/watchbill/internal/hint"
)

// A Group is an environment with its members, which step together. It refers to the documents that it was made from.
type Group struct {
	Environment *Environment

	// parts are in the members' order.
	parts []*part
	size  int
}

// A part is a Pipeline or a PipelineSet among the members of an environment.
type part struct {
	header *Header
	spec   *PipelineSpec
	// set is nil for a Pipeline.
	set   *PipelineSet
	count int
	// first is the index of its first member in the group.
	first  int
	origin origin

	// feeds is the part that gets what this one processes, or nil. The member there is fed, or else the one with the feeder's index.
	feeds *part
	fed   int
	// isFed says that another part feeds this one, and ahead is the number of stages after it.
	isFed bool
	ahead int
}

func (p *part) String() string { return fmt.Sprintf("%s %q", p.header.Kind, p.header.Metadata.Name) }

// errorf returns an error about the part, at a place in its file if it was read from one.
func (p *part) errorf(at position, format string, args ...any) error {
	err := fmt.Errorf("%s: "+format, append([]any{p}, args...)...)
	if at.File == "" {
		return err
	}

	return at.Errorf("%w", err)
}

// Groups returns the environments that have members, by name. It refuses a missing environment, one of over
// [MaxMembers], members whose clocks differ, and a feeds that leads to no other member or in a circle.
func (docs *Documents) Groups() ([]*Group, error) {
	byName := make(map[string]*Group, len(docs.Environments))
	for i := range docs.Environments {
		byName[docs.Environments[i].Metadata.Name] = &Group{Environment: &docs.Environments[i]}
	}

	names := slices.Sorted(maps.Keys(byName))

	for _, p := range docs.parts() {
		g := byName[p.spec.Environment]
		if g == nil && len(names) == 0 {
			return nil, p.errorf(p.origin.environment, "unknown environment %q; give its Environment document too", p.spec.Environment)
		}

		if g == nil {
			return nil, p.errorf(p.origin.environment, "unknown environment %q%s", p.spec.Environment, hint.For(p.spec.Environment, names))
		}

		p.first = g.size
		g.parts, g.size = append(g.parts, p), g.size+p.count
	}

	var groups []*Group

	for _, name := range names {
		if g := byName[name]; g.size > 0 {
			if err := g.check(); err != nil {
				return nil, err
			}

			groups = append(groups, g)
		}
	}

	return groups, nil
}

// parts returns the documents that name an environment, by their own name.
func (docs *Documents) parts() (parts []*part) {
	add := func(p part) {
		p.origin = docs.origins[identity{p.header.Kind, p.header.Metadata.Name}]
		parts = append(parts, &p)
	}

	for i := range docs.Pipelines {
		if p := &docs.Pipelines[i]; p.Spec.Environment != "" {
			add(part{header: &p.Header, spec: &p.Spec, count: 1})
		}
	}

	for i := range docs.Sets {
		if set := &docs.Sets[i]; set.Spec.Template.Spec.Environment != "" {
			add(part{header: &set.Header, spec: &set.Spec.Template.Spec, set: set, count: set.Spec.Count})
		}
	}

	slices.SortStableFunc(parts, func(a, b *part) int { return strings.Compare(a.header.Metadata.Name, b.header.Metadata.Name) })

	return parts
}

func (g *Group) check() error {
	if g.size > MaxMembers {
		return fmt.Errorf("environment %q has %d members, which is past the limit of %d", g.Name(), g.size, MaxMembers)
	}

	present := slices.DeleteFunc(slices.Clone(g.parts), func(p *part) bool { return p.count == 0 })

	for _, p := range present {
		if err := cmp.Or(g.checkClock(p, present[0]), g.link(p)); err != nil {
			return err
		}

		if p.feeds != nil {
			p.feeds.isFed = true
		}
	}

	return measureChains(present)
}

func (g *Group) checkClock(p, first *part) error {
	clock := func(s *PipelineSpec) [3]string {
		rounds := "not set"
		if s.Simulation.Rounds > 0 {
			rounds = strconv.FormatInt(s.Simulation.Rounds, 10)
		}

		return [3]string{Duration(time.Duration(s.Simulation.RoundSeconds()) * time.Second).String(), s.Interval.String(), rounds}
	}

	if p.origin.environment.File == "" && first.origin.environment.File != "" { // the one that is not stored yet is the likelier slip
		p, first = first, p
	}

	mine, theirs := clock(p.spec), clock(first.spec)

	for i, key := range [3]string{"simulation.roundLength", "interval", "simulation.rounds"} {
		if mine[i] != theirs[i] {
			return p.errorf(p.origin.environment, "its %s is %s, but that of %s is %s; the members of environment %q step together, so give them the same",
				key, mine[i], first, theirs[i], g.Name())
		}
	}

	return nil
}

// named returns the parts of a name: none, a Pipeline, a set, or both.
func (g *Group) named(name string) []*part {
	from, _ := slices.BinarySearchFunc(g.parts, name, func(p *part, name string) int { return strings.Compare(p.header.Metadata.Name, name) })

	to := from
	for to < len(g.parts) && g.parts[to].header.Metadata.Name == name {
		to++
	}

	return g.parts[from:to]
}

// find returns the part that has the pipeline of this name, or nil, and the pipeline's index there.
func (g *Group) find(pipeline string) (*part, int) {
	if same := g.named(pipeline); len(same) > 0 && same[0].set == nil {
		return same[0], 0
	}

	if set, index, ok := SplitMemberName(pipeline); ok {
		if same := g.named(set); len(same) > 0 && same[len(same)-1].set != nil && index < same[len(same)-1].count {
			return same[len(same)-1], index
		}
	}

	return nil, 0
}

// Name returns the environment's name.
func (g *Group) Name() string { return g.Environment.Metadata.Name }

// Len returns the number of members.
func (g *Group) Len() int { return g.size }

// Index returns the place of the named pipeline among the members, or -1.
func (g *Group) Index(pipeline string) int {
	p, index := g.find(pipeline)
	if p == nil {
		return -1
	}

	return p.first + index
}

// DocumentOf returns the header of the Pipeline or set that the member at an index comes from.
func (g *Group) DocumentOf(member int) *Header {
	after := sort.Search(len(g.parts), func(i int) bool { return g.parts[i].first > member })

	return g.parts[after-1].header
}

// Members returns the members' documents, by the name of their Pipeline or set and then by index, and as they run: the environment's
// maintenance is among their own, feeds names one pipeline, and the latency of one that is fed defaults to wait, since its load varies.
// They share storage with the documents: change neither.
func (g *Group) Members() []Pipeline {
	members := make([]Pipeline, 0, g.size)

	for _, p := range g.parts {
		for i := range p.count {
			members = append(members, p.member(i))
		}
	}

	for _, p := range g.parts {
		for i := 0; i < p.count && p.feeds != nil; i++ {
			index := p.fed
			if index == sameIndex {
				index = i
			}

			fed := &members[p.feeds.first+index]
			fed.Spec.Simulation.Latency = cmp.Or(fed.Spec.Simulation.Latency, WaitLatency)
			members[p.first+i].Spec.Feeds = fed.Metadata.Name
		}
	}

	for i := range members {
		simulation := &members[i].Spec.Simulation
		if simulation.Arrivals == 0 {
			simulation.Latency = WaitLatency
		}

		if shared := g.Environment.Spec.Maintenance; len(shared) > 0 {
			simulation.Maintenance = slices.Concat(simulation.Maintenance, shared)
		}
	}

	return members
}

func (p *part) member(i int) Pipeline {
	if p.set == nil {
		return Pipeline{Header: *p.header, Spec: *p.spec}
	}

	return p.set.Member(i)
}
