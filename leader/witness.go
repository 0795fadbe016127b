package leader

import (
	"context"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

const (
	// checkInterval is how often a member that writes nothing reads its witness.
	checkInterval = time.Second
	// gatherTime lets one write of the witness cover a burst of news.
	gatherTime = 50 * time.Millisecond

	keyIsGone = "its key is gone from etcd"
	wentBack  = "etcd has lost changes that the member had seen, as when it is restored from an older copy"
)

// A witness is the key by which a member knows that etcd has not gone back. Revisions alone cannot tell: a
// restore may raise them, and so do others' writes after it, while the member's lease and key live on in the copy.
//
// Invariants:
//  1. Only the member writes the key: in each transaction that puts a key, and soon after it has relied on a later revision.
//  2. Each of its transactions requires that the key be no older than written.
//  3. So a copy that lacks anything up to written refuses them all, and its key stays older for good.
type witness struct {
	key []byte
	// written is the latest revision at which the key is known to have been written.
	written atomic.Int64
	// relied is the latest revision that the member or its caller has acted on.
	relied atomic.Int64
	// news signals that relied may have passed written.
	news chan struct{}
}

// intact is the condition of invariant 2.
func (w *witness) intact() *pb.Compare {
	condition := writtenAt(w.key, w.written.Load()-1)
	condition.Result = pb.Compare_GREATER

	return condition
}

func (w *witness) write(owner MemberID) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: w.key, Lease: int64(owner)}}}
}

func (w *witness) behind() bool {
	return w.relied.Load() > w.written.Load()
}

func raise(revision *atomic.Int64, to int64) {
	for {
		if old := revision.Load(); old >= to || revision.CompareAndSwap(old, to) {
			return
		}
	}
}

// Rely tells the member that the caller acts on what etcd held at a revision, such as that of an [Update].
// If etcd loses that revision, the member stops, and none of its later writes lands. It does not block.
func (m *Member) Rely(revision int64) {
	raise(&m.witness.relied, revision)

	if m.witness.behind() {
		select {
		case m.witness.news <- struct{}{}:
		default:
		}
	}
}

// keepWitness writes the witness after news, and otherwise reads it, until the member stops.
// A request that fails is made again; if etcd stays out of reach, the lease runs out.
func (m *Member) keepWitness() {
	for {
		select {
		case <-m.witness.news:
		case <-time.After(checkInterval):
			m.checkWitness()
		case <-m.Done():
			return
		}

		_ = m.advanceWitness(m.life)

		select {
		case <-time.After(gatherTime):
		case <-m.Done():
		}
	}
}

// advanceWitness makes the witness cover all that has been relied on.
func (m *Member) advanceWitness(ctx context.Context) error {
	if !m.witness.behind() {
		return nil
	}

	_, err := m.sendOrStop(ctx, &pb.TxnRequest{})

	return err
}

// checkWitness makes a linearizable read, which a follower that lags answers only once it has caught up.
func (m *Member) checkWitness() {
	ctx, cancel := m.request(m.life)
	defer cancel()

	written := m.witness.written.Load()

	if response, err := m.client.Get(ctx, string(m.witness.key)); err == nil {
		m.stopUnlessWitnessed(response.Kvs, written)
	}
}

// stopUnlessWitnessed takes a reading of the witness, which was known to be written at a revision before it was read.
func (m *Member) stopUnlessWitnessed(found []*mvccpb.KeyValue, written int64) {
	switch {
	case len(found) == 0:
		m.stopBecause(keyIsGone)
	case found[0].ModRevision < written:
		m.stopBecause(wentBack)
	}
}
