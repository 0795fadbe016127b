package faulttest

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
)

func TestNodesGoOneThreeFiveTwo(t *testing.T) {
	const count = 1000

	f := newFleet(t)
	nodes := []*node{f.start("node-0")}
	f.apply(workload{count: count, interval: time.Second})
	before := f.settle(nodes...)

	for _, size := range []int{3, 5, 2} {
		staying := map[string]bool{}
		for _, n := range nodes[:min(size, len(nodes))] {
			staying[n.name] = true
		}

		for len(nodes) < size {
			nodes = append(nodes, f.start(fmt.Sprint("node-", len(nodes))))
		}

		for ; len(nodes) > size; nodes = nodes[:len(nodes)-1] {
			nodes[len(nodes)-1].stop()
		}

		after := f.settle(nodes...)

		for name, now := range after {
			if old := before[name]; staying[old.Leader] && staying[now.Leader] && now.Term != old.Term {
				t.Errorf("at %d nodes, %s went from %s to %s for no reason", size, name, old.Leader, now.Leader)
			}
		}

		for _, member := range f.members() {
			if even := count / float64(size); math.Abs(float64(member.Pipelines)-even) > 0.15*even {
				t.Errorf("%s leads %d pipelines, which is over 15%% from %.0f", member.Name, member.Pipelines, even)
			}
		}

		before = after
	}

	f.verify(nodes...)
}

// A gauge keeps the most that a node has asked of etcd at once.
type gauge struct {
	mutex              sync.Mutex
	inFlight, greatest int
}

func (g *gauge) add(claims int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()

	g.inFlight += claims
	g.greatest = max(g.greatest, g.inFlight)
}

// take returns the greatest since the last call.
func (g *gauge) take() (greatest int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()

	greatest, g.greatest = g.greatest, 0

	return greatest
}

func TestANodeOfThreeDiesAtTenThousandPipelines(t *testing.T) {
	const mostClaimsInFlight = 1024

	var claims gauge

	f := newFleet(t)
	wire := f.etcd.startProxy()

	// Each claim is slowed a little, so that all that the node is willing to send at once are seen together.
	wire.intercept(func(request transaction) (*pb.TxnResponse, error) {
		if size := len(request.puts(electionsFolder)); size > 0 {
			claims.add(size)
			time.Sleep(50 * time.Millisecond)
			claims.add(-size)
		}

		return request.deliver()
	})

	a, b, victim := f.start("a", wire.flag(), usualLease), f.start("b", usualLease), f.start("victim", usualLease)
	members := f.members()

	f.apply(workload{count: 10_000, interval: 5 * time.Second})
	before := f.settle(a, b, victim)
	claims.take()
	victim.crash()

	for name, now := range f.settle(a, b) {
		if old := before[name]; old.Leader != victim.name && now.Term != old.Term {
			t.Fatalf("%s of the survivor %s went from term %d to %d", name, old.Leader, old.Term, now.Term)
		}
	}

	if now := f.members(); !slices.EqualFunc(now, members[:2], func(x, y store.Node) bool { return x.Member == y.Member }) {
		t.Errorf("the members went from %v to %v, want the survivors to keep their leases", members, now)
	}

	// Its share of the takeover is some 1,670 pipelines.
	if greatest := claims.take(); greatest == 0 || greatest > mostClaimsInFlight {
		t.Errorf("a survivor had %d claims in flight, want 1 to %d", greatest, mostClaimsInFlight)
	}

	f.verify(a, b)
}

