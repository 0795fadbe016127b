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
				{figure, "Reads per pipeline and round", count, "Fields that one controller reads in one round.",
					ask("{{ruleset}}", "%s / %s", sum(recordedReads), rounds)},
				{figure, "Series per pipeline", count, "Active series for each pipeline.",
					ask("{{ruleset}}", "%s / %s", sum(recordedSeries), sum(recordedPipelines))},
			}}},
			{"Behaviour", [][]panel{{
				{lines, "Time over the limit", share, "The share of rounds that ended with latency above the limit, or dropped items.",
					ask("{{ruleset}}", "%s / %s", sum(recordedExceeded), rounds)},
				{lines, "Actions per 100 rounds", count, "More actions for the same time over the limit are wasted.",
					ask("{{ruleset}}", "100 * %s / %s", sum(recordedActions), rounds)},
				{lines, "Restarts per 100 rounds", count, "Each restart puts work back on the queue.",
					ask("{{ruleset}}", "100 * %s / %s", restarts, rounds)},
			}, {
				{lines, "Actions by rule", perSecond, "Two rules that stay busy together are probably undoing each other.",
					ask("{{ruleset}}: {{rule}}", "sum by (ruleset, rule) (%s)", ofRulesets(recordedActions))},
				{lines, "Holds by rule", perSecond, "Rounds in which a rule chose to leave the pipeline alone. Empty if no ruleset has such a rule.",
					ask("{{ruleset}}: {{rule}}", "sum by (ruleset, rule) (%s)", ofRulesets(recordedHolds))},
			}}},
			canaries(),
			environments(),
			pipelinesToLookAt(),
		},
	}
}

// canaries compares the two parts of each set that has a canary.
func canaries() section {
	const (
		legend = "{{set}}: {{ruleset}}"
		since  = " From the start of the canary, or of the time shown if that is later."
		wait   = " It is empty in the canary's first 5 minutes."
	)

	now := func(aggregation, recorded string) string {
		return fmt.Sprintf("%s by (set, ruleset) (%s)", aggregation, ofRulesets(recorded))
	}
	overTime := func(aggregation, recorded string) string {
		return fmt.Sprintf("%[1]s by (set, ruleset) (%[1]s_over_time(%[2]s[$__range]))", aggregation, ofRulesets(recorded))
	}

	return section{"Canaries", [][]panel{{
		{figure, "Members", count, "The members under each ruleset. This section is empty unless a set has a canary.",
			ask(legend, "%s", now("sum", canaryPipelines))},
		{figure, "Time over the limit so far", share, "The share of rounds that were exceeded." + since + wait,
			ask(legend, "%s / (%s > 0)", overTime("sum", canaryExceeded), overTime("sum", canaryRounds))},
		{figure, "Workers per member so far", count, "The mean number of workers that were paid for." + since,
			ask(legend, "%s", overTime("avg", canaryWorkers))},
		{figure, "Actions per 100 rounds so far", count, "How often the rules acted." + since + wait,
			ask(legend, "100 * %s / (%s > 0)", overTime("sum", canaryActions), overTime("sum", canaryRounds))},
	}, {
		{lines, "Time over the limit by set", share, "The share of rounds that were exceeded in the last 5 minutes." + wait,
			ask(legend, "%s / (%s > 0)", now("sum", canaryExceeded), now("sum", canaryRounds))},
		{lines, "Workers per member", count, "The mean over the members." + needsField, ask(legend, "%s", now("avg", canaryWorkers))},
	}, {
		{lines, "Latency", seconds, "The mean over the members." + needsField, ask(legend, "%s", now("avg", canaryLatency))},
		{lines, "Queue", count, "The mean number of waiting items per member." + needsField, ask(legend, "%s", now("avg", canaryQueue))},
	}}}
}

// environments shows, for each ruleset, the environment that is worst off of those in which it has members.
func environments() section {
	by := func(aggregation, recorded string) []query {
		return ask("{{ruleset}}", "%s by (ruleset) (%s)", aggregation, ofRulesets(recorded))
	}

	return section{"Environments", [][]panel{{
		{stacked, "Pending workers", count, "Workers that pipelines have asked for, and that a quota has not granted." + needsField,
			by("sum", recordedPending)},
		{lines, "Free workers", count, "What is left of the fullest quota that the ruleset's pipelines share." + needsField,
			by("min", recordedFree)},
	}, {
		{lines, "Target load", percent, "The load of the busiest target that they deliver to. Above 100% it is overloaded." + needsField,
			by("max", recordedLoad)},
		{lines, "Target connections", count, "The most ready workers that offer items to one of their targets." + needsField,
			by("max", recordedConnections)},
	}}}
}

// pipelinesToLookAt is the way from each fleet-wide dashboard to one pipeline's.
func pipelinesToLookAt() section {
	return section{"Pipelines to look at", [][]panel{{
		{ranking, "Busiest pipelines", perMinute, "The pipelines that acted most in the last 5 minutes. A name opens the pipeline.",
			ask("Actions per minute", "topk(%d, 60 * %s)", topPipelines, ofRulesets(recordedBusiest))},
		{ranking, "Slowest pipelines", share, "The pipelines whose latency is highest against their limit. A name opens the pipeline.",
			ask("Latency of the limit", "topk(%d, %s)", topPipelines, ofRulesets(recordedSlowest))},
	}}}
}
