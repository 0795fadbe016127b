package backtest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/internal/promapi"
)

const step = 15 * time.Second

var start = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// hpa returns a manifest with a target of 10 per pod on an external metric, and more lines of its spec.
func hpa(name string, more ...string) string {
	return fmt.Sprintf(`apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %s}
spec:
  scaleTargetRef: {kind: Deployment, name: %[1]s}
  maxReplicas: 100
  metrics: [{type: External, external: {metric: {name: requests}, target: {type: AverageValue, averageValue: "10"}}}]
  %s
---
`, name, strings.Join(more, "\n  "))
}

// instant lets the replicas follow the metric at once, either way.
const instant = "behavior: {scaleUp: {policies: [{type: Pods, value: 100, periodSeconds: 15}]}, scaleDown: {stabilizationWindowSeconds: 0}}"

func scaledObject(triggers string, more ...string) string {
	return fmt.Sprintf(`apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: worker}
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: 1
  triggers: [%s]
  %s
---
`, triggers, strings.Join(more, "\n  "))
}

func trigger(query, threshold, more string) string {
	return fmt.Sprintf(`{type: prometheus, metadata: {serverAddress: "http://prometheus", query: %q, threshold: %q%s}}`, query, threshold, more)
}

// csv writes a row per step, and none for NaN.
func csv(tb testing.TB, values []float64) string {
	tb.Helper()

	text := []byte("timestamp,value\n")

	for i, value := range values {
		if !math.IsNaN(value) {
			text = fmt.Appendf(text, "%d,%v\n", start.Add(time.Duration(i)*step).Unix(), value)
		}
	}

	path := filepath.Join(tb.TempDir(), "values.csv")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		tb.Fatal(err)
	}

	return path
}

func held(value float64, steps int) []float64 { return slices.Repeat([]float64{value}, steps) }

func filesOf(tb testing.TB, demand, recorded []float64) *workload.Files {
	tb.Helper()

	options := workload.FileOptions{Loads: []string{csv(tb, demand)}, Step: step}
	if recorded != nil {
		options.Replicas = csv(tb, recorded)
	}

	files, err := workload.ReadFiles(options)
	if err != nil {
		tb.Fatal(err)
	}

	return files
}

func parse(tb testing.TB, text string) *autoscaler.Manifests {
	tb.Helper()

	manifests, err := autoscaler.Load(strings.NewReader(text), "-")
	if err != nil {
		tb.Fatal(err)
	}

	return manifests
}

func run(tb testing.TB, manifests string, source backtest.Source, options backtest.Options) *backtest.Backtest {
	tb.Helper()

	if options.SyncPeriod == 0 {
		options.SyncPeriod = step
	}

	b, err := backtest.Run(tb.Context(), source, parse(tb, manifests), options)
	if err != nil {
		tb.Fatal(err)
	}

	return b
}

func replicasOf(r *backtest.Result) (replicas, ready []int32) {
	for _, sync := range r.Trace {
		replicas, ready = append(replicas, sync.Replicas), append(ready, sync.Ready)
	}

	return replicas, ready
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(1, math.Abs(b)) }

func hasWarning(b *backtest.Backtest, part string) bool {
	return slices.ContainsFunc(b.Warnings, func(w string) bool { return strings.Contains(w, part) })
}