func TestHalfThePipelinesAreDeleted(t *testing.T) {
	f := newFleet(t)
	a, b := f.start("a"), f.start("b")
	f.begin(workload{count: 40, interval: 100 * time.Millisecond}, a, b)
	f.awaitProgress()
	before := f.freeze(a, b)

	f.apply(workload{count: 20, interval: time.Hour})

	poll.UntilNil(t, "their series, elections and state are gone", func() error {
		exported := len(a.scrape().pipelines) + len(b.scrape().pipelines)
		elections, states := f.keysIn(electionsFolder), f.keysIn(stateFolder)

		return expect(exported == 20 && elections == 20 && states == 20, "there are %d, %d and %d", exported, elections, states)
	})

	// What was counted under these names was the work of other pipelines.
	for i := 20; i < 40; i++ {
		delete(a.counted, fmt.Sprint("load-", i))
		delete(b.counted, fmt.Sprint("load-", i))
	}

	f.apply(workload{count: 40, interval: time.Hour})
	after := f.settle(a, b)

	for i := range 40 {
		name := fmt.Sprint("load-", i)

		want := before[name].Round
		if i >= 20 {
			want = 1
		}

		if before[name].Round < 2 || after[name].Round != want {
			t.Errorf("%s went from round %d to %d, want %d", name, before[name].Round, after[name].Round, want)
		}
	}

	f.verify(a, b)
}

func TestARuleFailsOrARulesetIsMissing(t *testing.T) {
	documents := func(name, when, do string) string {
		return fmt.Sprintf(`
{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: %[1]s}, spec: {rules: [{name: faulty, when: %q, do: %q}]}}
---
{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: %[1]s}, spec: {ruleset: %[1]s, interval: 100ms}}`, name, when, do)
	}

	f := newFleet(t)
	only := f.start("only")
	f.begin(smallWorkload(), only)

	f.run(documents("divides", "10 / pipeline.workers > 1", "start()"), "apply", "-f", "-")
	f.run(documents("shrinks", "true", "scale(pipeline.workers - 1)"), "apply", "-f", "-")
	f.run(documents("orphan", "pipeline.workers == 0", "scale(1)"), "apply", "-f", "-")
	f.etcd.do(clientv3.OpDelete(f.prefix + "_documents/rulesets/orphan"))

	reasons := map[string]string{"divides": "division by zero", "shrinks": "scale(-1)", "orphan": `ruleset "orphan" is missing`}

	awaitStalled := func(want map[string]string) {
		poll.UntilNil(t, fmt.Sprint(len(want), " pipelines are stalled"), func() error {
			for _, p := range f.get() {
				stalled, reason := p.Status.Condition(pipeline.Stalled), want[p.Metadata.Name]
				if (stalled.Status == "True") != (reason != "") || !strings.Contains(stalled.Message, reason) {
					return fmt.Errorf("%s has %+v, want %q", p.Metadata.Name, stalled, reason)
				}
			}

			stalled := only.scrape().health["watchbill_node_pipelines_stalled"]

			return expect(int(stalled) == len(want), "the node reports %v", stalled)
		})
	}

	awaitStalled(reasons)
	f.awaitProgress()

	for name := range reasons {
		f.run(documents(name, "pipeline.workers == 0", "scale(1)"), "apply", "-f", "-")
	}

	awaitStalled(nil)

	for name := range reasons {
		f.run("", "delete", "pipeline", name)
	}

	f.verify(only)
}

func TestOnlyTheOverloadedPipelineLags(t *testing.T) {
	const costly = "[1,2,3,4,5,6,7,8,9,10].exists(a, [1,2,3,4,5,6,7,8,9,10].exists(b, a * b + pipeline.queue < 0))"

	documents := "{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: hog}, spec: {ruleset: costly, interval: 1ms}}\n---\n" +
		"{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: costly}, spec: {rules: ["
	for i := range 500 {
		documents += fmt.Sprintf("{name: r%d, when: %q, do: start()},", i, costly)
	}

	f := newFleet(t)
	only := f.start("only")
	f.begin(smallWorkload(), only)
	f.run(documents+"]}}", "apply", "-f", "-")

	only.awaitLog("example=hog")
	poll.UntilNil(t, "status to show one pipeline lagging", func() error {
		var summary store.Summary

		must(t, json.Unmarshal([]byte(f.run("", "status", "-o", "json")), &summary))

		return expect(summary.Lagging == 1 && summary.MaxLagSeconds > 5 && summary.Ready == 30, "it shows %+v", summary)
	})

	only.stop()
	f.run("", "delete", "pipeline", "hog")
	f.verify(f.start("next"))
}
