package promdata

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/wlog"

	"github.com/watchbill/watchbill/metrics/cost"
)

// A Folder is open data folders and blocks. It never writes to them: it takes no
// lock and makes no link, so they may be read-only or belong to a running server.
type Folder struct {
	info    Info
	streams []*stream

	closers []io.Closer
	scratch []string
}

// Stored is what blocks hold, measured from their files.
type Stored struct {
	Blocks  int        `json:"blocks"`
	Samples int64      `json:"samples"`
	Bytes   cost.Bytes `json:"bytes"`

	// From and To include the samples that are only in the write-ahead log.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// A stream is the blocks and logs of one server. A Thanos bucket holds several, told apart by their external labels.
type stream struct {
	external labels.Labels
	readers  []tsdb.BlockReader
	to       int64 // the time of its last sample
}

// OpenFolder opens data folders, Thanos buckets and blocks as one. Unless at is zero, they answer as they would have then.
func OpenFolder(at time.Time, paths ...string) (*Folder, error) {
	stored := &Stored{}
	folder := &Folder{info: Info{From: math.MaxInt64, To: math.MinInt64, Stored: stored}}

	if err := folder.open(paths); err != nil {
		return nil, errors.Join(err, folder.Close())
	}

	stored.From, stored.To = time.UnixMilli(folder.info.From).UTC(), time.UnixMilli(folder.info.To).UTC()
	stored.Bytes.Total = stored.Bytes.Chunks + stored.Bytes.Index

	folder.streams[0].external.Range(func(label labels.Label) {
		if !slices.ContainsFunc(folder.streams, func(other *stream) bool { return !other.external.Has(label.Name) }) {
			folder.info.External = append(folder.info.External, label.Name)
		}
	})

	if !at.IsZero() {
		folder.info.To = min(folder.info.To, at.UnixMilli())
	}

	return folder, nil
}

func (f *Folder) open(paths []string) error {
	var all []blockMeta

	for _, path := range paths {
		metas, err := f.openPath(path)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}

		all = append(all, metas...)
	}

	current, downsampled := currentBlocks(all)
	for _, meta := range current {
		if err := f.addBlock(meta); err != nil {
			return fmt.Errorf("read block %s: %w", meta.dir, err)
		}
	}

	switch name := strings.Join(paths, ", "); {
	case len(f.streams) == 0 && downsampled > 0:
		return fmt.Errorf("%s: the only blocks are downsampled by Thanos, and hold aggregates in place of samples; give the raw blocks", name)
	case len(f.streams) == 0:
		return fmt.Errorf("%s: no samples: every block is marked for deletion", name)
	case downsampled > 0:
		f.info.Warnings = append(f.info.Warnings,
			fmt.Sprintf("%s: downsampled blocks hold no samples, and are left out (%d of them)", name, downsampled))
	}

	return nil
}

// openPath replays the write-ahead log at a path, and lists its blocks.
func (f *Folder) openPath(path string) ([]blockMeta, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return nil, errors.New("a file, not a Prometheus data folder or block; for a dump use watchbill inspect")
	}

	metas, err := readMetas(path)
	if err != nil {
		return nil, err
	}

	logged, err := f.openLog(filepath.Join(path, "wal"), persistedUntil(metas))
	if err == nil && !logged && len(metas) == 0 {
		err = errors.New("no samples: want a Prometheus data folder, or a block with its meta.json")
	}

	return metas, err
}

// Info describes the folder.
func (f *Folder) Info() Info {
	return f.info
}

// Close releases the folder's files.
func (f *Folder) Close() error {
	var problems []error

	for _, closer := range f.closers {
		problems = append(problems, closer.Close())
	}
	for _, path := range f.scratch {
		problems = append(problems, os.RemoveAll(path))
	}

	return errors.Join(problems...)
}

func (f *Folder) addBlock(meta blockMeta) error {
	block, err := tsdb.OpenBlock(nil, meta.dir, nil, nil)
	if err != nil {
		return err
	}
	f.closers = append(f.closers, block)

	index, err := os.Stat(filepath.Join(block.Dir(), "index"))
	if err != nil {
		return err
	}
	f.info.Stored.Bytes.Index += index.Size()

	segments, err := os.ReadDir(filepath.Join(block.Dir(), "chunks"))
	if err != nil {
		return err
	}
	for _, segment := range segments {
		info, err := segment.Info()
		if err != nil {
			return err
		}
		f.info.Stored.Bytes.Chunks += info.Size()
	}

	// A block's own end is that of its range, which may be hours after its last sample.
	stream, last := f.stream(meta.external()), block.MaxTime()-1
	if last > stream.to {
		last = block.MinTime()
		if err := walk(context.Background(), block, func(_ labels.Labels, metas []chunks.Meta) error {
			if len(metas) > 0 {
				last = max(last, metas[len(metas)-1].MaxTime)
			}
			return nil
		}); err != nil {
			return err
		}
	}

	f.info.Stored.Blocks++
	f.info.Stored.Samples += int64(block.Meta().Stats.NumSamples)
	f.add(stream, block, block.MinTime(), last)

	return nil
}

func (f *Folder) stream(external labels.Labels) *stream {
	for _, known := range f.streams {
		if labels.Equal(known.external, external) {
			return known
		}
	}

	f.streams = append(f.streams, &stream{external: external, to: math.MinInt64})

	return f.streams[len(f.streams)-1]
}

func (f *Folder) add(stream *stream, reader tsdb.BlockReader, from, to int64) {
	stream.readers, stream.to = append(stream.readers, reader), max(stream.to, to)
	f.info.From, f.info.To = min(f.info.From, from), max(f.info.To, to)
}

// openLog replays the write-ahead log into a head of our own. tsdb.DBReadOnly
// would hard-link the server's head chunks, which changes them and fails across
// file systems; the log holds the same samples.
func (f *Folder) openLog(path string, persisted int64) (hasSamples bool, err error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}

	logger := slog.New(slog.DiscardHandler)

	log, err := wlog.Open(logger, path)
	if err != nil {
		return false, err
	}

	scratch, err := os.MkdirTemp("", "watchbill-head-")
	if err != nil {
		return false, err
	}
	f.scratch = append(f.scratch, scratch)

	options := tsdb.DefaultHeadOptions()
	options.ChunkDirRoot = scratch

	head, err := tsdb.NewHead(nil, logger, log, nil, options, nil)
	if err != nil {
		return false, err
	}
	f.closers = append(f.closers, head)

	_, last, err := wlog.Segments(path)
	if err != nil {
		return false, err
	}

	var end int64
	if info, err := os.Stat(wlog.SegmentName(path, last)); err == nil {
		end = info.Size()
	}

	var torn *wlog.CorruptionErr
	if err := head.Init(persisted); errors.As(err, &torn) {
		// A server that is running may be in the middle of a record. Damage before that loses all that follows it.
		f.info.Partial = f.info.Partial || torn.Dir != path || torn.Segment < last || torn.Segment == last && torn.Offset < end
		f.info.Warnings = append(f.info.Warnings, fmt.Sprintf("%s was read only as far as a damaged or half-written record: %v", path, torn))
	} else if err != nil {
		return false, fmt.Errorf("read the write-ahead log: %w", err)
	}

	if head.NumSeries() == 0 || head.MinTime() > head.MaxTime() {
		return false, nil
	}

	f.add(f.stream(labels.EmptyLabels()), tsdb.NewRangeHead(head, head.MinTime(), head.MaxTime()), head.MinTime(), head.MaxTime())

	return true, nil
}
