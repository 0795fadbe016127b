package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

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

// A fileReader reads files, and all that folders hold, whatever their names end in.
type fileReader struct {
	files []inspect.File

	// seen has the paths with their links resolved, so that nothing is read twice and no loop is followed.
	seen map[string]bool
}

func readFiles(paths []string) ([]inspect.File, error) {
	r := &fileReader{seen: map[string]bool{}}

	for _, path := range paths {
		if err := r.read(filepath.Clean(path), true); err != nil {
			return nil, err
		}
	}

	if len(paths) > 0 && len(r.files) == 0 {
		return nil, fmt.Errorf("there is no file in %s", strings.Join(paths, " or "))
	}

	return r.files, nil
}

// read reads a file or a folder. A pipe is read only if it was named, as by <(helm template .).
func (r *fileReader) read(path string, named bool) error {
	const maxBytes = 256 << 20

	info, err := os.Stat(path)
	if err != nil {
		if target, notLink := os.Readlink(path); notLink == nil {
			return fmt.Errorf("%s is a broken link to %s, which may hold queries; fix or remove it", path, target)
		}

		return err
	}

	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		if r.seen[resolved] {
			return nil
		}
		r.seen[resolved] = true
	}

	switch {
	case info.IsDir():
		return r.readFolder(path)
	case info.Size() > maxBytes:
		return fmt.Errorf("%s is larger than the limit of 256 MiB; name only the files and folders that hold queries", path)
	case !named && !info.Mode().IsRegular():
		return nil
	}

	data, err := os.ReadFile(path)
	r.files = append(r.files, inspect.File{Name: path, Data: data})

	return err
}

// readFolder leaves out version control, and the ..data folders behind a mounted ConfigMap's links.
func (r *fileReader) readFolder(path string) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}

	for _, entry := range entries {
		name := entry.Name()
		if name == ".git" || name == ".hg" || name == ".terraform" || strings.HasPrefix(name, "..") || strings.HasPrefix(name, ".#") {
			continue
		}

		if err := r.read(filepath.Join(path, name), false); err != nil {
			return err
		}
	}

	return nil
}

// printWarnings puts warnings on standard error, where a script that reads the result does not lose them.
func printWarnings(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		cmd.PrintErrln("warning:", warning)
	}
}
