package kube_test

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/poll"
)

func TestOperatorOnAnAPIServer(t *testing.T) {
	c := startCluster(t)
	c.store(t, document("Pipeline", "by-hand", "{ruleset: five}"))

	t.Run("objects that are deleted as soon as created leave no document", func(t *testing.T) {
		c.runOperator(t)

		manifest, _ := pipelines("p", 400)
		c.create(t, manifest)
		c.deletePipelines(t, manifest)
		c.awaitStored(t, "by-hand")
	})

	t.Run("objects that vanish while no operator runs leave no document", func(t *testing.T) {
		stop := c.runOperator(t)

		c.create(t, document("Ruleset", "idle", "{rules: [{name: wait, when: true, hold: true}]}")+
			document("PipelineSet", "set", "{count: 2, template: {spec: {ruleset: idle}}}")+
			document("Pipeline", "one", "{ruleset: idle}"))
		c.awaitStored(t, "idle", "set", "by-hand", "one")
		stop()

		objects := []string{"ruleset/idle", "pipelineset/set", "pipeline/one"}
		c.Kubectl(t, append([]string{"patch", "--type=merge", `--patch={"metadata": {"finalizers": null}}`}, objects...)...)
		c.Kubectl(t, append([]string{"delete"}, objects...)...)

		c.runOperator(t)
		c.awaitStored(t, "by-hand")
	})

	t.Run("an object is stored as its file would be", c.objectsEqualTheirFile)

	t.Run("a CRD that is absent ends the operator, which names it", func(t *testing.T) {
		c.Kubectl(t, "delete", "crd", "environments.watchbill.dev")
		poll.Until(t, "the kind to go", func() bool {
			return !strings.Contains(c.Kubectl(t, "api-resources", "--api-group=watchbill.dev"), "Environment")
		})

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()

		if err := c.operator(t)(ctx); err == nil || !strings.Contains(err.Error(), "no CRD for Environment; install the chart") {
			t.Errorf("the operator ended with %v", err)
		}
	})
}

func (c *cluster) objectsEqualTheirFile(t *testing.T) {
	const file = "testdata/every-key.yaml"

	c.runOperator(t)
	c.Kubectl(t, "apply", "-f", file)
	c.awaitStored(t, "tuned", "shops", "by-hand", "realistic")

	text, err := os.ReadFile(file)
	must(t, err)

	want, err := spec.Parse(file, text)
	must(t, err)

	catalog, err := c.fleet.Catalog(t.Context())
	must(t, err)

	rulesets := catalog.Rulesets()
	ruleset := rulesets[len(rulesets)-1]

	// kubectl writes 2.0 as 2, so the params are compared as they are compiled.
	fromFile, err := want.Rulesets[0].Compile()
	must(t, err)

	fromObject, err := ruleset.Compile()
	must(t, err)

	want.Rulesets[0].Spec.Params, ruleset.Spec.Params = fromFile.Params(), fromObject.Params()

	wanted, err := json.MarshalIndent([]any{want.Rulesets[0].Spec, want.Sets[0].Spec, want.Pipelines[0].Spec}, "", " ")
	must(t, err)

	got, err := json.MarshalIndent([]any{ruleset.Spec, catalog.Sets()[0].Spec, catalog.Pipelines()[1].Spec}, "", " ")
	must(t, err)

	if diff := cmp.Diff(string(wanted), string(got)); diff != "" {
		t.Errorf("-file +object:\n%s", diff)
	}
}

// BenchmarkNewObjects measures the time from the start of kubectl create until all its objects are in the store.
func BenchmarkNewObjects(b *testing.B) {
	c := startCluster(b)
	c.runOperator(b)

	manifest, names := pipelines("p", 2000)

	var creating time.Duration

	for b.Loop() {
		began := time.Now()
		c.create(b, manifest)
		creating += time.Since(began)
		c.awaitStored(b, names...)

		b.StopTimer()
		c.deletePipelines(b, manifest)
		c.awaitStored(b)
		b.StartTimer()
	}

	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s-until-stored")
	b.ReportMetric(creating.Seconds()/float64(b.N), "s-in-kubectl")
}
