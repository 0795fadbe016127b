package autoscaler_test

import (
	"strings"
	"testing"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload/workloadtest"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/pipeline"
)

// Kubernetes counts a Pending pod as unready: as idle on the way up, and not at all on the way down.
// So an HPA asks once for what the demand needs, however few of those pods can be scheduled.
func TestAnHPAAsksForNoMoreWhileItsWorkersArePending(t *testing.T) {
	// 5 cores of demand need 10 pods at 50% of a core each, and the quota is 4. The 4 show 125%, and 10 times that would ask for 25.
	files := workloadtest.CPUManifest("web", 1, 50, "") + `
{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: cluster}, spec: {workerQuota: 4}}
---
{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: web}, spec: {ruleset: web, environment: cluster,
  simulation: {rounds: 100, roundLength: 15s, arrivals: 5000, perWorker: 2000, queueLimit: 0, initial: {workers: 4}}}}
`

	docs, rulesets, err := autoscaler.LoadStudy(strings.NewReader(files), []string{"-"}, nil)
	if err != nil {
		t.Fatal(err)
	}

	study, err := bench.NewStudy(docs, bench.Options{Rulesets: rulesets})
	if err != nil {
		t.Fatal(err)
	}

	group, _ := study.Trials[0].StartGroupOf(0)
	if err := bench.RunGroup(t.Context(), group, &pipeline.Outcome{}, nil); err != nil {
		t.Fatal(err)
	}

	// The first step is limited to twice the replicas.
	if p := group.Member(0); p.World().Workers != 4 || p.World().Pending != 6 || p.Totals().WorkerChanges != 2 {
		t.Errorf("it ends with %+v after %+v", p.World(), p.Totals())
	}
}
