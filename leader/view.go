package leader

import (
	"maps"
	"slices"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Changes says what to look at again.
type Changes struct {
	// Members says that one joined or went. The elections that this freed are not listed.
	Members bool
	// Elections are those whose key was written or deleted, in no order.
	Elections []string
}

// Changed signals that [Member.Changes] has something to tell.
func (m *Member) Changed() <-chan struct{} {
	return m.view.signal
}

// Changes returns what changed since the last call; the first call tells of everything. A claim can land
// after its sender gave up, so the caller must take up or resign every election that turns out to be its own.
func (m *Member) Changes() Changes {
	v := m.view
	v.mutex.Lock()
	defer v.mutex.Unlock()

	changes := Changes{Members: v.membersChanged, Elections: slices.Collect(maps.Keys(v.changed))}
	v.membersChanged = false
	v.changed = map[string]struct{}{}

	return changes
}

// Members returns the live members, oldest first.
func (m *Member) Members() []Peer {
	m.view.mutex.Lock()
	defer m.view.mutex.Unlock()

	return slices.SortedFunc(maps.Values(m.view.members), byJoining)
}

// Elections returns the name of every election that has a key, free or not, in no order.
func (m *Member) Elections() []string {
	m.view.mutex.Lock()
	defer m.view.mutex.Unlock()

	return slices.Collect(maps.Keys(m.view.claims))
}

// Holder returns who leads an election and in which term, as far as the member has heard.
// A free election has no holder, and the term of its dead one if that left a key.
func (m *Member) Holder(election string) (MemberID, Term) {
	entry, live := m.view.lookup(election)
	if !live {
		return 0, entry.term
	}

	return entry.holder, entry.term
}

// A view is a member's copy of the prefix. The watch feeds it in order, and the replies to the member's
// own transactions feed it ahead of the watch; for each election the later revision wins.
type view struct {
	keys   keys
	signal chan struct{}

	mutex    sync.Mutex
	revision int64 // how far the watch has got
	members  map[MemberID]Peer
	claims   map[string]claim
	// absent holds revisions beyond the watch's at which a key was seen missing, so that an older event
	// does not bring it back.
	absent map[string]int64

	membersChanged bool
	changed        map[string]struct{}
}

func newView(keys keys) *view {
	return &view{
		keys:    keys,
		signal:  make(chan struct{}, 1),
		members: map[MemberID]Peer{},
		claims:  map[string]claim{},
		absent:  map[string]int64{},
		changed: map[string]struct{}{},
	}
}

func (v *view) isMember(id MemberID) bool {
	v.mutex.Lock()
	defer v.mutex.Unlock()

	_, ok := v.members[id]

	return ok
}

func (v *view) lookup(election string) (entry claim, live bool) {
	v.mutex.Lock()
	defer v.mutex.Unlock()

	entry = v.claims[election]
	_, live = v.members[entry.holder]

	return entry, live
}

// apply takes in an update from the watch.
func (v *view) apply(update Update) {
	v.mutex.Lock()
	defer v.mutex.Unlock()

	if update.Reset {
		clear(v.members)
		v.membersChanged = true

		for election, entry := range v.claims {
			if int64(entry.term) <= update.Revision {
				delete(v.claims, election)
				v.changed[election] = struct{}{}
			}
		}
	}

	for _, event := range update.Events {
		v.applyEvent(event)
	}

	v.revision = update.Revision
	maps.DeleteFunc(v.absent, func(_ string, revision int64) bool { return revision <= v.revision })
	v.notify()
}

func (v *view) applyEvent(event *clientv3.Event) {
	deleted := event.Type == clientv3.EventTypeDelete

	if election, entry, ok := v.keys.parseElection(event.Kv); ok {
		if deleted {
			entry = claim{}
		}
		v.set(election, entry, event.Kv.ModRevision)

		return
	}

	if peer, ok := v.keys.parseMember(event.Kv); ok {
		v.members[peer.ID] = peer
		if deleted {
			delete(v.members, peer.ID)
		}
		v.membersChanged = true
	}
}

// learn takes in what a reply showed an election to be at a revision. The zero claim is an absent key.
func (v *view) learn(election string, entry claim, revision int64) {
	v.mutex.Lock()
	defer v.mutex.Unlock()

	if revision <= v.revision {
		return
	}

	v.set(election, entry, revision)
	if entry == (claim{}) {
		v.absent[election] = max(v.absent[election], revision)
	}
	v.notify()
}

func (v *view) set(election string, entry claim, revision int64) {
	known := v.claims[election]
	if entry == known || revision <= max(int64(known.term), v.absent[election]) {
		return
	}

	if entry == (claim{}) {
		delete(v.claims, election)
	} else {
		v.claims[election] = entry
	}
	v.changed[election] = struct{}{}
}

func (v *view) notify() {
	if !v.membersChanged && len(v.changed) == 0 {
		return
	}

	select {
	case v.signal <- struct{}{}:
	default:
	}
}
