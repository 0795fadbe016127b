package dashboards

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/watchbill/watchbill/metrics"
)

type severity string

const (
	critical severity = "critical" // pipelines have no controller
	warning  severity = "warning"
)

// alertingRules fire for a fleet, a node or a ruleset and never for each
// pipeline, so that one cause is one alert at any size of fleet.
func alertingRules(options Options) []rule {
	budget := cmp.Or(options.SeriesBudget, DefaultSeriesBudget)

	rules := []rule{
		alert("WatchbillFleetDown", critical, "2m",
			fmt.Sprintf("max by (job) (%[1]s) == 0\nor\n(group by (job) (last_over_time(%[1]s[1h])) unless group by (job) (%[1]s))",
				metrics.NodeReady),
			"No node of the fleet is ready.",
			"No node of {{ $labels.job }} is both scraped and able to write to etcd."),
		alert("WatchbillPipelinesLeaderless", critical, "2m",
			fmt.Sprintf("sum by (job) (%s) > 0", metrics.NodeLeaderless),
			"Pipelines have no leader.",
			"{{ $value }} pipelines of {{ $labels.job }} have no leader, and run no rounds."),
		alert("WatchbillNodeLagging", warning, "5m",
			fmt.Sprintf("max by (job, instance) (%s) > 60", metrics.NodeLag),
			"A node runs its rounds late.",
			"The most overdue round on {{ $labels.instance }} has been due for {{ $value | humanizeDuration }}."),
		alert("WatchbillPipelinesOscillating", warning, "1m",
			fmt.Sprintf("count by (job, ruleset) (\n%s\n  and\n%s\n)", upAndDown("[4m]"), upAndDown("[4m] offset 4m")),
			"A ruleset keeps adding workers and taking them away.",
			"The workers of {{ $value }} pipelines under ruleset {{ $labels.ruleset }} go up and down without settling."),
		alert("WatchbillPipelinesStalled", warning, "5m",
			fmt.Sprintf("sum by (job) (%s) > 0", metrics.NodeStalled),
			"Pipelines cannot run a round.",
			"{{ $value }} pipelines of {{ $labels.job }} have a leader but cannot run their next round."),
		alert("WatchbillSeriesOverBudget", warning, "10m",
			fmt.Sprintf("sum by (job) (%s) > %d", metrics.NodeSeries, budget),
			"The pipelines export more series than their budget.",
			"The pipelines of {{ $labels.job }} export {{ $value | humanize }} series."),
	}

	for i := range rules {
		rules[i].Annotations.RunbookURL = cmp.Or(options.RunbookURL, DefaultRunbookURL) + "#" + strings.ToLower(rules[i].Alert)
	}

	return rules
}

func alert(name string, level severity, pending, expression, summary, description string) rule {
	return rule{
		Alert:       name,
		Expr:        expression,
		For:         pending,
		Labels:      ruleLabels{Severity: level},
		Annotations: annotations{Summary: summary, Description: description},
	}
}

// upAndDown yields the pipelines whose workers both fell and rose three times
// within a window; of a gauge, resets counts the falls.
//
// One climb and descent, as in draining a backlog or following a wave, turns only
// once, so it can fill one window but never two that do not overlap. The alert
// asks for two of each pipeline. A long "for" would not do: different pipelines'
// single turns could keep it pending.
func upAndDown(window string) string {
	return fmt.Sprintf(`  sum by (job, ruleset, pipeline) (resets(%[1]s%[2]s)) >= 3
  and
  sum by (job, ruleset, pipeline) (changes(%[1]s%[2]s) - resets(%[1]s%[2]s)) >= 3`, metrics.Workers, window)
}
