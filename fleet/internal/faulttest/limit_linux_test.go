package faulttest

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/watchbill/watchbill/fleet/store"
)

var (
	limitPipelines = flag.Int("pipelines", 1_000_000, "the size of BenchmarkAtTheLimit's fleet")
	limitInterval  = flag.Duration("interval", time.Minute, "the interval of its pipelines, and how long it watches them once all are led")
)

// BenchmarkAtTheLimit applies one set under six to three node processes with their default settings, on an
// etcd process that syncs and compacts. It times until all are led, and then watches one whole interval, in
// which every pipeline runs a round and each node is scraped once.
func BenchmarkAtTheLimit(b *testing.B) {
	count, interval := *limitPipelines, *limitInterval
	etcd := startCluster(b, clusterConfig{flags: []string{"--unsafe-no-fsync=false", "--auto-compaction-retention=1m"}})
	f := etcd.newFleet(store.DefaultPrefix)
	nodes := []*node{f.start("a", usualLease), f.start("b", usualLease), f.start("c", usualLease)}

	f.run(fmt.Sprintf(`{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: load},
		spec: {count: %d, vary: {arrivals: {min: 60, max: 120}},
		template: {spec: {ruleset: six, interval: %s}}}}`, count, interval), "apply", "-f", "-")
	applied := time.Now()

	f.run("", "status")
	b.ReportMetric(time.Since(applied).Seconds(), "first-status-s")

	for sumOver(nodes, "watchbill_node_pipelines_held") < float64(count) {
		if time.Sleep(time.Second); time.Since(applied) > 10*time.Minute {
			b.Fatal("the pipelines were not all led within 10 minutes")
		}
	}
	b.ReportMetric(time.Since(applied).Seconds(), "all-led-s")

	var lags []string
	var worstLag, slowestStatus float64
	var summary store.Summary

	for watched, step := time.Now(), 1; step <= 12; step++ {
		time.Sleep(time.Until(watched.Add(interval * time.Duration(step) / 12)))

		lag := 0.0
		for _, n := range nodes {
			lag = max(lag, n.gauge("watchbill_node_lag_seconds"))
		}
		lags, worstLag = append(lags, fmt.Sprintf("%.1f", lag)), max(worstLag, lag)

		if step%4 == 2 {
			nodes[step/4].scrapeToNowhere()
		}

		began := time.Now()
		must(b, json.Unmarshal([]byte(f.run("", "status", "-o", "json")), &summary))
		slowestStatus = max(slowestStatus, time.Since(began).Seconds())
	}

	b.Logf("lag in seconds, by twelfths of the interval: %v; status: %+v, etcd %+v", lags, summary.Tally, summary.Etcd)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(worstLag, "worst-lag-s")
	b.ReportMetric(slowestStatus, "slowest-status-s")
	b.ReportMetric(sumOver(nodes, "watchbill_node_terms_total")/float64(count), "terms/pipeline")
	b.ReportMetric(sumOver(nodes, "watchbill_node_commits_total")/float64(count), "commits/pipeline")

	var peak, cpu float64
	for _, n := range nodes {
		n.kill()
		peak, cpu = peak+peakResidentBytes(n.command.ProcessState), cpu+cpuSeconds(n.command.ProcessState)
	}
	etcd.members[0].kill()

	b.ReportMetric(peak/float64(count), "peak-resident-B/pipeline")
	b.ReportMetric(cpu, "nodes-cpu-s")
	b.ReportMetric(cpuSeconds(etcd.members[0].command.ProcessState), "etcd-cpu-s")
}

// BenchmarkLongOutput lists a set of 1,000 whose document holds a week's trace, and traces 50,000 rounds.
func BenchmarkLongOutput(b *testing.B) {
	f := startCluster(b, clusterConfig{}).newFleet(store.DefaultPrefix)
	f.run(`{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: load}, spec: {count: 1000, template: {spec: {ruleset: six,
		simulation: {load: {trace: {values: [`+strings.Repeat("123.5,", 7*1440)+`]}}}}}}}`, "apply", "-f", "-")

	for _, args := range [][]string{{"get", "pipelines"}, {"compare", "--trace", "regions-7", "--rounds", "50000"}} {
		for _, format := range []string{"json", "yaml"} {
			b.Run(args[0]+"/"+format, func(b *testing.B) {
				for b.Loop() {
					command := f.command(args[0], append(args[1:], "-o", format)...)
					must(b, command.Run())
					b.ReportMetric(peakResidentBytes(command.ProcessState)/1e6, "peak-resident-MB")
					b.ReportMetric(cpuSeconds(command.ProcessState), "cpu-s")
				}
			})
		}
	}
}

func peakResidentBytes(ended *os.ProcessState) float64 {
	return 1024 * float64(ended.SysUsage().(*syscall.Rusage).Maxrss)
}

func cpuSeconds(ended *os.ProcessState) float64 {
	return (ended.UserTime() + ended.SystemTime()).Seconds()
}

func sumOver(nodes []*node, metric string) (sum float64) {
	for _, n := range nodes {
		sum += n.gauge(metric)
	}

	return sum
}
