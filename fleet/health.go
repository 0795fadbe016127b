package fleet

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/watchbill/watchbill/metrics"
)

// health is a node's own series.
type health struct {
	registry *prometheus.Registry
	progress atomic.Pointer[Progress]

	terms, commits, fencedCommits, failedCommits, writes atomic.Int64

	series         prometheus.Gauge
	commitDuration prometheus.Histogram
}

func newHealth(node *Node) *health {
	h := &health{
		registry: prometheus.NewRegistry(),
		series:   prometheus.NewGauge(prometheus.GaugeOpts(options(metrics.NodeSeries))),
		commitDuration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: metrics.NodeCommitDuration.Name(),
			Help: metrics.NodeCommitDuration.Help(),
		}),
	}
	h.progress.Store(&Progress{})

	counter := func(metric metrics.Metric, count *atomic.Int64) prometheus.Collector {
		return prometheus.NewCounterFunc(prometheus.CounterOpts(options(metric)), func() float64 { return float64(count.Load()) })
	}
	gauge := func(metric metrics.Metric, value func(Progress) float64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts(options(metric)), func() float64 { return value(node.Progress()) })
	}

	h.registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		buildInfo(),
		h.series,
		h.commitDuration,
		counter(metrics.NodeTerms, &h.terms),
		counter(metrics.NodeCommits, &h.commits),
		counter(metrics.NodeFencedCommits, &h.fencedCommits),
		counter(metrics.NodeFailedCommits, &h.failedCommits),
		counter(metrics.NodeEtcdWrites, &h.writes),
		gauge(metrics.NodeMembers, func(p Progress) float64 { return float64(p.Members) }),
		gauge(metrics.NodeHeld, func(p Progress) float64 { return float64(p.Held) }),
		gauge(metrics.NodeLeaderless, func(p Progress) float64 { return float64(p.Leaderless) }),
		gauge(metrics.NodeStalled, func(p Progress) float64 { return float64(p.Stalled) }),
		gauge(metrics.NodeReady, func(p Progress) float64 {
			if p.Ready {
				return 1
			}
			return 0
		}),
		// Lag is worked out at the scrape, so that it grows while the node is stuck on a request.
		gauge(metrics.NodeLag, func(p Progress) float64 { return p.lag(node.now()).Seconds() }),
	)

	return h
}

func options(metric metrics.Metric) prometheus.Opts {
	return prometheus.Opts{Name: metric.Name(), Help: metric.Help()}
}

func buildInfo() prometheus.Collector {
	version, revision := "unknown", "unknown"

	if build, ok := debug.ReadBuildInfo(); ok {
		version = build.Main.Version
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				revision = setting.Value
			}
		}
	}

	info := prometheus.NewGaugeVec(prometheus.GaugeOpts(options(metrics.BuildInfo)), metrics.BuildInfo.Labels())
	info.WithLabelValues(version, revision, runtime.Version()).Set(1)

	return info
}
