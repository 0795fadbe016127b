package fleet

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/leader"
)

// searchInterval is how often a node looks for state that has neither a document nor an election. That is
// rare: it takes a deletion in the middle of a hand-over, and then the death of the node that would sweep it.
const searchInterval = 10 * time.Minute

// inspect compares a group's documents, election and placement, does what needs no I/O, and records the
// rest as a chore. It acts on state, never on an event, so it may be called at any time.
// A deleted group with no election is swept only if it mayHaveState.
func (s *session) inspect(id store.ID, mayHaveState bool) {
	holder, current := s.ledger.Holder(string(id))
	exists, mine := s.documents.Has(id), holder == s.ledger.ID()

	t := s.terms[id]
	if t != nil && (!exists || !mine || t.record.Term != current) {
		s.drop(t)
		t = nil
	}

	if t != nil {
		t.hideDeparted(s.documents.Catalog)
	} else if !exists || !mine {
		delete(s.oversized, id)
		delete(s.parked, id)
	}

	here, needed := s.placedHere(id), noChore

	switch {
	case !exists:
		needed = s.choreIfDeleted(id, here, mayHaveState || current != 0)
	case mine && !here:
		needed = handOver
	case !here:
	case holder == 0:
		needed = claim
	case !mine:
		needed = awaitHolder
	case t == nil:
		needed = load
	case !s.outdated(t):
	case s.documents.ready(id, t.memberIDs):
		s.refresh(t)
	default:
		needed = awaitDocuments
	}

	s.chores.set(id, needed)
}

func (s *session) choreIfDeleted(id store.ID, here, mayHaveKeys bool) chore {
	queued := s.chores.has(sweep, id)

	switch {
	case !here || !mayHaveKeys && !queued:
		return noChore
	case s.documents.Dead(id):
		return sweep
	default:
		return awaitDocuments
	}
}

// doChores does a batch of each kind. etcd applies claims on one core, so while it does, the node loads the
// pipelines that it won in the pass before.
func (s *session) doChores(ctx context.Context) {
	s.publishProgress()
	s.handOver(ctx)

	finishClaims := s.startClaims(ctx)
	s.load(ctx)
	finishClaims()

	s.sweep(ctx)
}

func (s *session) startClaims(ctx context.Context) (finish func()) {
	ids := s.chores.batch(claim)

	admitted, cost := s.node.quota.admit(len(ids), len(s.members), func(int) int { return 0 })
	if admitted < len(ids) {
		ids = ids[:admitted]
		s.backOff()
	}
	if len(ids) == 0 {
		return func() {}
	}

	elections := make([]string, len(ids))
	for i, id := range ids {
		elections[i] = string(id)
	}

	result := make(chan error, 1)
	go func() {
		won, err := s.ledger.Claim(ctx, elections)
		s.node.health.writes.Add(int64(won))
		s.node.quota.charge(cost)
		result <- err
	}()

	return func() {
		if s.failed(ctx, claiming, <-result) {
			return
		}

		for _, id := range ids {
			// A lost election is inspected again when its key changes.
			needed := awaitHolder
			if _, held := s.ledger.Fence(string(id)); held {
				needed = load
			}
			s.chores.set(id, needed)
		}
	}
}

func (s *session) load(ctx context.Context) {
	// The fences are taken before the state is read, so that no earlier term can have written since.
	var ids []store.ID
	var fences []leader.Fence
	for _, id := range s.chores.batch(load) {
		if fence, held := s.ledger.Fence(string(id)); held {
			ids, fences = append(ids, id), append(fences, fence)
		} else {
			s.inspect(id, false)
		}
	}
	if len(ids) == 0 {
		return
	}

	stored, err := s.ledger.Load(ctx, ids)
	if s.failed(ctx, loading, err) {
		return
	}

	now := s.node.now()
	for i, id := range ids {
		switch {
		case stored[i].Serial > s.documents.Serial():
			s.chores.set(id, awaitDocuments)
		case !s.documents.ready(id, stored[i].MemberIDs):
			s.chores.set(id, awaitDocuments)
			s.park(id, fences[i].Term, stored[i].Record)
		default:
			s.chores.remove(load, id)
			delete(s.parked, id)
			s.begin(id, fences[i].Term, stored[i], now)
		}
	}
}

