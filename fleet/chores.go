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

// inspect compares what is true of a pipeline with what should be, does what needs no I/O, and notes the
// rest as a chore. It acts on state, never on an event, so it may be called at any time.
// A dead pipeline with no election is swept only if it mayHaveState.
func (s *session) inspect(id store.ID, mayHaveState bool) {
	holder, current := s.ledger.Holder(string(id))
	exists, mine := s.documents.Has(id), holder == s.ledger.ID()

	t := s.terms[id]
	if t != nil && (!exists || !mine || t.record.Term != current) {
		s.drop(t)
		t = nil
	}

	here, needed := s.placedHere(id), noChore

	switch {
	case !exists:
		needed = s.choreOfMissing(id, here, mayHaveState || current != 0)
	case mine && !here:
		needed = release
	case !here:
	case holder == 0:
		needed = claim
	case !mine:
		needed = awaitHolder
	case t == nil:
		needed = adopt
	default:
		s.refresh(t)
	}

	s.chores.set(id, needed)
}

func (s *session) choreOfMissing(id store.ID, here, mayHaveKeys bool) chore {
	noted := s.chores.has(sweep, id)

	switch {
	case !here || !mayHaveKeys && !noted:
		return noChore
	case s.documents.Dead(id):
		return sweep
	default:
		return awaitDocuments
	}
}

// doChores does a slice of each kind. etcd applies claims on one core, so while it does, the node loads the
// pipelines that it won in the pass before.
func (s *session) doChores(ctx context.Context) {
	s.report()
	s.release(ctx)

	finishClaims := s.startClaims(ctx)
	s.adopt(ctx)
	finishClaims()

	s.sweep(ctx)
}

func (s *session) startClaims(ctx context.Context) (finish func()) {
	ids := s.chores.some(claim)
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
		result <- err
	}()

	return func() {
		if s.failed(ctx, claiming, <-result) {
			return
		}

		for _, id := range ids {
			// An election that was lost comes up again in the news.
			needed := awaitHolder
			if _, held := s.ledger.Fence(string(id)); held {
				needed = adopt
			}
			s.chores.set(id, needed)
		}
	}
}

func (s *session) adopt(ctx context.Context) {
	// The fences are taken before the state is read, so that no earlier term can have written since.
	var ids []store.ID
	var fences []leader.Fence
	for _, id := range s.chores.some(adopt) {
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
		if stored[i].Serial > s.documents.Serial() {
			s.chores.set(id, awaitDocuments)
			continue
		}

		s.chores.remove(adopt, id)
		s.begin(id, fences[i].Term, stored[i], now)
	}
}

// release commits where each pipeline stands, stops exporting it, and only then resigns.
func (s *session) release(ctx context.Context) {
	ids := s.chores.some(release)
	if len(ids) == 0 {
		return
	}

	s.commitReleases(ctx, ids)

	var fences []leader.Fence
	for _, id := range ids {
		if t := s.terms[id]; t != nil {
			if t.commit != nil {
				continue // in doubt; this comes round again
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
		s.chores.remove(release, store.ID(fence.Election))
	}
}

func (s *session) commitReleases(ctx context.Context, ids []store.ID) {
	var terms []*term
	now := s.node.now()

	for _, id := range ids {
		if t := s.terms[id]; t != nil && t.commit == nil && t.release() {
			s.schedule.remove(t)
			t.due = now
			terms = append(terms, t)
		}
	}

	s.commit(ctx, terms)
}

// handOver commits where every pipeline stands, so that its successor need not replay. Revoking the lease
// then frees them all at once.
func (s *session) handOver(ctx context.Context) {
	s.retryAt = time.Time{}
	for len(s.doubtful) > 0 && !s.resting() && ctx.Err() == nil {
		s.commit(ctx, s.takeDoubtful())
	}

	for ids := range slices.Chunk(slices.Sorted(maps.Keys(s.terms)), pipelinesPerPass) {
		if s.resting() || ctx.Err() != nil {
			return
		}
		s.commitReleases(ctx, ids)
	}
}

func (s *session) sweep(ctx context.Context) {
	if !s.chores.pending() && time.Now().After(s.nextSearch) {
		s.search(ctx)
	}

	ids := s.chores.some(sweep)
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

func (s *session) search(ctx context.Context) {
	s.nextSearch = time.Now().Add(searchInterval)
	clear(s.instruments) // the terms keep those in use

	ids, err := s.ledger.Committed(ctx)
	if s.failed(ctx, sweeping, err) {
		return
	}

	for _, id := range ids {
		if !s.documents.Has(id) {
			s.inspect(id, true)
		}
	}
}
