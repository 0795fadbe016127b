package dashboards

import (
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/metrics"
)

const nodeSelector = `{job=~"$job", instance=~"$instance"}`

func ofNodes(metric metrics.Metric) string { return metric.Name() + nodeSelector }

func nodeRate(legend string, counter metrics.Metric) []query {
	return ask(legend, "sum by (instance) (rate(%s[$__rate_interval]))", ofNodes(counter))
}

func commitTime(legend string, quantile float64) []query {
	return ask(legend, "histogram_quantile(%g, sum by (le) (rate(%s_bucket%s[$__rate_interval])))",
		quantile, metrics.NodeCommitDuration, nodeSelector)
}

func fleetHealth() board {
	byNode := func(gauge metrics.Metric) []query {
		return ask("{{instance}}", "max by (instance) (%s)", ofNodes(gauge))
	}

	// Only a fleet whose series lack the pipeline label is counted from its nodes.
	led := fmt.Sprintf(`sum(%s or (%s{job=~"$job"} unless on (job) %s{job=~"$job"}))`,
		ofRulesets(recordedPipelines), metrics.NodeHeld, recordedPipelines)

	return board{
		uid:         "watchbill-fleet-health",
		title:       "Fleet health",
		description: "Whether every pipeline has a leader that keeps up, and what the nodes ask of etcd.",
		variables: []variable{
			filter("instance", "Node", fmt.Sprintf(`%s{job=~"$job"}`, metrics.BuildInfo)),
			rulesetFilter(),
		},
		sections: []section{
			{"Leadership", [][]panel{{
				{figure, "Nodes ready", count, "Nodes that are members of the fleet and able to write to etcd.",
					ask("nodes", "sum(%s)", ofNodes(metrics.NodeReady))},
				{figure, "Pipelines led", count, "Pipelines that have a leader, on any node. One that is being handed over counts once.",
					ask("pipelines", "%s", led)},
				{alarm, "Leaderless", count,
					"Pipelines that no live member leads. A dead node's pipelines count from the end of its lease.",
					ask("pipelines", "sum(%s)", ofNodes(metrics.NodeLeaderless))},
				{alarm, "Stalled", count, "Pipelines that have a leader but cannot run a round.",
					ask("pipelines", "sum(%s)", ofNodes(metrics.NodeStalled))},
				{figure, "Lag", seconds, "How long the most overdue round has been due.", ask("lag", "max(%s)", ofNodes(metrics.NodeLag))},
				{figure, "Leader changes", count,
					"Terms begun in the time shown. Those that a node began before its first scrape are missed.",
					ask("terms", "round(sum(increase(%s[$__range])))", ofNodes(metrics.NodeTerms))},
			}, {
				{lines, "Pipelines by node", count, metrics.NodeHeld.Help(), byNode(metrics.NodeHeld)},
				{lines, "Leaderless by node", count, metrics.NodeLeaderless.Help(), byNode(metrics.NodeLeaderless)},
			}, {
				{lines, "Lag by node", seconds, metrics.NodeLag.Help(), byNode(metrics.NodeLag)},
				{lines, "Leader changes by node", perSecond,
					"Terms begun per second. With no node joining or leaving and no new pipeline, this is 0.",
					nodeRate("{{instance}}", metrics.NodeTerms)},
			}}},
			{"etcd", [][]panel{{
				{stacked, "etcd writes", writeRate, "Keys put or deleted. A round that does nothing writes nothing.",
					nodeRate("{{instance}}", metrics.NodeEtcdWrites)},
				{lines, "Fenced and failed commits", perSecond,
					"A fenced commit came from a former leader and was refused. A failed one ended in an error, and was read back.",
					slices.Concat(
						nodeRate("fenced: {{instance}}", metrics.NodeFencedCommits),
						nodeRate("failed: {{instance}}", metrics.NodeFailedCommits))},
				{lines, "Commit time", seconds, metrics.NodeCommitDuration.Help(),
					slices.Concat(commitTime("median", 0.5), commitTime("99th percentile", 0.99))},
			}}},
			pipelinesToLookAt(),
		},
	}
}
