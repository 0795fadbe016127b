package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench/explain"
)

type explainFlags struct {
	study     studyFlags
	output    outputFlags
	fix       outputPath
	fixSuffix string
	fail      bool
}

func newExplainCommand() *cobra.Command {
	var flags explainFlags

	cmd := &cobra.Command{
		Use:   "explain",
		Short: "Find out why a ruleset misbehaves, and fix it",
		Long: `Explain says whether each ruleset settles, oscillates or is stuck, which rules are to blame,
and which fields it would have to read. It then runs remedies, and ranks them by the harm
that they avoid against the reads, series and bytes that they add.

An environment runs whole. Explain tells members that collapse together from one that is starved
by the others, and from an environment that is too small. A remedy may then change its limits.`,
		Example: `  watchbill explain
  watchbill explain -f examples/reference.yaml --write-fix five.yaml
  watchbill explain -f examples/incidents --ruleset four --report explain.html
  watchbill explain -f examples/database
  watchbill explain -f fleet.yaml --fail`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}

	flags.study.register(cmd)
	flags.output.register(cmd)
	cmd.Flags().Var(&flags.fix, "write-fix", "write the rulesets and environments that the best remedies change")
	cmd.Flags().StringVar(&flags.fixSuffix, "fix-suffix", "",
		"add this to the names of the rulesets written, to compare them with the originals")
	cmd.Flags().BoolVar(&flags.fail, "fail", false, "exit 1 unless every ruleset settles")

	return cmd
}

func (f *explainFlags) run(cmd *cobra.Command) error {
	if f.fixSuffix != "" && f.fix == "" {
		return badInput(errors.New("--fix-suffix names what --write-fix writes; add --write-fix FILE"))
	}

	study, err := f.study.study(cmd)
	if err != nil {
		return err
	}

	progress, finish := showProgress()
	explanation, err := explain.Explain(cmd.Context(), study, progress)

	finish()

	if err != nil {
		return err
	}

	if err := f.output.write(cmd, explanation, explanation.Page()); err != nil {
		return err
	}

	if f.fix != "" {
		err = f.writeFix(cmd, explanation)
	}

	if f.fail {
		err = errors.Join(err, explanation.Err())
	}

	return err
}

func (f *explainFlags) writeFix(cmd *cobra.Command, explanation *explain.Explanation) error {
	fixes, err := explanation.Fixes(f.fixSuffix)
	if err != nil {
		return err
	}

	if len(fixes) == 0 {
		cmd.PrintErrln("nothing to fix, so no file was written")

		return nil
	}

	return writeFile(cmd, f.fix, fixes)
}
