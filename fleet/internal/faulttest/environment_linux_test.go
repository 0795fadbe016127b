package faulttest

import (
	"errors"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/store"
)

func TestTheCheckerFailsOnAWrongRoundOfAnEnvironment(t *testing.T) {
	f := newFleet(t)
	only := f.start("only")

	w := workload{count: 1, interval: 20 * time.Millisecond, sharing: smallSharing()}
	f.begin(w, only)

	w.early, w.late, w.quota = 3, 7, 45
	f.begin(w, only)
	f.verify(only)

	kv := f.etcd.do(clientv3.OpGet(f.prefix+stateFolder+"environment:"+changingEnvironment, clientv3.WithPrefix())).Get().Kvs[0]

	for name, doctor := range map[string]func(*store.Record){
		"nothing":            func(*store.Record) {},
		"an item too many":   func(r *store.Record) { r.Members[2].World.Queue++ },
		"a grant too many":   func(r *store.Record) { r.Members[0].World.Workers++ },
		"a lost member":      func(r *store.Record) { r.Members = r.Members[1:] },
		"a wrong overload":   func(r *store.Record) { r.Shared.OverloadedRounds-- },
		"an earlier version": func(r *store.Record) { r.Observed.Generation-- },
	} {
		record, err := store.DecodeRecord(kv.Value)
		must(t, err)

		if record.Shared.OverloadedRounds == 0 || record.Members[3].World.Delivered == 0 {
			t.Fatalf("the target was never overloaded, or nothing was fed: %+v", record)
		}

		doctor(&record)
		f.history.broken = nil
		f.etcd.do(clientv3.OpPut(string(kv.Key), string(record.Encode())))

		if found := errors.Join(f.record().broken...); errors.Is(found, errTotals) == (name == "nothing") {
			t.Errorf("with %s the checker found %v", name, found)
		}
	}
}

func TestAnEnvironmentOfAThousandMembersMovesWhole(t *testing.T) {
	f := newFleet(t)
	nodes := map[string]*node{"a": f.start("a", usualLease), "b": f.start("b", usualLease)}

	w := workload{count: 1, interval: 200 * time.Millisecond, sharing: sharing{steady: store.MaxMembers - 1}}
	holder := f.begin(w, nodes["a"], nodes["b"])["archive"].Leader

	nodes[holder].crash()
	delete(nodes, holder)

	for _, survivor := range nodes {
		f.settle(survivor)
		f.awaitProgress()
		f.verify(survivor)
	}
}
