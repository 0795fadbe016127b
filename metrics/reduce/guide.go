package reduce

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/internal/drops"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// guide says in Markdown how to put an option into effect, and what to expect of it.
func (s *study) guide(option Option, emitted *Emitted, notes []string) string {
	guide := fmt.Sprintf("The option `%s`: %s.\n\n", option.Name, option.Description)
	guide += strings.Join(notes, "\n\n") + "\n\n"

	if names := slices.Concat(option.Queries.Empty, option.Queries.Changed); len(names) > 0 {
		guide += "These panels and queries go empty or change:\n\n- " + strings.Join(names, "\n- ") + "\n\n"
	}

	for i, step := range s.steps(option) {
		guide += fmt.Sprintf("%d. %s\n", i+1, step)
	}

	return guide + "\n" + s.promise(option.plan, emitted) + "\n"
}

func (s *study) steps(option Option) (steps phrases) {
	p, hasStore := option.plan, option.Servers > 1
	retention, keptFor := s.scraperRetention(p)

	steps.addIf(p.dropUnused, "%s", drops.Trial)
	steps.addIf(s.Fleet != nil && p.aggregates(),
		"Start every node with the flag in `%s`. The nodes then aggregate before they are scraped.", flagsFile)
	steps.addIf(hasStore, "Start the long-term store (2.33 or later) with `prometheus --config.file=%s --web.enable-remote-write-receiver "+
		"--storage.tsdb.retention.time=%s`, or use any service that takes remote writes. Its address goes in `remote_write` in `%s`.",
		storeFile, model.Duration(s.Retention), scraperFile)
	steps.addIf(p.dropUnused, "Add each job's rules from `%s` to the end of that job's `metric_relabel_configs`, or those from `%s` "+
		"to the end of its ServiceMonitor's `metricRelabelings`.", drops.PrometheusFile, drops.ServiceMonitorFile)
	steps.addIf(true, "`%s` %s Rule groups that set no interval were checked with an `evaluation_interval` of %s.",
		scraperFile, s.useOfConfig(), model.Duration(s.EvaluationInterval))
	steps.addIf(hasStore, "Keep `%s` together with `remote_write`. Recording rules alone add series: the saving is that the store "+
		"never gets the series that they replace. Keep the short `batch_send_deadline`, or rates on the store read low.", rulesFile)
	steps = append(steps, s.remoteWrites(option)...)
	steps.addIf(hasStore && retention == s.Retention, "Leave the retention of the server that scrapes as it is: %s.", keptFor)
	steps.addIf(hasStore && retention < s.Retention, "Once the store holds the history that you need, start the server that scrapes with "+
		"`--storage.tsdb.retention.time=%s`. **That deletes its older samples**, and the disk is saved only then. If its configuration "+
		"file sets `storage.tsdb.retention`, change it there: the file wins over the flag.", model.Duration(retention))
	steps.addIf(s.forwards(p), "Point dashboards at the store, where the aggregates have the metrics' own names. "+
		"Leave your rules, Grafana's alerts and autoscalers on the server that scrapes, where they see every series with no delay. "+
		"It needs no less memory than before.")
	steps.addIf(p.window > 0, "Run alerts on the server that scrapes. For older data ask the store: a gauge's own name is its mean, "+
		"beside `NAME%s` and `NAME%s`, and a counter has one value per window.", minSuffix, maxSuffix)
	steps.addIf(p.interval > 0,
		"Set the scrape interval of Grafana's datasource to %s, so that `$__rate_interval` follows.", model.Duration(p.interval))

	return steps
}

// remoteWrites says what the price of an option with two servers takes the server's own remote writes to send.
func (s *study) remoteWrites(option Option) (sentences phrases) {
	if option.Servers == 1 {
		return nil
	}

	for _, write := range s.source.Queries.ServerWrites {
		sentences.addIf(stays(write, option.plan),
			"Your remote write %q stays, and the price has what it sends as well as all that the store gets.", write.Name)
		sentences.addIf(!stays(write, option.plan), "The price needs your remote write %q to take the new one's place, with its receiver as "+
			"the store: give it the same batch_send_deadline, and put the same write_relabel_configs before any of its own.", write.Name)
	}

	sentences.addIf(option.newlyForwarded > 0, "Your own remote writes would also forward %s series of the new recording rules, which the price includes.",
		report.Count(option.newlyForwarded))

	return sentences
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
	besides.addIf(len(s.source.Matchers) > 0, "the series outside `%s`, which stay as they are", queries.Use{Matchers: s.source.Matchers})
	besides = append(besides, "five for each target, and what your own rules record")

	promise += ". That leaves out " + strings.Join(besides, ", ") + "."

	if s.Fleet != nil && (slices.Contains(p.without, metrics.LabelPipeline) || !s.Fleet.Labels.Has(metrics.LabelPipeline)) {
		promise += fmt.Sprintf(" Without the pipeline label each node has its own series, and this is for %d nodes.",
			len(s.table.Values(model.InstanceLabel)))
	}

	return promise
}
