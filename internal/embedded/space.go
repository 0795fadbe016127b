package embedded

import (
	"context"
	"errors"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
)

const (
	checkInterval = 250 * time.Millisecond
	// retryInterval is how soon a recovery that failed is tried again, unless something is deleted before.
	retryInterval = time.Minute
)

// A spaceKeeper keeps a server within its quota. Compaction by time alone cannot: a busy fleet writes more
// than the quota within one period.
type spaceKeeper struct {
	server *etcdserver.EtcdServer
	quota  int64
	// live estimates the bytes that no compaction frees: the least in use since the last one.
	live int64
	// tried and triedRevision are those of the last recovery.
	tried         time.Time
	triedRevision int64
}

// run checks the space until the context ends. Whatever fails is tried again at a later check.
func (k *spaceKeeper) run(ctx context.Context) {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()

	for {
		revision := k.server.KV().Rev()

		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}

		inUse := k.server.Backend().SizeInUse()
		k.live = min(k.live, inUse)

		switch {
		case slices.ContainsFunc(k.server.Alarms(), func(a *pb.AlarmMember) bool { return a.Alarm == pb.AlarmType_NOSPACE }):
			_ = k.recover(ctx)
		case k.server.Backend().Size() >= k.quota/20*19 && inUse < k.quota/4*3:
			// Nodes that have joined this etcd stop while its file is this large.
			_ = k.recover(ctx)
		case inUse-k.live > (k.quota-k.live)/2, inUse >= k.quota/4*3 && inUse-k.live > k.quota/50:
			// History has taken half of the free space, or would soon stop the nodes that have joined.
			// Reads that began since the last check keep theirs.
			_ = k.compact(ctx, revision)
		}
	}
}

func (k *spaceKeeper) compact(ctx context.Context, revision int64) error {
	_, err := k.server.Compact(ctx, &pb.CompactionRequest{Revision: revision, Physical: true})
	if err != nil && !errors.Is(err, mvcc.ErrCompacted) {
		return err
	}

	k.live = k.server.Backend().SizeInUse()

	return nil
}

// recover does what etcd's manual tells an operator to do at the quota. If the keys themselves take nine
// tenths of it, the alarm stays until some are deleted.
func (k *spaceKeeper) recover(ctx context.Context) error {
	revision := k.server.KV().Rev()
	if revision == k.triedRevision && time.Since(k.tried) < retryInterval {
		return nil
	}
	k.tried, k.triedRevision = time.Now(), revision

	if err := k.compact(ctx, revision); err != nil {
		return err
	}
	if err := k.server.Defragment(); err != nil || k.server.Backend().Size() > k.quota/10*9 {
		return err
	}

	_, err := k.server.Alarm(ctx, &pb.AlarmRequest{
		Action: pb.AlarmRequest_DEACTIVATE, MemberID: uint64(k.server.MemberID()), Alarm: pb.AlarmType_NOSPACE,
	})
	if err == nil {
		k.triedRevision = 0
	}

	return err
}
