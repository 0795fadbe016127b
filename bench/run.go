package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/watchbill/watchbill/fleet/live"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/internal/pareto"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

var errKeepBlocks = errors.New("keep the blocks")

// A LiveResult is what one ruleset did on a live fleet. Its reads are those that
// PromQL finds in the TSDB, its other totals those of the state in etcd, and its
// series those of the last scrape of every node.
type LiveResult struct {
	Result
	// Score, Spread and By are those of the same rounds in memory, since etcd holds no history.
	Score
	Spread

	// Standing is against the first ruleset, if that is another and ran the same pipelines.
	Standing pareto.Standing `json:"standing,omitempty"`
	Frontier bool            `json:"frontier"`
	// EtcdWrites counts the keys that the nodes put or deleted: members, elections and state.
	EtcdWrites int64 `json:"etcdWrites"`
	// SeriesSeen counts every series in the TSDB, those that a change of leader left behind included.
	SeriesSeen int64      `json:"seriesSeen"`
	Samples    int64      `json:"samples"`
	Bytes      cost.Bytes `json:"bytes"`
	// TotalsHeld says that the totals and reads equal those of the same rounds run in memory.
	TotalsHeld bool    `json:"totalsHeld"`
	Faults     []Fault `json:"faults,omitempty"`
	By         []Group `json:"by,omitempty"`
	// Seconds is the real time that the rounds and their scrapes took.
	Seconds float64 `json:"seconds"`
}

// A LiveRun is rulesets side by side, each on a fleet of its own.
type LiveRun struct {
	Nodes   int          `json:"nodes"`
	Results []LiveResult `json:"results"`
	// Warnings are those of the study.
	Warnings []string `json:"warnings,omitempty"`

	expected *Comparison
	leaseTTL time.Duration
}

// Run runs each trial on a live fleet: a real etcd, nodes that elect a leader for
// each pipeline, and a scrape of every node into a real TSDB after every round.
// It leaves nothing behind but what options.TSDBDir asks for.
func Run(ctx context.Context, s *Study, options RunOptions, progress Progress) (*LiveRun, error) {
	if err := options.Check(s); err != nil {
		return nil, err
	}

	// The rounds in memory come first: they find a rule that fails before anything has started.
	expected, err := Compare(ctx, s, nil)
	if err != nil {
		return nil, err
	}

	config := live.Config{
		Prefix:   cmp.Or(options.Prefix, store.DefaultPrefix),
		Nodes:    options.nodes(),
		LeaseTTL: options.leaseTTL(),
		Labels:   s.Labels,
		Logger:   cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		Pausable: options.Faults > 0,
	}

	run := &LiveRun{Nodes: config.Nodes, Warnings: s.Warnings, expected: expected, leaseTTL: config.LeaseTTL}

	err = withEtcd(ctx, options.Etcd, func(ctx context.Context, etcd clientv3.Config) error {
		for i, start := range startTimes(s, time.Now()) {
			config.Etcd, config.Start = etcd, start
			trial := liveTrial{Trial: s.Trials[i], config: config, options: options, progress: progress}

			result, err := trial.run(ctx, &expected.Results[i])
			if err != nil {
				return fmt.Errorf("ruleset %q: %w", trial.Name(), err)
			}

			run.Results = append(run.Results, result)
		}

		return nil
	})

	// One full disk fails many writes, each with its own story.
	if err != nil && strings.Contains(err.Error(), syscall.ENOSPC.Error()) && !errors.Is(err, errKeepBlocks) {
		err = fmt.Errorf("write temporary files in %s: %w; "+
			"free some space, or set TMPDIR to a folder on another disk", os.TempDir(), syscall.ENOSPC)
	}

	if err != nil {
		return nil, err
	}

	return run, nil
}

// withEtcd calls work with the given etcd or, if that has no endpoints, with an embedded one.
func withEtcd(ctx context.Context, etcd clientv3.Config, work func(context.Context, clientv3.Config) error) error {
	if len(etcd.Endpoints) > 0 {
		return work(ctx, etcd)
	}

	server, err := embedded.Start(ctx, embedded.Config{NoFsync: true})
	if err != nil {
		return err
	}

	err = server.Run(ctx, func(ctx context.Context) error {
		return work(ctx, clientv3.Config{Endpoints: server.Endpoints(), Logger: zap.NewNop()})
	})

	return errors.Join(err, server.Close())
}

// Err says which totals did not hold, if any did not.
func (r *LiveRun) Err() error {
	for i, result := range r.Results {
		if want := r.expected.Results[i]; !result.TotalsHeld {
			return fmt.Errorf("ruleset %q: the live fleet gave %+v, but the same rounds in memory give %+v",
				result.Ruleset, result.Totals, want.Totals)
		}
	}

	return nil
}

// startTimes returns the timestamp of each trial's round 0: in the past, so that a
// Prometheus can serve the blocks, and on a block's boundary, so that the bytes do
// not depend on the hour. Trials share their time if a label tells their series apart.
func startTimes(s *Study, now time.Time) []time.Time {
	const blockRange = 2 * time.Hour

	var longest time.Duration
	for _, trial := range s.Trials {
		longest = max(longest, scheduleOf(trial).span())
	}

	starts, start := make([]time.Time, len(s.Trials)), now.Add(-longest).Truncate(blockRange)

	for i := len(starts) - 1; i >= 0; i-- {
		starts[i] = start

		if !s.Labels.Has(metrics.LabelRuleset) {
			start = start.Add(-longest - time.Millisecond).Truncate(blockRange)
		}
	}

	return starts
}
