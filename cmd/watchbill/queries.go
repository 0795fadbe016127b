package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/metrics/inspect"
)

// queryFlags name the rules and dashboards that depend on the series.
type queryFlags struct{ rules, dashboards []string }

func (f *queryFlags) register(cmd *cobra.Command, fallback string) {
	cmd.Flags().StringArrayVar(&f.rules, "rules", nil, "a Prometheus rule file or PrometheusRule, or a folder of them; may repeat"+fallback)
	cmd.Flags().StringArrayVar(&f.dashboards, "dashboards", nil, "a Grafana dashboard in JSON, or a folder of them; may repeat"+fallback)
}

func (f *queryFlags) load() (rules, dashboards []inspect.File, err error) {
	if rules, err = readFiles(f.rules, ".yaml", ".yml", ".rules"); err != nil {
		return nil, nil, badInput(fmt.Errorf("--rules: %w", err))
	}

	if dashboards, err = readFiles(f.dashboards, ".json"); err != nil {
		return nil, nil, badInput(fmt.Errorf("--dashboards: %w", err))
	}

	return rules, dashboards, nil
}

// readFiles reads each file, and in each folder those with one of the extensions.
func readFiles(paths []string, extensions ...string) ([]inspect.File, error) {
	var files []inspect.File

	for _, path := range paths {
		names, err := filesAt(path, extensions)
		if err != nil {
			return nil, err
		}

		for _, name := range names {
			if slices.ContainsFunc(files, func(file inspect.File) bool { return file.Name == name }) {
				continue
			}

			data, err := os.ReadFile(name)
			if err != nil {
				return nil, err
			}
			files = append(files, inspect.File{Name: name, Data: data})
		}
	}

	return files, nil
}

func filesAt(path string, extensions []string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{filepath.Clean(path)}, err
	}

	var names []string

	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && slices.Contains(extensions, strings.ToLower(filepath.Ext(name))):
			names = append(names, filepath.Join(path, name))
		}

		return nil
	})
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s holds no file that ends in %s", path, strings.Join(extensions, " or "))
	}

	return names, err
}

// printWarnings puts warnings on standard error, where a script that reads the result does not lose them.
func printWarnings(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		cmd.PrintErrln("warning:", warning)
	}
}
