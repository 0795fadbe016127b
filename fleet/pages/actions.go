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

// explanation says why the last action was taken, and which rules have fired in a later last round, as one that holds does.
// It quotes a rule only if the replay shows that this was its text.
func explanation(r *store.Replay) (sentences []string) {
	quote := func(name string, round int64) controller.Rule {
		i := slices.IndexFunc(r.Ruleset.Rules, func(rule controller.Rule) bool { return rule.Name == name })
		if i < 0 || round < r.RulesetSince || !isTraced(r, round) {
			return controller.Rule{}
		}

		return r.Ruleset.Rules[i]
	}

	because := func(rule controller.Rule) string {
		if rule.When == "" {
			return "."
		}

		return ", because " + string(rule.When) + "."
	}

	acted := int64(-1)

	if details := r.Status.ActionDetails; len(details) > 0 {
		last := details[len(details)-1]
		rule := quote(last.Rule, last.Round)
		acted = last.Round

		sentences = append(sentences, fmt.Sprintf("Its last action was in round %s (%s). The rule %s called %s%s", report.Count(last.Round),
			describeChanges(last.Changed), last.Rule, cmp.Or(string(rule.Do), last.Action.Action), because(rule)))
	}

	if n := len(r.Rounds); n > 0 && r.Rounds[n-1].Round > acted {
		for _, name := range r.Rounds[n-1].Rules {
			rule, did := quote(name, r.Rounds[n-1].Round), "fired"
			if rule.Hold {
				did = "held back the later rules"
			}

			sentences = append(sentences, fmt.Sprintf("In the last round, the rule %s %s%s", name, did, because(rule)))
		}
	}

	return sentences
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
		Note: "These are the last round and those of recent actions. An arrow leads from what the rules found to what they left.",
	}

	var (
		names   []string
		columns []map[string]report.Cell
	)

	// Values come in their author's order. An earlier ruleset may add others.
	for _, value := range r.Ruleset.Values {
		names = append(names, "values."+value.Name)
	}

	for i, round := range r.Status.Trace {
		cells := valueCells(&r.Status.Trace[i])
		table.Columns, columns = append(table.Columns, report.Count(round.Round).String()), append(columns, cells)
		names = append(names, slices.DeleteFunc(slices.Sorted(maps.Keys(cells)), func(name string) bool { return slices.Contains(names, name) })...)
	}

	for _, name := range names {
		row := []report.Cell{report.Text(name)}
		for _, cells := range columns {
			row = append(row, cells[name])
		}

		if len(columns) > 0 {
			table.Add(row...)
		}
	}

	return table
}

// valueCells returns a round's values, windows and memory, under the names that expressions give them.
func valueCells(round *pipeline.TracedRound) map[string]report.Cell {
	cellOf := func(value controller.Value) report.Cell {
		if value.Type() == controller.IntType {
			return report.Count(value.Int())
		}

		return report.Text(value.Brief())
	}

	cells := map[string]report.Cell{}
	for name, value := range round.Derived {
		cells[name] = cellOf(value)
	}

	for name, value := range round.Memory {
		cells["memory."+name] = cellOf(value)
	}

	for name, value := range round.BeforeRules {
		cells[name] = report.Text(fmt.Sprintf("%s -> %s", cellOf(value), cells[name]))
	}

	return cells
}

func isTraced(r *store.Replay, round int64) bool {
	return slices.ContainsFunc(r.Status.Trace, func(traced pipeline.TracedRound) bool { return traced.Round == round })
}

// lacksValues reports whether the table of values has no column for the last round, or for a recent action.
func lacksValues(r *store.Replay) bool {
	return !isTraced(r, r.Status.Round-1) || slices.ContainsFunc(r.Status.Recent, func(a store.Action) bool { return !isTraced(r, a.Round) })
}

// lackingNote says which rounds could not be replayed, if any, and why.
func lackingNote(r *store.Replay) []string {
	if r.Lacking == nil {
		return nil
	}

	purpose := "the charts"
	if lacksValues(r) {
		purpose = "their values and windows"
	}

	return []string{fmt.Sprintf("The rounds before %s cannot be replayed for %s: %v. "+
		"A longer history in etcd helps later replays; for an embedded one, give the node --compaction 1h.", report.Count(r.From), purpose, r.Lacking)}
}

// rulesetListing shows the ruleset as its author wrote it, but for the comments.
func rulesetListing(r *store.Replay) []report.Listing {
	var text strings.Builder
	if len(r.Ruleset.Rules) == 0 || stream.YAML(&text, r.Ruleset) != nil {
		return nil
	}

	return []report.Listing{{Title: "Ruleset " + r.Spec.Ruleset, Lines: strings.Split(strings.TrimSpace(text.String()), "\n")}}
}
