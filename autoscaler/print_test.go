package autoscaler_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A printed ruleset, and one that a Compiler shares with an earlier manifest, decide as the translation does.
func TestEveryWayToARulesetDecidesAlike(t *testing.T) {
	random, values := rand.New(rand.NewPCG(1, 2)), []float64{}
	for range 100 {
		values = append(values, times(1+random.IntN(8), []float64{gap, 0, 3, 40, 45, 170}[random.IntN(6)])...)
	}

	var compiler autoscaler.Compiler

	for _, manifest := range []string{
		hpa(tenPerReplica, "maxReplicas: 30"),
		hpa(tenPerReplica, "maxReplicas: 12", "minReplicas: 2"),
		hpa("maxReplicas: 500", "behavior: {scaleDown: {stabilizationWindowSeconds: 30, policies: [{type: Percent, value: 20, periodSeconds: 60}]}}") + "---\n" + deployment,
		scaledObject(trigger(nullFails), "cooldownPeriod: 30", "fallback: {failureThreshold: 3, replicas: 6}"),
		scaledObject("triggers: [{type: prometheus, name: \"a\\nb: {c\", metadata: {query: up, threshold: '2.5'}}]"),
	} {
		translation := autoscaler.Convert(parse(t, manifest), "web", autoscaler.DefaultSyncPeriod)

		text, err := translation.YAML()
		must(t, err)

		docs, err := spec.Parse("converted.yaml", text)
		must(t, err)

		printed, err := docs.Rulesets[0].Compile()
		must(t, err)

		shared, err := compiler.Compile(translation)
		must(t, err)

		r := replay{manifest: manifest, replicas: 3, values: values, startup: 30 * time.Second}
		want, _ := run(t, r.document(), compile(t, manifest, autoscaler.Options{MissingFails: true}))
		fromPrinted, _ := run(t, r.document(), printed)
		fromShared, _ := run(t, r.document(), shared)

		if !slices.Equal(fromPrinted, want) || !slices.Equal(fromShared, want) || len(slices.Compact(slices.Clone(want))) < 10 {
			t.Errorf("the translation gave\n%v, the printed ruleset\n%v and the shared one\n%v for\n%s", want, fromPrinted, fromShared, manifest)
		}
	}
}
