package reduce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/internal/sources"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// MaxSamples is the most samples that Data should hold, which bounds time and memory.
const MaxSamples = 32_000_000

// The limits on the window that is read by default.
const (
	shortestWindow = 20 * time.Minute
	longestWindow  = 24 * time.Hour
)

// read loads the latest samples of the server or the folder.
func read(ctx context.Context, source *sources.Source, options Options) (*Data, error) {
	data := &Data{natives: map[uint64]*native{}, active: map[uint64]time.Duration{}}

	return data, source.Read(ctx, func(stored promdata.Source) error {
		window, err := data.load(ctx, stored, source.Matchers, options.Window)
		if err != nil {
			return naming(err, options.Inputs)
		}

		data.scrapes = stored.Info().Scrapes

		rest, err := source.Rest(ctx, stored, data.Interval)
		if err != nil {
			return err
		}

		data.rest = rest.Tally
		if rest.Unknown != "" {
			data.warn("%s", rest.Unknown)
		}

		info := stored.Info()
		data.Warnings = slices.Concat(info.Warnings, data.Warnings)

		if options.Window == 0 && data.Length >= window-time.Minute && info.From < data.Start-time.Minute.Milliseconds() {
			data.warn("only the last %s of samples were read, so an alert that fired earlier is not replayed", model.Duration(window))
		}

		return nil
	})
}

// naming starts an error with the server or the folder that it is about. A server's own errors have its name already.
func naming(err error, inputs audit.Inputs) error {
	if _, named := errors.AsType[*promapi.Error](err); named {
		return err
	}
	if inputs.Server != nil {
		return fmt.Errorf("%s: %w", inputs.Server.Name(), err)
	}

	return fmt.Errorf("%s: %w", strings.Join(inputs.Paths, ", "), err)
}

// load returns the window that it has read.
func (d *Data) load(ctx context.Context, stored promdata.Source, matchers labels.Selector, asked time.Duration) (time.Duration, error) {
	perSecond, end := 0.0, stored.Info().To

	// The last sample of a slow or late series may be from before the window.
	var early []promapi.Series

	err := stored.Active(ctx, matchers, func(series promapi.Series) error {
		interval, last := promdata.Interval(series.Times), len(series.Times)-1

		d.active[series.Labels.Hash()] = interval
		perSecond += 1 / cmp.Or(interval, promdata.ActiveWindow).Seconds()

		if series.Times[last] <= end-cmp.Or(asked, shortestWindow).Milliseconds() {
			early = append(early, series.Slice(last, last+1).Clone())
		}

		return nil
	})
	if err != nil {
		return 0, err
	}

	window, err := chooseWindow(stored.Info(), perSecond, asked)
	if err != nil {
		return 0, err
	}

	return window, d.loadWindow(ctx, stored, matchers, window, early)
}

// chooseWindow goes by the rate of samples of the active series, so that too many are refused before they are read.
func chooseWindow(info promdata.Info, perSecond float64, asked time.Duration) (time.Duration, error) {
	// A tenth is left for series that ended earlier.
	fitting := time.Duration(min(0.9*MaxSamples/perSecond, 1e9)) * time.Second
	available := time.Duration(info.To-info.From+1) * time.Millisecond

	if needed := min(available, cmp.Or(asked, shortestWindow)); needed > fitting {
		return 0, tooMany(needed)
	}

	return cmp.Or(asked, min(longestWindow, max(fitting.Truncate(time.Minute), time.Minute))), nil
}

func tooMany(window time.Duration) error {
	return setting.Errorf("%s of it is more than the limit of %s samples; "+
		"read less time with {window}, or fewer series with {match}, such as %s",
		model.Duration(window.Round(time.Second)), humanize.Comma(MaxSamples), `'{job="api"}'`)
}

// loadWindow reads the samples. An active series that has none in the window gets its last one at the start, so that it is counted.
func (d *Data) loadWindow(ctx context.Context, stored promdata.Source, matchers labels.Selector, window time.Duration,
	early []promapi.Series,
) error {
	info := stored.Info()
	selection := promdata.Selection{From: max(info.From, info.To-window.Milliseconds()+1), To: info.To, Matchers: matchers}

	count := 0
	intervals := map[time.Duration]int{}
	first, last := selection.To, selection.From

	err := stored.Read(ctx, selection, func(series promapi.Series) error {
		count += len(series.Times)
		if count > MaxSamples {
			return tooMany(window)
		}

		d.Add(cost.Series{Labels: series.Labels, Times: series.Times, Values: series.Values})

		first, last = min(first, series.Times[0]), max(last, series.Times[len(series.Times)-1])
		if interval := promdata.Interval(series.Times); interval > 0 {
			intervals[interval]++
		}

		if series.Native() {
			d.noteNative(series.WithoutMarkers())
		}

		return nil
	})
	if err != nil {
		return err
	}

	for _, series := range early {
		if series.Times[0] < selection.From && len(d.Series) > 0 {
			d.Add(cost.Series{Labels: series.Labels, Times: []int64{first}, Values: series.Values})
			d.noteNative(series)
		}
	}

	if len(d.natives) > 0 {
		d.warn("%d series are native histograms: no option aggregates them, "+
			"and the queries on them are checked by reading, not replayed", len(d.natives))
	}
	if len(d.Series) == 0 {
		return setting.Errorf("there are no series in the time read; check {window}, {at} and {match}")
	}

	// A folder and a server give their series in different orders.
	slices.SortFunc(d.Series, func(a, b cost.Series) int { return labels.Compare(a.Labels, b.Labels) })

	d.Start, d.Interval = first, promdata.Commonest(intervals)
	d.Length = (time.Duration(last-first) * time.Millisecond).Truncate(d.Interval) + d.Interval

	return nil
}

func (d *Data) noteNative(series promapi.Series) {
	if last := len(series.Histograms) - 1; last >= 0 {
		d.natives[series.Labels.Hash()] = &native{
			sampleBytes: pricing.HistogramBytes(series.Times, series.Histograms),
			buckets:     len(series.Histograms[last].Buckets),
		}
	}
}
