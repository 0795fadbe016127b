package leader

import (
	"context"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// Claim tries for each of the elections, which must be distinct, that is free, and returns how many it
// won. It never takes one from a live member. [Member.Holder] tells the result at once; one that was lost
// shows in [Member.Changes] when there is something new to know. After an error, claim again.
func (m *Member) Claim(ctx context.Context, elections []string) (won int, err error) {
	steps := make([]step, 0, len(elections))
	names := make([]string, 0, len(elections))
	value := []byte(m.id.String())
	gone := map[MemberID]*pb.Compare{}

	for _, election := range elections {
		entry, live := m.view.lookup(election)
		if live {
			continue
		}

		// A reply can name a holder before the watch has told of its joining, so etcd checks that it is gone.
		if entry.holder != 0 && gone[entry.holder] == nil {
			gone[entry.holder] = createdAt([]byte(m.keys.member(entry.holder)), 0)
		}

		key := []byte(m.keys.election(election))
		names = append(names, election)
		steps = append(steps, step{
			conditions: []*pb.Compare{writtenAt(key, int64(entry.term))},
			shared:     gone[entry.holder],
			operations: []*pb.RequestOp{put(key, value)},
			readBack:   [][]byte{key},
			bytes:      3 * len(key),
		})
	}

	return m.changeElections(ctx, "claim", names, steps, m.id)
}

// Resign frees each election, if the fence's term is still current, and returns how many it freed.
// After an error, resign again.
func (m *Member) Resign(ctx context.Context, fences []Fence) (freed int, err error) {
	steps := make([]step, len(fences))
	names := make([]string, len(fences))

	for i, fence := range fences {
		key := []byte(m.keys.election(fence.Election))
		names[i] = fence.Election
		steps[i] = step{
			conditions: []*pb.Compare{fence.current(key)},
			operations: []*pb.RequestOp{remove(key)},
			readBack:   [][]byte{key},
			bytes:      3 * len(key),
		}
	}

	return m.changeElections(ctx, "resign", names, steps, 0)
}

// A Remnant is an election that will never be held again, and the key that its holders wrote, if any.
type Remnant struct {
	Election string
	Key      string
}

// Sweep deletes each remnant's election, whoever holds it, and its key in the same transaction.
// It returns how many it swept. After an error, sweep again.
func (m *Member) Sweep(ctx context.Context, remnants []Remnant) (swept int, err error) {
	steps := make([]step, len(remnants))
	names := make([]string, len(remnants))

	for i, remnant := range remnants {
		key := []byte(m.keys.election(remnant.Election))
		names[i] = remnant.Election
		steps[i] = step{operations: []*pb.RequestOp{remove(key)}, bytes: len(key) + len(remnant.Key)}

		if remnant.Key != "" {
			steps[i].operations = append(steps[i].operations, remove([]byte(remnant.Key)))
		}
	}

	return m.changeElections(ctx, "sweep", names, steps, 0)
}

// changeElections does steps that each give an election to holder or, if that is zero, delete its key.
func (m *Member) changeElections(ctx context.Context, verb string, names []string, steps []step, holder MemberID) (done int, err error) {
	for i, verdict := range m.transact(ctx, steps) {
		switch {
		case verdict.err != nil:
			err = verdict.err
		case !verdict.done:
			m.learn(names[i], verdict.readBack[0], verdict.revision)
		case holder == 0:
			done++
			m.learn(names[i], nil, verdict.revision)
		default:
			done++
			m.view.learn(names[i], claim{holder: holder, term: Term(verdict.revision)}, verdict.revision)
		}
	}

	if err != nil {
		return done, fmt.Errorf("%s elections: %w", verb, err)
	}

	return done, nil
}

// learn records an election's key as it was read at a revision; nil is an absent key.
func (m *Member) learn(election string, kv *mvccpb.KeyValue, revision int64) {
	if kv == nil {
		m.view.learn(election, claim{}, revision)
		return
	}

	m.view.learn(election, parseClaim(kv), kv.ModRevision)
}