func TestReplayMatchesSyncsWorkedOutByHand(t *testing.T) {
	spike := []float64{20, 20, 80, 80, 80, 80, 20, 20}

	for name, c := range map[string]struct {
		manifest        string
		demand          []float64
		options         backtest.Options
		replicas, ready []int32
		// These three are in steps.
		paid, short, foresight float64
		events, flaps          int64
	}{
		"the older algorithm doubles": {
			manifest: hpa("web"), demand: held(1000, 6), options: backtest.Options{Replicas: new(int64(1))},
			replicas: []int32{4, 8, 16, 32, 64, 100}, ready: []int32{4, 8, 16, 32, 64, 100}, paid: 224, short: 4, foresight: 300, events: 6,
		},
		"pods that start are paid for and serve nothing": {
			manifest: hpa("web", instant), demand: spike, options: backtest.Options{Startup: new(2 * step)},
			replicas: []int32{2, 2, 8, 8, 8, 8, 2, 2}, ready: []int32{2, 2, 2, 2, 8, 8, 2, 2}, paid: 40, short: 2, foresight: 26, events: 2, flaps: 1,
		},
		"a late metric moves both changes": {
			manifest: hpa("web", instant), demand: spike, options: backtest.Options{MetricDelay: new(step)},
			replicas: []int32{2, 2, 2, 8, 8, 8, 8, 2}, ready: []int32{2, 2, 2, 8, 8, 8, 8, 2}, paid: 40, short: 1, foresight: 20, events: 2, flaps: 1,
		},
		"demand between two syncs counts against the first": {
			manifest: hpa("web", instant), demand: spike[:7], options: backtest.Options{SyncPeriod: 4 * step},
			replicas: []int32{2, 8}, ready: []int32{2, 8}, paid: 32, short: 2, foresight: 19, events: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Trace, c.options.Capacity, c.options.ReplicaPrice = true, 20, new(3.0)
			b := run(t, c.manifest, filesOf(t, c.demand, nil), c.options)
			r, hours := b.Results[0], step.Hours()

			if replicas, ready := replicasOf(r); !slices.Equal(replicas, c.replicas) || !slices.Equal(ready, c.ready) {
				t.Errorf("replicas %v and ready %v, want %v and %v", replicas, ready, c.replicas, c.ready)
			}

			if !near(r.ReplicaHours, c.paid*hours) || !near(*r.USD, 3*c.paid*hours) || !near(r.ShortShare, c.short/float64(len(c.demand))) ||
				r.ScaleEvents != c.events || r.Flaps != c.flaps {
				t.Errorf("figures are %+v, want %v replica-steps, %v steps short, %d events and %d flaps", r.Figures, c.paid, c.short, c.events, c.flaps)
			}

			if got := b.Workloads[0].Foresight.ReplicaHours / hours; !near(got, c.foresight) {
				t.Errorf("foresight needs %v replica-steps, want %v", got, c.foresight)
			}
		})
	}
}

func TestNothingThatIsNeverShortCostsLessThanForesight(t *testing.T) {
	random, neverShort := rand.New(rand.NewPCG(1, 2)), 0

	for range 30 {
		demand := held(100, 200)
		for i := 10; i < len(demand); i++ {
			demand[i] = demand[i-1] * (0.97 + 0.06*random.Float64())
		}

		options := backtest.Options{Capacity: 11 + 4*random.Float64(), Startup: new(step * time.Duration(random.IntN(4)))}
		b := run(t, hpa("web", instant), filesOf(t, demand, nil), options)

		if r, least := b.Results[0], b.Workloads[0].Foresight.ReplicaHours; r.ShortShare == 0 {
			if neverShort++; r.ReplicaHours < least || !near(r.Waste.ReplicaHours, r.ReplicaHours-least) {
				t.Errorf("%v replica-hours with a waste of %v, and foresight needs %v", r.ReplicaHours, r.Waste.ReplicaHours, least)
			}
		}
	}

	if neverShort < 10 {
		t.Errorf("only %d runs were never short", neverShort)
	}
}

