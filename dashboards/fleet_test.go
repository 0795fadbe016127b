package dashboards_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/watchbill/watchbill/fleet"
	"github.com/watchbill/watchbill/fleet/embedded"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/metrics"
)

const (
	patience    = 2 * time.Minute
	perRuleset  = 20
	fleetSize   = 3 * perRuleset
	roundLength = 15 * time.Second
)

// A liveFleet is real nodes on a real etcd, whose rounds the test runs in
// lockstep so that a slow machine changes no count.
type liveFleet struct {
	t       *testing.T
	store   *store.Store
	start   time.Time
	now     time.Time
	running []*liveNode
}

type liveNode struct {
	*fleet.Node

	server *httptest.Server
}

func newLiveFleet(t *testing.T) *liveFleet {
	etcd, err := embedded.Start(t.Context(), embedded.Config{NoFsync: true})
	must(t, err)
	t.Cleanup(func() { must(t, etcd.Close()) })

	client, err := clientv3.New(clientv3.Config{Endpoints: etcd.Endpoints(), Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { client.Close() })

	f := &liveFleet{t: t, start: time.Now()}
	f.store, err = store.New(client, store.DefaultPrefix)
	must(t, err)

	return f
}

func must(tb testing.TB, err error) {
	tb.Helper()

	if err != nil {
		tb.Fatal(err)
	}
}

// serve returns a node that can be scraped, but has not joined.
func (f *liveFleet) serve(name string) *liveNode {
	node, err := fleet.NewNode(f.store, fleet.Config{Name: name, LeaseTTL: 5 * time.Second, Labels: metrics.DefaultSelection(), Lockstep: f.start})
	must(f.t, err)

	server := httptest.NewServer(node.Handler())
	f.t.Cleanup(server.Close)

	return &liveNode{Node: node, server: server}
}

func (f *liveFleet) join(node *liveNode) {
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)

	go func() { done <- node.Run(ctx) }()

	f.t.Cleanup(func() {
		stop()
		must(f.t, <-done)
	})

	f.running = append(f.running, node)
}

func (f *liveFleet) crashOne() {
	f.running[0].Abort()
	f.running[0].server.Close()
	f.running = f.running[1:]
}

// applySets gives each built-in ruleset a copy of the default set that never ends.
func (f *liveFleet) applySets() {
	var docs spec.Documents

	for _, ruleset := range spec.BuiltinNames() {
		set := spec.DefaultSet()
		set.Metadata.Name, set.Spec.Count = ruleset, perRuleset
		set.Spec.Template.Spec.Ruleset, set.Spec.Template.Spec.Simulation.Rounds = ruleset, 0
		docs.Sets = append(docs.Sets, set)
	}

	_, err := f.store.Apply(f.t.Context(), &docs, store.Options{})
	must(f.t, err)
}

// runTo returns once the running nodes share all pipelines and have run the round.
func (f *liveFleet) runTo(round int) {
	f.now = f.start.Add(time.Duration(round) * roundLength)

	eventually(f.t, func() error {
		held := 0

		for _, node := range f.running {
			progress, err := node.Advance(f.t.Context(), f.now)
			if err != nil || !progress.Settled || progress.Members != len(f.running) {
				return fmt.Errorf("a node stands at %+v: %w", progress, err)
			}

			held += progress.Held
		}

		if held != fleetSize {
			return fmt.Errorf("%d pipelines are held", held)
		}

		return nil
	})
}

func (f *liveFleet) pipelines(query store.Query) (all []store.Pipeline) {
	query.Now = f.now

	for p, err := range f.store.Pipelines(f.t.Context(), query) {
		must(f.t, err)

		all = append(all, p)
	}

	return all
}

func eventually(t *testing.T, check func() error) {
	t.Helper()

	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}

		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
