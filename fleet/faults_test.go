package fleet_test

import (
	"bytes"
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/internal/poll"
)

func (f *testFleet) put(key, value string) {
	_, err := f.Client.Put(f.t.Context(), key, value)
	check(f.t, err)
}

func (f *testFleet) deleteFolder(folder string) {
	_, err := f.Client.Delete(f.t.Context(), f.Prefix+folder, clientv3.WithPrefix())
	check(f.t, err)
}

// loseReplies lets transactions that put a key in a folder land, and while on tells the sender that they timed out.
func loseReplies(folder string, on *atomic.Bool) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any,
		conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		err := invoke(ctx, method, request, reply, conn, options...)

		txn, _ := request.(*pb.TxnRequest)
		if on.Load() && len(txn.GetSuccess()) > 0 && bytes.Contains(txn.Success[0].GetRequestPut().GetKey(), []byte(folder)) {
			return context.DeadlineExceeded
		}

		return err
	})
}

// cutOff fails every new request and stream while on.
func cutOff(on *atomic.Bool) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any,
			conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
		) error {
			if on.Load() {
				return context.DeadlineExceeded
			}
			return invoke(ctx, method, request, reply, conn, options...)
		}),
		grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn,
			method string, open grpc.Streamer, options ...grpc.CallOption,
		) (grpc.ClientStream, error) {
			if on.Load() {
				return nil, context.DeadlineExceeded
			}
			return open(ctx, desc, conn, method, options...)
		}),
	}
}

func TestARoundWhoseReplyIsLostCountsOnceAndNotBefore(t *testing.T) {
	var losing atomic.Bool

	f := newFleet(t)
	set := &f.apply(setOf(100, actingSpec)).Sets[0]
	node := f.addWith(f.NodeConfig("a"), loseReplies("_state/", &losing))
	f.runTo(2, 100)

	losing.Store(true)
	f.Now = f.Now.Add(interval)
	progress, err := node.Advance(t.Context(), f.Now)
	check(t, err)

	if rounds, _ := node.sum("watchbill_rounds_total"); !progress.Behind || rounds != 200 {
		t.Errorf("with every commit in doubt: %d rounds counted, and %+v", rounds, progress)
	}

	losing.Store(false)
	f.runTo(5, 100)

	want := inMemory(t, set, 5)
	if actions, _ := node.sum("watchbill_actions_total"); actions != want.Actions || f.totals() != want || node.Commits() != 500 {
		t.Errorf("counted %d actions in %d commits, stored %+v, want %+v", actions, node.Commits(), f.totals(), want)
	}
}

func TestAClaimWhoseReplyIsLostIsAdopted(t *testing.T) {
	var losing atomic.Bool
	losing.Store(true)

	f := newFleet(t)
	f.apply(setOf(300, actingSpec))
	f.addWith(f.NodeConfig("a"), loseReplies("elections/", &losing))

	f.runTo(1, 300)
}

