package promtest

import (
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/util/compression"
)

// A TSDB is Prometheus's storage in the test's own process, with the server's
// settings. It compacts when the server would, but before Commit returns, so
// that days of samples can be fed in seconds.
type TSDB struct {
	DB *tsdb.DB

	// BeforeCompaction, if set, is called when the log and the head are at their fullest.
	BeforeCompaction func()

	tb       testing.TB
	appender storage.Appender
}

// OpenTSDB returns an empty TSDB, which is closed when the test ends.
func OpenTSDB(tb testing.TB, retention time.Duration) *TSDB {
	tb.Helper()

	options := tsdb.DefaultOptions()
	options.RetentionDuration = retention.Milliseconds()
	options.MaxBlockDuration = min(retention/10, 31*24*time.Hour).Milliseconds()
	options.WALCompression = compression.Snappy

	db, err := tsdb.Open(tb.TempDir(), nil, nil, options, nil)
	must(tb, err)

	db.DisableCompactions()

	t := &TSDB{DB: db, tb: tb, appender: db.Appender(tb.Context())}

	tb.Cleanup(func() {
		must(t.tb, t.appender.Rollback())
		must(t.tb, db.Close())
	})

	return t
}

// Append adds a sample to the current scrape. Like a scrape loop, a caller may
// pass the reference that the series' last sample got; else 0.
func (t *TSDB) Append(reference storage.SeriesRef, series labels.Labels, at int64, value float64) storage.SeriesRef {
	reference, err := t.appender.Append(reference, series, at, value)
	if err != nil {
		t.tb.Fatalf("append %s at %d: %v", series, at, err)
	}

	return reference
}

// AppendHistogram adds a sample of a native histogram to the current scrape.
func (t *TSDB) AppendHistogram(series labels.Labels, at int64, sample *histogram.Histogram) {
	if _, err := t.appender.AppendHistogram(0, series, at, sample, nil); err != nil {
		t.tb.Fatalf("append %s at %d: %v", series, at, err)
	}
}

// Commit ends the current scrape.
func (t *TSDB) Commit() {
	must(t.tb, t.appender.Commit())

	if head := t.DB.Head(); head.NumSeries() > 0 && head.MaxTime()-head.MinTime() > tsdb.DefaultBlockDuration*3/2 {
		t.DB.ForceHeadMMap() // The server does this every minute.

		if t.BeforeCompaction != nil {
			t.BeforeCompaction()
		}

		must(t.tb, t.DB.Compact(t.tb.Context()))
	}

	t.appender = t.DB.Appender(t.tb.Context())
}

// Flush writes what is left in the head to the blocks it would become, and compacts.
func (t *TSDB) Flush() {
	must(t.tb, t.appender.Commit())

	for head := t.DB.Head(); head.NumSeries() > 0; {
		end := (head.MinTime()/tsdb.DefaultBlockDuration + 1) * tsdb.DefaultBlockDuration

		must(t.tb, t.DB.CompactHead(tsdb.NewRangeHead(head, head.MinTime(), end-1)))
		must(t.tb, t.DB.Compact(t.tb.Context()))
	}

	t.appender = t.DB.Appender(t.tb.Context())
}

// BlockBytes returns the bytes of the chunk files and of the index files of the
// blocks in a data folder.
func BlockBytes(tb testing.TB, dataDir string) (chunks, index int64) {
	tb.Helper()

	return FileBytes(tb, filepath.Join(dataDir, "*", "chunks")), FileBytes(tb, filepath.Join(dataDir, "*", "index"))
}

// FileBytes returns the bytes of the files that match a pattern or lie beneath a match.
func FileBytes(tb testing.TB, pattern string) int64 {
	tb.Helper()

	matches, err := filepath.Glob(pattern)
	must(tb, err)

	var total int64

	for _, match := range matches {
		err := filepath.WalkDir(match, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}

			info, err := entry.Info()
			if err == nil {
				total += info.Size()
			}

			return err
		})
		must(tb, err)
	}

	return total
}
