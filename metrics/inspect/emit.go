package inspect

import (
	"fmt"
	"strings"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/internal/drops"
)

func folderAt(path string) drops.Folder {
	return drops.Folder{Path: path, Command: "inspect"}
}

// EmittedNames lists the files that [Result.Emit] may write or remove.
func EmittedNames() []string { return folderAt("").Names() }

// CheckEmit refuses a folder in which [Result.Emit] would overwrite files that it did not write.
func CheckEmit(folder string) error {
	return folderAt(folder).Check()
}

// Emit writes the rules that drop the unused metrics into a folder, and returns the files' paths. With
// nothing to drop it writes files without rules, so that those of an earlier run do not outlive their evidence.
// While a gap is open, it writes nothing.
func (r *Result) Emit(folder string) ([]string, error) {
	if r.Savings == nil {
		return nil, setting.Errorf("{emit} needs to know what is read: give {rules} and {dashboards}")
	}

	if err := r.Gaps.Err(); err != nil {
		return nil, err
	}

	files, err := drops.Files(r.Savings.jobs, r.matchers)
	if err != nil {
		return nil, err
	}

	run, err := r.evidence.Recorded(drops.RunOf(r.Savings.jobs, r.inputs, r.Gaps))
	if err != nil {
		return nil, err
	}

	return folderAt(folder).Write(drops.Advice{Guide: strings.Join(r.guide(), "\n\n") + "\n", Files: files, Waived: r.Gaps, Run: run})
}

const guideSteps = "1. " + drops.Trial + "\n" +
	"2. With a prometheus.yml, add each job's rules from `%s` to the end of that job's `metric_relabel_configs`. " +
	"With the Prometheus operator, add those from `%s` to the end of each endpoint's `metricRelabelings`.\n" +
	"3. Reload Prometheus, and wait for two scrapes.\n" +
	"4. Run the same `watchbill inspect` again without `--emit`, which would replace these files. " +
	"If nothing else has changed, it finds %s active series."

// guide returns paragraphs of Markdown.
func (r *Result) guide() []string {
	s := r.Savings

	if s.Droppable == 0 {
		return append([]string{"There is nothing to drop."}, s.caveats...)
	}

	guide := []string{fmt.Sprintf("These rules drop %s of %s active series. None of the %s queries that were given reads them. "+
		"A query that was not given, such as one typed by hand, may: delete the rule of any metric that you want to keep.",
		report.Count(s.Droppable), report.Count(s.Droppable+s.SeriesAfter), report.Count(r.Unused.Queries))}

	guide = append(guide, drops.Notes(s.jobs, r.matchers)...)
	guide = append(guide, fmt.Sprintf(guideSteps, drops.PrometheusFile, drops.ServiceMonitorFile, report.Count(s.SeriesAfter)),
		"Samples that are already stored stay until the retention ends. These files set no retention. If you change it, note that "+
			"`storage.tsdb.retention` in prometheus.yml wins over the flag `--storage.tsdb.retention.time`.")

	return append(guide, s.caveats...)
}
