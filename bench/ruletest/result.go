package ruletest

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

// A Report says how the tests of a suite went.
type Report struct {
	Results  []Result `json:"results"`
	Warnings []string `json:"warnings,omitempty"`
}

// Err returns an error if a test failed.
func (r *Report) Err() error {
	failed := slices.DeleteFunc(slices.Clone(r.Results), func(result Result) bool { return result.Passed })
	if len(failed) == 0 {
		return nil
	}

	return fmt.Errorf("%d of %d tests failed", len(failed), len(r.Results))
}

// WriteText writes a line for each test that passed, and describes each of the others.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder

	for _, result := range r.Results {
		if result.Passed {
			fmt.Fprintf(&text, "ok   %s:%d: %s\n", report.Printable(result.File), result.Line, report.Printable(result.Name))
		} else {
			result.writeFailure(&text)
		}
	}

	_, err := io.WriteString(w, text.String())

	return err
}

// A Result says how one test went.
type Result struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Name   string `json:"name"`
	Passed bool   `json:"passed"`

	Mismatches []Mismatch `json:"mismatches,omitempty"`
	// Round is the one that the mismatches are in, or nil if they are in the totals or the verdict.
	Round *Round `json:"round,omitempty"`
	// Explanation gives the reasons for a verdict that was not expected.
	Explanation string `json:"explanation,omitempty"`
	// Error says why a round could not be run, as when a rule divides by zero.
	Error string `json:"error,omitempty"`
}

// A Mismatch is an expectation that was not met, at a line of the file of tests.
type Mismatch struct {
	Line     int    `json:"line"`
	Subject  string `json:"subject"`
	Expected string `json:"expected"`
	Got      string `json:"got"`
}

// A Round is what a controller read, computed and did in one round. What was missing is the zero Value.
type Round struct {
	Round int64 `json:"round"`
	// Time is the model time from the start of round 0.
	Time    spec.Duration               `json:"time"`
	Read    map[string]controller.Value `json:"read"`
	Values  map[string]controller.Value `json:"values"`
	Rules   []string                    `json:"rules"`
	Actions []string                    `json:"actions"`
	// Memory holds the cells at the round's end.
	Memory map[string]controller.Value `json:"memory"`
}

func (r *Result) writeFailure(text *strings.Builder) {
	fmt.Fprintf(text, "FAIL %s:%d: %s\n", report.Printable(r.File), r.Line, report.Printable(r.Name))

	if r.Round != nil {
		fmt.Fprintf(text, "  in round %d, at %s:\n", r.Round.Round, r.Round.Time)
	}

	for _, m := range r.Mismatches {
		fmt.Fprintf(text, "  line %d: %s: expected %s, got %s\n", m.Line, m.Subject, m.Expected, m.Got)
	}

	if r.Round != nil {
		writeItems(text, "read", assignments(r.Round.Read))
		writeItems(text, "values", assignments(r.Round.Values))
		writeItems(text, "fired", r.Round.Rules)
		writeItems(text, "actions", r.Round.Actions)
		writeItems(text, "memory", assignments(r.Round.Memory))
	}

	writeItems(text, "why", strings.Fields(r.Explanation))
	writeItems(text, "error", strings.Fields(r.Error))
}

func assignments(values map[string]controller.Value) (items []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		items = append(items, name+"="+show(values[name]))
	}

	return items
}

// writeItems writes the items after a heading, in as many lines as they need.
func writeItems(text *strings.Builder, heading string, items []string) {
	const width = 110

	for len(items) > 0 {
		line := fmt.Sprintf("    %-8s %s", heading, items[0])
		for items = items[1:]; len(items) > 0 && len(line)+len(items[0]) < width; items = items[1:] {
			line += " " + items[0]
		}

		text.WriteString(line + "\n")

		heading = ""
	}
}