func TestAGapIsAnEmptyResultAndAnOutageIsAFailure(t *testing.T) {
	const (
		query     = "sum(rate(requests_total[1m]))"
		nullFails = `, ignoreNullValues: "false"`
		fallback  = "fallback: {failureThreshold: 3, replicas: 6}"
	)

	demand := slices.Concat(held(200, 100), held(math.NaN(), 40), held(200, 100))

	for name, c := range map[string]struct {
		manifest, limit string
		// These are the fewest replicas in a gap, and in an outage.
		fewest, inOutage int
	}{
		"an HPA holds":                          {hpa("web"), "failed metric", 20, 20},
		"KEDA takes only a gap for 0":           {scaledObject(trigger(query, "10", "")), "min", 1, 20},
		"KEDA falls back only in an outage":     {scaledObject(trigger(query, "10", ""), fallback), "min", 1, 6},
		"KEDA holds if nulls are failures":      {scaledObject(trigger(query, "10", nullFails)), "failed metric", 20, 20},
		"KEDA falls back if nulls are failures": {scaledObject(trigger(query, "10", nullFails), fallback), "fallback", 6, 6},
	} {
		t.Run(name, func(t *testing.T) {
			options := backtest.Options{Capacity: 12}

			b := run(t, c.manifest, filesOf(t, demand, nil), options)
			if r := b.Results[0]; r.MinReplicas != c.fewest || r.LimitedBy[c.limit] == 0 || (r.ShortShare > 0) != (c.fewest < 20) {
				t.Errorf("the fewest replicas are %d, want %d; limited by %v; short %v", r.MinReplicas, c.fewest, r.LimitedBy, r.ShortShare)
			}

			if gap := b.Workloads[0].GapSeconds; gap != 600 || !hasWarning(b, "1 gap, 10m in all; the longest begins at 2026-03-02 00:25 UTC") {
				t.Errorf("the gaps last %v s, and the warnings are %q", gap, b.Warnings)
			}

			// An outage as long, made up around the peak of a history that has none.
			r := run(t, c.manifest, filesOf(t, slices.Concat(held(200, 120), held(201, 1), held(200, 200)), nil), options).Results[0]
			if o := r.Outage; o.From != start.Add(100*step) || o.ReplicasBefore != 20 || o.FewestReplicas != c.inOutage || o.ShortSecondsWithout != 0 ||
				(o.ShortSeconds == b.Results[0].ShortSeconds) != (c.inOutage == c.fewest) || r.MinReplicas != 20 {
				t.Errorf("the outage is %+v, and the gap left it short for %v s", o, b.Results[0].ShortSeconds)
			}
		})
	}
}

func TestFidelityFindsTheDelayAndDistrustsAnotherManifest(t *testing.T) {
	const delay = 3

	random := rand.New(rand.NewPCG(3, 4))
	demand, recorded := make([]float64, 400), make([]float64, 400)

	for i := range demand {
		// Each level is past the tolerance of every other.
		demand[i] = 10 * float64(int(2)<<random.IntN(5))
		recorded[i] = demand[max(0, i-delay)] / 10
	}

	files := filesOf(t, demand, recorded)

	b := run(t, hpa("web", instant), files, backtest.Options{})
	if f, w := b.Results[0].Fidelity, b.Workloads[0]; w.MetricDelaySeconds != 15*delay || f.Error != 0 || f.ExactShare != 1 || !f.Trusted || f.From != start.Add(100*step) ||
		!near(w.Recorded.ReplicaHours, b.Results[0].ReplicaHours) || w.Recorded.ScaleEvents != b.Results[0].ScaleEvents {
		t.Errorf("the delay is %v s, the fidelity is %+v, and the record is %+v", w.MetricDelaySeconds, f, w.Recorded)
	}

	b = run(t, hpa("web", "minReplicas: 64"), files, backtest.Options{MetricDelay: new(time.Duration)})

	var sum float64
	for _, replicas := range recorded {
		sum += replicas
	}

	if f := b.Results[0].Fidelity; !near(f.Error, (64*400-sum)/sum) || f.Trusted || !hasWarning(b, "too far from the recorded replicas") ||
		!strings.HasPrefix(b.Page().Answer[0], "The replay is too far") {
		t.Errorf("the fidelity is %+v, and the warnings are %q", f, b.Warnings)
	}
}

