// Package pages presents a live fleet: for status and describe in a terminal, and as a node's pages in a browser.
package pages

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/leader"
)

func conditionsTable(conditions []pipeline.Condition) report.Table {
	table := report.Table{Title: "Conditions", Columns: []string{"TYPE", "STATUS", "REASON", "MESSAGE"}}
	for _, c := range conditions {
		table.Add(report.Text(c.Type), report.Text(c.Status), report.Text(c.Reason), report.Text(c.Message))
	}

	return table
}

// addFact adds a row to a table of two columns.
func addFact(table *report.Table, name, value string) {
	table.Add(report.Text(name+":"), report.Text(value))
}

func describeLabels(labels map[string]string) string {
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		texts = append(texts, name+"="+labels[name])
	}

	return cmp.Or(strings.Join(texts, ", "), "<none>")
}

func describeLeader(name string, term leader.Term) string {
	if term == 0 {
		return "<none>"
	}

	return fmt.Sprintf("%s, in term %d", name, term)
}

func addNotReplayed(table *report.Table, rounds int64) {
	if rounds > 0 {
		addFact(table, "Not shown", report.Quantity(rounds, "later round", "later rounds")+" with no action, too expensive to replay here")
	}
}
