package inspect

import (
	"cmp"
	"context"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// recentTime is how far back a server's ended series are listed, and the most time that bytes are measured over.
const recentTime = 24 * time.Hour

// readStored reads a server or data folders.
func (r *reader) readStored(ctx context.Context, source promdata.Source) error {
	if err := r.readRecent(ctx, source); err != nil {
		return err
	}

	var err error

	if r.rest, err = r.source.Rest(ctx, source, r.window.interval); err != nil {
		return err
	}

	info := source.Info()
	r.stored, r.warnings = info.Stored, append(r.warnings, info.Warnings...)

	if r.Server != nil {
		r.sources = []Source{{Name: r.Server.Name(), Kind: kindServer}}
		r.addListedTargets()

		return nil
	}

	for _, path := range r.Paths {
		r.sources = append(r.sources, Source{Name: path, Kind: kindBlocks})
	}

	return r.listEnded(ctx, source, info.From, r.window.from-1)
}

// readRecent reads the active series, those that ended lately, and the samples of a few.
func (r *reader) readRecent(ctx context.Context, source promdata.Source) error {
	interval, err := r.readActive(ctx, source)
	if err != nil {
		return err
	}

	to := source.Info().To
	length := min(recentTime, max(cost.HeadRange, pricedScrapes*interval))
	r.window = &window{from: to - length.Milliseconds() + 1, to: to, interval: interval}

	if err := r.listEnded(ctx, source, r.window.from, to); err != nil {
		return err
	}

	switch {
	case r.active.Len() == 0 && r.Match != "":
		return r.noMatch()
	case r.active.Len() == 0 && r.ended.Len() == 0:
		return setting.Errorf("there is no series in the %s before %s; check the tenant, or choose an earlier time with {at}",
			model.Duration(length), time.UnixMilli(to).UTC().Format(time.RFC3339))
	case r.active.Len() == 0:
		r.warn("no series is active: all had ended by %s", time.UnixMilli(to).UTC().Format(time.RFC3339))
	}

	r.growByLabel()

	if err := r.readSample(ctx, source); err != nil {
		return err
	}

	r.assume("%s Only active series are ranked and priced.", promdata.ActiveRule)

	return nil
}

// readActive returns the commonest scrape interval.
func (r *reader) readActive(ctx context.Context, source promdata.Source) (time.Duration, error) {
	intervals := map[time.Duration]int{}

	err := source.Active(ctx, r.source.Matchers, func(series promapi.Series) error {
		last := len(series.Times) - 1
		facts := pricing.Facts{Interval: promdata.Interval(series.Times), SampleBytes: floatBytes(series.Values)}

		if series.Native() {
			facts.Native, facts.Buckets = true, int32(len(series.Histograms[last].Buckets))
			facts.SampleBytes = float32(pricing.HistogramBytes(series.Times, series.Histograms))
		}
		if promdata.IsScraped(series.Labels.Get(model.MetricNameLabel)) {
			facts.LineBytes = int32(lineBytes(series.Labels))
		}

		facts.Local = !r.source.Billed(series.Labels)

		if r.add(series.Labels, series.Values[last], facts) {
			intervals[facts.Interval]++
			r.scrapes.observe(series.Labels, series.Values[last])
		}

		return r.checkSize()
	})
	if err != nil {
		return 0, err
	}

	unknown := intervals[0]
	delete(intervals, 0)

	commonest := cmp.Or(promdata.Commonest(intervals), r.ScrapeInterval)

	for _, rows := range r.rows {
		for i := range rows {
			rows[i].Interval = cmp.Or(rows[i].Interval, commonest)
		}
	}

	if unknown > 0 {
		r.assume("A sample every %s for the %s series that have only one so far. The others' intervals are measured.",
			model.Duration(commonest), humanize.Comma(int64(unknown)))
	}

	return commonest, nil
}

func (r *reader) listEnded(ctx context.Context, source promdata.Source, from, to int64) error {
	if from > to {
		return nil
	}

	return source.List(ctx, promdata.Selection{From: from, To: to, Matchers: r.source.Matchers}, func(series labels.Labels) error {
		if !r.active.Contains(series) {
			r.ended.Add(series)
		}

		return r.checkSize()
	})
}
