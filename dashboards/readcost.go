package dashboards

import (
	"fmt"

	"github.com/watchbill/watchbill/metrics"
)

const secondsPerMonth = "30 * 86400"

func readCost() board {
	reads := ofRulesets(recordedReads)
	series := ofRulesets(recordedSeries)

	// Every scrape brings one sample of a node's readiness, so counting those gives the scrape interval.
	ingestion := fmt.Sprintf(
		`sum by (job, ruleset) (%s) * on (job) group_left () `+
			`max by (job) (count_over_time(%s{job=~"$job"}[$__rate_interval])) / ($__rate_interval_ms / 1000)`,
		series, metrics.NodeReady)

	return board{
		uid:         "watchbill-read-cost",
		title:       "Read cost",
		description: "What the controllers read, and what their series cost to keep.",
		variables: []variable{
			rulesetFilter(),
			textBox("retention_days", "Retention (days)", "15", "How long Prometheus keeps samples."),
			textBox("bytes_per_sample", "Bytes per sample", "0.85",
				"Chunks and index together. Divide the bytes that watchbill cost gives for your documents by its samples."),
			textBox("series_price", "USD per 1,000 series and month", "6.5",
				"The price of a service that bills active series, each with one sample per minute included."),
			textBox("sample_price", "USD per million samples", "0.06", "The price of a service that bills samples ingested."),
		},
		sections: []section{
			{"Reads", [][]panel{{
				{figure, "Reads per second", readsRate, "Fields read by all controllers, over the last 5 minutes.",
					ask("reads", "sum(%s)", reads)},
				{figure, "Reads per action", count, "How many reads it takes to do one thing. Empty while nothing acts.",
					ask("reads", "sum(%s) / (sum(%s) > 0)", reads, ofRulesets(recordedActions))},
				{figure, "Series", count, "Active series of the pipelines, without the nodes' own.", ask("series", "sum(%s)", series)},
				{figure, "Samples per second", perSecond, "The pipelines' series times the scrapes per second.",
					ask("samples", "sum(%s)", ingestion)},
			}, {
				{stacked, "Reads per second by field", readsRate, "A field is read if some expression of the ruleset names it.",
					ask("{{field}}", "sum by (field) (%s)", reads)},
				{stacked, "Reads per second by ruleset", readsRate, "Each ruleset's share of the reads.",
					ask("{{ruleset}}", "sum by (ruleset) (%s)", reads)},
				{lines, "Reads per action by ruleset", count,
					"A ruleset that seldom needs to act pays more reads for each action. Gaps are periods with no action.",
					ask("{{ruleset}}", "sum by (ruleset) (%s) / (sum by (ruleset) (%s) > 0)", reads, ofRulesets(recordedActions))},
			}}},
			{"Storage and money", [][]panel{{
				{figure, "Disk at $retention_days days", bytesIEC,
					"Projected: blocks on disk if today's ingestion lasts the whole retention. The write-ahead log and room to compact come on top.",
					ask("disk", "sum(%s) * $bytes_per_sample * $retention_days * 86400", ingestion)},
				{figure, "Monthly bill by series", dollars,
					"Projected: the greater of active series and samples per minute, at the flat price above, with no tiers or free allowance.",
					ask("bill", "(60 * sum(%[1]s) > sum(%[2]s) or sum(%[2]s)) / 1000 * $series_price", ingestion, series)},
				{figure, "Monthly bill by samples", dollars,
					"Projected: 30 days of today's ingestion at the flat price above, with no tiers or free allowance.",
					ask("bill", "sum(%s) * %s / 1e6 * $sample_price", ingestion, secondsPerMonth)},
			}, {
				{stacked, "Series by metric", count,
					"Each field read adds a counter and a gauge to every pipeline, and each rule a counter.",
					ask("{{metric}}", "sum by (metric) (%s)", series)},
				{stacked, "Ingestion by ruleset", perSecond, "Samples per second that Prometheus takes in for the pipelines.",
					ask("{{ruleset}}", "sum by (ruleset) (%s)", ingestion)},
			}}},
			pipelinesToLookAt(),
		},
	}
}
