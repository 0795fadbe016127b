package dashboards_test

import (
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/watchbill/watchbill/fleet/live"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/metrics"
)

const (
	perRuleset  = 20
	fleetSize   = 3 * perRuleset
	roundLength = 15 * time.Second
)

// A liveFleet is real nodes on a real etcd, whose rounds the test runs in
// lockstep so that a slow machine changes no count.
type liveFleet struct {
	*live.Fleet

	t     *testing.T
	start time.Time
}

func newLiveFleet(t *testing.T) *liveFleet {
	etcd, err := embedded.Start(t.Context(), embedded.Config{NoFsync: true})
	must(t, err)
	t.Cleanup(func() { must(t, etcd.Close()) })

	f := &liveFleet{t: t, start: time.Now()}
	f.Fleet, err = live.New(live.Config{
		Etcd:   clientv3.Config{Endpoints: etcd.Endpoints(), Logger: zap.NewNop()},
		Prefix: store.DefaultPrefix, LeaseTTL: time.Hour, Labels: metrics.DefaultSelection(), Start: f.start,
	})
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })

	return f
}

func must(tb testing.TB, err error) {
	tb.Helper()

	if err != nil {
		tb.Fatal(err)
	}
}

// setUnder returns a copy of the default set that never ends, named for its ruleset.
func setUnder(ruleset string) spec.PipelineSet {
	set := spec.DefaultSet()
	set.Metadata.Name, set.Spec.Count = ruleset, perRuleset
	set.Spec.Template.Spec.Ruleset, set.Spec.Template.Spec.Simulation.Rounds = ruleset, 0

	return set
}

// startCanary moves half of the set six to the ruleset five, and exports its queues and its lack of a quota.
func (f *liveFleet) startCanary() {
	set := setUnder("six")
	set.Spec.Canary = &spec.Canary{Ruleset: "five", Percent: 50}
	set.Spec.Template.Spec.Export = []spec.ExportedField{"pipeline.queue", "environment.freeWorkers"}

	_, err := f.Store.Apply(f.t.Context(), &spec.Documents{Sets: []spec.PipelineSet{set}}, store.Options{})
	must(f.t, err)
}

// addEnvironment adds four members, which ask for 16 workers of a quota of 10, and offer 320 items to a target that takes 640.
func (f *liveFleet) addEnvironment() {
	docs, err := spec.Parse("environment", []byte(`
{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: db}, spec: {workerQuota: 10, capacity: 640}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: writers}, spec: {count: 4, template: {spec: {
  ruleset: six, environment: db, workers: 4, simulation: {arrivals: 80, perWorker: 40},
  export: [pipeline.queue, pipeline.pending, environment.freeWorkers, target.load, target.connections]}}}}`))
	must(f.t, err)

	_, err = f.Store.Apply(f.t.Context(), docs, store.Options{})
	must(f.t, err)

	f.Pipelines += docs.Len()
}

// applySets gives each built-in ruleset a set.
func (f *liveFleet) applySets() {
	var docs spec.Documents

	for _, ruleset := range spec.BuiltinNames() {
		docs.Sets = append(docs.Sets, setUnder(ruleset))
	}

	_, err := f.Store.Apply(f.t.Context(), &docs, store.Options{})
	must(f.t, err)

	f.Pipelines = fleetSize
}

func (f *liveFleet) pipelines(query store.Query) (all []store.Pipeline) {
	query.Now = f.Now

	for p, err := range f.Store.Pipelines(f.t.Context(), query) {
		must(f.t, err)

		all = append(all, p)
	}

	return all
}