// park counts a group that cannot begin its term as stalled, unless it waits only for the compiler.
func (s *session) park(id store.ID, number leader.Term, last store.Record) {
	reason := s.documents.missing(id, last.MemberIDs)
	if reason == "" {
		delete(s.parked, id)
		return
	}

	if s.parked[id] == nil {
		s.node.config.Logger.Warn("an environment runs no round until its documents are complete", "group", id.Name(), "reason", reason)
	}

	last.Term = number
	s.parked[id] = &store.Stored{Record: last}
}

// handOver commits where each pipeline stands, stops exporting it, and only then resigns.
func (s *session) handOver(ctx context.Context) {
	ids := s.chores.batch(handOver)
	if len(ids) == 0 {
		return
	}

	s.commitReleases(ctx, ids)

	var fences []leader.Fence
	for _, id := range ids {
		if t := s.terms[id]; t != nil {
			if t.state == committing {
				continue // the chore stays until the commit's result is known
			}
			s.drop(t)
		}

		if fence, held := s.ledger.Fence(string(id)); held {
			fences = append(fences, fence)
		} else {
			s.inspect(id, false)
		}
	}

	freed, err := s.ledger.Resign(ctx, fences)
	s.node.health.writes.Add(int64(freed))
	if s.failed(ctx, resigning, err) {
		return
	}

	for _, fence := range fences {
		s.chores.remove(handOver, store.ID(fence.Election))
	}
}

func (s *session) commitReleases(ctx context.Context, ids []store.ID) (failed bool) {
	var terms []*term
	now := s.node.now()

	for _, id := range ids {
		t := s.terms[id]
		if t == nil || t.state == committing {
			continue
		}

		t.release()
		if t.state == uncommitted {
			s.schedule.remove(t)
			t.due = now.UnixNano()
			t.prepare(s.ledger, s.documents.Serial(), &s.scratch)
			terms = append(terms, t)
		}
	}

	return s.commit(ctx, terms)
}

// releaseAll commits where every pipeline stands, so that its successor need not replay. Revoking the lease
// then frees them all at once.
func (s *session) releaseAll(ctx context.Context) {
	s.retryAt = time.Time{}
	if !s.sendRetries(ctx) {
		return
	}

	for ids := range slices.Chunk(slices.Sorted(maps.Keys(s.terms)), pipelinesPerPass) {
		if failed := s.commitReleases(ctx, ids); failed || !s.sendRetries(ctx) {
			return
		}
	}
}

// sendRetries reports whether it has sent them all. It waits for its share of etcd's room, but not for an etcd that is full or fails.
func (s *session) sendRetries(ctx context.Context) bool {
	for len(s.retries) > 0 {
		if s.node.Stopped() != nil || !sleep(ctx, time.Until(s.retryAt)) {
			return false
		}

		if failed := s.commit(ctx, s.takeRetries()); failed {
			return false
		}
	}

	return ctx.Err() == nil
}

func (s *session) sweep(ctx context.Context) {
	ids := s.chores.batch(sweep)
	if len(ids) == 0 {
		return
	}

	swept, err := s.ledger.Sweep(ctx, ids)
	s.node.health.writes.Add(2 * int64(swept))
	if s.failed(ctx, sweeping, err) {
		return
	}

	for _, id := range ids {
		s.chores.remove(sweep, id)
	}
}

// search sends the loop every pipeline that has a stored state, once per searchInterval. It has a goroutine
// of its own, since listing a large fleet takes seconds.
func (s *session) search(ctx context.Context) {
	for running := true; running; running = sleep(ctx, searchInterval) {
		ids, err := s.ledger.Committed(ctx)
		s.node.troubles.note(ctx, searching, err)

		for batch := range slices.Chunk(ids, pipelinesPerPass) {
			select {
			case s.searched <- batch:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (s *session) takeSearched(ids []store.ID) {
	for _, id := range ids {
		if !s.documents.Has(id) {
			s.inspect(id, true)
		}
	}
}