func TestABacklogAloneOscillatesAndSettlesWithARate(t *testing.T) {
	backlog, rate := trigger("sum(queue_messages_ready)", "30", ""), trigger("sum(rate(queue_messages_published_total[1m]))", "4", "")
	options := backtest.Options{Backlog: new(true), Capacity: 5, Startup: new(time.Minute), MetricDelay: new(2 * step), MaxWait: 30 * time.Second}

	b := run(t, scaledObject(backlog)+scaledObject(backlog+", "+rate), filesOf(t, held(100, 1440), nil), options)
	alone, both := b.Results[0], b.Results[1]

	if alone.Verdict != explain.Oscillates || alone.Flaps < 10 || alone.Queue.LongestWaitSeconds <= 30 || alone.ShortShare == 0 {
		t.Errorf("the backlog alone gives %+v with %+v", alone, alone.Queue)
	}

	if both.Verdict != explain.Settles || both.ScaleEvents > 2 || both.ShortShare != 0 || both.MaxReplicas != 25 {
		t.Errorf("with the rate it gives %+v with %+v", both, both.Queue)
	}

	// 100 items per second at 5 per pod, for 6 hours.
	if w := b.Workloads[0]; !near(w.Foresight.ReplicaHours, 120) || !w.ClosedLoop || alone.ID == both.ID {
		t.Errorf("the workload is %+v, and the IDs are %q and %q", w, alone.ID, both.ID)
	}

	if !near(alone.QueriesPerSecond, 1.0/30+1.0/15) || !near(both.QueriesPerSecond, 2*alone.QueriesPerSecond) || b.QueriesPerSecond != alone.QueriesPerSecond {
		t.Errorf("queries per second are %v and %v, and %v in all", alone.QueriesPerSecond, both.QueriesPerSecond, b.QueriesPerSecond)
	}
}

func TestAQueueLosesNoFractionOfAnItem(t *testing.T) {
	manifest := scaledObject(trigger("sum(queue_messages_ready)", "1000000", ""))
	r := run(t, manifest, filesOf(t, held(1.00002, 1000), nil), backtest.Options{Backlog: new(true), Capacity: 1, Replicas: new(int64(1))}).Results[0]

	if want := 0.00002 * 15 * 1000; !near(r.Queue.PeakBacklog, want) {
		t.Errorf("the backlog grew to %v, want %v", r.Queue.PeakBacklog, want)
	}
}

func TestARecordedBacklogIsReplayedWithAWarning(t *testing.T) {
	b := run(t, scaledObject(trigger("sum(queue_messages_ready)", "10", "")), filesOf(t, held(70, 10), nil), backtest.Options{})

	if r := b.Results[0]; r.MaxReplicas != 7 || r.Queue != nil || !hasWarning(b, "seems to be a backlog") {
		t.Errorf("it gives %+v, with the warnings %q", r, b.Warnings)
	}
}

func TestSaturatedPodsAreReported(t *testing.T) {
	const manifest = `apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {kind: Deployment, name: web}, maxReplicas: 4, targetCPUUtilizationPercentage: 50}
`

	b := run(t, manifest, filesOf(t, slices.Concat(held(1, 20), held(2, 8), held(1, 20)), held(4, 48)), backtest.Options{Capacity: 0.5})
	if got := b.Workloads[0].SaturatedSeconds; got != 120 || !hasWarning(b, "at their CPU limit for 2m") {
		t.Errorf("saturated for %v s, with the warnings %q", got, b.Warnings)
	}
}

