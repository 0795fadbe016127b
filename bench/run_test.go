package bench_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics"
)

// liveStudy resolves documents, given as text, and files.
func liveStudy(tb testing.TB, options bench.Options, text string, paths ...string) *bench.Study {
	tb.Helper()

	if text != "" {
		paths = append(paths, "-")
	}

	docs, err := spec.Load(strings.NewReader(text), paths...)
	if err != nil {
		tb.Fatal(err)
	}

	study, err := bench.NewStudy(docs, options)
	if err != nil {
		tb.Fatal(err)
	}

	return study
}

// runAgainstCompare runs the study live, and fails unless it gives what Compare does.
func runAgainstCompare(t *testing.T, study *bench.Study, options bench.RunOptions) []bench.LiveResult {
	t.Helper()

	run, err := bench.Run(t.Context(), study, options, nil)
	if err != nil {
		t.Fatal(err)
	}

	comparison, err := bench.Compare(t.Context(), study, nil)
	if err != nil {
		t.Fatal(err)
	}

	for i, live := range run.Results {
		want := comparison.Results[i].Result
		if !study.Labels.Has(metrics.LabelPipeline) {
			want.Series = min(max(live.Series, want.Series), want.Series*int64(run.Nodes)) // each node has its own sums
		}

		if diff := cmp.Diff(want, live.Result); diff != "" || !live.TotalsHeld {
			t.Errorf("held is %v (-compare +run):\n%s", live.TotalsHeld, diff)
		}
	}

	return run.Results
}

func TestRunGivesTheReferenceTable(t *testing.T) {
	study := liveStudy(t, bench.Options{Rulesets: spec.BuiltinNames()}, "", "../examples/reference.yaml")
	results := runAgainstCompare(t, study, bench.RunOptions{})

	for i, want := range []struct {
		totals              pipeline.Totals
		targetReads, series int64
	}{
		{pipeline.Totals{Actions: 56, Restarts: 12, WorkerChanges: 43, PeakQueue: 4440, ExceededRounds: 48, Reads: 240}, 0, 14},
		{pipeline.Totals{Actions: 22, Restarts: 3, WorkerChanges: 18, PeakQueue: 4120, ExceededRounds: 45, Reads: 240}, 0, 14},
		{pipeline.Totals{Actions: 10, WorkerChanges: 9, PeakQueue: 4000, ExceededRounds: 46, Reads: 320}, 80, 17},
	} {
		got := results[i]
		if got.Totals != want.totals || got.ReadsByField["target.state"] != want.targetReads || got.Series != want.series || got.Samples != 80*want.series {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}

	// Three members, one election, and the rounds that act, the last one and perhaps a checkpoint.
	if writes := results[2].EtcdWrites; writes < 12 || writes > 16 {
		t.Errorf("six wrote %d keys in 80 rounds with 10 actions", writes)
	}
}

// randomStudy draws two sets of different pace and length, and a ruleset to run beside a built-in one.
func randomStudy(t *testing.T, seed uint64, labels string) *bench.Study {
	t.Helper()

	random := rand.New(rand.NewPCG(seed, 0))
	text := fmt.Sprintf(`{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: slow}, spec: {
		reads: [{field: pipeline.queue, every: %d}, {field: pipeline.workers, every: 4}],
		memory: [{name: seen, initial: 0, update: memory.seen + 1}],
		rules: [{name: start, when: 'pipeline.status == "stopped"', do: start()},
			{name: grow, when: pipeline.queue > 300 && memory.seen > 3, do: scale(pipeline.workers + 1), set: {seen: 0}}]}}`, 2+random.IntN(5))

	for _, name := range []string{"a", "b"} {
		from := random.IntN(10)
		text += fmt.Sprintf(`
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: %s}, spec: {count: %d, seed: %d, spread: {zone: [x, y, z]},
	vary: {arrivals: {min: 40, max: 200}, maintenanceShift: {min: 0, max: 9}},
	template: {spec: {ruleset: five, interval: %ds, workers: %d, latencyLimit: 300, simulation: {rounds: %d, load: {noisePercent: 30},
		maintenance: [{from: %d, to: %d}], incidents: [{kind: crash, perDay: 50}, {kind: hang, perDay: 20}]}}}}}`,
			name, 1+random.IntN(25), random.IntN(1000), []int{7, 14}[random.IntN(2)], 1+random.IntN(5), 20+random.IntN(20), from, from+random.IntN(20))
	}

	selection, err := metrics.ParseSelection(labels)
	if err != nil {
		t.Fatal(err)
	}

	return liveStudy(t, bench.Options{Rulesets: []string{"slow", spec.BuiltinNames()[random.IntN(3)]}, Labels: &selection}, text)
}

func TestRunEqualsCompareOnAnyNumberOfNodes(t *testing.T) {
	for seed, labels := range []string{metrics.DefaultSelection().String(), "pipeline,zone", "zone,field,action", "pipeline,field,round"} {
		for _, nodes := range []int{1, 2, 5} {
			t.Run(fmt.Sprintf("seed=%d/nodes=%d", seed, nodes), func(t *testing.T) {
				if testing.Short() && nodes != 2 {
					t.Skip("one size is enough to look for races")
				}

				runAgainstCompare(t, randomStudy(t, uint64(seed), labels), bench.RunOptions{Nodes: nodes})
			})
		}
	}
}

// faultLease is long enough that a machine that stalls for 5 s loses none by itself. Each fault waits it out.
const faultLease = 8 * time.Second

func TestRunEqualsCompareWhenNodesCrashAndPause(t *testing.T) {
	for seed, labels := range []string{metrics.DefaultSelection().String(), metrics.DefaultSelection().String(), "zone,field"} {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()

			if testing.Short() && seed > 0 {
				t.Skip("each fault waits for a lease")
			}

			study := randomStudy(t, uint64(10+seed), labels)
			study.Trials = study.Trials[seed%2:][:1]

			result := runAgainstCompare(t, study, bench.RunOptions{Nodes: []int{2, 5, 3}[seed], Faults: 2, Seed: int64(seed), LeaseTTL: faultLease})[0]
			if len(result.Faults) != 2 || result.Faults[0].Kind == result.Faults[1].Kind || result.SeriesSeen <= result.Series {
				t.Fatalf("got %+v, want a crash and a pause, and series left behind", result)
			}

			for _, fault := range result.Faults {
				// A node that handed over, as a dead one cannot, would be replaced at once.
				if fault.Pipelines == 0 || fault.TakeoverSeconds < 1 {
					t.Errorf("%+v did not leave pipelines waiting for a lease", fault)
				}
			}
		})
	}
}

