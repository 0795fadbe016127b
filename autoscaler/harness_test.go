package autoscaler_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// gap stands for a sync at which the metric has no value.
const gap = -1

// hpa returns a manifest with these lines in its spec.
func hpa(lines ...string) string {
	return "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: web}\n" + specOf(lines)
}

func scaledObject(lines ...string) string {
	return "apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: web}\n" + specOf(lines)
}

func specOf(lines []string) string {
	return "spec:\n  scaleTargetRef: {kind: Deployment, name: web}\n  " + strings.Join(lines, "\n  ") + "\n"
}

// tenPerReplica is an HPA's one metric.
const tenPerReplica = "metrics: [{type: External, external: {metric: {name: load}, target: {type: AverageValue, averageValue: 10}}}]"

// trigger is a ScaledObject's one trigger, with a threshold of 10 and more metadata.
func trigger(metadata string) string {
	return "triggers: [{type: prometheus, metadata: {query: sum(load), threshold: '10', " + metadata + "}}]"
}

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers: [{name: app, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
`

func must(t testing.TB, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

func parse(t testing.TB, manifest string) *autoscaler.Autoscaler {
	t.Helper()

	manifests, err := autoscaler.Load(strings.NewReader(manifest), "-")
	must(t, err)
	must(t, manifests.Err())

	return manifests.Autoscalers[0]
}

func annotated(manifest, key, value string) string {
	return strings.Replace(manifest, "{name: web}", fmt.Sprintf("{name: web, annotations: {%s: %q}}", key, value), 1)
}

func expectRefusal(t *testing.T, manifest, want string) {
	t.Helper()

	manifests, err := autoscaler.Load(strings.NewReader(manifest), "-")
	must(t, err)

	if err := manifests.Err(); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v; want a refusal with %q", err, want)
	}
}

func compile(t testing.TB, manifest string, options autoscaler.Options) *controller.Ruleset {
	t.Helper()

	translation := autoscaler.Translate(parse(t, manifest), options)

	ruleset, err := translation.Ruleset.Compile()
	must(t, err)

	return ruleset
}

func times(n int, value float64) []float64 { return slices.Repeat([]float64{value}, n) }

// A replay is a manifest, and the value of its first metric at each sync.
type replay struct {
	manifest string
	replicas int64
	values   []float64
	// others has the constant value of each further metric.
	others        []float64
	sync, startup time.Duration
}

func (r replay) document() *spec.Pipeline {
	load := &spec.Trace{}

	for at, value := range r.values {
		if load.Values = append(load.Values, max(0, value*1000)); value == gap {
			load.Missing = append(load.Missing, spec.Span{From: int64(at), To: int64(at)})
		}
	}

	doc := &spec.Pipeline{Spec: spec.DefaultPipelineSpec()}
	doc.Spec.Simulation = spec.Simulation{
		Rounds: int64(len(r.values)), RoundLength: spec.Duration(cmp.Or(r.sync, autoscaler.DefaultSyncPeriod)), Startup: spec.Duration(r.startup),
		Initial: spec.Initial{Workers: &r.replicas}, Arrivals: 1, PerWorker: 1, QueueLimit: new(int64),
		Load: spec.LoadShape{Trace: load}, CurrentArrivals: true,
	}

	for _, value := range r.others {
		doc.Spec.Simulation.Signals = append(doc.Spec.Simulation.Signals, spec.Trace{Values: []float64{value * 1000}})
	}

	return doc
}

func (r replay) run(t *testing.T) ([]int64, []autoscaler.Limit) {
	t.Helper()

	return run(t, r.document(), compile(t, r.manifest, autoscaler.Options{SyncPeriod: r.sync}))
}

// run returns the replicas after each sync, and what bound them.
func run(t *testing.T, doc *spec.Pipeline, ruleset *controller.Ruleset) (replicas []int64, limits []autoscaler.Limit) {
	t.Helper()

	var outcome pipeline.Outcome

	for p, limitOf := pipeline.New(doc, ruleset), autoscaler.Limits(ruleset); !p.Done(); {
		must(t, p.Step(&outcome))
		replicas, limits = append(replicas, p.Workers()), append(limits, limitOf(&outcome.Decision))
	}

	return replicas, limits
}

// expect compares a series with its runs, written as "0 x4, 1, 4".
func expect[T comparable](t *testing.T, series []T, want string) {
	t.Helper()

	var runs []string

	for from, to := 0, 1; from < len(series); to++ {
		if to == len(series) || series[to] != series[from] {
			runs, from = append(runs, strings.TrimSuffix(fmt.Sprintf("%v x%d", series[from], to-from), " x1")), to
		}
	}

	if got := strings.Join(runs, ", "); got != want {
		t.Errorf("got %s; want %s", got, want)
	}
}
