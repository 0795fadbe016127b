package fleet_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/watchbill/watchbill/fleet"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/metrics"
)

func awaitCollected(t *testing.T, parts fleet.Parts) {
	t.Helper()

	poll.UntilNil(t, "the node to let go", func() error {
		runtime.GC()

		for name, reachable := range parts {
			if reachable() {
				return fmt.Errorf("it keeps the %s", name)
			}
		}

		return nil
	})
}

func TestANodeKeepsNothingThatWasReplacedOrDeleted(t *testing.T) {
	for name, labels := range map[string]metrics.Selection{"a series per pipeline": metrics.DefaultSelection(), "shared series": {}} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			config := f.NodeConfig("a")
			config.Labels = labels
			node := f.addWith(config)

			run := func(version int) fleet.Parts {
				f.apply(
					rulesetOf("own", fmt.Sprintf(`{rules: [{name: act, when: "pipeline.queue >= -%d", do: scale(1)}]}`, version)),
					setOf(3, fmt.Sprintf("{ruleset: own, simulation: {load: {trace: {values: [%d, 2, 3, 4, 5, 6]}}}}", version)))

				poll.Until(t, "the node runs the new version", func() bool {
					return f.advance(3) && f.statuses()["set-0"].ObservedGeneration == int64(version)
				})
				f.runTo(version+1, 3)

				return node.Parts()
			}

			f.Now = f.start
			first, second := run(1), run(2)
			awaitCollected(t, first)

			for name, reachable := range second {
				if !reachable() {
					t.Fatalf("the test does not see the %s in use", name)
				}
			}

			check(t, f.Store.Delete(t.Context(), spec.KindPipelineSet, "set", store.Options{}))
			check(t, f.Store.Delete(t.Context(), spec.KindRuleset, "own", store.Options{}))
			awaitCollected(t, second)
		})
	}
}
