package leader

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
)

const (
	// maxComparisons is etcd's default --max-txn-ops.
	maxComparisons = 128
	// ownComparisons are those that send adds to every transaction.
	ownComparisons = 2
	// maxOperations leaves room for the witness, and each nested transaction the three that a step may need:
	// etcd gives it what its parent left.
	maxOperations = maxComparisons - 1 - 3
	// maxBytes is well within etcd's default --max-request-bytes of 1.5 MiB.
	maxBytes = 1 << 20
	// stepsInFlight keeps etcd busy, yet its queue short enough for keep-alives to get through.
	stepsInFlight = 1024
	// bytesPerStep makes a batch of large values count as more steps, so that four of the largest fill the queue.
	bytesPerStep = 4 * maxBytes / stepsInFlight
)

// A step is one election's share of a transaction. Steps are built from etcd's wire types, because the
// client's builders copy each comparison several times over.
type step struct {
	conditions []*pb.Compare
	// shared is a condition that many steps have in common, or nil. A batch makes it once.
	shared     *pb.Compare
	operations []*pb.RequestOp
	// readBack are the keys to read if the step is refused.
	readBack [][]byte
	bytes    int
}

// A verdict is what became of a step. With an error, the step may have been done or may yet be.
type verdict struct {
	done     bool
	revision int64
	readBack []*mvccpb.KeyValue // nil for an absent key
	err      error
}

// transact does each step whose conditions hold, provided that the member's key and witness do.
// After one batch fails it sends no more, and the rest get the same error.
func (m *Member) transact(ctx context.Context, steps []step) []verdict {
	verdicts := make([]verdict, len(steps))
	if len(steps) == 0 {
		return verdicts
	}

	// An etcd at its quota refuses the witness, but takes the deletions that make room.
	var failure atomic.Pointer[error]
	if err := m.advanceWitness(ctx); err != nil && !errors.Is(err, rpctypes.ErrNoSpace) {
		failure.Store(&err)
	}

	var batches sync.WaitGroup
	room := semaphore.NewWeighted(stepsInFlight)

	for from := 0; from < len(steps); {
		length, bytes := nextBatch(steps[from:])
		batch, results := steps[from:from+length], verdicts[from:from+length]
		from += length

		weight := int64(min(max(length, bytes/bytesPerStep), stepsInFlight))
		_ = room.Acquire(context.WithoutCancel(ctx), weight) // it fails only if its context ends

		batches.Go(func() {
			defer room.Release(weight)

			if failure.Load() == nil {
				err := m.sendBatch(ctx, batch, results)
				if err == nil {
					return
				}
				failure.CompareAndSwap(nil, &err)
			}

			for i := range results {
				results[i].err = *failure.Load()
			}
		})
	}
	batches.Wait()

	return verdicts
}

// nextBatch returns how many steps, at least one, fit in a transaction, and their size.
func nextBatch(steps []step) (length, bytes int) {
	comparisons, operations := ownComparisons, 0
	var shared []*pb.Compare

	for i, step := range steps {
		if step.shared != nil && !slices.Contains(shared, step.shared) {
			shared = append(shared, step.shared)
		}

		comparisons += len(step.conditions)
		operations += len(step.operations)

		if i > 0 && (comparisons+len(shared) > maxComparisons || operations > maxOperations || bytes+step.bytes > maxBytes) {
			return i, bytes
		}
		bytes += step.bytes
	}

	return len(steps), bytes
}

// sendBatch tries all the steps as one flat transaction, which is cheapest, and only if that is refused
// gives each a nested transaction of its own.
func (m *Member) sendBatch(ctx context.Context, steps []step, verdicts []verdict) error {
	flat := &pb.TxnRequest{Compare: make([]*pb.Compare, 0, maxComparisons)}
	for _, step := range steps {
		if step.shared != nil && !slices.Contains(flat.Compare, step.shared) {
			flat.Compare = append(flat.Compare, step.shared)
		}
		flat.Compare = append(flat.Compare, step.conditions...)
		flat.Success = append(flat.Success, step.operations...)
	}

	response, err := m.send(ctx, flat)
	if err != nil {
		return err
	}
	if !response.Succeeded {
		return m.sendNested(ctx, steps, verdicts)
	}

	for i := range verdicts {
		verdicts[i] = verdict{done: true, revision: response.Header.Revision}
	}

	return nil
}