func TestAClusterIsRankedAndGoesOnPastWhatItCannotReplay(t *testing.T) {
	const twoMetrics = `{type: External, external: {metric: {name: other}, target: {type: Value, value: "1"}}}, {type: External`

	manifests := hpa("plain") + strings.Replace(hpa("tight"), "maxReplicas: 100", "maxReplicas: 5", 1) + hpa("padded", "minReplicas: 50") +
		strings.Replace(hpa("plain"), "{type: External", twoMetrics, 1) + scaledObject(trigger("up", "1", ""), "advanced: {scalingModifiers: {formula: a+b, target: '1'}}")

	b := run(t, manifests, filesOf(t, held(100, 240), nil), backtest.Options{Capacity: 12, ReplicaPrice: new(1.0)})

	if !slices.Equal(b.ByWaste, []string{"padded", "plain", "tight"}) || b.ByRisk[0] != "tight" || b.Results[1].Verdict != explain.Stuck || *b.Results[2].Waste.USD != 41 {
		t.Errorf("by waste %v, by risk %v, with %+v and %+v", b.ByWaste, b.ByRisk, b.Results[1], b.Results[2])
	}

	if len(b.Skipped) != 2 || !strings.Contains(b.Skipped[0], "formula") || !strings.Contains(b.Skipped[1], "scales on other and requests") {
		t.Errorf("skipped %q", b.Skipped)
	}

	if !hasWarning(b, "plain, tight, padded: New pods are taken to be ready at once") {
		t.Errorf("the warnings are %q", b.Warnings)
	}

	text, err := json.Marshal(b)
	if err != nil {
		t.Fatal(err)
	}

	var decoded backtest.Backtest
	if err := json.Unmarshal(text, &decoded); err != nil || decoded.Results[2].ReplicaHours != 50 {
		t.Errorf("the JSON does not decode: %v", err)
	}
}

// A failingSource answers its first reads with errors.
type failingSource struct {
	backtest.Source

	errs []error
}

func (s *failingSource) Read(ctx context.Context, autoscalers []*autoscaler.Autoscaler) (*workload.History, error) {
	if len(s.errs) == 0 {
		return s.Source.Read(ctx, autoscalers)
	}

	err := s.errs[0]
	s.errs = s.errs[1:]

	return nil, err
}

func TestAServersFailureIsNotBlamedOnAManifest(t *testing.T) {
	busy := &promapi.Error{Server: "prometheus", Status: http.StatusServiceUnavailable, Message: "busy"}
	source := &failingSource{Source: filesOf(t, held(100, 240), nil), errs: []error{errors.New("a manifest is at fault"), busy}}

	_, err := backtest.Run(t.Context(), source, parse(t, hpa("web")+hpa("web", "minReplicas: 5")), backtest.Options{SyncPeriod: step})
	if !errors.Is(err, busy) {
		t.Errorf("the error is %v, want the server's", err)
	}
}

func TestAReplayWaitsForItsFirstMeasurement(t *testing.T) {
	const noWindow = "advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}"

	// The demand needs 5 replicas of the 8, and is first read in the fifth sync.
	for name, manifest := range map[string]string{
		"an HPA":                    hpa("web", instant),
		"a trigger whose null is 0": scaledObject(trigger("requests", "10", ""), noWindow),
		"a trigger with a fallback": scaledObject(trigger("requests", "10", ", ignoreNullValues: 'false'"), noWindow, "fallback: {failureThreshold: 1, replicas: 2}"),
		"a fallback to 0": scaledObject(trigger("requests", "10", ", ignoreNullValues: 'false'"), noWindow,
			"fallback: {failureThreshold: 1, replicas: 0}", "idleReplicaCount: 0", "cooldownPeriod: 10", "pollingInterval: 15"),
	} {
		b := run(t, manifest, filesOf(t, held(50, 6), nil), backtest.Options{Trace: true, Replicas: new(int64(8)), MetricDelay: new(4 * step)})

		if replicas, _ := replicasOf(b.Results[0]); !slices.Equal(replicas, []int32{8, 8, 8, 8, 5, 5}) {
			t.Errorf("%s has the replicas %v, want 8 until it reads the demand, and then 5", name, replicas)
		}

		if share := b.Results[0].LimitedBy["failed metric"]; share != 0 {
			t.Errorf("%s has a failed metric in a share of %g", name, share)
		}
	}
}
