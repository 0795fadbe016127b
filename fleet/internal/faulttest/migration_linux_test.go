package faulttest

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
)

func TestKillInTheMiddleOfAMigration(t *testing.T) {
	const set = `
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata: {name: load}
spec:
  count: 30
  template:
    spec:
      ruleset: level-3
      interval: 50ms
      version: %d
      simulation: {migration: {rounds: 10, failPercent: 30, hangPercent: 20}}
`

	f := newFleet(t)
	wire, rollingBack := f.etcd.startProxy(), make(chan struct{})
	signal := sync.OnceFunc(func() { close(rollingBack) })

	// None of the victim's restores gets through, so it dies with its migrations half done in etcd.
	wire.intercept(func(request transaction) (*pb.TxnResponse, error) {
		for _, put := range request.puts(stateFolder) {
			if record, _ := store.DecodeRecord(put.Value); len(record.Members) > 0 && record.Members[0].World.RolledBack != 0 {
				signal()

				return nil, errLost
			}
		}

		return request.deliver()
	})

	survivor, victim := f.start("survivor"), f.start("victim", wire.flag(), shortLease)
	f.workload.count = 30
	f.run(fmt.Sprintf(set, 1), "apply", "-f", "-", "-f", levelThree(t))
	f.awaitAll("is ready", func(p *store.Pipeline) bool { return p.Status.Condition(pipeline.Ready).Status == "True" })
	f.settle(survivor, victim)

	f.run(fmt.Sprintf(set, 2), "apply", "-f", "-")
	receive(t, "a restore is due", rollingBack)
	victim.crash()

	f.settle(survivor)
	ended := f.awaitAll("has upgraded or rolled back, and caught up", func(p *store.Pipeline) bool {
		return (p.Status.World.Version == 2 || p.Status.World.RolledBack == 2) && p.Status.Condition(pipeline.Ready).Reason != "Lagging"
	})

	ends := map[string]int{}

	for name, status := range ended {
		world, ready := status.World, status.Condition(pipeline.Ready)
		ends[fmt.Sprintf("on %d, Ready %s, %s", world.Version, ready.Status, ready.Reason)]++

		if arrived := 400 + 80*status.Round; world.Delivered+world.Queue != arrived {
			t.Errorf("%s has delivered %d and queued %d of %d readings", name, world.Delivered, world.Queue, arrived)
		}
	}

	if len(ends) != 2 || ends["on 2, Ready True, Running"] == 0 || ends["on 1, Ready False, RolledBack"] == 0 {
		t.Errorf("the pipelines ended %v", ends)
	}

	if broken := f.record().broken; len(broken) > 0 {
		t.Errorf("etcd's history breaks a guarantee: %v", broken[0])
	}
}

func levelThree(t testing.TB) string {
	t.Helper()

	path, err := filepath.Abs("../../../examples/levels/level-3.yaml")
	must(t, err)

	return path
}
