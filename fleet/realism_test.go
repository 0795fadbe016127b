package fleet_test

import (
	"bytes"
	"fmt"
	"regexp"
	"testing"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

// realisticSet has every setting of the world. It takes the set's further keys.
const realisticSet = `{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: set}, spec: {count: 12, seed: 1,
	vary: {traceShift: {min: 0, max: 20}, tracePercent: {min: 50, max: 200}},
	template: {spec: {ruleset: steady, latencyLimit: 30s, workerPrice: 0.1, export: [pipeline.latency, pipeline.queue], simulation: {
		roundLength: 15s, startup: 50s, metricDelay: 20s, latency: wait, queueLimit: 600, initial: {workers: 2, queue: 50, latency: 9s},
		load: {noisePercent: 10, trace: {values: [3.3, 21.7, 9.01, 0.02, 14], step: 7, per: 1s, missing: [{from: 2, to: 2}]}},
		signals: [{values: [0, 0, 1], step: 5}],
		incidents: [{kind: metricOutage, at: 25, rounds: 8}, {kind: lostWorkers, perDay: 200}]}}}, %s}}`

// windowedRuleset has state of every kind: a double, and windows of integers and of doubles.
func windowedRuleset(name string, target float64) string {
	return rulesetOf(name, fmt.Sprintf(`{params: [{name: target, default: %g}],
		memory: [{name: smooth, initial: 0.0, update: memory.smooth * 0.7 + pipeline.utilization * 0.3}],
		values: [{name: wanted, value: "1 + pipeline.signal1 + int((memory.smooth + windows.busy.mean) / 2.0 / params.target * double(pipeline.ready))"}],
		windows: [{name: busy, seconds: 60, of: pipeline.utilization}, {name: wanted, seconds: 120, of: values.wanted, seed: pipeline.workers}],
		rules: [{name: scale, when: windows.wanted.max != pipeline.workers, do: scale(windows.wanted.max)}]}`, target))
}

// A twin is a set's member that runs with no fleet.
type twin struct {
	*pipeline.Pipeline

	t testing.TB
}

// runTo goes on under the ruleset that the documents give the member.
func (w *twin) runTo(rounds int64, docs *spec.Documents, index int) {
	member := docs.Sets[0].Member(index)

	var saved pipeline.Snapshot
	if w.Pipeline != nil {
		saved = w.Save()
	}

	for _, ruleset := range docs.Rulesets {
		if ruleset.Metadata.Name == member.Spec.Ruleset {
			compiled, err := ruleset.Compile()
			check(w.t, err)

			w.Pipeline = pipeline.Resume(&member, compiled, saved)
		}
	}

	for w.Round() < rounds {
		check(w.t, w.Step(new(pipeline.Outcome)))
	}
}

func TestARealisticSetOutlivesACrashAndARestore(t *testing.T) {
	const count = 12

	f := newFleet(t)
	docs := f.apply(windowedRuleset("steady", 0.7), fmt.Sprintf(realisticSet, ""))

	a := f.add("a")
	f.runTo(9, count)
	f.add("b")
	f.runTo(28, count) // in the outage
	f.crash(a.Node)
	f.runTo(45, count)
	check(t, f.Nodes[1].Stop())

	var file bytes.Buffer

	taken, err := f.Store.Backup(t.Context())
	check(t, err)
	check(t, taken.Write(&file))
	backup, err := store.ReadBackup(&file)
	check(t, err)

	restored := fleetOn(t, f.endpoints, "/restored/")
	check(t, restored.Store.Restore(t.Context(), backup))
	restored.Now = backup.TakenAt
	node := restored.add("c")

	for restored.settle(count); restored.statuses()["set-0"].Round < 80; restored.settle(count) {
		restored.Now = restored.Now.Add(interval)
	}

	var all pipeline.Totals

	var queued int64

	for i := range count {
		got, want := restored.statuses()[fmt.Sprint("set-", i)], twin{t: t}
		if want.runTo(got.Round, docs, i); got.Round < 79 || got.Totals != want.Totals() || got.World != want.World() {
			t.Errorf("member %d after %d rounds:\n got %+v %+v\nwant %+v %+v", i, got.Round, got.Totals, got.World, want.Totals(), want.World())
		}

		all.Add(got.Totals)
		queued += got.World.Queue
	}

	if all.Dropped == 0 || all.ExceededRounds == 0 || all.WorkerChanges < 100 || queued == 0 {
		t.Errorf("too little happened to prove anything: %+v", all)
	}

	if sum, series := node.sum("watchbill_pipeline_queue_length"); sum != queued || series != count {
		t.Errorf("the queues, which no rule reads, are exported as %d in %d series, want %d in %d", sum, series, queued, count)
	}

	scraped := node.get("/metrics").Body.String()

	for field, want := range map[string]bool{"pipeline.queue": false, "pipeline.utilization": true} {
		if got := regexp.MustCompile(`(?m)^watchbill_reads_total\{.*field="` + regexp.QuoteMeta(field) + `"`).MatchString(scraped); got != want {
			t.Errorf("%s counts as read: %t, want %t", field, got, want)
		}
	}
}

func TestAGaugeKeepsItsLastValueThroughAnOutageAndACrash(t *testing.T) {
	const count, arrivals = 6, 10

	f := newFleet(t)
	f.apply(rulesetOf("idle", `{rules: [{name: never, when: pipeline.queue < 0, do: scale(1)}]}`),
		fmt.Sprintf(`{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: set}, spec: {count: %d, template: {spec: {ruleset: idle,
			simulation: {arrivals: %d, initial: {queue: 0}, incidents: [{kind: metricOutage, at: 5, rounds: 5}]}}}}}`, count, arrivals))

	// No worker runs, so round r reads the arrivals of the r rounds before it.
	expectRead := func(node *testNode, rounds, lastRead int) {
		t.Helper()
		f.runTo(rounds, count)

		if sum, series := node.sum("watchbill_pipeline_queue_length"); sum != int64(count*arrivals*lastRead) || series != count {
			t.Errorf("after %d rounds the queues are exported as %d in %d series, want %d in %d", rounds, sum, series, count*arrivals*lastRead, count)
		}
	}

	a := f.add("a")
	expectRead(a, 5, 4)
	expectRead(a, 7, 4)

	f.crash(a.Node)
	b := f.add("b")
	expectRead(b, 9, 4)
	expectRead(b, 11, 10)
}

func TestACanaryKeepsItsStateAndIsComparedFromItsStart(t *testing.T) {
	const count, began, now = 12, 20, 50

	f := newFleet(t)
	rulesets := windowedRuleset("steady", 0.7) + "\n---\n" + windowedRuleset("roomy", 0.4)
	before := f.apply(rulesets, fmt.Sprintf(realisticSet, ""))

	a := f.add("a")
	f.runTo(began, count)

	after := f.apply(rulesets, fmt.Sprintf(realisticSet, "canary: {ruleset: roomy, percent: 25}"))
	for i := range count {
		f.await(fmt.Sprint("set-", i), "has taken up the canary", func(s store.Status) bool { return s.Canary != nil })
	}

	b := f.add("b")
	f.runTo(35, count)
	f.crash(a.Node)
	f.runTo(now, count)

	moved := 0

	for i := range count {
		want := twin{t: t}
		want.runTo(began, before, i)
		first, workerRounds := want.Totals(), want.Period().WorkerRounds
		want.runTo(now, after, i)

		got := f.statuses()[fmt.Sprint("set-", i)]
		if got.Totals != want.Totals() || got.World != want.World() {
			t.Errorf("member %d has %+v, want %+v", i, got.Totals, want.Totals())
		}

		since := got.Canary
		if since.Rounds != now-began || since.Totals.ExceededRounds != want.Totals().ExceededRounds-first.ExceededRounds ||
			since.WorkerRounds != want.Period().WorkerRounds-workerRounds || since.InCanary != (since.Ruleset == "roomy") {
			t.Errorf("member %d since the canary began: %+v", i, since)
		}

		if !since.InCanary {
			continue
		}

		if moved++; len(got.ByRuleset) != 2 || got.ByRuleset[0] != (store.Account{Ruleset: "steady", Rounds: began, Totals: first}) || got.ByRuleset[1] != since.Account {
			t.Errorf("member %d credits its rounds to %+v", i, got.ByRuleset)
		}
	}

	if exported := bytes.Count(b.get("/metrics").Body.Bytes(), []byte(`ruleset="roomy"`)); moved < 2 || moved > 4 || exported == 0 {
		t.Errorf("%d members moved, want about 3, and %d series say so", moved, exported)
	}
}
