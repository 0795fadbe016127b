package tune

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/autoscaler/workload/workloadtest"
)

// demand is a source with one metric.
type demand []float64

func (d demand) Read(context.Context, []*autoscaler.Autoscaler) (*workload.History, error) {
	return &workload.History{Start: time.Unix(0, 0), Step: 15 * time.Second, Demand: [][]*workload.Series{{workload.NewSeries(slices.Clone(d))}}}, nil
}

func (d demand) HasArrivals(*autoscaler.Autoscaler) bool { return false }

func (d demand) Length() time.Duration { return time.Duration(len(d)) * 15 * time.Second }

// fastDays returns three days that pass four times as fast, to keep the tests short.
func fastDays(seed uint64) (fast demand) {
	for i, value := range workloadtest.Demand(seed, 3) {
		if i%4 == 0 {
			fast = append(fast, value)
		}
	}

	return fast
}

func optionsOf(candidates int, vary ...string) Options {
	return Options{
		Options:  backtest.Options{SyncPeriod: 15 * time.Second, Requests: autoscaler.Resources{CPU: 1}, Startup: new(45 * time.Second), MetricDelay: new(15 * time.Second), Replicas: new(int64(5))},
		MaxShort: 0.01, Candidates: candidates, Seed: 1, Vary: vary, Waive: []string{"short-history"},
	}
}

func parse(tb testing.TB, manifest string) *autoscaler.Manifests {
	tb.Helper()

	manifests, err := autoscaler.Load(strings.NewReader(manifest), "-")
	if err != nil || len(manifests.Autoscalers) != 1 {
		tb.Fatalf("parse %s: %v %v", manifest, err, manifests.Refused)
	}

	return manifests
}

func find(tb testing.TB, manifest string) *Subject {
	tb.Helper()

	subject, err := Find(strings.NewReader(manifest), []string{"-"})
	if err != nil {
		tb.Fatal(err)
	}

	return subject
}

func tuned(tb testing.TB, manifest string, source demand, options Options) *Tuning {
	tb.Helper()

	t, err := find(tb, manifest).OverHistory(tb.Context(), source, options)
	if err != nil {
		tb.Fatal(err)
	}

	return t
}

// heldOut measures the last third of a backtest's trace.
func heldOut(t *testing.T, manifest string, source demand, options Options) (replicaHours, shortShare float64) {
	t.Helper()

	options.Trace = true

	b, err := backtest.Run(t.Context(), source, parse(t, manifest), options.Options)
	if err != nil {
		t.Fatal(err)
	}

	syncs := b.Results[0].Trace[len(source)*2/3:]
	for _, sync := range syncs {
		if replicaHours += float64(sync.Replicas) / 240; sync.Demand > float64(sync.Ready) {
			shortShare += 1 / float64(len(syncs))
		}
	}

	return replicaHours, shortShare
}

func TestTheWrittenManifestGivesTheReportedFigures(t *testing.T) {
	manifest, source, options := workloadtest.CPUManifest("web", 10, 30, ""), fastDays(1), optionsOf(120)
	result := tuned(t, manifest, source, options)

	written, err := result.Edited()
	if err != nil || !strings.Contains(string(written), " # the minimum\n") {
		t.Fatalf("wrote %s: %v", written, err)
	}

	for text, setting := range map[string]*Setting{manifest: result.Current, string(written): result.Best} {
		if hours, short := heldOut(t, text, source, options); math.Abs(hours-setting.ReplicaHours) > 1e-6 || math.Abs(short-setting.ShortShare) > 1e-9 {
			t.Errorf("a backtest gives %v replica-hours and %v short, and the search reported %+v, for\n%s", hours, short, setting.Figures, text)
		}
	}

	if best := result.Best; !result.Improved || best.ShortShare > 0.01 || best.Tuning.ShortShare > 0.01 || best.ReplicaHours > 0.7*result.Current.ReplicaHours || result.Candidates < 120 {
		t.Errorf("after %d candidates the best is %+v, and today's is %+v", result.Candidates, best, result.Current)
	}

	for i, s := range result.Frontier[1:] {
		if cheaper := result.Frontier[i]; s.ReplicaHours <= cheaper.ReplicaHours || s.Worst.ShortShare >= cheaper.Worst.ShortShare {
			t.Errorf("the frontier has %+v after %+v", s.Figures, cheaper.Figures)
		}
	}
}

