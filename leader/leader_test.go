package leader_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/leader"
)

func write(fence leader.Fence, value string, revision int64) leader.Write {
	return leader.Write{Fence: fence, Key: "/test/data/" + fence.Election, Value: []byte(value), Revision: revision}
}

func TestRivalsWinEachElectionOnce(t *testing.T) {
	client := connect(t, startEtcd(t))
	elections := names(1000)
	members := []*leader.Member{join(t, client, "a"), join(t, client, "b"), join(t, client, "b")}

	won := make([]int, len(members))
	var rivals sync.WaitGroup
	for i, member := range members {
		rivals.Go(func() {
			var err error
			if won[i], err = member.Claim(t.Context(), slices.Concat(elections[i*37:], elections[:i*37])); err != nil {
				t.Error(err)
			}
		})
	}
	rivals.Wait()

	if total := won[0] + won[1] + won[2]; total != len(elections) {
		t.Errorf("won %v, %d in all, want %d", won, total, len(elections))
	}

	for _, election := range elections {
		holders := 0
		for _, member := range members {
			if _, held := member.Fence(election); held {
				holders++
			}
		}
		if holders != 1 {
			t.Fatalf("%s has %d holders", election, holders)
		}
	}
}

func TestTermsRiseThroughResigningAndLeaving(t *testing.T) {
	client := connect(t, startEtcd(t))
	first, second := join(t, client, "first"), join(t, client, "second")
	free := func(member *leader.Member) func() bool {
		return func() bool { holder, _ := member.Holder("job"); return holder == 0 }
	}

	old := win(t, first, "job")
	if freed, err := first.Resign(t.Context(), old); freed != 1 || err != nil {
		t.Fatalf("resigned %d, %v", freed, err)
	}

	again := win(t, first, "job")
	if freed, err := first.Resign(t.Context(), old); freed != 0 || err != nil {
		t.Fatalf("an old fence resigned %d, %v", freed, err)
	}

	poll.Until(t, "the rival hears of the term", func() bool { _, term := second.Holder("job"); return term == again[0].Term })
	check(t, first.Leave(t.Context()))
	poll.Until(t, "the election is free", free(second))
	last := win(t, second, "job")

	if old[0].Term >= again[0].Term || again[0].Term >= last[0].Term {
		t.Errorf("terms %d, %d, %d do not rise", old[0].Term, again[0].Term, last[0].Term)
	}

	observer, err := leader.Observe(t.Context(), client, prefix, 0)
	check(t, err)
	read, err := client.Get(t.Context(), observer.Key("job"))
	check(t, err)

	if peer, term, _ := observer.Holder(read.Kvs[0]); peer.Name != "second" || term != last[0].Term {
		t.Errorf("an observer sees %v in term %d", peer, term)
	}
}

func TestOneRefusalDoesNotSinkTheBatch(t *testing.T) {
	client := connect(t, startEtcd(t))
	member := join(t, client, "a")

	var writes []leader.Write
	for _, fence := range win(t, member, names(200)...) {
		writes = append(writes, write(fence, strings.Repeat("x", 30_000), 0)) // 63 of these exceed a request
	}

	_, err := client.Delete(t.Context(), prefix+"elections/job-7")
	check(t, err)
	_, err = client.Put(t.Context(), writes[9].Key, "by hand")
	check(t, err)

	for i, result := range member.Write(t.Context(), writes) {
		want := map[int]error{7: leader.ErrFenced, 9: leader.ErrConflict}[i]
		if !errors.Is(result.Err, want) {
			t.Errorf("write %d: got %v, want %v", i, result.Err, want)
		}
	}

	stored, err := client.Get(t.Context(), "/test/data/", clientv3.WithPrefix(), clientv3.WithCountOnly())
	check(t, err)
	if _, held := member.Fence("job-7"); held || stored.Count != 199 {
		t.Errorf("job-7 held: %v; %d keys stored, want 199", held, stored.Count)
	}
}

func TestAWriteInDoubtLandsOnce(t *testing.T) {
	for _, order := range []string{"before the retry", "after the retry"} {
		t.Run(order, func(t *testing.T) {
			var trap trap
			client := connect(t, startEtcd(t), trap.option())
			member := join(t, client, "a")
			writes := []leader.Write{write(win(t, member, "job")[0], "value", 0)}

			trap.armed.Store(true)
			if result := member.Write(t.Context(), writes)[0]; result.Err == nil {
				t.Fatal("a trapped write succeeded")
			}

			if order == "before the retry" && !trap.deliver(t, client) {
				t.Fatal("the first attempt was refused")
			}
			result := member.Write(t.Context(), writes)[0]
			check(t, result.Err)
			if trap.deliver(t, client) {
				t.Error("the first attempt landed after the second")
			}

			stored, err := client.Get(t.Context(), writes[0].Key)
			check(t, err)
			if kv := stored.Kvs[0]; kv.Version != 1 || kv.ModRevision != result.Revision {
				t.Errorf("stored %v, but the result is %v", kv, result)
			}
		})
	}
}

func TestAWriteDeliveredAfterItsMemberIsRefused(t *testing.T) {
	var trap trap
	client := connect(t, startEtcd(t), trap.option())
	member := join(t, client, "a")
	fence := win(t, member, "job")[0]

	guarded := func(fence leader.Fence) bool {
		response, err := client.Txn(t.Context()).If(member.Guard(fence)...).Commit()
		check(t, err)
		return response.Succeeded
	}
	if !guarded(fence) || guarded(leader.Fence{Election: "never claimed"}) {
		t.Error("the guard must hold for a current fence, and only for that")
	}

	trap.armed.Store(true)
	member.Write(t.Context(), []leader.Write{write(fence, "stale", 0)})
	check(t, member.Leave(t.Context()))

	if trap.deliver(t, client) || guarded(fence) {
		t.Error("a write landed after its member was gone")
	}
}

