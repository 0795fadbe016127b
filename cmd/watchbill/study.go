package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
)

// documentFlags are -f, wherever documents are read.
type documentFlags struct{ paths []string }

func (f *documentFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.paths, "filename", "f", nil, "a file or folder of documents, or - for standard input; may repeat")
}

// load returns no documents if there is no -f.
func (f *documentFlags) load(cmd *cobra.Command) (*spec.Documents, error) {
	return spec.Load(cmd.InOrStdin(), f.paths...)
}

// studyFlags say what a study command studies.
type studyFlags struct {
	documents         documentFlags
	rulesets          []string
	pipelines, rounds countFlag
	labels            labelsFlag
	set               setFlag

	// docs and options are what the flags came to, once a study is made.
	docs    *spec.Documents
	options bench.Options
}

func (f *studyFlags) register(cmd *cobra.Command) {
	f.registerEndless(cmd)
	cmd.Flags().Var(&f.rounds, "rounds", "number of rounds of each pipeline")
}

// registerEndless is for a study in which every pipeline runs for the whole retention.
func (f *studyFlags) registerEndless(cmd *cobra.Command) {
	f.documents.register(cmd)

	flags := cmd.Flags()
	flags.StringSliceVar(&f.rulesets, "ruleset", nil,
		"rulesets to run, by name or file, each over the same pipelines (default: the documents' own, or the three built in)")
	flags.Var(&f.pipelines, "pipelines", "number of pipelines in each set")
	f.labels.register(flags)
	f.set.register(flags)
}

func (f *studyFlags) study(cmd *cobra.Command) (*bench.Study, error) {
	return f.resolve(cmd, bench.NewStudy)
}

func (f *studyFlags) resolve(
	cmd *cobra.Command, newStudy func(*spec.Documents, bench.Options) (*bench.Study, error),
) (*bench.Study, error) {
	docs, rulesets, err := f.documents.loadStudy(cmd, f.rulesets)
	if err != nil && strings.Contains(err.Error(), "duplicate Ruleset") {
		err = fmt.Errorf("%w\nTo study two revisions of a ruleset, give their files as --ruleset OLD.yaml,NEW.yaml", err)
	}

	if err != nil {
		return nil, err
	}

	f.docs, f.options = docs, bench.Options{Pipelines: int(f.pipelines), Rounds: int64(f.rounds), Labels: &f.labels.Selection, Set: f.set}
	if f.options.Rulesets, err = resolveRulesets(cmd, docs, rulesets); err != nil {
		return nil, err
	}

	study, err := newStudy(docs, f.options)
	if err != nil {
		return nil, badInput(err)
	}

	printWarnings(cmd, study.Warnings)

	return study, nil
}

// finiteStudy is for the commands that run every round.
func (f *studyFlags) finiteStudy(cmd *cobra.Command) (*bench.Study, error) {
	study, err := f.study(cmd)
	if err != nil {
		return nil, err
	}

	return study, badInput(study.CheckFinite())
}
