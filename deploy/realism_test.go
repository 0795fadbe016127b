package deploy_test

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// realisticSetRuns holds a set that went through kubectl and the API server to the same documents run in this process.
func (d *deployment) realisticSetRuns(t *testing.T) {
	// kubectl turns each 0.0 and 1.0 into an integer.
	const ruleset = `{params: [{name: target, default: 1.0, min: 0.0, max: 1.0}],
		memory: [{name: smooth, initial: 0.0, update: memory.smooth * 0.7 + pipeline.utilization * 0.3}],
		values: [{name: wanted, value: "1 + pipeline.signal1 + int(memory.smooth / params.target * double(pipeline.ready))"}],
		windows: [{name: wanted, seconds: 120, of: values.wanted, seed: pipeline.workers}],
		rules: [{name: scale, when: windows.wanted.max != pipeline.workers, do: scale(windows.wanted.max)}]}`

	manifest := document("Ruleset", "smooth", ruleset) + document("Ruleset", "idle", "{rules: []}") + document("PipelineSet", "realistic", `{count: 4,
		canary: {ruleset: idle, percent: 25}, vary: {traceShift: {min: 0, max: 20}, tracePercent: {min: 50, max: 200}},
		template: {spec: {ruleset: smooth, interval: 10ms, latencyLimit: 30s, workerPrice: 0.1, export: [pipeline.queue], simulation: {
		rounds: 60, roundLength: 15s, startup: 50s, metricDelay: 20s, latency: wait, queueLimit: 600, initial: {workers: 2, queue: 0, latency: 0s},
		load: {trace: {values: [3.3, 21.7, 9.01, 0.02, 14], step: 7, per: 1s, missing: [{from: 2, to: 2}]}},
		signals: [{values: [0, 0, 1], step: 5}], incidents: [{kind: metricOutage, at: 25, rounds: 8}]}}}}`)

	docs, err := spec.Parse("manifest", []byte(manifest))
	must(t, err)

	var want pipeline.Totals

	for _, ruleset := range docs.Rulesets {
		compiled, err := ruleset.Compile()
		must(t, err)

		for i := range docs.Sets[0].Spec.Count {
			if member := docs.Sets[0].Member(i); member.Spec.Ruleset == ruleset.Metadata.Name {
				p := pipeline.New(&member, compiled)
				for !p.Done() {
					must(t, p.Step(new(pipeline.Outcome)))
				}

				want.Add(p.Totals())
			}
		}
	}

	if want.Dropped == 0 || want.WorkerChanges == 0 {
		t.Fatalf("too little happens to prove anything: %+v", want)
	}

	totals, err := json.Marshal([]int64{want.WorkerChanges, want.ExceededRounds, want.Reads, want.Dropped})
	must(t, err)

	d.Apply(t, manifest)
	d.awaitGet(t, regexp.QuoteMeta(string(totals)), "pipelineset", "realistic",
		"-o=jsonpath=[{.status.totals.workerChanges},{.status.totals.exceededRounds},{.status.totals.reads},{.status.totals.dropped}]")
	d.Kubectl(t, "delete", "pipelineset/realistic", "ruleset/smooth", "ruleset/idle")
}
