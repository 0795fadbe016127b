// Package record is the format of dropped.yaml, which says what was advised to be dropped.
//
// Once a drop is applied its series are gone, and no audit can show that a new query needs them. The record can.
// It only grows: a metric leaves it when a person deletes its line.
package record

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/strictyaml"
)

// File is the record's name in a folder of advice.
const File = "dropped.yaml"

// Mark begins the record, and the guide beside it. Such a file names metrics, and reads none.
const Mark = "# Written by watchbill "

const (
	apiVersion = "watchbill.dev/v1"
	kind       = "Dropped"
)

// A Record lists each metric of a job once, under the latest run that advised its drop, apart from the runs that a person wrote.
type Record struct {
	APIVersion string `json:"apiVersion" yaml:"apiVersion"`
	Kind       string `json:"kind"       yaml:"kind"`
	Runs       []Run  `json:"runs"       yaml:"runs"`
}

// A Run is what one command advised, and on which terms.
type Run struct {
	// Time is empty in a run that a person wrote. No later run takes its metrics over.
	Time string `json:"time" yaml:"time,omitempty"`

	// Match is the selector outside which nothing is dropped.
	Match    string   `json:"match"    yaml:"match,omitempty"`
	Waivers  []string `json:"waivers"  yaml:"waivers,omitempty"`
	Excluded []string `json:"excluded" yaml:"excluded,omitempty"`

	// Cleared are selectors and forwarding rules that matched none of the real series. The record alone could not show that.
	Cleared []string `json:"cleared" yaml:"cleared,omitempty"`

	Jobs []Job `json:"jobs" yaml:"jobs"`
}

// A Job is a scrape configuration, and the metrics that are dropped in it.
type Job struct {
	Name string `json:"name" yaml:"name"`

	// Labels are the values of the job label that the series had, if that is known.
	Labels  []string `json:"jobLabels" yaml:"jobLabels,omitempty,flow"`
	Metrics []string `json:"metrics"   yaml:"metrics"`
}

// Read reads a record.
func Read(path string) (Record, error) {
	file, err := os.Open(path)
	if err != nil {
		return Record{}, fmt.Errorf("read the record of drops: %w", err)
	}
	defer func() { _ = file.Close() }() // It was only read.

	var r Record

	if _, err := strictyaml.Decode(path, file, &r); err != nil {
		return Record{}, err
	}

	if r.APIVersion != apiVersion || r.Kind != kind {
		return Record{}, input.FileError(path, fmt.Errorf("want the %s that --emit writes, with apiVersion %s and kind %s", File, apiVersion, kind))
	}

	return r, nil
}

// With returns the record after a run. The same advice on the same terms leaves it as it is.
func (r Record) With(run Run, now time.Time) Record {
	after := Record{APIVersion: apiVersion, Kind: kind, Runs: []Run{}}

	run.Time = now.UTC().Format(time.RFC3339)

	for _, earlier := range r.Runs {
		if earlier.Time == "" {
			after.Runs = append(after.Runs, earlier)

			continue
		}

		if earlier.says(run) {
			run.Time = earlier.Time
			run.Cleared = slices.Compact(slices.Sorted(slices.Values(slices.Concat(earlier.Cleared, run.Cleared))))
		}

		if earlier.Match == run.Match {
			earlier.Jobs = without(earlier.Jobs, run.Jobs)
		}
		if len(earlier.Jobs) > 0 {
			after.Runs = append(after.Runs, earlier)
		}
	}

	if len(run.Jobs) > 0 {
		after.Runs = append(after.Runs, run)
	}

	return after
}

func (r Run) says(same Run) bool {
	return r.Match == same.Match && slices.Equal(r.Waivers, same.Waivers) && reflect.DeepEqual(r.Jobs, same.Jobs)
}

// without returns the jobs less the metrics that others have under the same name.
func without(jobs, others []Job) (rest []Job) {
	for _, job := range jobs {
		for _, other := range others {
			if other.Name == job.Name {
				job.Metrics = slices.DeleteFunc(slices.Clone(job.Metrics), func(name string) bool { return slices.Contains(other.Metrics, name) })
			}
		}

		if len(job.Metrics) > 0 {
			rest = append(rest, job)
		}
	}

	return rest
}