func (m *Member) sendNested(ctx context.Context, steps []step, verdicts []verdict) error {
	outer := &pb.TxnRequest{}
	for _, step := range steps {
		nested := &pb.TxnRequest{Compare: step.conditions, Success: step.operations}
		if step.shared != nil {
			nested.Compare = append(nested.Compare, step.shared)
		}
		for _, key := range step.readBack {
			nested.Failure = append(nested.Failure, get(key))
		}

		outer.Success = append(outer.Success, &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: nested}})
	}

	response, err := m.sendOrStop(ctx, outer)
	if err != nil {
		return err
	}

	for i, reply := range response.Responses[:len(steps)] {
		nested := reply.GetResponseTxn()
		verdicts[i] = verdict{done: nested.Succeeded, revision: response.Header.Revision}
		if nested.Succeeded {
			continue
		}

		verdicts[i].readBack = make([]*mvccpb.KeyValue, len(nested.Responses))
		for j, read := range nested.Responses {
			if found := read.GetResponseRange().Kvs; len(found) > 0 {
				verdicts[i].readBack[j] = found[0]
			}
		}
	}

	return nil
}

// sendOrStop sends a transaction with no conditions of its own, so that a refusal is the end of the member.
func (m *Member) sendOrStop(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	written := m.witness.written.Load()
	request.Failure = []*pb.RequestOp{get(m.witness.key)}

	response, err := m.send(ctx, request)
	if err != nil || response.Succeeded {
		return response, err
	}

	m.stopUnlessWitnessed(response.Responses[0].GetResponseRange().Kvs, written)
	m.stopBecause(keyIsGone)

	return nil, m.Err()
}

// send adds the member's own conditions to a transaction and, unless it only deletes, the write of its witness.
func (m *Member) send(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	if err := m.Err(); err != nil {
		return nil, err
	}

	ctx, cancel := m.request(ctx)
	defer cancel()

	relied, witnessed := m.witness.relied.Load(), !slices.ContainsFunc(request.Success, deletes)
	request.Compare = append(request.Compare, m.exists(), m.witness.intact())
	if witnessed {
		request.Success = append(request.Success, m.witness.write(m.id))
	}

	response, err := m.kv.Txn(ctx, request, grpc.WaitForReady(true), grpc.MaxCallRecvMsgSize(math.MaxInt32))

	switch {
	case err != nil:
		return nil, cmp.Or(m.Err(), clientv3.ContextError(ctx, err))
	case !response.Succeeded:
	case !witnessed:
		m.Rely(response.Header.Revision)
	case response.Header.Revision <= relied: // etcd went back before the witness had covered the news
		m.stopBecause(wentBack)
		return nil, m.Err()
	default:
		raise(&m.witness.written, response.Header.Revision)
	}

	return response, nil
}

// deletes tells the operations of a resignation or a sweep from those of a claim or a write. No transaction has both kinds.
func deletes(operation *pb.RequestOp) bool {
	return operation.GetRequestDeleteRange() != nil || slices.ContainsFunc(operation.GetRequestTxn().GetSuccess(), deletes)
}

func (m *Member) exists() *pb.Compare {
	return createdAt([]byte(m.keys.member(m.id)), m.joined)
}

// createdAt and writtenAt take revision zero for an absent key.
func createdAt(key []byte, revision int64) *pb.Compare {
	return &pb.Compare{Key: key, Target: pb.Compare_CREATE, TargetUnion: &pb.Compare_CreateRevision{CreateRevision: revision}}
}

func writtenAt(key []byte, revision int64) *pb.Compare {
	return &pb.Compare{Key: key, Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: revision}}
}

func get(key []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: key}}}
}

func put(key, value []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key, Value: value}}}
}

func remove(key []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: key}}}
}
