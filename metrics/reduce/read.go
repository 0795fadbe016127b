package reduce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/metrics/internal/blocks"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/internal/samples"
)

// MaxSamples is the most samples that Data should hold, which bounds time and memory.
const MaxSamples = 32_000_000

// The stretch that [Read] takes when it is left to choose.
const (
	shortestWindow = 20 * time.Minute
	longestWindow  = 24 * time.Hour
)

// A Source is samples in a Prometheus data folder or block.
type Source struct {
	Path string

	// Match is a selector, such as {job="operator"}. Empty is every series.
	Match string

	// Window is how much to read, up to the last sample. 0 is a day, or as much as [MaxSamples] allows.
	Window time.Duration
}

// Read loads a source's samples, and changes nothing in its folder.
func Read(ctx context.Context, source Source) (data Data, err error) {
	var selection blocks.Selection

	if source.Match != "" {
		if selection.Matchers, err = queries.Parser().ParseMetricSelector(source.Match); err != nil {
			return Data{}, fmt.Errorf("--match %s: %w", source.Match, err)
		}
	}

	folder, err := blocks.Open(source.Path)
	if err != nil {
		return Data{}, err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()

	data.Warnings, data.match = folder.Warnings, source.Match
	selection.To = folder.MaxTime

	window, err := data.chooseWindow(ctx, folder, selection, source.Window)
	if err == nil {
		selection.From = max(folder.MinTime, folder.MaxTime-window.Milliseconds()+1)
		err = data.load(ctx, folder, selection)
	}
	if err != nil {
		return Data{}, fmt.Errorf("%s: %w", source.Path, err)
	}

	return data, nil
}

// chooseWindow finds the rate of samples from the last few minutes, so that too many are refused before they are read.
func (d *Data) chooseWindow(ctx context.Context, folder *blocks.Folder, selection blocks.Selection, asked time.Duration) (time.Duration, error) {
	perSecond := 0.0
	selection.From = selection.To - samples.ActiveWindow.Milliseconds()

	err := folder.Read(ctx, selection, func(series blocks.Series) error {
		perSecond += 1 / cmp.Or(samples.Interval(series.Times), samples.ActiveWindow).Seconds()
		return nil
	})
	if err != nil {
		return 0, err
	}

	// A tenth is left for series that ended earlier.
	fitting := time.Duration(min(0.9*MaxSamples/perSecond, 1e9)) * time.Second
	available := time.Duration(folder.MaxTime-folder.MinTime+1) * time.Millisecond

	if needed := min(available, cmp.Or(asked, shortestWindow)); needed > fitting {
		return 0, tooMany(needed.Round(time.Second))
	}

	window := cmp.Or(asked, min(longestWindow, fitting.Truncate(time.Minute)))
	if asked == 0 && window < available-time.Minute {
		d.Warnings = append(d.Warnings, fmt.Sprintf("only the last %s of %s of samples were read, and an alert that fired before is not replayed; see --window and --match",
			model.Duration(window), model.Duration(available.Round(time.Minute))))
	}

	return window, nil
}

func tooMany(window time.Duration) error {
	return fmt.Errorf(`%s of it is more than the limit of %s samples; take less time with --window, or fewer series with --match '{job="..."}'`,
		model.Duration(window), humanize.Comma(MaxSamples))
}

func (d *Data) load(ctx context.Context, folder *blocks.Folder, selection blocks.Selection) error {
	count, natives := 0, 0
	intervals := map[time.Duration]int{}
	first, last := selection.To, selection.From

	err := folder.Read(ctx, selection, func(series blocks.Series) error {
		if series.Native {
			natives++
			return nil
		}

		if count += len(series.Times); count > MaxSamples {
			return tooMany((time.Duration(selection.To-selection.From) * time.Millisecond).Round(time.Second))
		}

		d.Add(series.Series)

		first, last = min(first, series.Times[0]), max(last, series.Times[len(series.Times)-1])
		if interval := samples.Interval(series.Times); interval > 0 {
			intervals[interval]++
		}

		return nil
	})
	if err != nil {
		return err
	}

	if natives > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("%d series are native histograms: they are left out of every figure, and the alerts on them are not replayed", natives))
	}
	if len(d.Series) == 0 {
		return errors.New("no series of floats in the time read; see --window and --match")
	}

	d.Start, d.Interval = first, samples.Commonest(intervals)
	d.Length = (time.Duration(last-first) * time.Millisecond).Truncate(d.Interval) + d.Interval

	return nil
}
