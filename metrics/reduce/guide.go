package reduce

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/internal/drops"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// guide says in Markdown how to put an option into effect, and what to expect of it.
func (s *study) guide(option Option, emitted *Emitted, scraperRetention time.Duration, notes []string) string {
	guide := fmt.Sprintf("The option `%s`: %s.\n\n", option.Name, option.Description)
	guide += strings.Join(notes, "\n\n") + "\n\n"

	for i, step := range s.steps(option.plan, emitted.StoreSeries > 0, scraperRetention) {
		guide += fmt.Sprintf("%d. %s\n", i+1, step)
	}

	return guide + "\n" + s.promise(option.plan, emitted) + "\n"
}

func (s *study) steps(p plan, hasStore bool, scraperRetention time.Duration) (steps phrases) {
	steps.addIf(p.dropUnused, "%s", drops.Trial)
	steps.addIf(s.Fleet != nil && p.aggregates(),
		"Start every node with the flag in `%s`. The nodes then aggregate before they are scraped.", flagsFile)
	steps.addIf(hasStore, "Start the long-term store (2.33 or later) with `prometheus --config.file=%s --web.enable-remote-write-receiver "+
		"--storage.tsdb.retention.time=%s`, or use any service that takes remote writes. Its address goes in `remote_write` in `%s`.",
		storeFile, model.Duration(s.Retention), scraperFile)
	steps.addIf(p.dropUnused, "Add each job's rules from `%s` to the end of that job's, or those from `%s` to the end of its "+
		"ServiceMonitor's.", drops.PrometheusFile, drops.ServiceMonitorFile)
	steps.addIf(true, "`%s` has all the changes in one file that Prometheus can load, to try them out. It lacks your own discovery, "+
		"rules and global settings, so do not replace your configuration with it: copy the parts that you need. "+
		"Rule groups that set no interval were checked with an `evaluation_interval` of %s.", scraperFile, model.Duration(s.EvaluationInterval))
	steps.addIf(hasStore, "Keep `%s` together with `remote_write`. Recording rules alone add series: the saving is that the store "+
		"never gets the series that they replace. Keep the short `batch_send_deadline`, or rates on the store read low.", rulesFile)
	steps.addIf(hasStore, "Once the store holds the history that you need, start the server that scrapes with "+
		"`--storage.tsdb.retention.time=%s`. **That deletes its older samples**, and the disk is saved only then. If its configuration "+
		"file sets `storage.tsdb.retention`, change it there: the file wins over the flag.", model.Duration(scraperRetention))
	steps.addIf(s.forwards(p), "Point dashboards at the store, where the aggregates have the metrics' own names. "+
		"Leave your rules on the server that scrapes, where they see every series with no delay. It needs no less memory than before.")
	steps.addIf(p.window > 0, "Run alerts on the server that scrapes. For older data ask the store: a gauge's own name is its mean, "+
		"beside `NAME%s` and `NAME%s`, and a counter has one value per window.", minSuffix, maxSuffix)
	steps.addIf(p.interval > 0,
		"Set the scrape interval of Grafana's datasource to %s, so that `$__rate_interval` follows.", model.Duration(p.interval))

	return steps
}

// promise says how many series the servers will hold.
func (s *study) promise(p plan, emitted *Emitted) string {
	about := ""
	if s.Fleet != nil && s.Fleet.Scale > 1 {
		about = "about "
	}

	promise := fmt.Sprintf("The server that scrapes will hold %s%s active series", about, report.Count(emitted.Series))
	if emitted.StoreSeries > 0 {
		promise += fmt.Sprintf(", and the store %s%s", about, report.Count(emitted.StoreSeries))
	}

	var besides phrases

	besides.addIf(s.Fleet != nil, "the nodes' own health")
	besides.addIf(len(s.source.Matchers) > 0, "the series outside `%s`, which were not studied and to which every change "+
		"but the drops also applies", queries.Use{Matchers: s.source.Matchers})
	besides = append(besides, "five for each target, and what your own rules record")

	promise += ". That leaves out " + strings.Join(besides, ", ") + "."

	if s.Fleet != nil && (slices.Contains(p.without, metrics.LabelPipeline) || !s.Fleet.Labels.Has(metrics.LabelPipeline)) {
		promise += fmt.Sprintf(" Without the pipeline label each node has its own series, and this is for %d nodes.",
			len(s.table.Values(model.InstanceLabel)))
	}

	return promise
}
