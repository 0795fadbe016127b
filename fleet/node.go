// Package fleet runs a node: one of the processes that share a fleet's pipelines between them.
//
// A node joins as a member, leads the pipelines that placement gives it, runs their rounds as they fall
// due, and exports their series. It promises that no commit lands outside its term and that no round counts
// twice, so a fault costs lag and never a different result. docs/fleet.md gives the protocol and its limits.
package fleet

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/watchbill/watchbill/fleet/pages"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/leader"
	"github.com/watchbill/watchbill/metrics"
)

// DefaultLeaseTTL is how long a dead node keeps its pipelines, unless told otherwise.
const DefaultLeaseTTL = 10 * time.Second

const (
	// retryDelay is the wait after a request to etcd has failed.
	retryDelay = 250 * time.Millisecond
	// handOverLimit and revokeLimit bound a stop that etcd does not answer.
	handOverLimit = 15 * time.Second
	revokeLimit   = 2 * time.Second
)

// Config describes a node. Only Name is required.
type Config struct {
	// Name decides the node's share of the pipelines, so a restarted node gets the same ones back.
	Name string
	// LeaseTTL is rounded up to whole seconds. Zero is DefaultLeaseTTL.
	LeaseTTL time.Duration
	// Labels are those that the pipelines' series carry. The zero value is none; see [metrics.DefaultSelection].
	Labels metrics.Selection
	// OnlyRuleset, if set, leaves out the series of the pipelines under any other. They still run.
	OnlyRuleset string
	// Logger hears of joining, leaving and trouble. Nil discards.
	Logger *slog.Logger
	// Compaction, if positive, makes the node compact the whole etcd and keep this much history.
	Compaction time.Duration
	// QuotaBytes is the quota of an etcd that does not tell its own. Zero is etcd's default. If it is negative, the
	// node does not stop short of any quota, which suits an etcd that recovers by itself and has no other users.
	QuotaBytes int64
	// EtcdTLS is that of the connection to etcd, if any. The node needs it to read etcd's metrics.
	EtcdTLS *tls.Config
	// Now is the clock that paces rounds. Nil is the wall clock. Leases always keep real time.
	Now func() time.Time
	// Lockstep, if set, replaces the clock by one that only [Node.Advance] moves. Round 0 of every pipeline
	// is due at this time, and the clock starts just before it.
	Lockstep time.Time
}

// A Node is one process's part in a fleet. Its methods are safe for concurrent use.
type Node struct {
	store  *store.Store
	config Config

	// exporter is scraped, and hidden, which has what Config.OnlyRuleset leaves out, is not.
	exporter, hidden metrics.Exporter

	health   *health
	troubles *troubles
	quota    *quotaGuard
	site     *pages.Site

	// session is nil while the node is not a member.
	session atomic.Pointer[session]
	// sinceLockstep is how far the lockstep clock stands after Config.Lockstep.
	sinceLockstep atomic.Int64

	aborted context.Context
	abort   context.CancelFunc
}

// NewNode returns a node that is not yet running. It does no I/O.
func NewNode(fleet *store.Store, config Config) (*Node, error) {
	switch {
	case config.Name == "":
		return nil, errors.New("a node needs a name")
	case config.LeaseTTL < 0 || config.Compaction < 0:
		return nil, errors.New("the lease's TTL and the history that compaction keeps cannot be negative")
	case config.Labels.Has(metrics.LabelRound) && config.Lockstep.IsZero():
		return nil, errors.New("a node refuses the label round, which adds series without end; price it with cost or run instead")
	}

	config.LeaseTTL = cmp.Or(config.LeaseTTL, DefaultLeaseTTL)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.Now == nil {
		config.Now = time.Now
	}

	node := &Node{store: fleet, config: config, troubles: newTroubles(config.Logger)}
	node.health, node.quota = newHealth(node), newQuotaGuard(node)
	node.site = pages.NewSite(fleet, config.Name, node.ready)
	node.aborted, node.abort = context.WithCancel(context.Background())
	node.sinceLockstep.Store(-1)

	return node, nil
}

