// Package live runs a fleet's nodes in one process, on a real etcd, in lockstep.
//
// The nodes take the time of their rounds from the caller, so a run goes as fast
// as etcd can commit. Their leases keep real time.
package live

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/watchbill/watchbill/bench/internal/recorder"
	"github.com/watchbill/watchbill/fleet"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/placement"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/metrics"
)

const (
	// patience is how long, beyond a lease, the nodes may take over one step before the run gives up.
	patience       = 2 * time.Minute
	pollInterval   = 2 * time.Millisecond
	cleanupTimeout = 15 * time.Second
)

// Config describes a fleet.
type Config struct {
	Etcd clientv3.Config
	// Prefix is where the fleet makes a fresh prefix of its own.
	Prefix   string
	Nodes    int
	LeaseTTL time.Duration
	Labels   metrics.Selection
	Logger   *slog.Logger
	// Start is when round 0 is due.
	Start time.Time
	// Pausable prepares the nodes for Pause.
	Pausable bool
}

// A Fleet is running nodes. It is not safe for concurrent use.
type Fleet struct {
	config    Config
	prefix    string
	client    *clientv3.Client
	store     *store.Store
	nodes     []*node // all that were ever started
	pipelines int
	now       time.Time
}

// Start returns once the nodes have joined and every pipeline of docs has its leader. No round has run.
func Start(ctx context.Context, config Config, docs *spec.Documents) (_ *Fleet, err error) {
	f := &Fleet{config: config, prefix: strings.TrimSuffix(config.Prefix, "/") + "/run-" + rand.Text() + "/", now: config.Start.Add(-time.Millisecond)}

	if f.client, err = clientv3.New(config.Etcd); err != nil {
		return nil, fmt.Errorf("connect to etcd: %w", err)
	}

	if err := f.form(ctx, docs); err != nil {
		return nil, errors.Join(err, f.Close())
	}

	return f, nil
}

func (f *Fleet) form(ctx context.Context, docs *spec.Documents) (err error) {
	if f.store, err = store.New(f.client, f.prefix); err != nil {
		return err
	}

	for i := range f.config.Nodes {
		if err := f.add(placement.NodeName(i)); err != nil {
			return err
		}
	}

	// With all the members there first, each pipeline is elected once.
	if err := f.settle(ctx); err != nil {
		return err
	}

	if _, err := f.store.Apply(ctx, docs, store.Options{}); err != nil {
		return err
	}

	f.pipelines = len(docs.Pipelines)
	for _, set := range docs.Sets {
		f.pipelines += set.Spec.Count
	}

	return f.settle(ctx)
}

// add starts a node. One that replaces another is a new instance to Prometheus, as a new pod is.
func (f *Fleet) add(name string) error {
	instance := name
	if len(f.nodes) >= f.config.Nodes {
		instance = placement.NodeName(len(f.nodes))
	}

	n, err := startNode(f.config, f.prefix, name, instance)
	if err != nil {
		return err
	}

	f.nodes = append(f.nodes, n)

	return nil
}

// Close stops the nodes, and deletes the fleet's own prefix and nothing else.
func (f *Fleet) Close() error {
	for _, n := range f.nodes {
		n.kill()
	}

	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()

	_, err := f.client.Delete(ctx, f.prefix, clientv3.WithPrefix())
	if err != nil {
		err = fmt.Errorf("delete the run's keys under %s: %w", f.prefix, err)
	}

	return errors.Join(err, f.client.Close())
}

// Advance returns once every round that is due at now is committed, if it must be, and exported.
func (f *Fleet) Advance(ctx context.Context, now time.Time) error {
	f.now = now

	return f.settle(ctx)
}

// settle waits until the working nodes are the only members, each leads its share, and none is behind.
func (f *Fleet) settle(ctx context.Context) error {
	limit := patience + f.config.LeaseTTL

	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the nodes did not settle within %s; is etcd well?", limit))
	defer cancel()

	working := slices.DeleteFunc(slices.Clone(f.nodes), func(n *node) bool { return n.dead || n.paused })
	progress := make([]fleet.Progress, len(working))

	for {
		var group errgroup.Group

		for i, n := range working {
			group.Go(func() (err error) {
				progress[i], err = n.Advance(ctx, f.now)

				return err
			})
		}

		if err := group.Wait(); err != nil && ctx.Err() == nil {
			return err
		}

		held, settled := 0, ctx.Err() == nil

		for i, p := range progress {
			working[i].held = p.Held
			held += p.Held
			settled = settled && p.Settled && !p.Behind && p.Members == len(working)
		}

		if settled && held == f.pipelines {
			return nil
		}

		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}

// Targets returns the nodes that can be scraped.
func (f *Fleet) Targets() []recorder.Target {
	var targets []recorder.Target

	for _, n := range f.nodes {
		if !n.dead {
			targets = append(targets, recorder.Target{Instance: n.instance, URL: n.url})
		}
	}

	return targets
}

// Writes returns the keys that the nodes, dead ones included, have put or deleted.
func (f *Fleet) Writes() int64 {
	var writes int64
	for _, n := range f.nodes {
		writes += n.Writes()
	}

	return writes
}

// Totals reads the pipelines' state from etcd, and returns their totals and the most rounds that one has done.
func (f *Fleet) Totals(ctx context.Context) (totals pipeline.Totals, rounds int64, err error) {
	for p, err := range f.store.Pipelines(ctx, store.Query{Now: f.now}) {
		if err != nil {
			return pipeline.Totals{}, 0, err
		}

		totals.Add(p.Status.Totals)
		rounds = max(rounds, p.Status.Round)
	}

	return totals, rounds, nil
}