func TestItFindsTheTargetThatArithmeticGives(t *testing.T) {
	// Each hour the demand jumps from 10 to 20 cores, for less than a pod's start-up time, so only replicas that already run serve it.
	// In the harsh world it jumps to nearly (20 + 10 ÷ 4) × 1.1 = 24.75 cores.
	hour := slices.Concat(slices.Repeat(demand{10}, 200), demand{20, 20}, slices.Repeat(demand{10}, 38))
	options := optionsOf(500, "target")
	options.MaxShort, options.Replicas = 0, new(int64(22))

	result := tuned(t, workloadtest.CPUManifest("web", 2, 25, "behavior: {scaleUp: {stabilizationWindowSeconds: 60}}"), slices.Repeat(hour, 6), options)

	if best := result.Best; best.Worst.ShortShare != 0 || best.Worst.ReplicaHours != 2*25 || len(best.Changes) != 1 {
		t.Errorf("the best is %+v, want 25 replicas for 2 hours in the harsh world", best)
	}
}

func TestOneSeedGivesOneResultOnAnyNumberOfCores(t *testing.T) {
	encode := func(cores int, seed uint64) string {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))

		options := optionsOf(60)
		options.Seed = seed
		result := tuned(t, workloadtest.CPUManifest("web", 10, 30, ""), fastDays(2), options)

		text, err := json.Marshal(append(result.Frontier, result.Best))
		if err != nil {
			t.Fatal(err)
		}

		return string(text)
	}

	if one := encode(1, 1); one != encode(4, 1) || one == encode(4, 2) {
		t.Error("the result depends on the cores, or not on the seed")
	}
}

func TestAHeldOutPartThatTurnsNothingDownChangesNothing(t *testing.T) {
	manifest, source := workloadtest.CPUManifest("web", 10, 30, ""), fastDays(3)
	calm := slices.Concat(source[:len(source)*2/3], slices.Repeat(demand{1}, len(source)/3))
	lower := slices.Concat(source[:len(source)*2/3], slices.Repeat(demand{0.5}, len(source)/3))

	a, b := tuned(t, manifest, calm, optionsOf(60)), tuned(t, manifest, lower, optionsOf(60))
	if !a.Improved || a.SawHeldOut || !reflect.DeepEqual(a.Best.Changes, b.Best.Changes) || a.Candidates != b.Candidates {
		t.Errorf("the best are %+v and %+v", a.Best, b.Best)
	}
}

func TestAFinalistThatFailsLaterIsTurnedDown(t *testing.T) {
	// The bursts of the last third are larger than any before.
	third := func(burst float64) demand {
		return slices.Repeat(slices.Concat(slices.Repeat(demand{10}, 57), slices.Repeat(demand{burst}, 3)), 8)
	}

	options := optionsOf(100, "target")
	options.Replicas = new(int64(10))
	result := tuned(t, workloadtest.CPUManifest("web", 2, 20, "behavior: {scaleUp: {stabilizationWindowSeconds: 60}}"), slices.Concat(third(13), third(13), third(18)), options)

	if result.TurnedDown == 0 || !result.Improved || result.Best.Worst.ShortShare > 0.01 || !result.SawHeldOut ||
		!strings.Contains(strings.Join(result.Page().Notes, " "), "turned down") {
		t.Errorf("%d were turned down, and the best is %+v", result.TurnedDown, result.Best)
	}
}

