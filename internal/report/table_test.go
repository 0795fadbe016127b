package report_test

import (
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/report"
)

func TestOneListOfColumnsGivesRowsSidesAndRecords(t *testing.T) {
	var rows, sides, records report.Table

	for i, name := range []string{"five", "six"} {
		columns := []report.Column{
			report.Col("reads", "reads", report.Count(1000*(i+1))),
			report.Col("dropped", "dropped", report.Count(0)).ShownIf(false),
		}

		report.AddRow(&rows, columns)
		report.AddRecord(&records, columns)
		report.AddSide(&sides, name, columns, []report.Column{report.Section("Cost"), report.Col("series", "", report.Count(14+3*i))})
	}

	for want, table := range map[string]report.Table{
		"reads\n1000\n2000\n":                                rows,
		"reads,dropped\n1000,0\n2000,0\n":                    records,
		",five,six\nreads,1000,2000\nCost,,\nseries,14,17\n": sides,
	} {
		var got strings.Builder
		if err := table.WriteCSV(&got); err != nil || got.String() != want {
			t.Errorf("got %q, want %q: %v", &got, want, err)
		}
	}
}
