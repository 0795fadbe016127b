package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/watchbill/watchbill/fleet/store"
)

// These are percentages of etcd's quota.
const (
	// Nodes stop once so much is in use, and go on below resumePercent.
	stopPercent   = 80
	resumePercent = 75
	// ceilingPercent bounds what they write between two readings. The rest is left to etcd's other users.
	ceilingPercent = 90
	// filePercent stops them too: etcd raises its alarm by the size of its file, however little of that is in use.
	filePercent = 95
)

const (
	// spaceInterval is the pause between readings of etcd's size, unless the node writes fast enough to need one sooner.
	spaceInterval = 750 * time.Millisecond
	// settleTime is how long a write may take to show in that size.
	settleTime = 250 * time.Millisecond
	// readingLife is how long a server's last reading counts. Each request reaches any one of etcd's servers.
	readingLife = 10 * time.Second
	// scrapeInterval is the pause between scrapes of etcd's metrics that fail, or that are only for its quota.
	scrapeInterval = 10 * time.Second

	// A write is charged for its value and keyBytes, times pageFactor for the part of etcd's pages that stays empty.
	keyBytes   = 256
	pageFactor = 2

	unlimited = math.MaxInt64 / 2

	quotaFlag = "--etcd.quota-backend-bytes"
)

// A headroom is what a reading of etcd's size allows.
type headroom struct {
	// bytes is what the whole fleet may write before it looks again.
	bytes int64
	// stop is why it must not write at all, or nil. A compaction may end a stop that awaitsCompaction.
	stop             error
	awaitsCompaction bool
	// unguarded is why the size sets no limit, though it should.
	unguarded error
}

// headroomOf decides for one server. The quota is [Config.QuotaBytes].
func headroomOf(space store.Space, quota int64, awaitedCompaction bool) headroom {
	assumed := space.Quota == 0 && quota == 0
	if quota >= 0 {
		quota = cmp.Or(space.Quota, quota, store.DefaultQuota)
	}

	percent := func(n int64) int64 { return quota / 100 * n }
	stop := func(format string, args ...any) error {
		text := fmt.Sprintf(format, args...)
		if assumed {
			text += ". This etcd does not tell its quota: if it is larger, give it in " + quotaFlag
		}

		return fmt.Errorf("the node has stopped writing, short of etcd's quota of %s: %s", humanize.IBytes(uint64(quota)), text)
	}

	switch {
	case quota < 0:
		return headroom{bytes: unlimited}
	case assumed && space.File > quota && space.Alarm == nil:
		unknown := errors.New("etcd has outgrown the default quota, and does not tell its own; give it in " + quotaFlag)

		return headroom{bytes: unlimited, unguarded: unknown}
	case space.File >= percent(filePercent):
		return headroom{stop: stop("etcd's file takes %d%% of it or more. Run etcdctl compact --physical and etcdctl defrag --cluster, "+
			"and turn compaction on; the node then goes on by itself", filePercent)}
	case space.InUse >= percent(stopPercent), awaitedCompaction && space.InUse >= percent(resumePercent):
		return headroom{awaitsCompaction: true, stop: stop("keys and their history have reached %d%% of it. Run etcdctl compact, "+
			"and turn compaction on with etcd's --auto-compaction-retention=1m; if that frees too little, delete pipelines or raise the quota. "+
			"The node goes on by itself below %d%%", stopPercent, resumePercent)}
	default:
		return headroom{bytes: min(percent(ceilingPercent)-space.InUse, quota-space.File)}
	}
}

// A quotaGuard keeps the fleet short of etcd's quota, at any rate of writing. Each reading of etcd's size gives the
// fleet some headroom, and a node writes no more than its share of that until it has read the size again.
type quotaGuard struct {
	node *Node

	// charged is all that the node has written, times the members of the time: what the fleet has, if all did likewise.
	charged atomic.Int64
	latest  atomic.Pointer[allowance]
	// known is closed once there is an allowance. runningOut asks for the next one early.
	known, runningOut chan struct{}

	// readings are by server. Only run touches them, and the rest.
	readings map[uint64]reading
	// scraped is what etcd's metrics last gave. The latest scrape was at scrapedAt, and ended with scrapeErr.
	scraped   store.Space
	scrapedAt time.Time
	scrapeErr error
}

// An allowance is the headroom of etcd's fullest server.
type allowance struct {
	headroom

	// from is the part of what had been charged that etcd's size included.
	from  int64
	alarm error
}

type reading struct {
	headroom

	at time.Time
}

func newQuotaGuard(node *Node) *quotaGuard {
	guard := &quotaGuard{node: node, known: make(chan struct{}), runningOut: make(chan struct{}, 1), readings: map[uint64]reading{}}
	guard.latest.Store(&allowance{})

	return guard
}

