package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/autoscaler/tune"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/report"
)

type tuneFlags struct {
	paths   []string
	names   []string
	history historyFlags
	output  outputFlags
	options tune.Options
	write   outputPath
}

// A limitFlag is a share that notes whether it was written as a percentage.
type limitFlag struct {
	*shareFlag

	inPercent *bool
}

func (l limitFlag) Set(text string) error {
	*l.inPercent = strings.HasSuffix(text, "%")

	return l.shareFlag.Set(text)
}

func newTuneCommand() *cobra.Command {
	flags := tuneFlags{options: tune.Options{MaxShort: 0.001}}

	cmd := &cobra.Command{
		Use:   "tune -f FILE",
		Short: "Find the cheapest settings of an autoscaler or a ruleset within a limit on risk",
		Long: `Tune searches an autoscaler's target, minimum, windows and policies, or a ruleset's params, for the cheapest that stay
within --max-short in every world that the history makes plausible. It ranks several autoscalers by their monthly saving.
While the evidence has a gap, it writes nothing. It exits with 1 if no setting is within the limit, or if a gap stops --write.`,
		Example: `  watchbill tune -f hpa.yaml --prometheus http://localhost:9090 --max-short 0.5% --write hpa.yaml
  watchbill tune -f hpa.yaml --load cpu.csv --capacity 500m --startup 45s --vary target,min
  kubectl get hpa -A -o yaml | watchbill tune -f - --prometheus http://localhost:9090 --last 7d
  watchbill tune -f ruleset.yaml -f pipelines.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}

	set := cmd.Flags()
	set.StringArrayVarP(&flags.paths, "filename", "f", nil, "a file or folder of manifests or documents, or - for standard input; may repeat")
	set.StringArrayVar(&flags.names, "name", nil, "tune only this autoscaler or ruleset of the files; may repeat")
	set.Var(limitFlag{(*shareFlag)(&flags.options.MaxShort), &flags.options.InPercent}, "max-short", "limit on the share of the time short of capacity")
	set.IntVar(&flags.options.Candidates, "candidates", 500, "number of settings to try")
	set.Uint64Var(&flags.options.Seed, "seed", 1, "seed of the search")
	set.StringSliceVar(&flags.options.Vary, "vary", nil,
		"search only these of target, min, windows, policies and max, or of the params (default: all, but no higher max)")
	registerWaivers(set, &flags.options.Waive)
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

	subject, err := tune.Find(cmd.InOrStdin(), f.paths, f.names...)
	if err != nil {
		return badInput(err)
	}

	if err := cmp.Or(f.checkSeveral(subject), spareAllButSubject(cmd, subject)); err != nil {
		return err
	}

	progress, finish := showProgress()
	if progress == nil {
		progress = logSearch(cmd)
	}

	f.options.Options = f.history.replayOptions(cmd)
	f.options.Progress, f.options.Charts = progress, f.output.report != ""
	result, err := f.search(cmd, subject)

	finish()

	if err != nil {
		return replayError(err)
	}

	// The pipelines beside a manifest, and so their traces, are known only once it has been tuned on them.
	if err := spareNamed(cmd, "a document", subject.Documents.TraceFiles()); err != nil {
		return err
	}

	printWarnings(cmd, result.Cautions())

	// The checksums are taken before --write can replace the manifest.
	page := result.Page()
	if f.output.report != "" {
		page.Origin = originOf(cmd)
	}

	// The file comes first, since a reader that leaves, as head does, ends the process.
	return errors.Join(f.save(cmd, result), f.output.write(cmd, result, page))
}

// A tuneResult is that of one search, or of a cluster's.
type tuneResult interface {
	Page() report.Page
	Err() error
	Cautions() []string
	Edited() ([]byte, error)
}

// checkSeveral refuses what can be done for only one autoscaler at a time.
func (f *tuneFlags) checkSeveral(subject *tune.Subject) error {
	var cause string

	switch {
	case len(subject.Autoscalers) == 1:
		return nil
	case !f.history.isNamed():
		cause = "without --prometheus or --load, a search tunes one autoscaler on pipelines"
	case f.write != "" && len(subject.Files) > 1:
		cause = "--write saves one file, and the autoscalers are in several"
	case f.write != "" && f.history.prometheus.url == "":
		cause = "--load is the history of one workload, so --write saves one autoscaler"
	default:
		return nil
	}

	return badInput(fmt.Errorf("%s; the files hold %d, so choose with --name", cause, len(subject.Autoscalers)))
}

// spareAllButSubject lets --write replace the file that is tuned, and no other input.
func spareAllButSubject(cmd *cobra.Command, subject *tune.Subject) error {
	tuned, _ := os.Stat(subject.Files[0]) // nil is no output's file
	if subject.Files[0] == input.Stdin {
		tuned, _ = os.Stdin.Stat()
	}

	others := slices.DeleteFunc(outputsOf(cmd), func(o output) bool { return os.SameFile(o.present, tuned) })

	return cmp.Or(spareInputs(cmd, others), spareNamed(cmd, "a document", subject.Documents.TraceFiles()))
}

// logSearch is for where no bar can be drawn: it writes a line at each quarter of the search.
func logSearch(cmd *cobra.Command) bench.Progress {
	var (
		mu       sync.Mutex
		quarters int64
	)

	return func(task string, done, total int64) {
		mu.Lock()
		defer mu.Unlock()

		if 4*done/total > quarters {
			quarters = 4 * done / total
			cmd.PrintErrf("tried %d of %d %s\n", done, total, task)
		}
	}
}

func (f *tuneFlags) search(cmd *cobra.Command, subject *tune.Subject) (tuneResult, error) {
	if !f.history.isNamed() {
		err := refuseFlags(cmd, "--load or --prometheus; a Pipeline has its own settings", "replicas", "capacity", "cpu-request",
			"memory-request", "startup", "metric-delay", "sync-period", "replica-price", "backlog", "max-wait", "demand-scale")
		if err != nil {
			return nil, err
		}

		return subject.OverPipelines(cmd.Context(), f.options)
	}

	source, err := f.history.source(cmd, subject.Autoscalers...)

	switch {
	case err != nil:
		return nil, err
	case len(subject.Autoscalers) > 1:
		return subject.OverHistories(cmd.Context(), source, f.options)
	default:
		return subject.OverHistory(cmd.Context(), source, f.options)
	}
}

// save writes the file if it is asked for. Its error is also that of a result which has no setting.
func (f *tuneFlags) save(cmd *cobra.Command, result tuneResult) error {
	if f.write == "" {
		return result.Err()
	}

	text, err := result.Edited()
	if err != nil {
		return err
	}

	return writeFile(cmd, f.write, text)
}
