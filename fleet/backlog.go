package fleet

import (
	"maps"
	"slices"

	"github.com/watchbill/watchbill/fleet/store"
)

// A chore is pending work on a group: to claim, load, hand over or sweep it, or to wait until that is possible.
type chore int

const (
	claim          chore = iota // it is placed here, and has no leader
	load                        // this member has won its election, but does not run it yet
	handOver                    // this member leads it, but it is placed elsewhere
	sweep                       // it is placed here and has been deleted, so its keys must go
	awaitHolder                 // it is placed here, and another member has not handed it over yet
	awaitDocuments              // a predecessor had read later documents, a ruleset is still compiling, or an apply is unfinished
	noChore
)

// A backlog holds the groups by what they need. A group has at most one chore.
type backlog [noChore]struct {
	ids map[store.ID]struct{}
	// sorted is the rest of one walk through ids in order. Some of them may have been removed since it began.
	sorted []store.ID
}

func (b *backlog) set(id store.ID, needed chore) {
	for kind := range noChore {
		if kind != needed && b[kind].ids != nil {
			b.remove(kind, id)
		}
	}

	if needed == noChore {
		return
	}
	if b[needed].ids == nil {
		b[needed].ids = map[store.ID]struct{}{}
	}
	b[needed].ids[id] = struct{}{}
}

// remove frees an emptied map, which would otherwise keep the size of the largest takeover.
func (b *backlog) remove(kind chore, id store.ID) {
	delete(b[kind].ids, id)
	if b.count(kind) == 0 {
		b[kind].ids, b[kind].sorted = nil, nil
	}
}

func (b *backlog) has(kind chore, id store.ID) bool {
	_, found := b[kind].ids[id]

	return found
}

func (b *backlog) count(kind chore) int {
	return len(b[kind].ids)
}

func (b *backlog) all(kind chore) []store.ID {
	return slices.Collect(maps.Keys(b[kind].ids))
}

// batch returns a pass's worth of the pipelines that have a chore. They come in the order of their keys,
// in which etcd finds neighbours much faster than scattered ones.
func (b *backlog) batch(kind chore) (ids []store.ID) {
	sorted := &b[kind].sorted
	if len(*sorted) == 0 {
		*sorted = slices.Sorted(maps.Keys(b[kind].ids))
	}

	for ; len(*sorted) > 0 && len(ids) < pipelinesPerPass; *sorted = (*sorted)[1:] {
		if id := (*sorted)[0]; b.has(kind, id) {
			ids = append(ids, id)
		}
	}

	return ids
}

// pending reports whether there is a chore that is not just waiting.
func (b *backlog) pending() bool {
	return b.count(claim)+b.count(load)+b.count(handOver)+b.count(sweep) > 0
}

func (b *backlog) empty() bool {
	return !b.pending() && b.count(awaitHolder)+b.count(awaitDocuments) == 0
}
