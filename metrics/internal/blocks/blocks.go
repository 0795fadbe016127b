// Package blocks opens a Prometheus data folder, or one block of it, and never
// writes to it: it takes no lock and makes no link, so the folder may be
// read-only or belong to a running server.
package blocks

import (
	"cmp"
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

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/wlog"
)

// A Folder is an open data folder or block.
type Folder struct {
	// Readers are the blocks, and the samples that are only in the write-ahead log.
	Readers []tsdb.BlockReader

	// Blocks is how many of the Readers are blocks. The rest describe their files.
	Blocks     int
	Samples    int64
	ChunkBytes int64
	IndexBytes int64

	// MinTime and MaxTime bound the samples, in milliseconds, both ends included.
	MinTime, MaxTime int64

	Warnings []string

	closers []io.Closer
	scratch []string
	known   map[string]bool // blocks that are counted, or are part of one that is
}

// Open opens data folders and blocks as one.
func Open(paths ...string) (*Folder, error) {
	folder := &Folder{MinTime: math.MaxInt64, MaxTime: math.MinInt64, known: map[string]bool{}}

	for _, path := range paths {
		if err := folder.open(path); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", path, err), folder.Close())
		}
	}

	return folder, nil
}

func (f *Folder) open(path string) error {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return errors.New("a file, not a Prometheus data folder or block; for a dump use watchbill inspect")
	}

	opened, err := f.openBlocks(path)
	if err != nil {
		return err
	}

	persisted := int64(math.MinInt64)
	for _, block := range opened {
		persisted = max(persisted, block.MaxTime())
		if err := f.addBlock(block); err != nil {
			return fmt.Errorf("read block %s: %w", filepath.Base(block.Dir()), err)
		}
	}

	before := len(f.Readers)
	if err := f.openLog(filepath.Join(path, "wal"), persisted); err != nil {
		return err
	}

	if len(opened) == 0 && len(f.Readers) == before {
		return errors.New("no samples: want a Prometheus data folder, or a block with its meta.json")
	}

	return nil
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

// openBlocks returns the blocks at or under path, the newest first.
func (f *Folder) openBlocks(path string) ([]*tsdb.Block, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}

	// A block that is being written or deleted has a suffix such as ".tmp-for-creation".
	candidates := []string{path}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == "" {
			candidates = append(candidates, filepath.Join(path, entry.Name()))
		}
	}

	var opened []*tsdb.Block

	for _, candidate := range candidates {
		if _, err := os.Stat(filepath.Join(candidate, "meta.json")); errors.Is(err, fs.ErrPermission) {
			return nil, err
		} else if err != nil {
			continue
		}

		block, err := tsdb.OpenBlock(nil, candidate, nil, nil)
		if err != nil {
			return nil, fmt.Errorf("open block %s: %w", filepath.Base(candidate), err)
		}

		f.closers = append(f.closers, block)
		opened = append(opened, block)
		for _, parent := range block.Meta().Compaction.Parents {
			f.known[parent.ULID.String()] = true
		}
	}

	slices.SortFunc(opened, func(a, b *tsdb.Block) int { return cmp.Compare(b.MaxTime(), a.MaxTime()) })

	return opened, nil
}

func (f *Folder) addBlock(block *tsdb.Block) error {
	id := block.Meta().ULID.String()
	if f.known[id] {
		return nil
	}
	f.known[id] = true

	index, err := os.Stat(filepath.Join(block.Dir(), "index"))
	if err != nil {
		return err
	}
	f.IndexBytes += index.Size()

	segments, err := os.ReadDir(filepath.Join(block.Dir(), "chunks"))
	if err != nil {
		return err
	}
	for _, segment := range segments {
		info, err := segment.Info()
		if err != nil {
			return err
		}
		f.ChunkBytes += info.Size()
	}

	// A block's own end is that of its range, which may be hours after its last sample.
	last := block.MaxTime() - 1
	if last > f.MaxTime {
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

	f.Blocks++
	f.Samples += int64(block.Meta().Stats.NumSamples)
	f.add(block, block.MinTime(), last)

	return nil
}

func (f *Folder) add(reader tsdb.BlockReader, from, to int64) {
	f.Readers = append(f.Readers, reader)
	f.MinTime = min(f.MinTime, from)
	f.MaxTime = max(f.MaxTime, to)
}

// openLog replays the write-ahead log into a head of our own. tsdb.DBReadOnly
// would hard-link the server's head chunks, which changes them and fails across
// file systems; the log holds the same samples.
func (f *Folder) openLog(path string, persisted int64) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}

	logger := slog.New(slog.DiscardHandler)

	log, err := wlog.Open(logger, path)
	if err != nil {
		return err
	}

	scratch, err := os.MkdirTemp("", "watchbill-head-")
	if err != nil {
		return err
	}
	f.scratch = append(f.scratch, scratch)

	options := tsdb.DefaultHeadOptions()
	options.ChunkDirRoot = scratch

	head, err := tsdb.NewHead(nil, logger, log, nil, options, nil)
	if err != nil {
		return err
	}
	f.closers = append(f.closers, head)

	var torn *wlog.CorruptionErr
	if err := head.Init(persisted); errors.As(err, &torn) {
		f.Warnings = append(f.Warnings, fmt.Sprintf("%s was read only as far as a damaged or half-written record: %v", path, torn))
	} else if err != nil {
		return fmt.Errorf("read the write-ahead log: %w", err)
	}

	if head.NumSeries() > 0 && head.MinTime() <= head.MaxTime() {
		f.add(tsdb.NewRangeHead(head, head.MinTime(), head.MaxTime()), head.MinTime(), head.MaxTime())
	}

	return nil
}
