package bench

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics"
)

// Limits on a live run, which holds all its nodes and a TSDB's head in one process.
const (
	maxLiveNodes   = 64
	maxLiveSeries  = 5_000_000
	maxLiveScrapes = 1_000_000
	maxLiveSpan    = 365 * 24 * time.Hour
)

const (
	defaultNodes    = 3
	defaultLeaseTTL = 10 * time.Second
	chaosLeaseTTL   = 3 * time.Second
	leastLeaseTTL   = 2 * time.Second // etcd grants none shorter
)

// RunOptions say how to run a live fleet. The zero RunOptions are three nodes on an embedded etcd.
type RunOptions struct {
	Nodes int
	// Etcd, if it has endpoints, is used instead of an embedded one.
	Etcd clientv3.Config
	// Prefix is where in etcd the run makes, and later deletes, a fresh prefix of its own.
	Prefix string
	// LeaseTTL is 10s if left out, or 3s with faults, each of which waits for a lease to run out.
	LeaseTTL time.Duration
	// TSDBDir is a new or empty folder in which to keep the blocks.
	TSDBDir string
	// Faults is the number of crashes and pauses to inject, at the rounds and nodes that Seed picks.
	Faults int
	Seed   int64
	// Logger takes the nodes' logs.
	Logger *slog.Logger
}

func (o RunOptions) nodes() int { return cmp.Or(o.Nodes, defaultNodes) }

func (o RunOptions) leaseTTL() time.Duration {
	if o.Faults > 0 {
		return cmp.Or(o.LeaseTTL, chaosLeaseTTL)
	}

	return cmp.Or(o.LeaseTTL, defaultLeaseTTL)
}

// Check refuses what [Run] could not do, without starting anything.
func (o RunOptions) Check(s *Study) error {
	switch {
	case o.nodes() < 1 || o.nodes() > maxLiveNodes:
		return setting.Errorf("{nodes} %d is out of range; it must be from 1 to the limit of %d", o.Nodes, maxLiveNodes)
	case o.leaseTTL() < leastLeaseTTL || o.leaseTTL()%time.Second != 0:
		return setting.Errorf("{lease TTL} %s must be a whole number of seconds, and at least %s", o.LeaseTTL, leastLeaseTTL)
	case o.Faults > 0 && o.nodes() < 2:
		return setting.Errorf("{chaos} needs 2 nodes or more, so that one can take over")
	}

	if err := s.CheckFinite(); err != nil {
		return err
	}

	for _, trial := range s.Trials {
		if err := o.checkSize(trial, s.Labels); err != nil {
			return fmt.Errorf("ruleset %q: %w", trial.Name(), err)
		}
	}

	if o.TSDBDir == "" {
		return nil
	}

	if err := checkBlocksFolder(o.TSDBDir); err != nil {
		return setting.Errorf("{TSDB dir}: %w", err)
	}

	return nil
}

// checkBlocksFolder finds now what would otherwise lose the blocks of a finished run.
func checkBlocksFolder(dir string) error {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and the blocks of two runs would mix; name a new folder", dir)
	}

	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		_, err = os.Stat(dir)
	}

	if err != nil {
		return err
	}

	probe, err := os.MkdirTemp(dir, ".watchbill-")
	if err != nil {
		return fmt.Errorf("no folder can be made in %s: %w", dir, errors.Unwrap(err))
	}

	return os.Remove(probe)
}

func (o RunOptions) checkSize(trial *Trial, labels metrics.Selection) error {
	const advice = "; compare and cost go further"

	for _, environment := range trial.Environments() {
		if err := store.CheckEnvironmentSize(environment.Name(), environment.Len()); err != nil {
			return err
		}
	}

	schedule := scheduleOf(trial)
	if schedule.scrapes > maxLiveScrapes || schedule.scrapes > int64(maxLiveSpan/schedule.interval) {
		return fmt.Errorf("%d scrapes, %s apart, are past a live run's limit of %d scrapes or a year%s",
			schedule.scrapes, spec.Duration(schedule.interval), maxLiveScrapes, advice)
	}

	if int64(o.Faults) > schedule.scrapes/roundsPerFault {
		return setting.Errorf("each fault needs %d rounds, so a run of %d has no room for {faults} %d",
			roundsPerFault, schedule.scrapes, o.Faults)
	}

	// A node keeps each pipeline's values apart even where it exports their sum.
	copies := int64(trial.Whole().Len())

	switch {
	case labels.Has(metrics.LabelRound) && labels.Has(metrics.LabelPipeline):
		copies *= trial.Rounds()
	case labels.Has(metrics.LabelRound):
		copies += min(copies, int64(o.nodes())) * trial.Rounds()
	}

	if series := copies * int64(trial.mostSeries()); series > maxLiveSeries {
		return fmt.Errorf("%d series before aggregation are past a live run's limit of %d%s", series, maxLiveSeries, advice)
	}

	return nil
}

// A schedule is the scrapes of a live run: at the pace of the fastest pipeline, until the slowest is done.
type schedule struct {
	interval time.Duration
	scrapes  int64
}

func scheduleOf(trial *Trial) schedule {
	fastest, lastRoundAt := time.Duration(math.MaxInt64), int64(0) // in milliseconds, which cannot overflow

	trial.docs.EachSpec(func(s *spec.PipelineSpec) {
		fastest = min(fastest, time.Duration(s.Interval))
		lastRoundAt = max(lastRoundAt, (s.Simulation.Rounds-1)*time.Duration(s.Interval).Milliseconds())
	})

	step := fastest.Milliseconds()

	return schedule{interval: fastest, scrapes: (lastRoundAt+step-1)/step + 1}
}

func (s schedule) span() time.Duration { return time.Duration(s.scrapes) * s.interval }