func TestRunEqualsCompareWithEverySettingOnAndANodeKilled(t *testing.T) {
	t.Parallel()

	study := liveStudy(t, bench.Options{}, "", "testdata/realistic.yaml")

	result := runAgainstCompare(t, study, bench.RunOptions{Faults: 2, LeaseTTL: faultLease})[0]
	killed := slices.ContainsFunc(result.Faults, func(f bench.Fault) bool { return f.Kind == bench.Crash && f.Pipelines > 0 })

	if !killed || result.Totals.Dropped == 0 || result.Totals.WorkerChanges == 0 || result.WorkerUSD == 0 {
		t.Errorf("got %+v, want a crash that moved pipelines, and dropped items, scaling and a cost", result)
	}
}

func TestPromtoolOpensTheBlocks(t *testing.T) {
	promtool, dir := promtest.Promtool(t), filepath.Join(t.TempDir(), "blocks")
	study := liveStudy(t, bench.Options{Rulesets: []string{"six"}, Pipelines: 20}, "")
	result := runAgainstCompare(t, study, bench.RunOptions{TSDBDir: dir})[0]

	output, err := exec.CommandContext(t.Context(), promtool, "tsdb", "analyze", dir).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "Total Series: 340\n") || !strings.Contains(string(output), "Duration: 19m45.001s\n") {
		t.Errorf("promtool: %v\n%s", err, output)
	}

	if chunks, index := promtest.BlockBytes(t, dir); result.Bytes.Chunks != chunks || result.Bytes.Index != index || result.Bytes.Total != chunks+index {
		t.Errorf("reported %+v, but the files have %d and %d", result.Bytes, chunks, index)
	}

	if _, err := bench.Run(t.Context(), study, bench.RunOptions{TSDBDir: dir}, nil); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Errorf("a second run into the folder gave %v", err)
	}
}

func TestARunOfManyBlocksLosesNoSample(t *testing.T) {
	study := liveStudy(t, bench.Options{}, "{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: p}, spec: {ruleset: five, interval: 10m, simulation: {rounds: 150}}}")

	if result := runAgainstCompare(t, study, bench.RunOptions{Nodes: 1})[0]; result.Samples != 150*14 {
		t.Errorf("%d samples", result.Samples)
	}
}