func TestElectionsDeletedByHandGetLaterTerms(t *testing.T) {
	f := newFleet(t)
	set := &f.apply(setOf(100, referenceSpec("five", 80))).Sets[0]
	f.add("a", "b")
	f.runTo(30, 100)
	before := f.statuses()

	f.deleteFolder("_leader/elections/")
	f.runTo(40, 100)
	poll.Until(t, "all are led again", func() bool { return f.keys("_leader/elections/") == 100 })
	f.settle(100)

	for name, status := range f.statuses() {
		if status.Term <= before[name].Term || status.Leader != before[name].Leader {
			t.Fatalf("%s went from %+v to %+v", name, before[name], status)
		}
	}
	if got, want := f.totals(), inMemory(t, set, 40); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestANodeCutOffDropsItsSeriesAndComesBack(t *testing.T) {
	var cut atomic.Bool
	cut.Store(true)

	f := newFleet(t)
	f.apply(setOf(20, actingSpec))
	config := f.NodeConfig("a")
	config.LeaseTTL = 2 * time.Second
	node := f.addWith(config, cutOff(&cut)...)

	poll.Until(t, "it says why it waits", func() bool { return strings.Contains(node.log.String(), "etcd did not answer") })
	if node.get("/-/ready").Code != http.StatusServiceUnavailable || node.get("/-/healthy").Code != http.StatusOK {
		t.Error("a node that waits for etcd must be healthy and unready")
	}

	cut.Store(false)
	f.runTo(2, 20)

	cut.Store(true)
	poll.Until(t, "etcd ends its lease", func() bool { return f.keys("_leader/members/") == 0 })
	if _, series := node.sum("watchbill_rounds_total"); series != 0 || node.get("/-/ready").Code == http.StatusOK {
		t.Errorf("after its lease the node is ready, or exports %d pipelines", series)
	}

	f.apply(setOf(30, actingSpec))
	cut.Store(false)
	f.runTo(3, 30)
}

func TestTheQuotaIsExplainedAndOutlived(t *testing.T) {
	t.Parallel()

	f := fleetOn(t, startEtcd(t, embedded.Config{NoFsync: true, QuotaBytes: 1 << 20, Retention: -1}), store.DefaultPrefix)
	set := &f.apply(setOf(10, actingSpec)).Sets[0]
	node := f.add("a")
	f.runTo(2, 10)

	if _, err := f.Client.Put(t.Context(), "ballast", strings.Repeat("x", 1<<20)); err == nil {
		t.Fatal("the quota let the ballast in")
	}

	f.Now = f.Now.Add(3 * interval)
	if f.advance(10) || !strings.Contains(node.log.String(), "etcdctl alarm disarm") {
		t.Error("the node is not behind, or does not give the cure")
	}
	if lag, _ := node.sum("watchbill_node_lag_seconds"); lag != 30 {
		t.Errorf("the lag is %d s, want 30", lag)
	}

	_, err := f.Client.AlarmDisarm(t.Context(), &clientv3.AlarmMember{})
	check(t, err)
	f.settle(10)

	if got, want := f.totals(), inMemory(t, set, 5); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// changeStatus changes what etcd tells a node about itself.
func changeStatus(change func(*pb.StatusResponse)) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any,
		conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		err := invoke(ctx, method, request, reply, conn, options...)
		if status, ok := reply.(*pb.StatusResponse); ok {
			change(status)
		}

		return err
	})
}

// Nothing writes after the compaction, so by itself etcd would go on counting the freed pages as in use.
func TestANodeGoesOnAfterNoMoreThanACompaction(t *testing.T) {
	t.Parallel()

	// How far the file outgrows what is in use depends on when etcd commits, so the node sees only the latter.
	inUseOnly := changeStatus(func(status *pb.StatusResponse) { status.DbSize, status.DbSizeQuota = status.DbSizeInUse, 8_000_000 })

	f := fleetOn(t, startEtcd(t, embedded.Config{NoFsync: true, Retention: -1}), store.DefaultPrefix)
	set := &f.apply(setOf(10, actingSpec)).Sets[0]
	node := f.addWith(f.NodeConfig("a"), inUseOnly)
	f.runTo(2, 10)

	for range 64 {
		f.put("history", strings.Repeat("x", 100_000))
	}
	poll.Until(t, "it stops", func() bool { return strings.Contains(node.get("/-/ready").Body.String(), "have reached 80%") })

	f.Now = f.Now.Add(3 * interval)
	if f.advance(10) || node.Commits() != 20 {
		t.Errorf("it has made %d commits, want the 20 from before it stopped", node.Commits())
	}

	current, err := f.Store.Compact(t.Context(), 0)
	check(t, err)
	_, err = f.Store.Compact(t.Context(), current)
	check(t, err)
	f.settle(10)

	if rounds, _ := node.sum("watchbill_rounds_total"); rounds != 50 || f.totals() != inMemory(t, set, 5) {
		t.Errorf("it counted %d rounds, and stored %+v", rounds, f.totals())
	}
}

func TestANodeWithLittleRoomStillHandsOverEveryPipeline(t *testing.T) {
	// Each reading then allows about 25 writes.
	nearlyFull := changeStatus(func(status *pb.StatusResponse) {
		status.DbSize, status.DbSizeInUse, status.DbSizeQuota = 70_000, 70_000, 100_000
	})

	f := newFleet(t)
	f.apply(setOf(60, actingSpec))
	node := f.addWith(f.NodeConfig("a"), nearlyFull)
	f.runTo(1, 60)

	before := node.Commits()
	check(t, node.Stop())

	if released := node.Commits() - before; released != 60 {
		t.Errorf("it committed %d pipelines as it left, want 60", released)
	}
}

// etcd 3.6.0 to 3.6.11 answer so to any user but root.
func denyStatus(ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if method == pb.Maintenance_Status_FullMethodName {
		return rpctypes.ErrGRPCPermissionDenied
	}

	return invoke(ctx, method, request, reply, conn, options...)
}

