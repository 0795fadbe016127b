package blocks

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/index"

	"github.com/watchbill/watchbill/metrics/cost"
)

// EachSeries visits the labels of every series, once for each block that lists it. It reads no samples.
func (f *Folder) EachSeries(ctx context.Context, visit func(labels.Labels) error) error {
	for _, reader := range f.Readers {
		err := walk(ctx, reader, func(series labels.Labels, _ []chunks.Meta) error { return visit(series) })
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

// A Selection is the samples to read.
type Selection struct {
	// From and To are in milliseconds, both included.
	From, To int64

	// Matchers and Want choose the series. Either may be nil.
	Matchers []*labels.Matcher
	Want     func(labels.Labels) bool
}

// A Series is the selected samples of one series.
type Series struct {
	cost.Series

	// Native is set for a native histogram, whose values here are its counts.
	Native bool
}

// Read visits each selected series that has a sample, in order of labels. Its
// times and values are overwritten after the visit.
func (f *Folder) Read(ctx context.Context, selection Selection, visit func(Series) error) (err error) {
	var queriers []storage.Querier

	for _, reader := range f.Readers {
		if meta := reader.Meta(); meta.MaxTime < selection.From || meta.MinTime > selection.To {
			continue
		}

		querier, failure := tsdb.NewBlockQuerier(reader, selection.From, selection.To)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, querier.Close()) }()

		queriers = append(queriers, querier)
	}

	matchers := selection.Matchers
	if len(matchers) == 0 {
		matchers = []*labels.Matcher{labels.MustNewMatcher(labels.MatchRegexp, model.MetricNameLabel, ".*")}
	}

	var series Series
	var iterator chunkenc.Iterator

	set := storage.NewMergeQuerier(queriers, nil, storage.ChainedSeriesMerge).Select(ctx, true, nil, matchers...)
	for set.Next() && ctx.Err() == nil {
		found := set.At()
		if series.Labels = found.Labels(); selection.Want != nil && !selection.Want(series.Labels) {
			continue
		}

		iterator = found.Iterator(iterator)
		if err := series.fill(iterator); err != nil {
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

func (s *Series) fill(iterator chunkenc.Iterator) error {
	s.Times, s.Values, s.Native = s.Times[:0], s.Values[:0], false

	for kind := iterator.Next(); kind != chunkenc.ValNone; kind = iterator.Next() {
		var value float64

		if kind == chunkenc.ValFloat {
			_, value = iterator.At()
		} else {
			_, histogram := iterator.AtFloatHistogram(nil)
			value, s.Native = histogram.Count, true
		}

		s.Times = append(s.Times, iterator.AtT())
		s.Values = append(s.Values, value)
	}

	return iterator.Err()
}
