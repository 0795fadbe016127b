// Package live runs a fleet's nodes in one process, on a real etcd, in lockstep. The run study and the tests use it.
//
// The nodes take the time of their rounds from the caller, so a run goes as fast
// as etcd can commit. Their leases keep real time.
package live

import (
	"cmp"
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
	Etcd   clientv3.Config
	Prefix string
	// Nodes is how many Start adds.
	Nodes    int
	LeaseTTL time.Duration
	Labels   metrics.Selection
	// OnlyRuleset, if set, leaves the pipelines under any other out of the series and the totals.
	OnlyRuleset string
	Logger      *slog.Logger
	// Start is when round 0 is due.
	Start time.Time
	// Pausable prepares the nodes for Pause.
	Pausable bool
}

// A Fleet is running nodes. It is not safe for concurrent use.
type Fleet struct {
	Prefix string
	Client *clientv3.Client
	Store  *store.Store
	// Nodes are all that were ever made.
	Nodes []*Node
	// Now is the time of the rounds, and Pipelines how many the nodes are to share. See Settle.
	Now       time.Time
	Pipelines int

	config     Config
	ownsPrefix bool
}

// New returns a fleet with no nodes, just before round 0.
func New(config Config) (_ *Fleet, err error) {
	f := &Fleet{config: config, Prefix: config.Prefix, Now: config.Start.Add(-time.Millisecond)}

	if f.Client, err = clientv3.New(config.Etcd); err != nil {
		return nil, fmt.Errorf("connect to etcd: %w", err)
	}

	if f.Store, err = store.New(f.Client, f.Prefix); err != nil {
		return nil, errors.Join(err, f.Close())
	}

	return f, nil
}

// Start makes a fleet under a fresh prefix within the configured one. It returns once the nodes have joined
// and every pipeline of docs has its leader. No round has run.
func Start(ctx context.Context, config Config, docs *spec.Documents) (*Fleet, error) {
	config.Prefix = strings.TrimSuffix(config.Prefix, "/") + "/run-" + rand.Text() + "/"

	f, err := New(config)
	if err != nil {
		return nil, err
	}
	f.ownsPrefix = true

	if err := f.form(ctx, docs); err != nil {
		return nil, errors.Join(err, f.Close())
	}

	return f, nil
}

func (f *Fleet) form(ctx context.Context, docs *spec.Documents) error {
	for i := range f.config.Nodes {
		if err := f.add(placement.NodeName(i)); err != nil {
			return err
		}
	}

	// With all the members there first, each pipeline is elected once.
	if err := f.Settle(ctx); err != nil {
		return err
	}

	if _, err := f.Store.Apply(ctx, docs, store.Options{}); err != nil {
		return err
	}

	f.Pipelines = docs.Len()

	return f.Settle(ctx)
}

// add starts a node. One that replaces another is a new instance to Prometheus, as a new pod is.
func (f *Fleet) add(name string) error {
	n, err := f.NewNode(f.NodeConfig(name))
	if err != nil {
		return err
	}

	n.instance = placement.NodeName(len(f.Nodes) - 1)
	f.Join(n)

	return nil
}

// Close kills the nodes. It deletes the prefix that Start made, and nothing else.
func (f *Fleet) Close() (err error) {
	for _, n := range f.Nodes {
		n.Kill()
	}

	if f.ownsPrefix {
		ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
		defer cancel()

		if _, err = f.Client.Delete(ctx, f.Prefix, clientv3.WithPrefix()); err != nil {
			err = fmt.Errorf("delete the run's keys under %s: %w", f.Prefix, err)
		}
	}

	return errors.Join(err, f.Client.Close())
}

// Working returns the nodes that have joined, and are neither dead nor paused.
func (f *Fleet) Working() []*Node {
	return slices.DeleteFunc(slices.Clone(f.Nodes), func(n *Node) bool { return !n.joined || n.paused })
}

// Advance returns once every round that is due at now is committed, if it must be, and exported.
func (f *Fleet) Advance(ctx context.Context, now time.Time) error {
	f.Now = now

	return f.Settle(ctx)
}

// Settle repeats Try until the fleet is settled.
func (f *Fleet) Settle(ctx context.Context) error {
	limit := patience + f.config.LeaseTTL

	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the nodes did not settle within %s; check that etcd is healthy", limit))
	defer cancel()

	for !f.Try(ctx) {
		select {
		case <-ctx.Done():
			var stopped error
			for _, n := range f.Working() {
				stopped = cmp.Or(stopped, n.Stopped())
			}

			return errors.Join(context.Cause(ctx), stopped)
		case <-time.After(pollInterval):
		}
	}

	return nil
}

// Try tells the working nodes the time, and lets them do what they can. It reports whether the fleet is
// settled: they are the only members, each leads its share, and none is behind.
func (f *Fleet) Try(ctx context.Context) bool {
	working := f.Working()
	progress := make([]fleet.Progress, len(working))

	var group errgroup.Group
	for i, n := range working {
		group.Go(func() (err error) {
			progress[i], err = n.Advance(ctx, f.Now)

			return err
		})
	}

	held, settled := 0, group.Wait() == nil

	for i, p := range progress {
		working[i].held = p.Held
		held += p.Held
		settled = settled && p.Settled && !p.Behind && p.Members == len(working)
	}

	return settled && held == f.Pipelines
}

// Targets yields the instance label and the URL of each node that can be scraped.
func (f *Fleet) Targets(yield func(instance, url string) bool) {
	for _, n := range f.Nodes {
		if n.server != nil && !yield(n.instance, "http://"+n.Address+"/metrics") {
			return
		}
	}
}

// Writes returns the keys that the nodes, dead ones included, have put or deleted.
func (f *Fleet) Writes() int64 {
	var writes int64
	for _, n := range f.Nodes {
		writes += n.Writes()
	}

	return writes
}

// Totals reads the pipelines' state from etcd, and returns their totals and the most rounds that one has done.
func (f *Fleet) Totals(ctx context.Context) (totals pipeline.Totals, rounds int64, err error) {
	for p, err := range f.Store.Pipelines(ctx, store.Query{Now: f.Now}) {
		if err != nil {
			return pipeline.Totals{}, 0, err
		}

		if only := f.config.OnlyRuleset; only == "" || p.Spec.Ruleset == only {
			totals.Add(p.Status.Totals)
			rounds = max(rounds, p.Status.Round)
		}
	}

	return totals, rounds, nil
}
