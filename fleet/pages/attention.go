package pages

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
)

// leastShown is how many pipelines of each concern a page names, however many concerns share the table.
const leastShown = 3

func pipelineLink(text, name string) report.Cell {
	if name == "" {
		return report.Text(text)
	}

	return report.Link(text, "pipelines/"+url.PathEscape(name))
}

func countAttention(s *store.Summary) (pipelines int) {
	for _, attention := range s.Attention {
		pipelines += attention.Pipelines
	}

	return pipelines
}

// describeConcern completes "3 pipelines are".
func describeConcern(concern store.Concern) string {
	switch concern {
	case store.ConcernNoLeader:
		return "without a leader"
	case store.ConcernDropping:
		return "dropping items"
	case store.ConcernOverLimit:
		return "over the latency limit"
	case store.ConcernQuota:
		return "waiting for the quota"
	default:
		return strings.ToLower(string(concern))
	}
}

// verdict says whether the fleet runs its rounds. What the pipelines' rulesets make of them has no part in that, as it has none in Ready.
func verdict(s *store.Summary) (answer string, alarm bool) {
	var faults, others []string

	for _, attention := range s.Attention {
		phrase := report.Quantity(attention.Pipelines, "is", "are") + " " + describeConcern(attention.Reason)

		switch attention.Reason {
		case store.ConcernNoLeader:
			if s.ReportsBehind {
				others = append(others, report.Quantity(attention.Pipelines, "is", "are")+" in no report, and may have no leader")
			} else {
				faults = append(faults, phrase)
			}
		case store.ConcernStalled, store.ConcernLagging:
			faults = append(faults, phrase)
		default:
			others = append(others, phrase)
		}
	}

	pipelines := report.Quantity(s.Pipelines, "pipeline", "pipelines")

	switch alarm = len(faults) > 0 || len(s.Etcd.Alarms) > 0; {
	case len(faults) > 0:
		answer = fmt.Sprintf("The fleet is not healthy: of its %s, %s.", pipelines, report.List(faults...))
	case alarm:
		answer = "The fleet is not healthy: etcd has raised an alarm."
	case s.Pipelines == 0:
		return "The fleet has no pipelines. Add some with 'watchbill apply -f FILE'; 'watchbill examples' has files to start from.", false
	case s.ReportsBehind:
		answer = "The fleet has changed since the nodes' last reports, in which no pipeline was stalled or lagging."
	case len(others) > 0:
		return fmt.Sprintf("Of %s, %s. The nodes keep up: no pipeline is stalled, lagging or waiting for a leader.", pipelines, report.List(others...)), false
	default:
		answer = fmt.Sprintf("The fleet is healthy: of its %s, none is stalled, lagging or waiting for a leader.", pipelines)
	}

	if len(others) > 0 {
		answer += " Besides, " + report.List(others...) + "."
	}

	return answer, alarm
}

func describeGlance(concern store.Concern, g *store.Glance) string {
	switch concern {
	case store.ConcernLagging:
		return "lagging by " + report.Decimal(g.Severity, 1).String() + " s"
	case store.ConcernDropping:
		return "dropped " + report.Quantity(g.Severity, "item", "items")
	case store.ConcernOverLimit:
		return "over its limit of " + report.Elapsed(g.LimitSeconds).String()
	case store.ConcernQuota:
		return report.Quantity(g.Severity, "worker", "workers") + " pending"
	default:
		return describeConcern(concern)
	}
}

func glanceRow(g *store.Glance, why string) []report.Cell {
	return []report.Cell{
		pipelineLink(g.Name, g.Name), report.Text(why), report.Text(g.Ruleset),
		report.Count(g.Workers), report.Count(g.Queue), report.Elapsed(g.LatencySeconds),
	}
}

// attentionTable names the worst of each concern, so that a thousand of one kind do not hide the others.
func attentionTable(s *store.Summary) report.Table {
	table := report.Table{Title: "Need a look", Columns: []string{"PIPELINE", "WHY", "RULESET", "WORKERS", "QUEUE", "LATENCY"}, First: true}

	all, each := countAttention(s), store.MostNamed
	if all > store.MostNamed {
		each = max(leastShown, store.MostNamed/len(s.Attention))
	}

	for _, attention := range s.Attention {
		for _, g := range attention.Worst[:min(len(attention.Worst), each)] {
			table.Add(glanceRow(&g, describeGlance(attention.Reason, &g))...)
		}
	}

	if all > len(table.Rows) {
		table.Note = fmt.Sprintf("These are %d of %s, the worst of each kind. 'watchbill get pipelines --sort-by latency' lists all, the slowest last.",
			len(table.Rows), report.Count(all))
	}

	return table
}

// closestTable is the way into the pipelines of a fleet in which none needs a look.
func closestTable(closest []store.Glance) report.Table {
	table := report.Table{
		Title: "Closest to their latency limit", Columns: []string{"PIPELINE", "STATE", "RULESET", "WORKERS", "QUEUE", "LATENCY"},
		First: true, HTMLOnly: true,
	}

	for _, g := range closest {
		standing := g.Message
		if standing == "" {
			standing = fmt.Sprintf("at %s of %s", report.Percent(g.Severity), report.Elapsed(g.LimitSeconds))
		}

		table.Add(glanceRow(&g, standing)...)
	}

	return table
}
