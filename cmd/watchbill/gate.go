package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/stream"
	"github.com/watchbill/watchbill/metrics/cost"
)

const pricedBudgetUsage = "exit 1 above any of series=100k,bytes=50GB,usd=300 (per month) or, from the baseline, series=+5%"

// A budgetFlag is --budget: limits on some of a result's figures.
type budgetFlag struct {
	measures []gate.Measure
	limits   gate.Budget
	// relative says whether the command has a baseline for limits to be relative to.
	relative bool
}

func (b *budgetFlag) Type() string { return "limits" }

func (b *budgetFlag) String() string { return "" }

func (b *budgetFlag) Set(text string) error {
	if err := b.limits.Add(text, b.measures); err != nil {
		return err
	}

	if !b.relative && b.isRelative() {
		return errors.New("this command takes no baseline, so a limit cannot be a change; write it like series=100k")
	}

	return nil
}

func (b *budgetFlag) isRelative() bool {
	return slices.ContainsFunc(b.limits, func(l gate.Limit) bool { return l.Relative })
}

// forGate leaves out the limits that the result holds itself.
func (b *budgetFlag) forGate() gate.Budget {
	return slices.DeleteFunc(slices.Clone(b.limits), func(l gate.Limit) bool { return l.IsHeld(b.measures) })
}

// register is for a command that prices series and takes no baseline.
func (b *budgetFlag) register(cmd *cobra.Command) {
	b.measures = slices.DeleteFunc(cost.Measures(), func(m gate.Measure) bool { return !m.Held })
	cmd.Flags().Var(b, "budget", "exit 1 above any of series=100k,bytes=50GB,usd=300; usd is per month at the most expensive service")
}

// gateFlags are --baseline and --budget.
type gateFlags struct {
	path   string
	budget budgetFlag

	// study is nil where the output has no use for it, and baseline where none is given.
	study    *gate.Study
	baseline *gate.Baseline
	// groups break this run down, and are given with the changes. The page shows them as groupTable.
	groups     any
	groupTable report.Table
}

func (f *gateFlags) register(cmd *cobra.Command, measures []gate.Measure, budgetUsage string) {
	f.budget = budgetFlag{measures: measures, relative: true}
	cmd.Flags().Var(&f.budget, "budget", budgetUsage)
	cmd.Flags().StringVar(&f.path, "baseline", "", "show what changed since the run whose -o json is in this `file`, and why")
}

// open reads the baseline, so that one that does not fit is refused before the study runs.
// Settings names the flags that must be the same in both runs, beside the study's own.
func (f *gateFlags) open(cmd *cobra.Command, output *outputFlags, describe func() (*gate.Study, error), settings ...string) (err error) {
	hasBaseline := cmd.Flags().Changed("baseline")

	if !hasBaseline && f.budget.isRelative() {
		return badInput(errors.New("a --budget with a sign is a change from an earlier run; give that run's -o json as --baseline"))
	}

	if !hasBaseline && len(f.budget.forGate()) == 0 && !output.format.structured() {
		return nil
	}

	if f.study, err = describe(); err != nil {
		return err
	}

	f.study.Command, f.study.Version = cmd.Name(), cmd.Root().Version

	for _, name := range settings {
		if flag := cmd.Flags().Lookup(name); flag.Changed || !slices.Contains([]string{"", "0", "[]"}, flag.DefValue) {
			f.study.Settings["--"+name] = strings.Trim(flag.Value.String(), "[]")
		}
	}

	if hasBaseline {
		if f.baseline, err = f.study.Open(f.path); err != nil {
			return badInput(fmt.Errorf("--baseline: %w", err))
		}
	}

	return nil
}

// writeGated writes the result with its inputs or, given a baseline, what changed. It returns an error if a limit is exceeded.
// Over says which are of those that the command checks itself.
func writeGated[R any](cmd *cobra.Command, f *gateFlags, output *outputFlags, result *R, page report.Page, over error) error {
	if f.study == nil {
		return errors.Join(output.write(cmd, result, page), over)
	}

	limits := f.budget.forGate()
	if f.baseline == nil && len(limits) == 0 {
		return errors.Join(output.write(cmd, gate.NewRecord(f.study, result), page), over)
	}

	var text bytes.Buffer
	if err := stream.JSON(&text, result); err != nil {
		return err
	}

	if f.baseline != nil {
		changes, err := f.study.Compare(cmd.Context(), f.baseline, text.Bytes(), limits)
		if err != nil {
			return badInput(err)
		}

		changes.AddExceeded(over)

		changes.By, page = f.groups, changes.Page()
		page.Tables = append(page.Tables, f.groupTable)

		return errors.Join(output.write(cmd, changes, page), changes.Err())
	}

	overGate, err := f.study.Check(text.Bytes(), limits)
	if err != nil {
		return badInput(err)
	}

	return errors.Join(output.write(cmd, gate.NewRecord(f.study, result), page), over, overGate)
}

func (f *studyFlags) revision(study *bench.Study) bench.Revision {
	return bench.Revision{Study: study, Documents: f.docs, Options: f.options, RulesetsChosen: len(f.rulesets) > 0}
}
