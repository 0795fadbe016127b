package promdata

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/index"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/cost"
)

// List visits a series once for each block that has it. It reads no samples.
func (f *Folder) List(ctx context.Context, selection Selection, visit func(labels.Labels) error) error {
	for _, stream := range f.streams {
		if err := stream.list(ctx, selection, visit); err != nil {
			return err
		}
	}

	return nil
}

func (s *stream) list(ctx context.Context, selection Selection, visit func(labels.Labels) error) error {
	overlaps := func(chunk chunks.Meta) bool { return chunk.OverlapsClosedInterval(selection.From, selection.To) }

	for _, reader := range s.within(selection) {
		err := walk(ctx, reader, func(series labels.Labels, metas []chunks.Meta) error {
			series = s.labelled(series)
			if !selection.Matchers.Matches(series) || !slices.ContainsFunc(metas, overlaps) {
				return nil
			}

			return visit(series)
		})
		if err != nil {
			return fmt.Errorf("read the index of block %s: %w", reader.Meta().ULID, err)
		}
	}

	return nil
}

func walk(ctx context.Context, block tsdb.BlockReader, visit func(labels.Labels, []chunks.Meta) error) (err error) {
	reader, err := block.Index()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, reader.Close()) }()

	name, value := index.AllPostingsKey()

	postings, err := reader.Postings(ctx, name, value)
	if err != nil {
		return err
	}

	var builder labels.ScratchBuilder
	var metas []chunks.Meta

	for postings.Next() && ctx.Err() == nil {
		if err := reader.Series(postings.At(), &builder, &metas); err != nil {
			return err
		}
		if err := visit(builder.Labels(), metas); err != nil {
			return err
		}
	}

	return errors.Join(postings.Err(), ctx.Err())
}

// Active implements [Source]. The servers that share a bucket upload their blocks
// at different times, so one that is less than a head window behind is judged at its own end.
func (f *Folder) Active(ctx context.Context, matchers []*labels.Matcher, visit func(promapi.Series) error) error {
	f.info.Scrapes = Scrapes{}

	for _, stream := range f.streams {
		end := f.info.To
		if stream.to < end && stream.to > end-cost.HeadWindow.Milliseconds() {
			end = stream.to
		}

		scrapes, err := findActive(ctx, streamUntil{stream, end}, end, matchers, visit)
		if err != nil {
			return err
		}

		maps.Copy(f.info.Scrapes, scrapes)
	}

	return nil
}

// A streamUntil is a stream as it was at some time.
type streamUntil struct {
	*stream

	end int64
}

// scan decodes only the active window, and takes the other series from the index.
func (s streamUntil) scan(ctx context.Context, matchers labels.Selector, visit func(promapi.Series) error) error {
	seen := map[uint64]bool{}

	err := s.Read(ctx, endingAt(s.end, ActiveWindow, matchers), func(series promapi.Series) error {
		seen[series.Labels.Hash()] = true
		if endsInMarker(series) {
			return nil
		}

		return visit(recent(series.WithoutMarkers()))
	})
	if err != nil {
		return err
	}

	return s.list(ctx, Recently(s.end, matchers), func(series labels.Labels) error {
		if seen[series.Hash()] {
			return nil
		}
		seen[series.Hash()] = true

		return visit(promapi.Series{Labels: series})
	})
}

// Read implements [Source].
func (f *Folder) Read(ctx context.Context, selection Selection, visit func(promapi.Series) error) error {
	for _, stream := range f.streams {
		if err := stream.Read(ctx, selection, visit); err != nil {
			return err
		}
	}

	return nil
}

func (s *stream) within(selection Selection) []tsdb.BlockReader {
	return slices.DeleteFunc(slices.Clone(s.readers), func(reader tsdb.BlockReader) bool {
		return reader.Meta().MaxTime < selection.From || reader.Meta().MinTime > selection.To
	})
}

// labelled adds the external labels, which win over a series' own, as in Thanos.
func (s *stream) labelled(series labels.Labels) labels.Labels {
	if s.external.IsEmpty() {
		return series
	}

	builder := labels.NewBuilder(series)
	s.external.Range(func(label labels.Label) { builder.Set(label.Name, label.Value) })

	return builder.Labels()
}

func (s *stream) Read(ctx context.Context, selection Selection, visit func(promapi.Series) error) (err error) {
	var queriers []storage.Querier

	for _, reader := range s.within(selection) {
		querier, failure := tsdb.NewBlockQuerier(reader, selection.From, selection.To)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, querier.Close()) }()

		queriers = append(queriers, querier)
	}

	// The index does not have the external labels.
	indexed := slices.DeleteFunc(slices.Clone(selection.Matchers), func(m *labels.Matcher) bool { return s.external.Has(m.Name) })
	indexed = append(indexed, labels.MustNewMatcher(labels.MatchRegexp, model.MetricNameLabel, ".*"))

	var series promapi.Series
	var iterator chunkenc.Iterator

	wanted := selection.wanted()

	set := storage.NewMergeQuerier(queriers, nil, storage.ChainedSeriesMerge).Select(ctx, true, nil, indexed...)
	for set.Next() && ctx.Err() == nil {
		found := set.At()

		series.Labels = s.labelled(found.Labels())
		if !wanted(series.Labels) || !selection.Matchers.Matches(series.Labels) {
			continue
		}

		iterator = found.Iterator(iterator)
		if err := fill(&series, iterator); err != nil {
			return fmt.Errorf("read %s: %w", series.Labels, err)
		}

		if len(series.Times) > 0 {
			if err := visit(series); err != nil {
				return err
			}
		}
	}

	return errors.Join(set.Err(), ctx.Err())
}

// fill replaces the samples of a series, in the memory that it has.
func fill(s *promapi.Series, iterator chunkenc.Iterator) error {
	s.Times, s.Values, s.Histograms = s.Times[:0], s.Values[:0], nil

	for kind := iterator.Next(); kind != chunkenc.ValNone; kind = iterator.Next() {
		var sample float64

		if kind == chunkenc.ValFloat {
			_, sample = iterator.At()
		} else if _, histogram := iterator.AtFloatHistogram(nil); value.IsStaleNaN(histogram.Sum) {
			sample = histogram.Sum
		} else {
			sample = histogram.Count
			s.Histograms = append(s.PaddedHistograms(), promapi.HistogramOf(histogram))
		}

		s.Times, s.Values = append(s.Times, iterator.AtT()), append(s.Values, sample)
	}

	if s.Native() {
		s.Histograms = s.PaddedHistograms()
	}

	return iterator.Err()
}
