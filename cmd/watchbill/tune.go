package main

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/autoscaler/tune"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/internal/input"
)

type tuneFlags struct {
	paths   []string
	name    string
	history historyFlags
	output  outputFlags
	options tune.Options
	write   outputPath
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
	set.Lookup("write").Annotations = map[string][]string{editsAnnotation: {}}
	flags.history.register(cmd)
	flags.output.register(cmd)

	return cmd
}

func (f *tuneFlags) run(cmd *cobra.Command) error {
	if len(f.paths) == 0 {
		return badInput(errors.New("name the manifest or the ruleset with -f"))
	}

	subject, err := tune.Find(cmd.InOrStdin(), f.paths, f.name)
	if err != nil {
		return badInput(err)
	}

	if err := spareAllButSubject(cmd, subject); err != nil {
		return err
	}

	progress, finish := showProgress()
	if progress == nil {
		progress = logSearch(cmd)
	}

	f.options.Options = f.history.replayOptions(cmd)
	f.options.Progress = progress
	result, err := f.search(cmd, subject)

	finish()

	if err != nil {
		return replayError(err)
	}

	printWarnings(cmd, result.Warnings)

	// The checksums are taken before --write can replace the manifest.
	page := result.Page()
	if f.output.report != "" {
		page.Origin = originOf(cmd)
	}

	// The file comes first, since a reader that leaves, as head does, ends the process.
	return errors.Join(f.save(cmd, subject, result), f.output.write(cmd, result, page), result.Err())
}

// spareAllButSubject lets --write replace the file that is tuned, and no other input.
func spareAllButSubject(cmd *cobra.Command, subject *tune.Subject) error {
	tuned, _ := os.Stat(subject.File) // nil is no output's file
	if subject.File == input.Stdin {
		tuned, _ = os.Stdin.Stat()
	}

	others := slices.DeleteFunc(outputsOf(cmd), func(o output) bool { return os.SameFile(o.present, tuned) })

	return cmp.Or(spareInputs(cmd, others), spareNamed(cmd, "a document", subject.Documents.TraceFiles()))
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

func (f *tuneFlags) search(cmd *cobra.Command, subject *tune.Subject) (*tune.Tuning, error) {
	if subject.Ruleset != nil && !f.history.isNamed() {
		err := refuseFlags(cmd, "--load or --prometheus; a Pipeline has its own settings",
			"replicas", "capacity", "startup", "metric-delay", "sync-period", "replica-price", "backlog", "max-wait")
		if err != nil {
			return nil, err
		}

		return subject.OverPipelines(cmd.Context(), f.options)
	}

	source, err := f.history.source(cmd, subject.Autoscaler)
	if err != nil {
		return nil, err
	}

	return subject.OverHistory(cmd.Context(), source, f.options)
}

func (f *tuneFlags) save(cmd *cobra.Command, subject *tune.Subject, result *tune.Tuning) error {
	if f.write == "" || result.Best == nil {
		return nil
	}

	text, err := subject.Edited(result)
	if err != nil {
		return err
	}

	return writeFile(cmd, f.write, text)
}
