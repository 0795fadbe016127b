package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/atomicfile"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/drops"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// Savings is what dropping the unused metrics saves.
type Savings struct {
	Series int     `json:"series"` // active
	Share  float64 `json:"share"`  // of the active series, from 0 to 1
	Bytes  int64   `json:"bytes"`

	// USD is how far the bill falls. With a fee or tiers, that is not the series' share of it.
	USD float64 `json:"usd"`

	// Droppable is those of Series that a scrape job brings in, and that [Result.Emit] drops.
	// The others come by remote write or from rules, which metric relabelling does not see.
	Droppable int `json:"droppable"`

	// SeriesAfter is the active series that are left when the drops have been loaded.
	SeriesAfter int `json:"seriesAfter"`

	// DashboardQueries counts those that were read. With none, a metric that only a panel reads is among the unread.
	DashboardQueries int `json:"dashboardQueries"`

	jobs      []drops.Job
	hasAlerts bool
}

// An origin is the scrape jobs that a series may come from, and a word on how that is known.
type origin struct {
	jobNames []string
	note     string
}

// originOf finds the job_name of a series. The target is nil if none has the series' job and instance.
func (r *reader) originOf(t *target, job string) origin {
	switch {
	case r.window == nil && r.separateTargets() && t.labels.Get(model.JobLabel) == "":
		return origin{[]string{t.labels.Get(model.InstanceLabel)}, "A dump does not show its job_name: use that of the job that scrapes it."}
	case r.window == nil:
		return origin{[]string{cmp.Or(job, t.labels.Get(model.InstanceLabel))}, "A dump does not show its job_name: use that of the job that scrapes it."}
	case t != nil && t.jobName != "":
		return origin{jobNames: []string{t.jobName}}
	case r.scrapes.listed:
		from := origin{note: "It has honor_labels, so series with another job label are taken to come from it."}
		for _, config := range r.scrapes.configs {
			if config.HonorLabels {
				from.jobNames = append(from.jobNames, config.JobName)
			}
		}

		return from
	case job == "":
		return origin{}
	case t == nil && r.Match == "" && len(r.scrapes.targets) > 0:
		return origin{[]string{job}, "No target has this job and instance. Use the job with honor_labels that brings them in, or the sender's write_relabel_configs."}
	}

	return origin{[]string{job}, "This is the job label. If relabelling or honor_labels sets it, use the job_name that scrapes these series."}
}

func (r *reader) savings(unused *Unused, targets map[string][]*target, prices allocation) *Savings {
	if unused == nil {
		return nil
	}

	savings := &Savings{}
	byJob, notes := map[string]map[string]*tally{}, map[string]string{}

	var all tally

	for _, name := range unused.Metrics {
		if !r.active.Has(name) {
			continue
		}

		for i, job := range r.active.Metric(name).Column(model.JobLabel) {
			facts, from := r.rows[name][i], r.originOf(targets[name][i], job)
			if all.add(facts, 1); len(from.jobNames) > 0 {
				savings.Droppable++
			}

			// A series that may come from several jobs is dropped in each, and counted in the first.
			for n, jobName := range from.jobNames {
				if byJob[jobName] == nil {
					byJob[jobName] = map[string]*tally{}
				}
				if byJob[jobName][name] == nil {
					byJob[jobName][name] = &tally{}
				}
				if notes[jobName] = max(notes[jobName], from.note); n == 0 {
					byJob[jobName][name].add(facts, 1)
				}
			}
		}
	}

	share := prices.of(all)
	savings.Series, savings.Bytes, savings.SeriesAfter = int(all.series), share.Bytes, r.active.Len()-savings.Droppable
	savings.Share = significant(all.series / max(1, prices.all.series))
	savings.USD = r.billFall(prices, all, share.Bytes)

	for _, jobName := range slices.Sorted(maps.Keys(byJob)) {
		job := drops.Job{Name: jobName, Note: notes[jobName]}

		for _, name := range slices.Sorted(maps.Keys(byJob[jobName])) {
			part := byJob[jobName][name]
			price := prices.of(*part)
			job.Metrics = append(job.Metrics, drops.Metric{Name: name, Series: int64(part.series), Bytes: price.Bytes, USD: savings.USD * price.USD / max(share.USD, 1e-9)})
		}

		savings.jobs = append(savings.jobs, job)
	}

	return savings
}