func TestALateClaimIsReported(t *testing.T) {
	var trap trap
	client := connect(t, startEtcd(t), trap.option())
	member := join(t, client, "a")

	trap.armed.Store(true)
	if _, err := member.Claim(t.Context(), []string{"job"}); err == nil {
		t.Fatal("a trapped claim succeeded")
	}
	trap.deliver(t, client)

	for !slices.Contains(member.Changes().Elections, "job") {
		<-member.Changed()
	}
	if _, held := member.Fence("job"); !held {
		t.Error("the member does not know that it leads")
	}
}

func TestAStaleViewTakesNothingFromALiveMember(t *testing.T) {
	endpoints := startEtcd(t)
	deaf := muffler{method: pb.Watch_Watch_FullMethodName}
	stale := join(t, connect(t, endpoints, deaf.option()), "stale")

	deaf.on.Store(true)
	win(t, join(t, connect(t, endpoints), "unheard of"), "job")

	// The first refusal tells it the term, so that the second claim rests on the holder seeming dead.
	for range 2 {
		if won, err := stale.Claim(t.Context(), []string{"job"}); won != 0 || err != nil {
			t.Fatalf("won %d, %v", won, err)
		}
	}
}

func TestTheViewSurvivesAStalledWatchAndCompaction(t *testing.T) {
	endpoints := startEtcd(t)
	client := connect(t, endpoints)
	deaf := muffler{method: pb.Watch_Watch_FullMethodName}

	other := join(t, client, "other")
	win(t, other, "swept")
	member := join(t, connect(t, endpoints, deaf.option()), "a")
	member.Changes()

	deaf.on.Store(true)
	_, err := other.Sweep(t.Context(), []leader.Remnant{{Election: "swept"}})
	check(t, err)
	term := win(t, other, "new")[0].Term
	_, err = client.Compact(t.Context(), int64(term))
	check(t, err)
	deaf.on.Store(false)

	poll.Until(t, "the member catches up", func() bool { return slices.Equal(member.Elections(), []string{"new"}) })

	if changed := member.Changes().Elections; !slices.Contains(changed, "swept") || !slices.Contains(changed, "new") {
		t.Errorf("changed: %v", changed)
	}
}

func TestAMemberStops(t *testing.T) {
	for cause, do := range map[string]func(*testing.T, *clientv3.Client, leader.MemberID) error{
		"lease revoked": func(t *testing.T, client *clientv3.Client, id leader.MemberID) error {
			_, err := client.Revoke(t.Context(), clientv3.LeaseID(id))
			return err
		},
		"key deleted": func(t *testing.T, client *clientv3.Client, id leader.MemberID) error {
			_, err := client.Delete(t.Context(), prefix+"members/"+id.String())
			return err
		},
	} {
		t.Run(cause, func(t *testing.T) {
			client := connect(t, startEtcd(t))
			member := join(t, client, "a")
			fence := win(t, member, "job")[0]

			check(t, do(t, client, member.ID()))

			if result := member.Write(t.Context(), []leader.Write{write(fence, "stale", 0)})[0]; !errors.Is(result.Err, leader.ErrStopped) {
				t.Errorf("write: got %v, want ErrStopped", result.Err)
			}
			<-member.Done()
		})
	}
}

func TestAMemberOutlivesItsTTLOnlyWhileRenewalsAreAnswered(t *testing.T) {
	const ttl = 3 * time.Second

	endpoints := startEtcd(t)
	deaf := muffler{method: pb.Lease_LeaseKeepAlive_FullMethodName}
	client := connect(t, endpoints, deaf.option())

	member, err := leader.Join(t.Context(), client, leader.Config{Prefix: prefix, Name: "a", TTL: ttl})
	check(t, err)
	defer member.Abandon()

	select {
	case <-member.Done():
		t.Fatalf("stopped while etcd was answering: %v", member.Err())
	case <-time.After(ttl):
	}

	// etcd goes on renewing the lease, so only the member's own clock can stop it.
	deaf.on.Store(true)
	<-member.Done()

	if err := member.Err(); !errors.Is(err, leader.ErrStopped) || !strings.Contains(err.Error(), "in time") {
		t.Errorf("stopped because: %v", err)
	}
}

func TestAUserLimitedToThePrefix(t *testing.T) {
	endpoints := startEtcd(t)
	root, ctx := connect(t, endpoints), t.Context()
	must := func(_ any, err error) { t.Helper(); check(t, err) }

	for _, user := range []string{"root", "limited"} {
		must(root.UserAdd(ctx, user, "test"))
		must(root.RoleAdd(ctx, user))
		must(root.UserGrantRole(ctx, user, user))
	}
	must(root.RoleGrantPermission(ctx, "limited", "/test/", clientv3.GetPrefixRangeEnd("/test/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	must(root.AuthEnable(ctx))

	client := dial(t, clientv3.Config{Endpoints: endpoints, Username: "limited", Password: "test"})
	member, watcher := join(t, client, "a"), join(t, client, "b")
	fences := win(t, member, "job", "other")

	results := member.Write(ctx, []leader.Write{write(fences[0], "value", 0), write(fences[1], "value", 99)})
	if results[0].Err != nil || !errors.Is(results[1].Err, leader.ErrConflict) {
		t.Errorf("results: %v", results)
	}

	poll.Until(t, "the watch tells of the claims", func() bool { return len(watcher.Elections()) == 2 })
	must(member.Sweep(ctx, []leader.Remnant{{Election: "job", Key: "/test/data/job"}}))
	check(t, member.Leave(ctx))
}