func TestItSaysWhenNothingBeatsTodayAndWhenNothingIsWithinTheLimit(t *testing.T) {
	steady, manifest := slices.Repeat(demand{1}, 600), workloadtest.CPUManifest("web", 2, 80, "")

	options := optionsOf(60)
	options.Replicas = new(int64(2))

	result := tuned(t, manifest, steady, options)
	if written, err := result.Edited(); result.Improved || result.Best != result.Current || result.Err() != nil || !strings.HasSuffix(string(written), manifest) || err != nil ||
		!strings.HasPrefix(result.Page().Answer[1], "Nothing beats today's") {
		t.Errorf("the best is %+v, and the answer is %q", result.Best, result.Page().Answer)
	}

	result = tuned(t, manifest, slices.Repeat(demand{101}, 600), optionsOf(60))
	if result.Best != nil || result.Err() == nil || !strings.HasPrefix(result.Page().Answer[1], "No setting that was tried") ||
		!strings.Contains(result.Page().Answer[1], "needs 112 replicas, and the maximum is 100") {
		t.Errorf("the best is %+v, and the answer is %q", result.Best, result.Page().Answer)
	}
}

func TestItWarnsOfALimitThatLooksLikeAPercentage(t *testing.T) {
	manifest, options := workloadtest.CPUManifest("web", 2, 50, ""), optionsOf(1)

	for limit, warns := range map[float64]bool{0.005: false, 0.5: true} {
		options.MaxShort = limit

		warnings := tuned(t, manifest, slices.Repeat(demand{4.6}, 60), options).Warnings
		if strings.Contains(strings.Join(warnings, " "), "is 50%. If you meant 0.5%,") != warns {
			t.Errorf("a limit of %v has the warnings %q", limit, warnings)
		}
	}
}

// BenchmarkTune tries 500 candidates over 30 days at 15 s.
func BenchmarkTune(b *testing.B) {
	source := demand(workloadtest.Demand(1, 30))

	for b.Loop() {
		b.ReportMetric(float64(tuned(b, workloadtest.CPUManifest("web", 10, 50, ""), source, optionsOf(500)).Candidates), "candidates")
	}
}

// BenchmarkRace compares a whole search of the example with one that runs each candidate over the first two thirds,
// in the expected world alone, and checks nothing afterwards. The ratio is of their times on one core.
func BenchmarkRace(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))

	const folder = "../../examples/backtest/"

	source, err := workload.ReadFiles(workload.FileOptions{Loads: []string{folder + "cpu.csv"}, Step: 15 * time.Second})
	subject, findErr := Find(nil, []string{folder + "hpa.yaml"})

	if err := errors.Join(err, findErr); err != nil {
		b.Fatal(err)
	}

	options := Options{MaxShort: 0.001, Candidates: 500}
	options.SyncPeriod, options.Startup, options.MetricDelay = 15*time.Second, new(time.Minute), new(30*time.Second)

	var raced, inFull time.Duration

	for b.Loop() {
		options.Seed++
		began := time.Now()

		if _, err := subject.OverHistory(b.Context(), source, options); err != nil {
			b.Fatal(err)
		}

		raced += time.Since(began)
		began = time.Now()

		if err := runInFull(b.Context(), subject.Autoscalers[0], source, options); err != nil {
			b.Fatal(err)
		}

		inFull += time.Since(began)
	}

	b.ReportMetric(raced.Seconds()/inFull.Seconds(), "raced/in-full")
}

func runInFull(ctx context.Context, a *autoscaler.Autoscaler, source backtest.Source, options Options) error {
	model, err := backtest.NewModel(ctx, source, []*autoscaler.Autoscaler{a}, &options.Options, &autoscaler.Compiler{})
	if err != nil {
		return err
	}

	c, err := model.Case(0, model.Expected())
	if err != nil {
		return err
	}

	var timeline backtest.Timeline

	for range options.Candidates {
		ruleset, err := c.Compile(model.Autoscalers[0])
		if err != nil {
			return err
		}

		if err := c.Run(ctx, ruleset, c.Rounds()*2/3, &timeline); err != nil {
			return err
		}
	}

	return nil
}