// run reads etcd's size until the context ends.
func (g *quotaGuard) run(ctx context.Context) {
	for !g.read(ctx, 0) {
		if !sleep(ctx, retryDelay) {
			return
		}
	}
	close(g.known)

	for {
		select {
		case <-time.After(spaceInterval):
		case <-g.runningOut:
		case <-ctx.Done():
		}

		charged := g.charged.Load()
		if !sleep(ctx, settleTime) {
			return
		}
		g.read(ctx, charged)
	}
}

// read replaces the allowance, and reports whether it could. While etcd does not answer, the last one stands.
func (g *quotaGuard) read(ctx context.Context, charged int64) bool {
	troubles := g.node.troubles
	space, err := g.readSpace(ctx)
	next := &allowance{from: charged, alarm: space.Alarm}

	switch {
	case errors.Is(err, store.ErrSpaceHidden):
		next.headroom = headroom{bytes: unlimited, unguarded: err}
	case err != nil:
		troubles.note(ctx, guardingQuota, err)
		return false
	default:
		next.headroom = g.fullest(space, time.Now())
	}

	if next.unguarded == nil && space.Quota == 0 && g.node.config.QuotaBytes == 0 {
		next.unguarded = fmt.Errorf("the node assumes etcd's default quota, since it cannot %w; give the quota in %s", g.scrapeErr, quotaFlag)
	}

	troubles.note(ctx, guardingQuota, next.unguarded)
	troubles.note(ctx, writing, cmp.Or(next.alarm, next.stop))
	g.latest.Store(next)

	if next.awaitsCompaction && next.alarm == nil {
		troubles.note(ctx, recounting, g.node.store.RecountSpace(ctx))
	}

	return true
}

// readSpace takes from etcd's metrics what its status does not tell: the quota before 3.6, and in some versions everything.
func (g *quotaGuard) readSpace(ctx context.Context) (store.Space, error) {
	space, err := g.node.store.Space(ctx)

	hidden := errors.Is(err, store.ErrSpaceHidden)
	if !hidden && (err != nil || space.Quota != 0) {
		return space, err
	}

	if hidden && g.scrapeErr == nil || time.Since(g.scrapedAt) > scrapeInterval {
		scraped, err := g.node.store.ScrapeSpace(ctx, g.node.config.EtcdTLS)
		g.scraped, g.scrapedAt, g.scrapeErr = cmp.Or(scraped, g.scraped), time.Now(), err
	}

	switch {
	case !hidden:
		space.Quota = g.scraped.Quota
	case g.scrapeErr != nil:
		return space, fmt.Errorf("%w; %w", err, g.scrapeErr)
	default:
		g.scraped.Alarm = space.Alarm
		space = g.scraped
	}

	return space, nil
}

// fullest takes in one server's answer, and returns the least headroom of those that have answered lately.
func (g *quotaGuard) fullest(space store.Space, now time.Time) headroom {
	g.readings[space.Server] = reading{headroomOf(space, g.node.config.QuotaBytes, g.readings[space.Server].awaitsCompaction), now}
	maps.DeleteFunc(g.readings, func(_ uint64, r reading) bool { return now.Sub(r.at) > readingLife })

	// A tie goes to the same server each time, so that the reason for a stop does not alternate.
	server := slices.MinFunc(slices.Sorted(maps.Keys(g.readings)), func(a, b uint64) int {
		return cmp.Compare(g.readings[a].bytes, g.readings[b].bytes)
	})

	return g.readings[server].headroom
}

// Stopped returns why the node writes nothing to etcd, which is near its quota or has an alarm, or nil.
func (n *Node) Stopped() error {
	latest := n.quota.latest.Load()

	return cmp.Or(latest.alarm, latest.stop)
}

// admit returns how many of some writes, from the first on, the node may send. Charge their cost once etcd has answered.
func (g *quotaGuard) admit(writes, members int, valueBytes func(i int) int) (admitted int, cost int64) {
	latest := g.latest.Load()
	if latest.stop != nil {
		return 0, 0
	}

	for left := latest.from + latest.bytes - g.charged.Load(); admitted < writes && cost < left; admitted++ {
		cost += int64(max(1, members) * pageFactor * (keyBytes + valueBytes(admitted)))
	}

	return admitted, cost
}

func (g *quotaGuard) charge(cost int64) {
	charged, latest := g.charged.Add(cost), g.latest.Load()

	if cost > 0 && charged-latest.from > latest.bytes/2 {
		select {
		case g.runningOut <- struct{}{}:
		default:
		}
	}
}
