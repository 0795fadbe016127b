package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/tune"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

type tuneFlags struct {
	paths   []string
	name    string
	history historyFlags
	output  outputFlags
	options tune.Options
	write   outputPath

	// stdin is kept, since it is read as manifests, as documents, and as the file to edit.
	stdin []byte
}

func newTuneCommand() *cobra.Command {
	flags := tuneFlags{options: tune.Options{MaxShort: 0.01}}

	cmd := &cobra.Command{
		Use:   "tune -f FILE",
		Short: "Find the cheapest settings of an autoscaler or a ruleset within a limit on risk",
		Long: `Tune searches an autoscaler's target, minimum, windows and policies, or a ruleset's params, on the first two thirds
of a history, and reports on the last third. It exits with 1 if no setting is within --max-short.`,
		Example: `  watchbill tune -f hpa.yaml --prometheus http://localhost:9090 --max-short 0.5% --write hpa.yaml
  watchbill tune -f hpa.yaml --load cpu.csv --capacity 500m --startup 45s --vary target,min
  watchbill tune -f ruleset.yaml -f pipelines.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}

	set := cmd.Flags()
	set.StringArrayVarP(&flags.paths, "filename", "f", nil, "a file or folder of manifests or documents, or - for standard input; may repeat")
	set.StringVar(&flags.name, "name", "", "the autoscaler or ruleset to tune, if the files hold several")
	set.Var((*shareFlag)(&flags.options.MaxShort), "max-short", "limit on the share of the time short of capacity")
	set.IntVar(&flags.options.Candidates, "candidates", 500, "number of settings to try")
	set.Uint64Var(&flags.options.Seed, "seed", 1, "seed of the search")
	set.StringSliceVar(&flags.options.Vary, "vary", nil, "search only these of target, min, windows and policies, or of the params")
	set.Var(&flags.write, "write", "save a copy of the tuned file with only the best values changed; it may be the file itself")
	flags.history.register(cmd)
	flags.output.register(cmd)

	return cmd
}

func (f *tuneFlags) run(cmd *cobra.Command) (err error) {
	if len(f.paths) == 0 {
		return badInput(errors.New("name the manifest or the ruleset with -f"))
	}

	if slices.Contains(f.paths, "-") {
		if f.stdin, err = io.ReadAll(cmd.InOrStdin()); err != nil {
			return badInput(fmt.Errorf("read standard input: %w", err))
		}
	}

	progress, finish := showProgress(cmd)
	if progress == nil {
		progress = logSearch(cmd)
	}

	f.options.Options = f.history.replayOptions(cmd)
	f.options.Progress = progress
	result, file, err := f.search(cmd)

	if finish(); err != nil {
		return replayError(err)
	}

	printWarnings(cmd, result.Warnings)

	// The checksums are taken before --write can replace the manifest.
	page := result.Page()
	if f.output.report != "" {
		page.Origin = originOf(cmd)
	}

	// The file comes first, since a reader that leaves, as head does, ends the process.
	return errors.Join(f.save(cmd, result, file), f.output.write(cmd, result, page), result.Err())
}

// logSearch is for where no bar can be drawn: it writes a line at each quarter of the search.
func logSearch(cmd *cobra.Command) bench.Progress {
	var quarters int64

	return func(task string, done, total int64) {
		if 4*done/total > quarters {
			quarters = 4 * done / total
			cmd.PrintErrf("tried %d of %d %s\n", done, total, task)
		}
	}
}

// search tunes an autoscaler if the files hold one, and otherwise a ruleset. It also returns the file that holds it.
func (f *tuneFlags) search(cmd *cobra.Command) (_ *tune.Tuning, file string, err error) {
	manifests, err := autoscaler.Load(bytes.NewReader(f.stdin), f.paths...)
	if err != nil {
		return nil, "", err
	}

	if len(manifests.Autoscalers) == 0 && len(manifests.Refused) == manifests.Unreadable {
		return f.searchRuleset(cmd)
	}

	if err := manifests.Err(); err != nil {
		return nil, "", err
	}

	a, err := chooseOne(manifests.Autoscalers, f.name, (*autoscaler.Autoscaler).ID)
	if err != nil {
		return nil, "", errors.Join(append(manifests.Refused, err)...)
	}

	source, err := f.history.source(cmd, []*autoscaler.Autoscaler{a})
	if err != nil {
		return nil, "", err
	}

	result, err := tune.Manifest(cmd.Context(), source, a, f.options)

	return result, a.File, err
}

func (f *tuneFlags) searchRuleset(cmd *cobra.Command) (_ *tune.Tuning, file string, err error) {
	docs, err := spec.Load(bytes.NewReader(f.stdin), f.paths...)
	if err != nil {
		return nil, "", err
	}

	rulesets := slices.DeleteFunc(slices.Clone(docs.Rulesets), func(r spec.Ruleset) bool { return f.name == "" && len(r.Spec.Params) == 0 })
	if len(rulesets) == 0 {
		return nil, "", errors.New("the files hold no HorizontalPodAutoscaler, no ScaledObject and no Ruleset with params")
	}

	ruleset, err := chooseOne(rulesets, f.name, func(r spec.Ruleset) string { return r.Metadata.Name })
	if err != nil {
		return nil, "", err
	}

	result, err := f.tuneRuleset(cmd, docs, &ruleset)

	return result, docs.FileOf(ruleset.Header), err
}

func (f *tuneFlags) tuneRuleset(cmd *cobra.Command, docs *spec.Documents, ruleset *spec.Ruleset) (*tune.Tuning, error) {
	if f.history.isNamed() {
		source, err := f.history.source(cmd, []*autoscaler.Autoscaler{backtest.StandIn(ruleset.Metadata.Name, 0)})
		if err != nil {
			return nil, err
		}

		return tune.RulesetOverHistory(cmd.Context(), source, ruleset, f.options)
	}

	err := refuseFlags(cmd, "--load or --prometheus; a Pipeline has its own settings",
		"replicas", "capacity", "startup", "metric-delay", "sync-period", "replica-price", "backlog", "max-wait")
	if err != nil {
		return nil, err
	}

	study, err := bench.NewStudy(docs, bench.Options{Rulesets: []string{ruleset.Metadata.Name}})
	if err != nil {
		return nil, err
	}

	if err := study.CheckFinite(); err != nil {
		return nil, err
	}

	result, err := tune.Ruleset(cmd.Context(), study.Trials[0], f.options)
	if err == nil {
		result.Warnings = append(result.Warnings, study.Warnings...)
	}

	return result, err
}

// chooseOne returns the one that has a name, with or without its namespace, or else the only one.
func chooseOne[T any](all []T, name string, nameOf func(T) string) (chosen T, err error) {
	var names, matches []string

	for _, each := range all {
		own := nameOf(each)
		if names = append(names, own); name == "" || own == name || strings.HasSuffix(own, "/"+name) {
			chosen, matches = each, append(matches, own)
		}
	}

	switch {
	case len(matches) == 1:
		return chosen, nil
	case len(matches) == 0:
		return chosen, fmt.Errorf("--name %s is none of %s", name, report.SomeOf(names, 5))
	case len(slices.Compact(slices.Clone(matches))) == 1:
		return chosen, fmt.Errorf("the files hold %d versions of %s; give only today's", len(matches), matches[0])
	default:
		return chosen, fmt.Errorf("a search tunes one at a time, and the files hold %s; choose with --name", report.SomeOf(matches, 5))
	}
}

func (f *tuneFlags) save(cmd *cobra.Command, result *tune.Tuning, file string) (err error) {
	if f.write == "" || result.Best == nil {
		return nil
	}

	text := f.stdin
	if file != "<stdin>" {
		if text, err = os.ReadFile(file); err != nil {
			return err
		}
	}

	if text, err = result.Edit(text); err != nil {
		return err
	}

	return writeFile(cmd, f.write, text)
}
