package store

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/fleet/spec"
)

// count returns the number of pipelines, the sets' members included.
func (c *Catalog) count() int {
	count := len(c.pipelines)
	for _, set := range c.sets {
		count += set.Document.Spec.Count
	}

	return count
}

// IDs yields every pipeline, in the order of the documents' names and then of a set's members.
func (c *Catalog) IDs() iter.Seq[ID] {
	return c.idsIn(func(reference) bool { return true })
}

// Groups yields what has an election: the lone pipelines, in the order of [Catalog.IDs], and then the environments.
func (c *Catalog) Groups() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		lone := c.idsIn(func(document reference) bool { return c.environmentOf(document) == "" })

		for _, ids := range []iter.Seq[ID]{lone, c.EnvironmentIDs()} {
			for id := range ids {
				if !yield(id) {
					return
				}
			}
		}
	}
}

// EnvironmentIDs yields the environments, in no order.
func (c *Catalog) EnvironmentIDs() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for name := range c.environments {
			if !yield(c.environmentID(name)) {
				return
			}
		}
	}
}

// idsIn yields the pipelines of the chosen documents, in order.
func (c *Catalog) idsIn(chosen func(reference) bool) iter.Seq[ID] {
	return func(yield func(ID) bool) {
		names := slices.AppendSeq(slices.Collect(maps.Keys(c.pipelines)), maps.Keys(c.sets))
		slices.Sort(names)

		for _, name := range slices.Compact(names) {
			for _, kind := range []spec.Kind{spec.KindPipeline, spec.KindPipelineSet} {
				if !chosen(reference{kind, name}) {
					continue
				}

				for id := range c.idsOf(kind, name) {
					if !yield(id) {
						return
					}
				}
			}
		}
	}
}

// groupsOf yields the groups that a document is a part of.
func (c *Catalog) groupsOf(document reference) iter.Seq[ID] {
	if environment := c.environmentOf(document); environment != "" {
		return slices.Values([]ID{c.environmentID(environment)})
	}

	return c.idsOf(document.kind, document.name)
}

// sourceOf returns the document that gives the pipeline of a name, if any does.
func (c *Catalog) sourceOf(pipeline string) reference {
	if set, _ := c.setOf(pipeline); set != nil && c.pipelines[pipeline] == nil {
		return reference{spec.KindPipelineSet, set.Document.Metadata.Name}
	}

	return reference{spec.KindPipeline, pipeline}
}

// groupOf returns the group of a pipeline that the catalog has.
func (c *Catalog) groupOf(id ID) ID {
	if environment := c.environmentOf(c.sourceOf(id.Name())); environment != "" {
		return c.environmentID(environment)
	}

	return id
}

// environmentID gives a missing environment the incarnation 0.
func (c *Catalog) environmentID(name string) ID {
	var incarnation Serial
	if stored := c.environments[name]; stored != nil {
		incarnation = stored.incarnation(0)
	}

	return newID(environmentMark+name, incarnation)
}

// membersOf returns the pipelines of a group, in the order in which they step.
func (c *Catalog) membersOf(group ID) (members []ID) {
	environment, ok := group.environment()
	if !ok {
		return []ID{group}
	}

	inOrder := func(a, b reference) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind)) }
	for _, part := range slices.SortedFunc(maps.Keys(c.parts[environment]), inOrder) {
		members = slices.AppendSeq(members, c.idsOf(part.kind, part.name))
	}

	return members
}

// Size returns the number of pipelines in a group.
func (c *Catalog) Size(group ID) int {
	if environment, ok := group.environment(); ok {
		return c.countMembers(environment)
	}

	return 1
}

// idsOf yields the pipelines of one document.
func (c *Catalog) idsOf(kind spec.Kind, name string) iter.Seq[ID] {
	return func(yield func(ID) bool) {
		if stored := c.pipelines[name]; kind == spec.KindPipeline && stored != nil {
			yield(newID(name, stored.incarnation(0)))
		}

		if stored := c.sets[name]; kind == spec.KindPipelineSet && stored != nil {
			for i := range stored.Document.Spec.Count {
				if !yield(newID(stored.Document.MemberName(i), stored.incarnation(i))) {
					return
				}
			}
		}
	}
}

// setOf returns the set that has a member of this name, or nil.
func (c *Catalog) setOf(name string) (*envelope[spec.PipelineSet], int) {
	setName, index, ok := spec.SplitMemberName(name)
	if set := c.sets[setName]; ok && set != nil && index < set.Document.Spec.Count {
		return set, index
	}

	return nil, 0
}

// incarnationOf returns zero if there is no pipeline or environment of this name.
func (c *Catalog) incarnationOf(name string) Serial {
	if c.header.Serial == 0 {
		return 0
	}
	if stored := c.pipelines[name]; stored != nil {
		return stored.incarnation(0)
	}
	if environment, ok := strings.CutPrefix(name, environmentMark); ok {
		return c.environmentID(environment).incarnation()
	}
	if set, index := c.setOf(name); set != nil {
		return set.incarnation(index)
	}

	return 0
}

// Has reports whether the pipeline or environment exists.
func (c *Catalog) Has(id ID) bool {
	incarnation := c.incarnationOf(id.Name())

	return incarnation != 0 && incarnation == id.incarnation()
}

// Dead reports whether the pipeline is gone for good, so that its keys may be swept. One that the catalog
// lacks is not dead if it is newer than the catalog, or could be in a document that is unreadable.
func (c *Catalog) Dead(id ID) bool {
	return c.header.Serial != 0 && id.incarnation() <= c.header.Serial && len(c.unreadable) == 0 && !c.Has(id)
}

// document returns a pipeline that the catalog has.
func (c *Catalog) document(id ID) spec.Pipeline {
	if stored := c.pipelines[id.Name()]; stored != nil {
		return stored.Document
	}
	set, index := c.setOf(id.Name())

	return set.Document.Member(index)
}
