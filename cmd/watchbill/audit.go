package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/inspect"
)

// grafanaTokenVariable holds the token, which as a flag would show in the list of processes.
const grafanaTokenVariable = "GRAFANA_TOKEN"

// auditFlags are those that inspect and reduce share: the series, the evidence of which are in use, and the prices.
type auditFlags struct {
	inputs                 audit.Inputs
	rules, dashboards      []string
	grafana, grafanaConfig string

	server  prometheusFlags
	pricing pricingFlags
	output  outputFlags
}

// register adds fallback to the help of --rules and --dashboards.
func (f *auditFlags) register(cmd *cobra.Command, fallback string) {
	flags := cmd.Flags()

	flags.Func("at", "read a server or a data folder as it was at this `time`, such as 2026-03-01T12:00:00Z (default: the latest)", f.setAt)
	flags.StringArrayVar(&f.rules, "rules", nil, "a rule file or manifest, or a folder of them; may repeat"+fallback)
	flags.StringArrayVar(&f.dashboards, "dashboards", nil, "a Grafana dashboard or manifest, or a folder of them; may repeat"+fallback)
	flags.StringArrayVar(&f.inputs.Excluded, "exclude", nil,
		"leave out of --rules and --dashboards what matches this `glob`, such as '*.md' or 'docs/**'; may repeat")
	flags.StringVar(&f.grafana, "grafana", "",
		"the `URL` of a Grafana whose dashboards and alerts count as use; its token goes in $"+grafanaTokenVariable)
	flags.StringVar(&f.grafanaConfig, "grafana.http.config.file", "",
		"a `file` of credentials and TLS settings for Grafana, as promtool takes")
	flags.StringArrayVar(&f.inputs.QueryLogs, "query-log", nil, "a Prometheus query log `file`, whose queries count as use; may repeat")
	flags.StringArrayVar(&f.inputs.Keep, "keep", nil, "never offer the metrics whose whole name matches this `regex`; may repeat")
	registerWaivers(flags, &f.inputs.Waive)

	f.server.register(cmd)
	f.pricing.register(cmd)
	f.output.register(cmd)
}

func (f *auditFlags) setAt(text string) (err error) {
	if f.inputs.At, err = time.Parse(time.RFC3339, text); err != nil {
		return errors.New("write a time like 2026-03-01T12:00:00Z")
	}

	return nil
}

// resolve checks the flags, and finds the files that they name. It asks no server anything.
func (f *auditFlags) resolve(cmd *cobra.Command) (in audit.Inputs, err error) {
	in = f.inputs

	for _, glob := range in.Excluded {
		if glob == "" || !doublestar.ValidatePattern(glob) {
			return in, badInput(fmt.Errorf("--exclude %q is not a glob such as '*.md' or 'docs/**'", glob))
		}
	}

	if in.Server, err = f.server.client(cmd); err != nil {
		return in, err
	}
	if in.Rules, err = f.findFiles(cmd, f.rules); err != nil {
		return in, badInput(fmt.Errorf("--rules: %w", err))
	}
	if in.Dashboards, err = f.findFiles(cmd, f.dashboards); err != nil {
		return in, badInput(fmt.Errorf("--dashboards: %w", err))
	}

	if f.grafana != "" {
		if in.Grafana, err = f.grafanaClient(cmd); err != nil {
			return in, badInput(fmt.Errorf("the settings for Grafana: %w", err))
		}
	} else if f.grafanaConfig != "" {
		return in, badInput(errors.New("--grafana.http.config.file needs --grafana"))
	}

	return in, nil
}

// grafanaClient gets none of the credentials that are for Prometheus.
func (f *auditFlags) grafanaClient(cmd *cobra.Command) (*promapi.Client, error) {
	settings, err := httpSettings(cmd, f.grafana, f.grafanaConfig, nil)
	if err != nil {
		return nil, err
	}

	if token := strings.TrimSpace(os.Getenv(grafanaTokenVariable)); token != "" {
		settings.Header.Set("Authorization", "Bearer "+token)
	}

	return promapi.New(settings)
}

// blameInput marks an error as one of input, unless a server or the network is at fault.
func blameInput(err error) error {
	if _, failed := errors.AsType[*promapi.Error](err); failed || errors.Is(err, inspect.ErrFetch) {
		return err
	}

	return badInput(err)
}

// findFiles lists files, and all that folders hold, whatever their names end in. One in a folder that cannot be opened becomes a gap.
func (f *auditFlags) findFiles(cmd *cobra.Command, paths []string) (files []audit.File, err error) {
	const maxBytes = 256 << 20

	found, emitted := false, isEmitted(cmd)

	for file, err := range input.Everything().Files(paths...) {
		found = true

		switch {
		case isExcluded(f.inputs.Excluded, paths, file.Path) || emitted(file.Path):
			continue
		case err != nil && slices.Contains(paths, file.Path):
			return nil, err
		case err == nil && file.Info.Size() > maxBytes:
			return nil, fmt.Errorf("%s is larger than the limit of 256 MiB; leave it out with --exclude", file.Path)
		}

		files = append(files, audit.File{Name: filepath.Clean(file.Path), Path: file.Path, InFolder: file.InFolder})
	}

	if len(paths) > 0 && !found {
		return nil, fmt.Errorf("there is no file in %s", strings.Join(paths, " or "))
	}

	return files, nil
}

// isExcluded reports whether a glob matches a file or a folder above it: by its path as it was
// given, or at any depth beneath one of the roots. What lies above a root is matched only by the whole path.
func isExcluded(globs, roots []string, path string) bool {
	matches := func(glob, path string) bool {
		return doublestar.MatchUnvalidated(glob+"/**", filepath.ToSlash(path))
	}

	for _, glob := range globs {
		glob = filepath.ToSlash(filepath.Clean(glob))

		for _, root := range roots {
			beneath, err := filepath.Rel(root, path)
			if beneath == "." {
				beneath = filepath.Base(path)
			}

			if err == nil && filepath.IsLocal(beneath) && (matches("**/"+glob, beneath) || matches(glob, filepath.Clean(path))) {
				return true
			}
		}
	}

	return false
}

// printWarnings puts warnings on standard error, where a script that reads the result does not lose them.
func printWarnings(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		cmd.PrintErrln("warning:", warning)
	}
}
