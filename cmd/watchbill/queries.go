package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/metrics/inspect"
)

// grafanaTokenVariable holds the token, which as a flag would show in the list of processes.
const grafanaTokenVariable = "GRAFANA_TOKEN"

// queryFlags name the evidence of which series are in use.
type queryFlags struct {
	rules, dashboards, queryLogs, keep []string
	grafana, grafanaConfig             string
}

func (f *queryFlags) register(cmd *cobra.Command, fallback string) {
	flags := cmd.Flags()

	flags.StringArrayVar(&f.rules, "rules", nil, "a rule file or manifest, or a folder of them; may repeat"+fallback)
	flags.StringArrayVar(&f.dashboards, "dashboards", nil, "a Grafana dashboard or manifest, or a folder of them; may repeat"+fallback)
	flags.StringVar(&f.grafana, "grafana", "", "the `URL` of a Grafana whose dashboards and alerts count as use; its token goes in $"+grafanaTokenVariable)
	flags.StringVar(&f.grafanaConfig, "grafana.http.config.file", "", "a `file` of credentials and TLS settings for Grafana, as promtool takes")
	flags.StringArrayVar(&f.queryLogs, "query-log", nil, "a Prometheus query log `file`, whose queries count as use; may repeat")
	flags.StringArrayVar(&f.keep, "keep", nil, "never offer the metrics whose whole name matches this `regex`; may repeat")
}

func registerWhy(cmd *cobra.Command, metrics *[]string) {
	cmd.Flags().StringArrayVar(metrics, "why", nil, "list everything that reads this `metric`; may repeat")
}

func (f *queryFlags) load() (rules, dashboards []inspect.File, err error) {
	if rules, err = readFiles(f.rules); err != nil {
		return nil, nil, badInput(fmt.Errorf("--rules: %w", err))
	}

	if dashboards, err = readFiles(f.dashboards); err != nil {
		return nil, nil, badInput(fmt.Errorf("--dashboards: %w", err))
	}

	return rules, dashboards, nil
}

// evidence returns the evidence besides files. Grafana gets none of the credentials that are for Prometheus.
func (f *queryFlags) evidence() (inspect.Evidence, error) {
	evidence := inspect.Evidence{QueryLogs: f.queryLogs, Keep: f.keep}

	if f.grafana == "" {
		if f.grafanaConfig != "" {
			return evidence, badInput(errors.New("--grafana.http.config.file needs --grafana"))
		}

		return evidence, nil
	}

	settings, err := httpSettings(f.grafana, f.grafanaConfig, nil)
	if err != nil {
		return evidence, badInput(fmt.Errorf("the settings for Grafana: %w", err))
	}

	evidence.Grafana = inspect.Grafana{URL: f.grafana, Token: os.Getenv(grafanaTokenVariable), HTTP: settings.HTTP}

	return evidence, nil
}

// readFiles reads files, and all that folders hold, whatever their names end in.
func readFiles(paths []string) (files []inspect.File, err error) {
	const maxBytes = 256 << 20

	for file, err := range input.Files(input.All, paths...) {
		if err != nil {
			return nil, err
		}

		if file.Info.Size() > maxBytes {
			return nil, fmt.Errorf("%s is larger than the limit of 256 MiB; name only the files and folders that hold queries", file.Path)
		}

		data, err := os.ReadFile(file.Path)
		if err != nil {
			return nil, err
		}

		files = append(files, inspect.File{Name: filepath.Clean(file.Path), Data: data})
	}

	if len(paths) > 0 && len(files) == 0 {
		return nil, fmt.Errorf("there is no file in %s", strings.Join(paths, " or "))
	}

	return files, nil
}

// printWarnings puts warnings on standard error, where a script that reads the result does not lose them.
func printWarnings(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		cmd.PrintErrln("warning:", warning)
	}
}