// stateEvidence says what the savings take for granted. A server's rules are read unasked, so there the lack of dashboards is a warning.
func (r *reader) stateEvidence(savings *Savings, used *queries.Set) {
	if savings == nil || savings.Series == 0 {
		return
	}

	if savings.DashboardQueries = len(used.Panels); savings.DashboardQueries == 0 && r.Server != nil {
		r.warn("no dashboard was read, so a metric that only a panel reads counts as unread; give the dashboards before you drop anything")
	}

	if savings.hasAlerts = used.HasAlerts(); !savings.hasAlerts {
		r.warn("no alert was read, so a metric that only an alert reads counts as unread; give the rules before you drop anything")
	}

	if len(r.Evidence.QueryLogs) == 0 {
		r.assume("Nothing else reads the series. Queries typed by hand or sent by programs show only in a query log.")
	} else {
		r.assume("Nothing else reads the series, and the query log is long enough to hold the rarest query.")
	}
}

// billFall returns how much less the most expensive service charges without some series.
func (r *reader) billFall(prices allocation, dropped tally, bytes int64) float64 {
	before := r.Prices.Bills(prices.all.load(), prices.bytes)
	if len(before) == 0 {
		return 0
	}

	after := r.Prices.Bills(prices.all.plus(dropped, -1).load(), prices.bytes-bytes)
	service := slices.Index(before, cost.Dearest(before))

	return roundUSD(before[service].USD - after[service].USD)
}

const (
	guideFile  = "README.md"
	guideTitle = "# Written by watchbill inspect\n"
)

// CheckEmit refuses a folder in which [Result.Emit] would overwrite files that it did not write.
func CheckEmit(folder string) error {
	return drops.CheckFolder(folder, guideFile, guideTitle, guideFile, drops.PrometheusFile, drops.ServiceMonitorFile)
}

// Emit writes the rules that drop the unused metrics into a folder, and returns the files' paths. With
// nothing to drop it writes files without rules, so that those of an earlier run do not outlive their evidence.
func (r *Result) Emit(folder string) ([]string, error) {
	if r.Savings == nil {
		return nil, setting.Errorf("{emit} needs to know what is read: give {rules} and {dashboards}")
	}
	if err := CheckEmit(folder); err != nil {
		return nil, err
	}

	forPrometheus, err := drops.Prometheus(r.Savings.jobs, r.matchers)
	if err != nil {
		return nil, err
	}

	forOperator, err := drops.ServiceMonitors(r.Savings.jobs, r.matchers)
	if err != nil {
		return nil, err
	}

	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}

	var paths []string

	for _, file := range []File{{Name: guideFile, Data: r.guide()}, {Name: drops.PrometheusFile, Data: forPrometheus}, {Name: drops.ServiceMonitorFile, Data: forOperator}} {
		path := filepath.Join(folder, file.Name)
		if err := atomicfile.Write(path, file.Data); err != nil {
			return nil, err
		}

		paths = append(paths, path)
	}

	return paths, nil
}

func (r *Result) guide() []byte {
	s := r.Savings
	count := func(n int) string { return humanize.Comma(int64(n)) }

	if withheld := r.Unused.Withheld; len(withheld) > 0 {
		return []byte(guideTitle + "\nNothing is offered for dropping, because the queries are known to be incomplete:\n\n    " +
			strings.ReplaceAll(strings.Join(withheld, "\n"), "\n", "\n    ") + "\n")
	}
	if s.Droppable == 0 {
		return []byte(guideTitle + "\nThere is nothing to drop.\n")
	}

	paragraphs := []string{
		fmt.Sprintf("These rules drop %s of %s active series. None of the %s queries that were given reads them. A query that was not given, "+
			"such as one typed by hand, may: delete the rule of any metric that you want to keep.", count(s.Droppable), count(s.Droppable+s.SeriesAfter), count(r.Unused.Queries)),
		fmt.Sprintf("1. With a prometheus.yml, add each job's rules from `%s` to the end of that job's `metric_relabel_configs`. "+
			"With the Prometheus operator, add those from `%s` to the end of each endpoint's `metricRelabelings`.\n2. Reload Prometheus, and wait for two scrapes.\n"+
			"3. Run the same `watchbill inspect` again without `--emit`, which would replace these files. "+
			"If nothing else has changed, it finds %s active series.", drops.PrometheusFile, drops.ServiceMonitorFile, count(s.SeriesAfter)),
		"Samples that are already stored stay until the retention ends. These files set no retention. If you change it, note that " +
			"`storage.tsdb.retention` in prometheus.yml wins over the flag `--storage.tsdb.retention.time`.",
	}

	paragraphs = slices.Insert(paragraphs, 1, drops.Cautions(s.hasAlerts, s.DashboardQueries > 0)...)

	if rest := s.Series - s.Droppable; rest > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("Another %s unread series come from no scrape job, so metric relabelling cannot drop them. "+
			"Drop them where they are written: in the sender's `write_relabel_configs`, or by deleting their recording rule.", count(rest)))
	}

	return []byte(guideTitle + "\n" + strings.Join(paragraphs, "\n\n") + "\n")
}
