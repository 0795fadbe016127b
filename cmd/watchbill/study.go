package main

import (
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
}

func (f *studyFlags) register(cmd *cobra.Command) {
	f.documents.register(cmd)

	flags := cmd.Flags()
	flags.StringSliceVar(&f.rulesets, "ruleset", nil, "rulesets to run, each over the same pipelines (default: the documents' own, or the three built in)")
	flags.Var(&f.pipelines, "pipelines", "number of pipelines in each set")
	flags.Var(&f.rounds, "rounds", "number of rounds of each pipeline")
	f.labels.register(flags)
}

func (f *studyFlags) study(cmd *cobra.Command) (*bench.Study, error) {
	return f.resolve(cmd, bench.NewStudy)
}

func (f *studyFlags) resolve(cmd *cobra.Command, newStudy func(*spec.Documents, bench.Options) (*bench.Study, error)) (*bench.Study, error) {
	docs, err := f.documents.load(cmd)
	if err != nil {
		return nil, err
	}

	options := bench.Options{Pipelines: int(f.pipelines), Rounds: int64(f.rounds), Labels: &f.labels.Selection}
	for _, name := range f.rulesets {
		options.Rulesets = append(options.Rulesets, strings.TrimSpace(name))
	}

	study, err := newStudy(docs, options)

	return study, badInput(err)
}

// finiteStudy is for the commands that run every round.
func (f *studyFlags) finiteStudy(cmd *cobra.Command) (*bench.Study, error) {
	study, err := f.study(cmd)
	if err != nil {
		return nil, err
	}

	return study, badInput(study.CheckFinite())
}
