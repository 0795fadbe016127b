package pages

import (
	"context"
	"sync"
	"time"
)

const (
	// mostPages is how many a cache holds, and so how many can wait to be read.
	mostPages = 32
	// patience is how long a request waits for its page to be read.
	patience = 1500 * time.Millisecond
	// leastFresh is how long a page is served before it is read again.
	leastFresh = 2 * time.Second

	// Over time a cache spends one part in timeShare on reading. After a rest it may spend burst at once, so that no click waits.
	timeShare = 10
	burst     = 3 * time.Second
	// leastCost is what a reading may always count for, and the most that a failed one does.
	leastCost = leastFresh / timeShare
)

// A reader returns a page's next edition. The last may be nil.
type reader func(ctx context.Context, name string, last *edition) *edition

// A cache shares the reading of pages among all requests, and bounds it: one page at a time, for a part of the time.
type cache struct {
	read reader
	// late returns what stands in for an edition that takes too long.
	late func(name string, last *edition) *edition

	queue chan *entry

	mutex   sync.Mutex
	entries map[string]*entry
}

// An entry is one page. The cache's mutex guards it.
type entry struct {
	name               string
	edition            *edition
	usedAt, freshUntil time.Time
	// mostCost bounds what its next reading counts for. One that takes far longer than the last has waited for etcd, and not worked.
	mostCost time.Duration
	// next is set from when the page is queued until it has been read.
	next *awaited
}

// An awaited is an edition on its way.
type awaited struct {
	done     chan struct{}
	deadline time.Time
	standIn  func() *edition
	// edition is set before done is closed.
	edition *edition
}

func newCache(read reader, late func(string, *edition) *edition) *cache {
	return &cache{read: read, late: late, queue: make(chan *entry, mostPages), entries: map[string]*entry{}}
}

// get returns within the patience. It returns nil if too many other pages are waiting.
func (c *cache) get(name string) *edition {
	fresh, next := c.ask(name)
	if next == nil {
		return fresh
	}

	select {
	case <-next.done:
		return next.edition
	case <-time.After(time.Until(next.deadline)):
		return next.standIn()
	}
}

// ask returns a page that is fresh, or else has it read.
func (c *cache) ask(name string) (fresh *edition, next *awaited) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	e, now := c.entries[name], time.Now()
	if e == nil {
		if !c.makeRoom() {
			return nil, nil
		}

		e = &entry{name: name, mostCost: patience}
		c.entries[name] = e
	}

	e.usedAt = now

	if last := e.edition; e.next == nil && !now.Before(e.freshUntil) {
		standIn := sync.OnceValue(func() *edition { return c.late(name, last) })
		e.next = &awaited{done: make(chan struct{}), deadline: now.Add(patience), standIn: standIn}
		c.queue <- e
	}

	return e.edition, e.next
}

// makeRoom forgets the page that was used longest ago, if it must. It cannot forget one that is waiting to be read.
func (c *cache) makeRoom() bool {
	if len(c.entries) < mostPages {
		return true
	}

	var oldest *entry

	for _, e := range c.entries {
		if e.next == nil && (oldest == nil || e.usedAt.Before(oldest.usedAt)) {
			oldest = e
		}
	}

	if oldest != nil {
		delete(c.entries, oldest.name)
	}

	return oldest != nil
}

// run reads the pages that are asked for until the context ends.
func (c *cache) run(ctx context.Context) {
	// paidAt is when the reading done so far comes down to its share of the time.
	var paidAt time.Time

	for {
		select {
		case <-time.After(time.Until(paidAt.Add(-timeShare * burst))):
		case <-ctx.Done():
			return
		}

		select {
		case e := <-c.queue:
			if now := time.Now(); paidAt.Before(now) {
				paidAt = now
			}

			paidAt = paidAt.Add(timeShare * c.renew(ctx, e))
		case <-ctx.Done():
			return
		}
	}
}

// renew reads a page, and returns what that cost.
func (c *cache) renew(ctx context.Context, e *entry) time.Duration {
	began := time.Now()
	edition := c.read(ctx, e.name, e.edition) // nobody else changes that

	c.mutex.Lock()
	defer c.mutex.Unlock()

	cost := min(time.Since(began), e.mostCost)
	if edition.failed {
		cost = min(cost, leastCost)
	} else {
		e.mostCost = max(2*cost, leastCost)
	}

	e.next.edition = edition
	close(e.next.done)
	e.edition, e.next, e.freshUntil = edition, nil, time.Now().Add(max(leastFresh, timeShare*cost))

	return cost
}
