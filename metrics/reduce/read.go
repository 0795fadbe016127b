package reduce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// MaxSamples is the most samples that Data should hold, which bounds time and memory.
const MaxSamples = 32_000_000

// The limits on the window that [Read] chooses.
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

	// At is the time at which the window ends, if that is not the last sample's.
	At time.Time
}

// Read loads a source's samples, and changes nothing in its folder.
func Read(ctx context.Context, source Source) (Data, error) {
	return source.read(ctx, source.Path, func() (promdata.Source, error) {
		folder, err := promdata.OpenFolder(source.Path)
		if err == nil && !source.At.IsZero() {
			folder.EndAt(source.At.UnixMilli())
		}

		return folder, err
	})
}

// A Server says how to reach a query API. Only its URL is required.
type Server = promapi.Config

// ReadServer is [Read] through a server's query API, in place of the source's Path.
// [Run] then reads that server's rules too. Progress may be nil.
func ReadServer(ctx context.Context, server Server, source Source, progress func(task string, done, total int64)) (Data, error) {
	client, err := promapi.New(server)
	if err != nil {
		return Data{}, setting.Errorf("{prometheus}: %w", err)
	}
	defer client.Close()

	data, err := source.read(ctx, client.Name(), func() (promdata.Source, error) {
		return promdata.OpenServer(ctx, client, source.At, progress)
	})
	if err != nil {
		return Data{}, err
	}

	// Only a server that scrapes lists its targets. Without them, a job's label stands for its job_name.
	targets, _ := client.Targets(ctx)
	data.server, data.targets = client, map[[2]string][]promapi.Target{}

	for _, target := range targets {
		key := targetKey(target.Labels)
		data.targets[key] = append(data.targets[key], target)
	}

	return data, ctx.Err()
}

func targetKey(series labels.Labels) [2]string {
	return [2]string{series.Get(model.JobLabel), series.Get(model.InstanceLabel)}
}

func (s Source) read(ctx context.Context, name string, open func() (promdata.Source, error)) (data Data, err error) {
	if s.Match != "" {
		if data.matchers, err = queries.Parser().ParseMetricSelector(s.Match); err != nil {
			return Data{}, setting.Errorf("{match} %s: %w", s.Match, err)
		}
	}

	stored, err := open()
	if err != nil {
		return Data{}, err
	}
	defer func() { err = errors.Join(err, stored.Close()) }()

	window, err := data.chooseWindow(ctx, stored, s.Window)
	if err == nil {
		err = data.load(ctx, stored, window)
	}
	if _, named := errors.AsType[*promapi.Error](err); named {
		return Data{}, err
	} else if err != nil {
		return Data{}, fmt.Errorf("%s: %w", name, err)
	}

	data.Warnings, data.partial = slices.Concat(stored.Info().Warnings, data.Warnings), stored.Info().Partial

	if s.Window == 0 && data.Length >= window-time.Minute && stored.Info().From < data.Start-time.Minute.Milliseconds() {
		data.Warnings = append(data.Warnings, fmt.Sprintf("only the last %s of samples were read, so an alert that fired earlier is not replayed", model.Duration(window)))
	}

	return data, nil
}

// chooseWindow finds the rate of samples from the active series, so that too many are refused before they are read.
func (d *Data) chooseWindow(ctx context.Context, stored promdata.Source, asked time.Duration) (time.Duration, error) {
	perSecond := 0.0

	err := stored.Active(ctx, d.matchers, func(series promapi.Series) error {
		perSecond += 1 / cmp.Or(promdata.Interval(series.Times), promdata.ActiveWindow).Seconds()
		return nil
	})
	if err != nil {
		return 0, err
	}

	// A tenth is left for series that ended earlier.
	fitting := time.Duration(min(0.9*MaxSamples/perSecond, 1e9)) * time.Second
	available := time.Duration(stored.Info().To-stored.Info().From+1) * time.Millisecond

	if needed := min(available, cmp.Or(asked, shortestWindow)); needed > fitting {
		return 0, tooMany(needed)
	}

	return cmp.Or(asked, min(longestWindow, max(fitting.Truncate(time.Minute), time.Minute))), nil
}

func tooMany(window time.Duration) error {
	return setting.Errorf("%s of it is more than the limit of %s samples; read less time with {window}, or fewer series with {match}, such as %s",
		model.Duration(window.Round(time.Second)), humanize.Comma(MaxSamples), `'{job="api"}'`)
}

func (d *Data) load(ctx context.Context, stored promdata.Source, window time.Duration) error {
	info := stored.Info()
	selection := promdata.Selection{From: max(info.From, info.To-window.Milliseconds()+1), To: info.To, Matchers: d.matchers}

	d.natives = map[uint64]*native{}

	count := 0
	intervals := map[time.Duration]int{}
	first, last := selection.To, selection.From

	err := stored.Read(ctx, selection, func(series promapi.Series) error {
		if count += len(series.Times); count > MaxSamples {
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

	if len(d.natives) > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("%d series are native histograms: no option aggregates them, and the queries on them are checked by reading, not replayed", len(d.natives)))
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
