package pages

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/stream"
)

func actionsTable(status *store.Status) report.Table {
	table := report.Table{Title: "Recent actions", Columns: []string{"ROUND", "RULE", "ACTION", "CHANGED", "READ"}}
	firstDetailed := len(status.Recent) - len(status.ActionDetails)

	for i, action := range status.Recent {
		changed, read := "not recorded", report.Text("not recorded")
		if i >= firstDetailed {
			detail := status.ActionDetails[i-firstDetailed]
			changed, read = describeChanges(detail.Changed), describeReads(detail.Read)
		}

		table.Add(report.Count(action.Round), report.Text(action.Rule), report.Text(action.Action), report.Text(changed), read)
	}

	return table
}

// lastAction quotes the rule behind it only if a replay has shown that this is still the rule's text.
func lastAction(r *store.Replay) []string {
	details := r.Status.ActionDetails
	if len(details) == 0 {
		return nil
	}

	last := details[len(details)-1]
	call, cause := last.Action.Action, ""

	replayed := slices.ContainsFunc(r.Status.Trace, func(round pipeline.TracedRound) bool { return round.Round == last.Round })
	for _, rule := range r.Ruleset.Rules {
		if rule.Name == last.Rule && replayed && last.Round >= r.RulesetSince {
			call, cause = string(rule.Do), ", because "+string(rule.When)
		}
	}

	return []string{fmt.Sprintf("Its last action was in round %s (%s). The rule %s called %s%s.",
		report.Count(last.Round), describeChanges(last.Changed), last.Rule, call, cause)}
}

func describeChanges(changes []store.ValueChange) string {
	texts := make([]string, len(changes))

	for i, change := range changes {
		switch change.Name {
		case "running":
			texts[i] = "stopped -> running"
		case "hung":
			texts[i] = "hung -> running"
		default:
			texts[i] = fmt.Sprintf("%s %d -> %d", change.Name, change.From, change.To)
		}
	}

	return cmp.Or(strings.Join(texts, ", "), "nothing")
}

func describeReads(reads []store.FieldValue) report.Cell {
	if len(reads) == 0 {
		return report.Text("nothing")
	}

	texts := make([]string, len(reads))

	for i, read := range reads {
		value := cmp.Or(read.Value, new(controller.Value))
		texts[i] = strings.TrimPrefix(read.Field, "pipeline.") + "=" + value.Brief()
	}

	return report.Items(texts...)
}

// valuesTable has a column for the round of each recent action, and for the last round.
func valuesTable(r *store.Replay) report.Table {
	table := report.Table{
		Title: "Values and windows", Columns: []string{"ROUND"},
		Note: "These are the rounds of the recent actions, and the last round. A window or memory cell includes what that round's rules put in it.",
	}

	var (
		names  []string
		rounds []map[string]controller.Value
	)

	// Values come in their author's order. An earlier ruleset may add others.
	for _, value := range r.Ruleset.Values {
		names = append(names, "values."+value.Name)
	}

	for _, round := range r.Status.Trace {
		values := maps.Clone(round.Derived)
		for name, value := range round.Memory {
			values["memory."+name] = value
		}

		table.Columns, rounds = append(table.Columns, report.Count(round.Round).String()), append(rounds, values)
		names = append(names, slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(name string) bool { return slices.Contains(names, name) })...)
	}

	for _, name := range names {
		row := []report.Cell{report.Text(name)}
		for _, values := range rounds {
			row = append(row, valueCell(values, name))
		}

		if len(rounds) > 0 {
			table.Add(row...)
		}
	}

	return table
}

// valueCell is empty for a name that the round's ruleset did not have.
func valueCell(values map[string]controller.Value, name string) report.Cell {
	switch value, found := values[name]; {
	case !found:
		return report.Cell{}
	case value.Type() == controller.IntType:
		return report.Count(value.Int())
	default:
		return report.Text(value.Brief())
	}
}

// lackingNote says which rounds could not be replayed, if any, and why.
func lackingNote(r *store.Replay) []string {
	switch trace := r.Status.Trace; {
	case r.Lacking == nil:
		return nil
	case len(trace) == 0:
		return []string{fmt.Sprintf("No round can be replayed yet for its values and windows: %v.", r.Lacking)}
	default:
		return []string{fmt.Sprintf("The rounds before %s cannot be replayed for their values and windows: %v.",
			report.Count(min(trace[0].Round, r.Rounds[0].Round)), r.Lacking)}
	}
}

// rulesetListing shows the ruleset as its author wrote it, but for the comments.
func rulesetListing(r *store.Replay) []report.Listing {
	var text strings.Builder
	if len(r.Ruleset.Rules) == 0 || stream.YAML(&text, r.Ruleset) != nil {
		return nil
	}

	return []report.Listing{{Title: "Ruleset " + r.Spec.Ruleset, Lines: strings.Split(strings.TrimSpace(text.String()), "\n")}}
}
