// Package recorder scrapes nodes over HTTP into a real Prometheus TSDB, at
// timestamps that the caller gives, and asks PromQL what it holds.
//
// It does what a scrape loop does, staleness markers included, but keeps only
// the series of pipelines, so that a node's health does not blur their cost.
package recorder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/fileutil"
	"golang.org/x/sync/errgroup"

	"github.com/watchbill/watchbill/metrics/cost"
)

// longestBlock is the server's at its default retention: a tenth of 15 days.
const longestBlock = 36 * time.Hour

// A Recorder is a TSDB in a temporary folder, and the scrapes that fill it. It is not safe for concurrent use.
type Recorder struct {
	db          *tsdb.DB
	interval    time.Duration
	scrapers    map[string]*scraper // by instance
	first, last time.Time
}

// Open returns an empty recorder for scrapes that come an interval apart.
func Open(interval time.Duration) (*Recorder, error) {
	dir, err := os.MkdirTemp("", "watchbill-tsdb-")
	if err != nil {
		return nil, fmt.Errorf("make the TSDB's folder: %w", err)
	}

	options := tsdb.DefaultOptions()
	options.RetentionDuration = 0
	options.MaxBlockDuration = longestBlock.Milliseconds()
	options.WALSegmentSize = -1 // only blocks are measured, and nothing is ever replayed

	// On this timer the TSDB writes the head's chunks to disk in a goroutine of its own, which panics if the disk is full.
	options.BlockReloadInterval = math.MaxInt64

	db, err := tsdb.Open(dir, nil, nil, options, nil)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the TSDB: %w", err), os.RemoveAll(dir))
	}

	// Compacting between scrapes, not in the background, gives the same blocks at any speed.
	db.DisableCompactions()

	return &Recorder{db: db, interval: interval, scrapers: make(map[string]*scraper)}, nil
}

// Close removes the TSDB.
func (r *Recorder) Close() (err error) {
	defer func() {
		// A closing TSDB writes the head's chunks, and panics with the error if it cannot. Nobody needs them.
		if cause := recover(); cause != nil {
			if err, ok := cause.(error); !ok || errors.As(err, new(runtime.Error)) {
				panic(cause)
			}
		}

		err = errors.Join(err, os.RemoveAll(r.db.Dir()))
	}()

	return r.db.Close()
}

// Scrape scrapes the URLs, which are keyed by instance label, and marks the series of any other earlier instance as stale.
func (r *Recorder) Scrape(ctx context.Context, at time.Time, urls map[string]string) error {
	r.first, r.last = cmp.Or(r.first, at), at

	for instance := range urls {
		if r.scrapers[instance] == nil {
			r.scrapers[instance] = &scraper{instance: instance, known: map[string]*series{}, symbols: labels.NewSymbolTable()}
		}
	}

	var group errgroup.Group
	for instance, s := range r.scrapers {
		group.Go(func() error { return s.scrape(ctx, urls[instance], at.UnixMilli(), r.db) })
	}

	if err := group.Wait(); err != nil {
		return err
	}

	if head := r.db.Head(); head.NumSeries() > 0 && head.MaxTime()-head.MinTime() > tsdb.DefaultBlockDuration*3/2 {
		if err := r.db.Compact(ctx); err != nil {
			return fmt.Errorf("compact the TSDB: %w", err)
		}
	}

	return nil
}

// Stored is what a recorder holds.
type Stored struct {
	// Active counts the series of the last scrape, and Seen those of any.
	Active, Seen int64
	// Samples includes staleness markers.
	Samples int64
	Bytes   cost.Bytes
}

// Finish writes the head out as blocks and measures them. No scrape may follow.
func (r *Recorder) Finish(ctx context.Context) (Stored, error) {
	for head := r.db.Head(); head.NumSeries() > 0; {
		end := (head.MinTime()/tsdb.DefaultBlockDuration + 1) * tsdb.DefaultBlockDuration
		rest := tsdb.NewRangeHead(head, head.MinTime(), min(end-1, r.last.UnixMilli()))

		if err := errors.Join(r.db.CompactHead(rest), r.db.Compact(ctx)); err != nil {
			return Stored{}, fmt.Errorf("write the TSDB's last blocks: %w", err)
		}
	}

	var stored Stored

	for _, s := range r.scrapers {
		stored.Active += s.active
		stored.Seen += s.seen
	}

	for _, block := range r.db.Blocks() {
		chunks, chunksErr := fileutil.DirSize(filepath.Join(block.Dir(), "chunks"))
		index, indexErr := fileutil.DirSize(filepath.Join(block.Dir(), "index"))

		if err := errors.Join(chunksErr, indexErr); err != nil {
			return Stored{}, fmt.Errorf("measure a block: %w", err)
		}

		stored.Samples += int64(block.Meta().Stats.NumSamples)
		stored.Bytes.Chunks += chunks
		stored.Bytes.Index += index
		stored.Bytes.Total += chunks + index
	}

	return stored, nil
}

// CopyBlocks copies the blocks into dir, as a Prometheus data folder holds them. If it fails, it leaves none of them there.
func (r *Recorder) CopyBlocks(dir string) (err error) {
	// Prometheus ignores and removes a folder with this suffix, so even a killed process leaves no broken block.
	const unfinished = ".tmp-for-creation"

	for _, block := range r.db.Blocks() {
		target := filepath.Join(dir, filepath.Base(block.Dir()))

		defer func() {
			if err != nil {
				err = errors.Join(err, os.RemoveAll(target+unfinished), os.RemoveAll(target))
			}
		}()

		if err = os.CopyFS(target+unfinished, os.DirFS(block.Dir())); err == nil {
			err = os.Rename(target+unfinished, target)
		}

		// The name of a file within a block means nothing to the user.
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			return errno
		} else if err != nil {
			return err
		}
	}

	return nil
}
