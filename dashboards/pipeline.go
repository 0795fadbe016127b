package dashboards

import (
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/metrics"
)

const (
	pipelineUID = "watchbill-pipeline"

	// offeredPipelines bounds the list of names, which a browser could not hold whole.
	offeredPipelines = 200

	needsField = " It is empty unless a rule reads the field, or spec.export lists it."
)

func onePipeline() board {
	of := func(metric metrics.Metric) string { return metric.Name() + `{job="$fleet", pipeline="$pipeline"}` }
	gauge := func(legend string, metric metrics.Metric) []query { return ask(legend, "max(%s)", of(metric)) }
	total := func(counter metrics.Metric) string { return fmt.Sprintf("sum(increase(%s[$__range]))", of(counter)) }
	ratePerMinute := func(label string, counter metrics.Metric) []query {
		return ask("{{"+label+"}}", "60 * sum by (%s) (rate(%s[$__rate_interval]))", label, of(counter))
	}

	names := fmt.Sprintf(`query_result(topk(%d, group by (pipeline) (%s{job=~"$job", ruleset=~"$ruleset", pipeline=~"$find"})))`,
		offeredPipelines, metrics.Rounds)

	return board{
		uid:         pipelineUID,
		title:       "Pipeline",
		description: "One pipeline, as its controller saw it, whichever node led it.",
		variables: []variable{
			rulesetFilter(),
			textBox("find", "Find", ".+",
				fmt.Sprintf("A name, or a regular expression for names. The list beside it offers %d matches at most.", offeredPipelines)),
			queryVariable(metrics.LabelPipeline, "Pipeline", names).Regex(`/pipeline="([^"]+)"/`),
			queryVariable("fleet", "In fleet", fmt.Sprintf(`label_values(%s{job=~"$job", pipeline="$pipeline"}, job)`, metrics.Rounds)).
				Description("Fleets may each have a pipeline of this name. One is shown at a time."),
		},
		sections: []section{{"$pipeline", [][]panel{{
			{figure, "Rounds", count, "Rounds run in the time shown, estimated from scrapes. watchbill get has the exact totals.",
				ask("rounds", "round(%s)", total(metrics.Rounds))},
			{figure, "Actions", count, "Actions taken in the time shown, estimated from scrapes.",
				ask("actions", "round(%s)", total(metrics.Actions))},
			{figure, "Reads", count, "Fields read in the time shown, estimated from scrapes.",
				ask("reads", "round(%s)", total(metrics.Reads))},
			{figure, "Time over the limit", share, "The share of those rounds that ended with latency above the limit, or dropped items.",
				ask("over", "%s / (%s > 0)", total(metrics.ExceededRounds), total(metrics.Rounds))},
		}, {
			{lines, "Latency against its limit", seconds, "Latency in the pipeline's model time." + needsField,
				slices.Concat(gauge("latency", metrics.Latency), gauge("limit", metrics.LatencyLimit))},
			{lines, "Queue", count, "Items that wait." + needsField, gauge("queue", metrics.QueueLength)},
			{steps, "Workers", count,
				"Workers asked for, as last read. A sawtooth is an oscillation; zoom in until each round shows.", gauge("workers", metrics.Workers)},
		}, {
			{stacked, "Actions by rule", perMinute, metrics.Actions.Help(), ratePerMinute(metrics.LabelRule, metrics.Actions)},
			{stacked, "Reads by field", perMinute, metrics.Reads.Help(), ratePerMinute(metrics.LabelField, metrics.Reads)},
		}, {
			{steps, "Running, and target open", count,
				"1 for yes and 0 for no, as last read. A line is missing if the ruleset does not read its field.",
				slices.Concat(gauge("running", metrics.Running), gauge("target open", metrics.TargetOpen))},
			{stacked, "Leader", count, "The node that exports the pipeline, and the ruleset that it runs.",
				ask("{{instance}}: {{ruleset}}", "group by (instance, ruleset) (%s)", of(metrics.Rounds))},
		}}}, {"Its environment", [][]panel{{
			{steps, "Pending and free workers", count,
				"Workers that this pipeline has asked for and not got, and what is left of the quota, if there is one." + needsField,
				append(gauge("pending", metrics.GaugeOf("pipeline.pending")),
					ask("free", "min(%s)", underQuota(of(metrics.GaugeOf("environment.freeWorkers"))))...)},
			{lines, "Target load", percent, "What all the members offer to the target. Above 100% it is overloaded." + needsField,
				gauge("load", metrics.GaugeOf("target.load"))},
			{steps, "Target connections", count, "The ready workers of all the members that offer items." + needsField,
				gauge("connections", metrics.GaugeOf("target.connections"))},
		}}}},
	}
}
