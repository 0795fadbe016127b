// Package dashboards builds Watchbill's Grafana dashboards, and the Prometheus
// recording rules and alerts that go with them, from the catalogue in metrics.
//
// Every query takes a counter's rate before it sums over nodes, and counts a
// pipeline once however many nodes export it, so a failover neither doubles nor
// spikes a figure. No fleet-wide panel reads a series for each pipeline: those
// are read once, by the recording rules.
//
// The same options always give the same bytes.
package dashboards

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/watchbill/watchbill/internal/atomicfile"
)

// The defaults of [Options].
const (
	DefaultSeriesBudget = 1_000_000
	DefaultRunbookURL   = "docs/alerts.md"
)

// Options adapt the alerts to a site. The zero Options are the defaults.
type Options struct {
	// SeriesBudget is how many series a fleet's pipelines may have before an alert fires.
	SeriesBudget int
	// RunbookURL is where docs/alerts.md is served. Each alert links to its section.
	RunbookURL string
}

// A File is one dashboard, or one file of rules.
type File struct {
	Name string // with no folder
	Data []byte
}

// Dashboards returns the dashboards as JSON, in Grafana's classic schema.
// They need the recording rules of [Rules].
func Dashboards() ([]File, error) {
	var files []File

	for _, b := range []board{readCost(), rulesets(), fleetHealth(), onePipeline()} {
		built, err := b.build()
		if err != nil {
			return nil, fmt.Errorf("build dashboard %s: %w", b.uid, err)
		}

		var text bytes.Buffer

		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)

		if err := encoder.Encode(built); err != nil {
			return nil, fmt.Errorf("encode dashboard %s: %w", b.uid, err)
		}

		files = append(files, File{Name: b.uid + ".json", Data: text.Bytes()})
	}

	return files, nil
}

// Rules returns two of Prometheus's rule files: the recording rules, then the
// alerts. Neither needs the other.
func Rules(options Options) ([]File, error) {
	recording, err := ruleFile("watchbill-recording", recordingRules())
	if err != nil {
		return nil, err
	}

	alerting, err := ruleFile("watchbill-alerts", alertingRules(options))
	if err != nil {
		return nil, err
	}

	return []File{recording, alerting}, nil
}

// Write puts the dashboards and the rules in dir, which it creates if need be,
// and returns their paths. It replaces its own files and leaves others alone.
func Write(dir string, options Options) ([]string, error) {
	boards, err := Dashboards()
	if err != nil {
		return nil, err
	}

	rules, err := Rules(options)
	if err != nil {
		return nil, err
	}

	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("make the folder for the dashboards: %w", err)
	}

	var paths []string

	for _, file := range append(boards, rules...) {
		path := filepath.Join(dir, file.Name)
		if err := atomicfile.Write(path, file.Data); err != nil {
			return nil, err
		}

		paths = append(paths, path)
	}

	return paths, nil
}
