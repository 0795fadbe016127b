package leader

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

var (
	// ErrFenced says that a write was refused because its term is over.
	ErrFenced = errors.New("the term is over")
	// ErrConflict says that a write was refused because its key had changed. Read it again.
	ErrConflict = errors.New("the key changed since it was read")
)

// A Fence is the proof that a write belongs to a term. Get one from [Member.Fence], and use it with that member.
type Fence struct {
	Election string
	Term     Term
}

// current holds while the term lasts. No key has a negative revision, so the zero fence never holds.
func (f Fence) current(key []byte) *pb.Compare {
	if f.Term == 0 {
		return writtenAt(key, -1)
	}

	return writtenAt(key, int64(f.Term))
}

// Fence returns the fence of an election that the member leads, as far as it has heard.
func (m *Member) Fence(election string) (Fence, bool) {
	holder, term := m.Holder(election)
	if holder != m.id {
		return Fence{}, false
	}

	return Fence{Election: election, Term: term}, true
}

// Guard returns the comparisons that confine a transaction of the caller's own to a fence's term.
func (m *Member) Guard(fence Fence) []clientv3.Cmp {
	return []clientv3.Cmp{
		clientv3.FromCompare(m.exists()),
		clientv3.FromCompare(m.witness.intact()),
		clientv3.FromCompare(fence.current([]byte(m.keys.election(fence.Election)))),
	}
}

// A Write replaces a key's value, if the fence holds and the key is as the writer last saw it.
type Write struct {
	Fence Fence
	Key   string
	Value []byte
	// Revision is the one at which the key was last written, or zero if it is absent.
	Revision int64
}

// A Result is what became of a [Write].
type Result struct {
	// Revision is the key's new one, if Err is nil.
	Revision int64
	// Err is nil if the value is stored, and ErrFenced or ErrConflict if it was refused. After any other
	// error the write may have landed, or may yet: send the same Write again to find out. It lands at most
	// once, and is known by its value, so put the term in a value that another holder could write too.
	Err error
}

// Write stores values under distinct keys, in batches. One write's refusal does not affect the others.
// The results are in the order of the writes. Keep each value within 1 MiB.
func (m *Member) Write(ctx context.Context, writes []Write) []Result {
	steps := make([]step, len(writes))
	for i, write := range writes {
		election, key := []byte(m.keys.election(write.Fence.Election)), []byte(write.Key)
		steps[i] = step{
			conditions: []*pb.Compare{write.Fence.current(election), writtenAt(key, write.Revision)},
			operations: []*pb.RequestOp{put(key, write.Value)},
			readBack:   [][]byte{election, key},
			bytes:      2*len(election) + 3*len(key) + len(write.Value),
		}
	}

	results := make([]Result, len(writes))
	for i, verdict := range m.transact(ctx, steps) {
		results[i] = m.resultOf(writes[i], verdict)
	}

	return results
}

func (m *Member) resultOf(write Write, verdict verdict) Result {
	if verdict.err != nil {
		return Result{Err: fmt.Errorf("write under a fence: %w", verdict.err)}
	}
	if verdict.done {
		return Result{Revision: verdict.revision}
	}

	election, stored := verdict.readBack[0], verdict.readBack[1]
	m.learn(write.Fence.Election, election, verdict.revision)

	switch {
	case stored != nil && stored.ModRevision > write.Revision && bytes.Equal(stored.Value, write.Value):
		return Result{Revision: stored.ModRevision} // an earlier attempt landed
	case election == nil || Term(election.ModRevision) != write.Fence.Term:
		return Result{Err: ErrFenced}
	default:
		return Result{Err: ErrConflict}
	}
}
