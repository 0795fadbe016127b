package fleet_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet"
	"github.com/watchbill/watchbill/fleet/live"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/metrics"
)

const interval = 15 * time.Second

func TestMain(m *testing.M) {
	if os.Getenv(etcdChild) != "" {
		serveEtcd()
		return
	}

	goleak.VerifyTestMain(m)
}

func check(t testing.TB, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

// A testFleet is nodes in lockstep on an etcd of their own.
type testFleet struct {
	*live.Fleet

	t         testing.TB
	endpoints []string
	start     time.Time
}

func newFleet(t *testing.T) *testFleet {
	t.Parallel()

	return fleetOn(t, startEtcd(t, embedded.Config{NoFsync: true, Retention: -1}), store.DefaultPrefix)
}

func startEtcd(t testing.TB, config embedded.Config) (endpoints []string) {
	server, err := embedded.Start(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { server.Close() })

	return server.Endpoints()
}

func connect(t testing.TB, endpoints []string, options ...grpc.DialOption) *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, DialOptions: options, Logger: zap.NewNop()})
	check(t, err)
	t.Cleanup(func() { client.Close() })

	return client
}

func fleetOn(t testing.TB, endpoints []string, prefix string) *testFleet {
	start := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

	// The lease is one that no load can make run out. A test ends it by revoking it.
	nodes, err := live.New(live.Config{
		Etcd:   clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()},
		Prefix: prefix, LeaseTTL: 5 * time.Minute, Labels: metrics.DefaultSelection(), Start: start,
	})
	check(t, err)
	t.Cleanup(func() { nodes.Close() })
	nodes.Now = start.Add(-interval)

	return &testFleet{Fleet: nodes, t: t, endpoints: endpoints, start: start}
}

func (f *testFleet) apply(documents ...string) *spec.Documents {
	f.t.Helper()

	parsed, err := spec.Parse("test.yaml", []byte(strings.Join(documents, "\n---\n")))
	check(f.t, err)
	_, err = f.Store.Apply(f.t.Context(), parsed, store.Options{})
	check(f.t, err)

	return parsed
}

// referenceSpec is the reference pipeline's, with more keys if given.
func referenceSpec(ruleset string, rounds int, more ...string) string {
	return fmt.Sprintf("{ruleset: %s, simulation: {rounds: %d, maintenance: [{from: 10, to: 59}]}, %s}", ruleset, rounds, strings.Join(more, ", "))
}

func pipelineOf(name, spec string) string {
	return fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: %s}, spec: %s}", name, spec)
}

func setOf(count int, spec string) string {
	return fmt.Sprintf(`{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: set}, spec: {count: %d, seed: 1,
		spread: {region: [north, south, east, west]}, vary: {arrivals: {min: 60, max: 120}, maintenanceShift: {min: 0, max: 15}},
		template: {spec: %s}}}`, count, spec)
}

func rulesetOf(name, spec string) string {
	return fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: %s}, spec: %s}", name, spec)
}

// A testNode is a running node and its log.
type testNode struct {
	*live.Node

	log *syncBuffer
}

type syncBuffer struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()

	return b.text.Write(data)
}

func (b *syncBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()

	return b.text.String()
}

func (f *testFleet) add(names ...string) (last *testNode) {
	for _, name := range names {
		last = f.addWith(f.NodeConfig(name))
	}

	return last
}

func (f *testFleet) addWith(config fleet.Config, options ...grpc.DialOption) *testNode {
	f.t.Helper()

	log := new(syncBuffer)
	config.Logger = slog.New(slog.NewTextHandler(log, nil))

	node, err := f.NewNode(config, options...)
	check(f.t, err)
	f.Join(node)

	f.t.Cleanup(func() {
		if f.t.Failed() {
			f.t.Logf("log of %s:\n%s", config.Name, log)
		}
	})

	return &testNode{node, log}
}

// crash stops a node dead, and ends its lease as time would.
func (f *testFleet) crash(node *live.Node) {
	node.Kill()
	f.revoke(node.Name)
}

func (f *testFleet) revoke(name string) {
	check(f.t, f.Revoke(f.t.Context(), name))
}

// advance tells every live node the time, and reports whether they share so many pipelines and are up to date.
func (f *testFleet) advance(pipelines int) bool {
	f.Pipelines = pipelines

	return f.Try(f.t.Context())
}

func (f *testFleet) settle(pipelines int) {
	f.t.Helper()

	f.Pipelines = pipelines
	check(f.t, f.Settle(f.t.Context()))
}

// runTo moves the clock a round at a time until so many rounds are done.
func (f *testFleet) runTo(rounds, pipelines int) {
	f.t.Helper()
	f.settle(pipelines)

	for last := f.start.Add(time.Duration(rounds-1) * interval); f.Now.Before(last); {
		f.Now = f.Now.Add(interval)
		f.settle(pipelines)
	}
}

func (f *testFleet) statuses() map[string]store.Status {
	f.t.Helper()

	statuses := map[string]store.Status{}
	for p, err := range f.Store.Pipelines(f.t.Context(), store.Query{Now: f.Now}) {
		check(f.t, err)
		statuses[p.Metadata.Name] = p.Status
	}

	return statuses
}

func (f *testFleet) totals() (totals pipeline.Totals) {
	for _, status := range f.statuses() {
		totals.Add(status.Totals)
	}

	return totals
}

func (f *testFleet) keys(folder string) int {
	response, err := f.Client.Get(f.t.Context(), f.Prefix+folder, clientv3.WithPrefix(), clientv3.WithCountOnly())
	check(f.t, err)

	return int(response.Count)
}

// membersOf returns the pipelines of a set under a built-in ruleset, before round 0.
func membersOf(t testing.TB, set *spec.PipelineSet) ([]*pipeline.Pipeline, *controller.Ruleset) {
	ruleset, err := spec.BuiltinRulesets()[slices.Index(spec.BuiltinNames(), set.Spec.Template.Spec.Ruleset)].Compile()
	check(t, err)

	pipelines := make([]*pipeline.Pipeline, set.Spec.Count)
	for i := range pipelines {
		member := set.Member(i)
		pipelines[i] = pipeline.New(&member, ruleset)
	}

	return pipelines, ruleset
}

// inMemory returns a set's totals with no fleet at all.
func inMemory(t testing.TB, set *spec.PipelineSet, rounds int) (totals pipeline.Totals) {
	var outcome pipeline.Outcome
	pipelines, _ := membersOf(t, set)

	for _, p := range pipelines {
		for range rounds {
			check(t, p.Step(&outcome))
		}
		totals.Add(p.Totals())
	}

	return totals
}

func (n *testNode) get(path string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	n.Handler().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))

	return recorder
}

// sum scrapes the node, and adds up the series whose text starts so.
func (n *testNode) sum(start string) (sum int64, series int) {
	for line := range strings.Lines(n.get("/metrics").Body.String()) {
		if strings.HasPrefix(line, start) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			sum, series = sum+int64(value), series+1
		}
	}

	return sum, series
}

func sumOver(nodes []*live.Node, start string) (sum int64, series int) {
	for _, node := range nodes {
		value, count := (&testNode{Node: node}).sum(start)
		sum, series = sum+value, series+count
	}

	return sum, series
}