func TestRunLeavesNothingBehind(t *testing.T) {
	server, err := embedded.Start(t.Context(), embedded.Config{Dir: t.TempDir(), NoFsync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()

	config := clientv3.Config{Endpoints: server.Endpoints(), Logger: zap.NewNop()}

	client, err := clientv3.New(config)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	if _, err := client.Put(t.Context(), "/watchbill/theirs", "kept"); err != nil {
		t.Fatal(err)
	}

	temporary, study := t.TempDir(), liveStudy(t, bench.Options{Pipelines: 10, Rounds: 10, Rulesets: []string{"five"}}, "")
	t.Setenv("TMPDIR", temporary)

	for _, options := range []bench.RunOptions{{}, {Etcd: config}} {
		runAgainstCompare(t, study, options)

		ctx, interrupt := context.WithCancel(t.Context())

		_, err := bench.Run(ctx, study, options, func(_ string, done, _ int64) {
			if done == 5 {
				interrupt()
			}
		})
		if interrupt(); !errors.Is(err, context.Canceled) {
			t.Errorf("an interrupted run gave %v", err)
		}
	}

	if files, err := os.ReadDir(temporary); err != nil || len(files) > 0 {
		t.Errorf("temporary files: %v, %v", files, err)
	}

	keys, err := client.Get(t.Context(), "", clientv3.WithPrefix())
	if err != nil || len(keys.Kvs) != 1 || string(keys.Kvs[0].Value) != "kept" || keys.Header.Revision < 10 {
		t.Errorf("etcd holds %v, %v", keys, err)
	}
}

// BenchmarkDefaultRun is watchbill run with no flags: three rulesets over 300 pipelines, and the table.
func BenchmarkDefaultRun(b *testing.B) {
	for b.Loop() {
		run, err := bench.Run(b.Context(), liveStudy(b, bench.Options{}, ""), bench.RunOptions{}, nil)
		if err == nil {
			err = errors.Join(run.Err(), run.Page().WriteText(io.Discard))
		}

		if err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkLive runs 80 rounds on a live fleet of three nodes, from starting etcd to querying the blocks.
func BenchmarkLive(b *testing.B) {
	for _, pipelines := range []int{300, 3000} {
		for _, ruleset := range spec.BuiltinNames() {
			b.Run(fmt.Sprintf("pipelines=%d/ruleset=%s", pipelines, ruleset), func(b *testing.B) {
				study := liveStudy(b, bench.Options{Pipelines: pipelines, Rulesets: []string{ruleset}}, "")

				var result bench.LiveResult

				for b.Loop() {
					run, err := bench.Run(b.Context(), study, bench.RunOptions{}, nil)
					if err == nil {
						err = run.Err()
					}

					if err != nil {
						b.Fatal(err)
					}

					result = run.Results[0]
				}

				b.ReportMetric(float64(result.Totals.Reads)/float64(result.Rounds)/float64(pipelines), "reads/round")
				b.ReportMetric(float64(result.Series), "series")
				b.ReportMetric(float64(result.Bytes.Total)/float64(result.Samples), "B/sample")
				b.ReportMetric(float64(result.Bytes.Total), "block-B")
				b.ReportMetric(float64(result.EtcdWrites), "etcd-writes")
			})
		}
	}
}

func TestRunGivesComparesTotalsWhereMembersRunDifferentRulesets(t *testing.T) {
	const text = `{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: db}, spec: {workerQuota: 50, capacity: 1300}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: writers}, spec: {count: 10, canary: {ruleset: five, percent: 30},
  template: {spec: {ruleset: six, environment: db, simulation: {rounds: 40, maintenance: [{from: 3, to: 20}]}}}}}
---
{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: lone}, spec: {ruleset: six, simulation: {rounds: 30}}}`

	results := runAgainstCompare(t, liveStudy(t, bench.Options{}, text), bench.RunOptions{})
	if len(results) != 2 || results[0].Totals.PendingWorkerRounds == 0 {
		t.Errorf("got %+v, want two rulesets that wait for the quota", results)
	}

	err := bench.RunOptions{}.Check(liveStudy(t, bench.Options{}, strings.Replace(text, "count: 10", "count: 1001", 1)))
	if err == nil || !strings.Contains(err.Error(), "past the limit of 1000") {
		t.Errorf("with 1,001 members, got %v", err)
	}
}
