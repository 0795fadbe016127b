package fleet

import (
	"maps"
	"slices"

	"github.com/watchbill/watchbill/fleet/store"
)

// A chore is what stands between a pipeline and the way that it should be.
type chore int

const (
	claim          chore = iota // it is placed here, and free
	adopt                       // its election names this member, which does not run it yet
	release                     // its election names this member, but it is placed elsewhere
	sweep                       // it is placed here, and dead
	awaitHolder                 // it is placed here, and another member has yet to let it go
	awaitDocuments              // somebody has read later documents than this node
	noChore
)

// A backlog holds the pipelines by what they need. A pipeline has at most one chore.
type backlog [noChore]struct {
	ids map[store.ID]struct{}
	// turn is the rest of one sorted walk through ids, some of which may have gone since it began.
	turn []store.ID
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

// remove lets go of an emptied map, which would otherwise keep the size of the largest takeover.
func (b *backlog) remove(kind chore, id store.ID) {
	delete(b[kind].ids, id)
	if b.count(kind) == 0 {
		b[kind].ids, b[kind].turn = nil, nil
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

// some returns a pass's worth of the pipelines that have a chore. They come in the order of their keys,
// in which etcd finds neighbours much faster than scattered ones.
func (b *backlog) some(kind chore) (ids []store.ID) {
	turn := &b[kind].turn
	if len(*turn) == 0 {
		*turn = slices.Sorted(maps.Keys(b[kind].ids))
	}

	for ; len(*turn) > 0 && len(ids) < pipelinesPerPass; *turn = (*turn)[1:] {
		if id := (*turn)[0]; b.has(kind, id) {
			ids = append(ids, id)
		}
	}

	return ids
}

// pending reports whether there is a chore that is not just waiting.
func (b *backlog) pending() bool {
	return b.count(claim)+b.count(adopt)+b.count(release)+b.count(sweep) > 0
}

func (b *backlog) empty() bool {
	return !b.pending() && b.count(awaitHolder)+b.count(awaitDocuments) == 0
}