// Run takes part in the fleet until the context ends, then hands its pipelines over and returns nil.
// It waits for an etcd that it cannot reach, and joins again whenever it loses its membership. Its only
// error is data of a newer format. Call it once.
func (n *Node) Run(ctx context.Context) error {
	var goroutines sync.WaitGroup
	defer goroutines.Wait()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.aborted, cancel)()

	// The hand-over writes after ctx has ended, so the guard outlasts it.
	guarding, stopGuarding := context.WithCancel(n.aborted)
	defer stopGuarding()

	goroutines.Go(func() { n.quota.run(guarding) })
	goroutines.Go(func() { n.site.Run(ctx) })

	if n.config.Compaction > 0 {
		goroutines.Go(func() { n.compact(ctx) })
	}

	var unrevoked *store.Ledger
	for {
		var err error
		if unrevoked, err = n.serve(ctx, unrevoked); errors.Is(err, store.ErrFormat) {
			return err
		}

		if !sleep(ctx, retryDelay) {
			return nil
		}
	}
}

// Abort stops the node as a crash would: it commits nothing more, hands nothing over, and leaves its lease
// to run out. Run then returns.
func (n *Node) Abort() {
	n.abort()
}

// serve is one membership, from reading the documents to leaving. It takes and returns a member whose
// lease is still to be revoked, since an etcd that restarts gives every lease its whole TTL again.
func (n *Node) serve(ctx context.Context, unrevoked *store.Ledger) (*store.Ledger, error) {
	// Each membership reads the documents anew, so none runs a round under those of before a partition.
	documents := followDocuments(ctx, n)
	defer documents.stop()

	if err := documents.awaitFirst(ctx); err != nil {
		return unrevoked, err
	}
	unrevoked = n.leave(unrevoked)

	select {
	case <-n.quota.known:
	case <-ctx.Done():
		return unrevoked, ctx.Err()
	}

	ledger, err := n.store.Join(ctx, leader.Config{
		Name:    n.config.Name,
		TTL:     n.config.LeaseTTL,
		OnError: func(err error) { n.troubles.note(ctx, watchingElections, err) },
	})
	n.troubles.note(ctx, joining, err)
	if err != nil {
		return unrevoked, err
	}

	n.health.writes.Add(1)
	n.config.Logger.Info("joined the fleet", "node", n.config.Name, "member", ledger.ID().String())

	err = newSession(n, ledger, documents).run(ctx)
	if errors.Is(err, leader.ErrStopped) {
		n.config.Logger.Warn("lost its membership and dropped its pipelines; joining again", "member", ledger.ID().String(), "err", err)
	}

	unrevoked = n.leave(ledger)
	if err == nil && unrevoked == nil {
		n.config.Logger.Info("left the fleet", "node", n.config.Name)
	}

	return unrevoked, err
}

// leave ends a membership, if there is one, and returns it if its lease could not be revoked.
func (n *Node) leave(ledger *store.Ledger) *store.Ledger {
	if ledger == nil {
		return nil
	}

	ledger.Abandon()
	if n.aborted.Err() != nil {
		return ledger
	}

	ctx, cancel := context.WithTimeout(n.aborted, revokeLimit)
	defer cancel()

	if err := ledger.Leave(ctx); err != nil {
		n.config.Logger.Warn("could not revoke its lease; its pipelines move when that runs out", "err", err)
		return ledger
	}

	return nil
}

// compact discards, once in each period, the history from before the last.
func (n *Node) compact(ctx context.Context) {
	var before int64

	for running := true; running; running = sleep(ctx, n.config.Compaction) {
		current, err := n.store.Compact(ctx, before)
		n.troubles.note(ctx, compacting, err)
		if err == nil {
			before = current
		}
	}
}

// exporterOf returns where the series of the pipelines under a ruleset go.
func (n *Node) exporterOf(ruleset string) *metrics.Exporter {
	if n.config.OnlyRuleset != "" && ruleset != n.config.OnlyRuleset {
		return &n.hidden
	}

	return &n.exporter
}

// Writes returns how many keys the node has put or deleted in etcd.
func (n *Node) Writes() int64 {
	return n.health.writes.Load()
}

// ready returns why the node is not a working member, or nil if it is.
func (n *Node) ready() error {
	return cmp.Or(n.Stopped(), n.member())
}

// member returns why the node is not a member, or nil if it is.
func (n *Node) member() error {
	session := n.session.Load()
	if session == nil {
		return errors.New("the node is not a member of the fleet; its log says why")
	}
	if err := session.ledger.Err(); err != nil {
		return fmt.Errorf("the node is out of the fleet: %w", err)
	}

	return nil
}

// sleep reports false if the context ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
