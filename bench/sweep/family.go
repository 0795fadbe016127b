package sweep

import (
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// mostGeneratedRules is the size of the largest generated ruleset.
const mostGeneratedRules = 50

// generatedRuleset returns the ruleset "generated-N" of 1 to 50 rules. Each
// member of the family is the one before it and one more rule. The first four
// rules start a pipeline and size it, over three fields; the rest are thresholds
// that bring in the other seven fields, one for every six or seven rules.
func generatedRuleset(rules int) (spec.Ruleset, error) {
	if rules < 1 || rules > mostGeneratedRules {
		return spec.Ruleset{}, bench.PastLimit("{rules} %d is out of range; it must be from 1 to the limit of %d", rules, mostGeneratedRules)
	}

	return spec.Ruleset{
		Header: spec.Header{APIVersion: spec.APIVersion, Kind: spec.KindRuleset, Metadata: spec.Metadata{Name: fmt.Sprint("generated-", rules)}},
		Spec:   controller.Definition{Rules: slices.Clip(generatedRules()[:rules])},
	}, nil
}

func generatedRules() []controller.Rule {
	const addWorker = "scale(pipeline.workers + 1)"

	rules := []controller.Rule{
		{Name: "start", When: `pipeline.status == "stopped"`, Do: "start()"},
		{Name: "fill", When: "pipeline.workers < spec.workers", Do: "scale(spec.workers)"},
		{Name: "grow", When: "pipeline.latency > spec.latencyLimit && pipeline.workers < 8", Do: addWorker},
		{Name: "shrink", When: "pipeline.latency == 0 && pipeline.workers > spec.workers", Do: "scale(pipeline.workers - 1)"},
	}

	// In each, %d is a threshold that rises by step from rule to rule. A rule with no action holds.
	kinds := []struct {
		name, when string
		step       int
		do         controller.Expression
	}{
		{"backlog", "pipeline.queue > %d && pipeline.workers < 12", 2000, addWorker},
		{"closed", `target.state == "maintenance" && pipeline.latency > %d`, 600, ""},
		{"surge", "pipeline.arrivals > 100 + %d && pipeline.latency > 0 && pipeline.workers < 12", 50, addWorker},
		{"hung", `pipeline.processed == 0 && target.state == "open" && pipeline.queue > %d`, 10_000, "restart()"},
		{"ahead", "pipeline.version >= spec.version + %d", 1, ""},
		{"failed", `pipeline.migration == "failed" && pipeline.queue > %d`, 1000, ""},
		{"backup", `pipeline.migration == "none" && (pipeline.backupAge < 0 || pipeline.backupAge >= %d)`, spec.RoundsPerDay, "backup()"},
	}

	thresholds := mostGeneratedRules - len(rules)

	for i, kind := range kinds {
		for level := 1; level <= (i+1)*thresholds/len(kinds)-i*thresholds/len(kinds); level++ {
			rules = append(rules, controller.Rule{
				Name: fmt.Sprint(kind.name, "-", level),
				When: controller.Expression(fmt.Sprintf(kind.when, level*kind.step)),
				Do:   kind.do,
				Hold: kind.do == "",
			})
		}
	}

	return rules
}
