package faulttest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	product "github.com/watchbill/watchbill/fleet"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/metrics"
)

func TestKill(t *testing.T) {
	f := newFleet(t)
	a, b := f.start("a"), f.start("b")
	f.begin(smallWorkload(), a, b)

	// A busy machine can only lengthen a takeover, so the fastest of several is the fleet's own time.
	const limit, attempts = shortTTL + 2*time.Second, 6

	fastest := patience

	for attempt := 0; fastest > limit && attempt < attempts; attempt++ {
		victim := f.start("victim", shortLease)
		f.settle(a, b, victim)
		victim.crash()

		killed := time.Now()

		f.awaitAll("is led by a survivor", func(p *store.Pipeline) bool { return p.Status.Leader == "a" || p.Status.Leader == "b" })
		fastest = min(fastest, time.Since(killed))
	}

	if t.Logf("the takeover took %v", fastest); fastest > limit {
		t.Errorf("the fastest of %d takeovers took %v, want at most %v", attempts, fastest, limit)
	}

	f.verify(a, b)
}

func TestKillInTheMiddleOfABackoff(t *testing.T) {
	const reference = `
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata: {name: load}
spec:
  count: 1
  template:
    spec:
      ruleset: five-backoff
      interval: 50ms
      simulation: {rounds: 80, maintenance: [{from: 10, to: 59}]}
`

	f := newFleet(t)
	wire, backingOff := f.etcd.startProxy(), make(chan struct{})
	signal := sync.OnceFunc(func() { close(backingOff) })

	// No commit of the third restart gets through, so the node dies with its patience doubled in etcd.
	wire.intercept(func(request transaction) (*pb.TxnResponse, error) {
		for _, put := range request.puts(stateFolder) {
			if record, _ := store.DecodeRecord(put.Value); len(record.Members) > 0 && record.Members[0].Totals.Restarts == 3 {
				signal()

				return nil, errLost
			}
		}

		return request.deliver()
	})

	victim := f.start("victim", wire.flag(), shortLease)
	f.workload.count = 1
	f.run(reference, "apply", "-f", "-")
	receive(t, "the third restart is due", backingOff)
	victim.crash()

	successor := f.start("successor")
	totals := f.awaitAll("has finished", func(p *store.Pipeline) bool { return p.Status.Round == 80 })["load-0"].Totals

	if totals.Actions != 22 || totals.Restarts != 3 {
		t.Errorf("the totals are %+v, want 22 actions and 3 restarts", totals)
	}

	f.check(reference, successor)
}

func TestTerminate(t *testing.T) {
	f := newFleet(t)
	stays, leaves := f.start("stays"), f.start("leaves")
	f.begin(smallWorkload(), stays, leaves)

	// Its lease would last an hour.
	leaves.stop()

	if members := f.members(); len(members) != 1 {
		t.Errorf("after the node has exited the members are %v", members)
	}

	f.verify(stays)

	for _, n := range f.nodes {
		if log := n.log(); strings.Contains(log, "level=WARN") || strings.Contains(log, "level=ERROR") || strings.Count(log, "\n") > 5 {
			t.Errorf("all was well, but %s logged:\n%s", n.name, log)
		}
	}
}

func TestPause(t *testing.T) {
	for name, paused := range map[string]int{"one node": 1, "all nodes": 3} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			nodes := []*node{f.start("a", shortLease), f.start("b", shortLease), f.start("c", shortLease)}
			f.begin(smallWorkload(), nodes...)

			for _, n := range nodes[:paused] {
				n.signal(syscall.SIGSTOP)
			}

			resumeAt := time.Now().Add(2 * shortTTL)

			if f.awaitMembers([]string{"a", "b", "c"}[paused:]...); paused < len(nodes) {
				f.settle(nodes[paused:]...)
				f.awaitProgress()
			}

			time.Sleep(time.Until(resumeAt))

			for _, n := range nodes[:paused] {
				n.signal(syscall.SIGCONT)
			}

			f.awaitProgress()
			f.verify(nodes...)
		})
	}
}

func TestTwoNodesWithOneName(t *testing.T) {
	f := newFleet(t)
	first, second := f.start("twin"), f.start("twin")
	f.begin(smallWorkload(), first, second)

	first.awaitLog("another member has this node's name")

	if len(first.last) == 0 || len(second.last) == 0 {
		t.Errorf("the twins lead %d and %d pipelines, want a share each", len(first.last), len(second.last))
	}

	first.stop()

	third := f.start("twin")
	f.awaitProgress()
	f.verify(second, third)
}

func TestClocksThatDiffer(t *testing.T) {
	const skew = 2 * time.Second

	f := newFleet(t)
	ahead := f.startSkewed("ahead", skew)
	f.begin(smallWorkload(), ahead)

	// They are handed rounds that by their own clocks are not yet due.
	punctual, behind := f.start("punctual"), f.startSkewed("behind", -skew)
	f.settle(ahead, punctual, behind)
	f.awaitProgress()

	// The counters are exact only if a dead node's lease outlasts the difference between the clocks.
	ahead.crash()
	time.Sleep(2 * skew)
	f.revoke("ahead")
	f.awaitProgress()
	f.verify(punctual, behind)
}

// startSkewed runs a node whose clock is off. The command has no flag for that, so the test binary plays it.
func (f *fleet) startSkewed(name string, skew time.Duration) *node {
	f.t.Helper()

	self, err := os.Executable()
	must(f.t, err)

	address := reserveAddress(f.t)

	return f.adopt(name, address, newCommand(f.t, []string{roleVariable + "=skewed-node"}, self, name, address, f.etcd.members[0].endpoint, skew.String()))
}

func skewedNodeMain() int {
	name, address, endpoint := os.Args[1], os.Args[2], os.Args[3]

	skew, errSkew := time.ParseDuration(os.Args[4])
	client, errClient := clientv3.NewFromURL(endpoint)
	stored, errStore := store.New(client, store.DefaultPrefix)
	node, errNode := product.NewNode(stored, product.Config{
		Name: name, LeaseTTL: time.Hour, Labels: metrics.DefaultSelection(),
		Now: func() time.Time { return time.Now().Add(skew) },
	})

	err := errors.Join(errSkew, errClient, errStore, errNode)
	if err == nil {
		go http.ListenAndServe(address, node.Handler()) //nolint:errcheck // The test notices a node that does not answer.

		err = node.Run(context.Background())
	}

	fmt.Println(err)

	return 1
}
