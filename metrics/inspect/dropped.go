package inspect

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/internal/record"
)

// Dropped is a record of drops, held against the evidence.
type Dropped struct {
	File    string `json:"file"`
	Metrics int    `json:"metrics"`
	Queries int    `json:"queries"`

	Conflicts []queries.Conflict `json:"conflicts"`

	// Unchecked are the IDs of the gaps that point to an unseen reader, and that neither this run nor the record waives.
	Unchecked []string `json:"unchecked"`

	// thin are the other open gaps.
	thin []string
}

// A Check is the answer for a record of drops, where no series were read.
type Check struct {
	Gaps     gap.List          `json:"gaps"`
	Dropped  *Dropped          `json:"dropped"`
	Skipped  []queries.Skipped `json:"skipped"`
	Warnings []string          `json:"warnings"`
}

// CheckDropped holds the record at a path against the evidence. It reads no series.
func CheckDropped(ctx context.Context, in audit.Inputs, path string) (*Check, error) {
	evidence, err := queries.Gather(ctx, in)
	if err != nil {
		return nil, err
	}

	return checkDropped(evidence, path)
}

func checkDropped(evidence *queries.Set, path string) (*Check, error) {
	if !evidence.Given {
		return nil, setting.Errorf("{dropped} needs queries to look in: give {rules}, {dashboards}, {grafana} or a {query log}")
	}

	recorded, err := record.Read(path)
	if err != nil {
		return nil, err
	}

	conflicts, gaps, err := evidence.Conflicts(recorded.Runs)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}

	metrics := map[string]bool{}

	for _, run := range recorded.Runs {
		for _, job := range run.Jobs {
			for _, metric := range job.Metrics {
				metrics[metric] = true
			}
		}
	}

	dropped := &Dropped{File: path, Metrics: len(metrics), Queries: evidence.Queries(), Conflicts: conflicts, Unchecked: []string{}}

	for _, id := range gaps.Open() {
		switch {
		case len(metrics) == 0: // No reader can be hurt.
		case queries.HidesReader(id):
			dropped.Unchecked = append(dropped.Unchecked, id)
		default:
			dropped.thin = append(dropped.thin, id)
		}
	}

	return &Check{Gaps: gaps, Dropped: dropped, Skipped: evidence.Skipped, Warnings: append([]string{}, evidence.Warnings()...)}, nil
}

// Err is nil if nothing reads what is dropped, or if there is no record.
func (d *Dropped) Err() error {
	if d == nil || len(d.Conflicts)+len(d.Unchecked) == 0 {
		return nil
	}

	return errors.New(strings.Join(d.answer(), "\n"))
}

func (d *Dropped) answer() (paragraphs []string) {
	const shown = 5

	if d == nil {
		return nil
	}

	sameDrop := func(a, b queries.Conflict) bool { return a.Metric == b.Metric && a.Job == b.Job }
	read := slices.CompactFunc(slices.Clone(d.Conflicts), sameDrop)

	for _, conflict := range read[:min(len(read), shown)] {
		verb, rest := "reads", ""
		if conflict.Unsure != "" {
			verb, rest = "may read", fmt.Sprintf(" If it matches none of those series, add %s to that run's cleared list.", conflict.Unsure)
		}

		paragraphs = append(paragraphs, fmt.Sprintf("%s is dropped, and the %s %s it. Remove %s, and then the metric's line in %s.%s",
			conflict.Metric, conflict.Reader, verb, ruleOf(conflict), d.File, rest))
	}

	switch {
	case len(read) > shown:
		paragraphs = append(paragraphs, report.Quantity(len(read)-shown, "more drop is", "more drops are")+" read too.")
	case len(d.Unchecked) > 0:
		paragraphs = append(paragraphs, fmt.Sprintf("The drops in %s cannot be checked while these gaps hide a reader: %s. "+
			"Close them, or take them on with --waive ID.", d.File, report.SomeOf(d.Unchecked, shown)))
	case len(read) == 0:
		passed := fmt.Sprintf("Nothing that was given reads the %s in %s, checked against %s.",
			report.Quantity(d.Metrics, "metric", "metrics"), d.File, report.Quantity(d.Queries, "query", "queries"))
		if len(d.thin) > 0 {
			passed += " Others may, since these gaps are open: " + report.SomeOf(d.thin, shown) + "."
		}

		paragraphs = append(paragraphs, passed)
	}

	return paragraphs
}

func ruleOf(conflict queries.Conflict) string {
	return fmt.Sprintf("the drop rule with the regex %s from the job %q", regexp.QuoteMeta(conflict.Metric), conflict.Job)
}

func (d *Dropped) table() report.Table {
	table := report.Table{Title: "What reads the dropped metrics", Columns: []string{"Metric", "Job", "Read by", "Where", "Through"}}
	if d == nil {
		return table
	}

	for _, conflict := range d.Conflicts {
		table.Add(append([]report.Cell{report.Text(conflict.Metric), report.Text(conflict.Job)}, reasonCells(conflict.Reader)...)...)
	}

	return table
}

// Page presents the check.
func (c *Check) Page() report.Page {
	return report.Page{
		Title:   "What reads the metrics that you dropped",
		Subject: c.Dropped.File,
		Answer:  append(c.Gaps.Paragraphs(), c.Dropped.answer()...),
		Tables:  []report.Table{c.Dropped.table()},
		Records: c.Dropped.table(),
	}
}
