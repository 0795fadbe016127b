package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/cmd/internal/studies"
	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/stream"
)

const pricedBudgetUsage = "exit 1 above any of series=100k,bytes=50GB,usd=300 (per month) or, from the baseline, series=+5%"

// A budgetFlag is limits on a gate's figures. Those that are not in percent go to absolute, if the command checks them itself.
type budgetFlag struct {
	measures []gate.Measure
	limits   []gate.Limit
	absolute pflag.Value
	// signed is an absolute limit that is written like a change, such as usd=+50.
	signed string
}

func (b *budgetFlag) Type() string { return "limits" }

func (b *budgetFlag) String() string { return "" }

func (b *budgetFlag) Set(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		if b.absolute != nil && !strings.Contains(part, "%") {
			if err := b.absolute.Set(part); err != nil {
				return err
			}

			if strings.Contains(strings.ReplaceAll(part, " ", ""), "=+") {
				b.signed = part
			}

			continue
		}

		limit, err := gate.ParseLimit(part, b.measures)
		if err != nil {
			return err
		}

		if slices.ContainsFunc(b.limits, func(l gate.Limit) bool { return l.Figure == limit.Figure && l.Relative == limit.Relative }) {
			return fmt.Errorf("%s is limited twice", limit.Figure)
		}

		b.limits = append(b.limits, limit)
	}

	return nil
}

// gateFlags are --baseline and --budget.
type gateFlags struct {
	path   string
	budget budgetFlag

	// study is nil where the output has no use for it, and baseline where none is given.
	study    *gate.Study
	baseline *gate.Baseline
}

// register extends the command's --budget, if it has one, with relative limits.
func (f *gateFlags) register(cmd *cobra.Command, measures []gate.Measure, budgetUsage string) {
	f.budget.measures = measures

	if own := cmd.Flags().Lookup("budget"); own != nil {
		f.budget.absolute, own.Value, own.Usage = own.Value, &f.budget, budgetUsage
	} else {
		cmd.Flags().Var(&f.budget, "budget", budgetUsage)
	}

	cmd.Flags().StringVar(&f.path, "baseline", "", "show what changed since the run whose -o json is in this `file`, and why")
}

// open reads the baseline, so that one that does not fit is refused before the study runs.
// Settings names the flags that must be the same in both runs, beside the study's own.
func (f *gateFlags) open(cmd *cobra.Command, output *outputFlags, describe func() (*gate.Study, error), settings ...string) (err error) {
	hasBaseline := cmd.Flags().Changed("baseline")

	if !hasBaseline && slices.ContainsFunc(f.budget.limits, func(l gate.Limit) bool { return l.Relative }) {
		return badInput(errors.New("a --budget with a sign is a change from an earlier run; give that run's -o json as --baseline"))
	}

	if hasBaseline && f.budget.signed != "" {
		return badInput(fmt.Errorf("--budget %s is ambiguous; a change from the baseline is in percent, like series=+5%%", f.budget.signed))
	}

	if !hasBaseline && len(f.budget.limits) == 0 && !output.format.structured() {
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

	var text bytes.Buffer
	if err := stream.JSON(&text, result); err != nil {
		return err
	}

	if f.baseline != nil {
		changes, err := f.study.Compare(cmd.Context(), f.baseline, text.Bytes(), f.budget.limits)
		if err != nil {
			return badInput(err)
		}

		changes.AddExceeded(over)

		return errors.Join(output.write(cmd, changes, changes.Page()), changes.Err())
	}

	overGate, err := f.study.Check(text.Bytes(), f.budget.limits)
	if err != nil {
		return badInput(err)
	}

	return errors.Join(output.write(cmd, gate.NewRecord(f.study, result), page), over, overGate)
}

func (f *studyFlags) revision(study *bench.Study) studies.Revision {
	return studies.Revision{Study: study, Documents: f.docs, Options: f.options}
}
