package podtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/index"
)

// A block holds series as the chunks that go to disk, which is much cheaper than to pass millions of samples through a TSDB's head.
type block []*series

type series struct {
	labels   labels.Labels
	chunks   []chunks.Meta
	appender chunkenc.Appender
	samples  int
}

// add begins a series, which must get at least one sample.
func (b *block) add(metric string, pairs []string) *series {
	s := &series{labels: labels.FromStrings(append([]string{model.MetricNameLabel, metric}, pairs...)...)}
	*b = append(*b, s)

	return s
}

func (s *series) append(at int64, value float64) {
	if s.samples%tsdb.DefaultSamplesPerChunk == 0 {
		chunk := chunkenc.NewXORChunk()
		s.appender, _ = chunk.Appender() // It fails only on a chunk that holds broken samples.
		s.chunks = append(s.chunks, chunks.Meta{Chunk: chunk, MinTime: at})
	}

	s.appender.Append(0, at, value)
	s.chunks[len(s.chunks)-1].MaxTime = at
	s.samples++
}

func (b block) write(dataDir string) error {
	const id = "01KK0000000000000000000000"

	dir := filepath.Join(dataDir, id)
	first, last := int64(math.MaxInt64), int64(0)

	for _, s := range b {
		first, last = min(first, s.chunks[0].MinTime), max(last, s.chunks[len(s.chunks)-1].MaxTime)
	}

	slices.SortFunc(b, func(x, y *series) int { return labels.Compare(x.labels, y.labels) })

	if err := b.writeChunks(filepath.Join(dir, "chunks")); err != nil {
		return fmt.Errorf("write the chunks: %w", err)
	}

	if err := b.writeIndex(filepath.Join(dir, "index")); err != nil {
		return fmt.Errorf("write the index: %w", err)
	}

	meta := fmt.Appendf(nil, `{"version": 1, "ulid": %q, "minTime": %d, "maxTime": %d}`, id, first, last+1)

	return os.WriteFile(filepath.Join(dir, "meta.json"), meta, 0o600)
}

// writeChunks also sets the references that the index needs.
func (b block) writeChunks(dir string) (err error) {
	writer, err := chunks.NewWriter(dir)
	if err != nil {
		return err
	}

	defer func() { err = errors.Join(err, writer.Close()) }()

	for _, s := range b {
		if err := writer.WriteChunks(s.chunks...); err != nil {
			return err
		}
	}

	return nil
}

func (b block) writeIndex(file string) (err error) {
	writer, err := index.NewWriter(context.Background(), file)
	if err != nil {
		return err
	}

	defer func() { err = errors.Join(err, writer.Close()) }()

	symbols := map[string]bool{}

	for _, s := range b {
		s.labels.Range(func(l labels.Label) { symbols[l.Name], symbols[l.Value] = true, true })
	}

	for _, symbol := range slices.Sorted(maps.Keys(symbols)) {
		if err := writer.AddSymbol(symbol); err != nil {
			return err
		}
	}

	for i, s := range b {
		if err := writer.AddSeries(storage.SeriesRef(i), s.labels, s.chunks...); err != nil {
			return err
		}
	}

	return nil
}