func TestANodeThatMayNotReadEtcdsSizeRunsAndStillSeesAnAlarm(t *testing.T) {
	f := newFleet(t)
	f.apply(setOf(10, actingSpec))
	node := f.addWith(f.NodeConfig("a"), grpc.WithChainUnaryInterceptor(denyStatus))
	f.runTo(2, 10)

	if log := node.log.String(); !strings.Contains(log, "cannot check etcd's size against its quota") || node.get("/-/ready").Code != http.StatusOK {
		t.Errorf("the node is unready, or gave no warning:\n%s", log)
	}

	f.raiseAlarm(pb.AlarmType_NOSPACE)
	poll.Until(t, "it says why it is unready", func() bool { return strings.Contains(node.get("/-/ready").Body.String(), store.QuotaAdvice) })
}

// It is not parallel, since the metrics of an embedded etcd are those of the last one that the process started.
func TestANodeThatMayNotReadEtcdsSizeFindsItInItsMetrics(t *testing.T) {
	f := fleetOn(t, startEtcd(t, embedded.Config{Address: "127.0.0.1:0", NoFsync: true, QuotaBytes: 8_000_000, Retention: -1}), store.DefaultPrefix)
	node := f.addWith(f.NodeConfig("a"), grpc.WithChainUnaryInterceptor(denyStatus))
	f.settle(0)

	for range 64 {
		f.put("history", strings.Repeat("x", 100_000))
	}

	poll.Until(t, "it stops", func() bool {
		return strings.Contains(node.get("/-/ready").Body.String(), "short of etcd's quota of 7.6 MiB")
	})
}

func (f *testFleet) raiseAlarm(kind pb.AlarmType) {
	alarm := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 1, Alarm: kind}
	_, err := pb.NewMaintenanceClient(f.Client.ActiveConnection()).Alarm(f.t.Context(), alarm)
	check(f.t, err)
}

func TestANodeIsUnreadyWhileEtcdReportsCorruption(t *testing.T) {
	f := newFleet(t)
	node := f.add("a")
	f.settle(0)

	f.raiseAlarm(pb.AlarmType_CORRUPT)
	poll.Until(t, "it says why it is unready", func() bool { return strings.Contains(node.get("/-/ready").Body.String(), "corrupt") })

	_, err := f.Client.AlarmDisarm(t.Context(), &clientv3.AlarmMember{})
	check(t, err)
	poll.Until(t, "it is ready again", func() bool { return node.get("/-/ready").Code == http.StatusOK })
}

func TestCompactingOutlivesAnEtcdThatWentBack(t *testing.T) {
	f := newFleet(t)

	if current, err := f.Store.Compact(t.Context(), 1_000_000); current != 1 || err != nil {
		t.Errorf("got revision %d and %v, want that of an empty etcd", current, err)
	}
}

func TestNodesWithClocksOfTheirOwnGiveTheSameTotals(t *testing.T) {
	f := newFleet(t)
	set := &f.apply(setOf(60, referenceSpec("five-backoff", 80, "interval: 10ms"))).Sets[0]

	add := func(name string, skew time.Duration) *testNode {
		config := f.NodeConfig(name)
		config.Lockstep, config.Compaction = time.Time{}, 50*time.Millisecond
		config.Now = func() time.Time { return time.Now().Add(skew) }
		return f.addWith(config)
	}

	first := add("first", 0)
	poll.Until(t, "it is under way", func() bool { return first.Commits() > 60 })
	add("ahead", time.Hour)
	add("behind", -time.Second)
	check(f.t, first.Stop())

	want := inMemory(t, set, 80)
	poll.Until(t, "all have finished", func() bool { return f.totals() == want })
	poll.Until(t, "history is compacted", func() bool {
		_, err := f.Client.Get(t.Context(), "any", clientv3.WithRev(2))
		return err != nil
	})
}

func TestCheckpointsBoundTheReplay(t *testing.T) {
	f := newFleet(t)
	f.apply(setOf(50, "{ruleset: five, workers: 8}"))
	node := f.add("a")
	f.runTo(1+2*store.CheckpointRounds, 50)

	if commits := node.Commits(); commits != 3*50 {
		t.Errorf("%d commits, want round 0 and two checkpoints of each of 50", commits)
	}
}

func TestFleetsUnderDifferentPrefixesAreApart(t *testing.T) {
	outer := newFleet(t)
	inner := fleetOn(t, outer.endpoints, outer.Prefix+"state/")

	outer.apply(setOf(10, actingSpec))
	inner.apply(setOf(20, actingSpec))
	outer.add("a")
	inner.add("a")

	outer.runTo(2, 10)
	inner.runTo(4, 20)

	if a, b := outer.statuses(), inner.statuses(); len(a) != 10 || a["set-0"].Round != 2 || len(b) != 20 || b["set-0"].Round != 4 {
		t.Errorf("got %+v and %+v", a, b)
	}
}
