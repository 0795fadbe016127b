package dashboards

import "fmt"

func rulesets() board {
	sum := func(recorded string) string { return fmt.Sprintf("sum by (ruleset) (%s)", ofRulesets(recorded)) }

	// Dividing by rounds puts rulesets with different pipelines and intervals on one scale.
	rounds := fmt.Sprintf("(%s > 0)", sum(recordedRounds))
	restarts := fmt.Sprintf(`sum by (ruleset) (%s{job=~"$job", ruleset=~"$ruleset", action="restart"})`, recordedActions)

	return board{
		uid:         "watchbill-rulesets",
		title:       "Rulesets",
		description: "Rulesets side by side: what each does, what it achieves and what it costs.",
		variables:   []variable{rulesetFilter()},
		sections: []section{
			{"Cost", [][]panel{{
				{figure, "Pipelines", count, "Pipelines that have a leader, under each ruleset.", ask("{{ruleset}}", "%s", sum(recordedPipelines))},
				{figure, "Reads a pipeline a round", count, "Fields that one controller reads in one round.",
					ask("{{ruleset}}", "%s / %s", sum(recordedReads), rounds)},
				{figure, "Series a pipeline", count, "Active series for each pipeline.",
					ask("{{ruleset}}", "%s / %s", sum(recordedSeries), sum(recordedPipelines))},
			}}},
			{"Behaviour", [][]panel{{
				{lines, "Time over the limit", share, "The share of rounds that ended with latency above the limit.",
					ask("{{ruleset}}", "%s / %s", sum(recordedExceeded), rounds)},
				{lines, "Actions in 100 rounds", count, "More actions for the same time over the limit are wasted.",
					ask("{{ruleset}}", "100 * %s / %s", sum(recordedActions), rounds)},
				{lines, "Restarts in 100 rounds", count, "Each restart puts work back on the queue.",
					ask("{{ruleset}}", "100 * %s / %s", restarts, rounds)},
			}, {
				{lines, "Actions by rule", perSecond, "Two rules that stay busy together are probably undoing each other.",
					ask("{{ruleset}}: {{rule}}", "sum by (ruleset, rule) (%s)", ofRulesets(recordedActions))},
				{lines, "Holds by rule", perSecond, "Rounds in which a rule chose to leave the pipeline alone. Empty if no ruleset has such a rule.",
					ask("{{ruleset}}: {{rule}}", "sum by (ruleset, rule) (%s)", ofRulesets(recordedHolds))},
			}}},
			pipelinesToLookAt(),
		},
	}
}

// pipelinesToLookAt is the way from each fleet-wide dashboard to one pipeline's.
func pipelinesToLookAt() section {
	return section{"Pipelines to look at", [][]panel{{
		{ranking, "Busiest pipelines", perMinute, "The pipelines that acted most in the last 5 minutes. A name opens the pipeline.",
			ask("Actions a minute", "topk(%d, 60 * %s)", topPipelines, ofRulesets(recordedBusiest))},
		{ranking, "Slowest pipelines", share, "The pipelines whose latency is highest against their limit. A name opens the pipeline.",
			ask("Latency of the limit", "topk(%d, %s)", topPipelines, ofRulesets(recordedSlowest))},
	}}}
}
