package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/fleet/spec"
)

type convertFlags struct {
	paths        []string
	syncPeriod   time.Duration
	withPipeline bool
}

func newConvertCommand() *cobra.Command {
	var flags convertFlags

	cmd := &cobra.Command{
		Use:   "convert -f MANIFEST",
		Short: "Print the ruleset that an HPA or a ScaledObject stands for",
		Long: `Convert prints each HorizontalPodAutoscaler and KEDA ScaledObject as an ordinary Ruleset, with
comments, to read or to add rules to. It names those that it cannot model, and goes on.`,
		Example: `  watchbill convert -f hpa.yaml -f deployment.yaml
  kubectl get hpa,deployments -o yaml | watchbill convert -f -
  watchbill convert -f hpa.yaml > mine.yaml && watchbill compare -f hpa.yaml -f mine.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}

	cmd.Flags().StringArrayVarP(&flags.paths, "filename", "f", nil, "a file or folder of manifests, or - for standard input; may repeat")
	cmd.Flags().BoolVar(&flags.withPipeline, "with-pipeline", false,
		"also print pipelines with a made-up load, so that the output runs by itself")
	durationVar(cmd.Flags(), &flags.syncPeriod, "sync-period", autoscaler.DefaultSyncPeriod, "time between the controller's syncs")

	return cmd
}

func (f *convertFlags) run(cmd *cobra.Command) error {
	if len(f.paths) == 0 {
		return badInput(errors.New("name the manifests with -f"))
	}

	if !autoscaler.IsSyncPeriod(f.syncPeriod) {
		return badInput(errors.New("--sync-period must be whole seconds, from 1s to 1h"))
	}

	manifests, err := autoscaler.Load(cmd.InOrStdin(), f.paths...)
	if err != nil {
		return badInput(err)
	}

	text, err := manifests.Print(f.syncPeriod, f.withPipeline, func(warning string) { printWarnings(cmd, []string{warning}) })
	if err != nil {
		return badInput(err)
	}

	_, err = cmd.OutOrStdout().Write(text)

	return err
}

// loadStudy is load for the commands that take autoscalers as rulesets. It returns the rulesets to run, given those chosen.
func (f *documentFlags) loadStudy(cmd *cobra.Command, chosen []string) (*spec.Documents, []string, error) {
	docs, rulesets, err := autoscaler.LoadStudy(cmd.InOrStdin(), f.paths, chosen)
	if err != nil {
		return nil, nil, badInput(err)
	}

	if err := spareNamed(cmd, "a document", docs.TraceFiles()); err != nil {
		return nil, nil, err
	}

	return docs, rulesets, noteDocuments(cmd, docs)
}
