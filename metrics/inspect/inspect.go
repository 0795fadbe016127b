// Package inspect says where somebody's series come from, what they cost, what
// nothing reads, and what they would cost at another scale.
//
// It reads dumps of /metrics, URLs, Prometheus's data folders and blocks, and a
// server's query API, and changes none of them. Counts of series are exact. Time
// and memory grow linearly with the series.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// Defaults for what Options leave at zero.
const (
	DefaultTimeout  = 30 * time.Second
	DefaultMaxBytes = 512 << 20
)

const (
	maxScale  = 1e6
	maxSeries = 20_000_000
)

// A File is a rule file or a dashboard, with the name that messages give it.
type File = queries.File

// A Server says how to reach a query API. Only its URL is required.
type Server = promapi.Config

// Options say what to read and what to ask of it. Only Sources or Server is required.
type Options struct {
	// Sources are dumps (files, URLs, or "-" for Stdin), or else data folders and blocks.
	Sources []string
	Stdin   io.Reader

	// Server is a query API to read in place of Sources. Its own rules are read too.
	Server *Server

	// At is the time for which a server or a folder answers; its latest if zero.
	At time.Time

	// Match is a selector, such as {job="api"}, that narrows everything to its series.
	Match string

	// By are the labels by whose values Result.By gives the cost.
	By []string

	// SameTarget takes several dumps for scrapes of one target. Otherwise each is
	// a target of its own, whose series get its name as their instance label.
	SameTarget bool

	// Fit takes several dumps for one program at different sizes, and learns from them how each metric
	// grows. Sizes gives their resources in order; without it they are counted by the first of ResourceLabels.
	Fit   bool
	Sizes []int

	// NativeHistograms counts a histogram that a URL exposes in both forms as a native one.
	NativeHistograms bool

	// Timeout and MaxBytes limit each URL. Bytes are counted after decompression.
	Timeout  time.Duration
	MaxBytes int64

	// A series that carries any of ResourceLabels is multiplied by Scale (1 if 0).
	ResourceLabels []string
	Scale          float64

	// SampleLimit is every target's sample_limit. If it is 0, those that a server reports are used.
	SampleLimit int

	ScrapeInterval time.Duration // of dumps; 15 seconds if 0
	Retention      time.Duration // 15 days if 0
	Prices         cost.Prices
	Budget         gate.Budget

	// Rules, Dashboards and Evidence show what is read. Why names the metrics whose readers Result.Why lists.
	Rules, Dashboards []File
	Evidence          Evidence
	Why               []string

	// Progress, if set, is told how far the reading of a server has come.
	Progress func(task string, done, total int64)
}

// Run reads the sources and answers for them. An error that is not [ErrFetch] or the context's is one of input.
func Run(ctx context.Context, options Options) (*Result, error) {
	r, err := newReader(options)
	if err != nil {
		return nil, err
	}

	if options.Server != nil {
		if r.client, err = promapi.New(*options.Server); err != nil {
			return nil, setting.Errorf("{prometheus}: %w", err)
		}
		defer r.client.Close()
	}

	result, err := r.run(ctx)
	if _, failed := errors.AsType[*promapi.Error](err); failed {
		return nil, fetchError{err}
	}

	return result, err
}

// A fetchError is [ErrFetch] with a message of its own.
type fetchError struct{ error }

func (e fetchError) Unwrap() []error { return []error{e.error, ErrFetch} }

// A reader gathers the series of all sources, and what is learnt on the way.
type reader struct {
	Options

	settings pricing.Settings
	matchers []*labels.Matcher
	client   *promapi.Client // of Server

	*census
	sources []Source
	priced  int // which of the sources the census is of, after a fit
	stored  *Stored
	scrapes scrapes
	growth  *Growth

	// window is set for a folder or a server, whose samples are real.
	window *window

	warnings, assumptions []string
}

func newReader(options Options) (*reader, error) {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	options.MaxBytes = cmp.Or(options.MaxBytes, DefaultMaxBytes)
	options.Scale = cmp.Or(options.Scale, 1)
	options.Fit = options.Fit || len(options.Sizes) > 0

	if err := options.check(); err != nil {
		return nil, err
	}

	settings, err := pricing.Settings{
		Retention: options.Retention, ScrapeInterval: options.ScrapeInterval, Prices: options.Prices, Budget: options.Budget,
	}.Resolve()
	if err != nil {
		return nil, err
	}

	r := &reader{Options: options, settings: settings, census: newCensus(), warnings: []string{}}

	if options.Match != "" {
		if r.matchers, err = queries.Parser().ParseMetricSelector(options.Match); err != nil {
			return nil, setting.Errorf("{match} %s is not a selector like %s: %w", options.Match, `'{job="api"}'`, err)
		}
	}

	return r, nil
}

func (o Options) check() error {
	switch {
	case len(o.Sources) == 0 && o.Server == nil:
		return setting.Errorf("nothing to inspect: name a dump, a URL or a data folder, - for standard input, or a {prometheus} server")
	case len(o.Sources) > 0 && o.Server != nil:
		return setting.Errorf("give a {prometheus} server or other sources, but not both")
	case !(o.Scale > 0 && o.Scale <= maxScale):
		return setting.Errorf("{scale} %v: want a factor above 0 and at most 1000000", o.Scale)
	case o.Scale != 1 && len(o.ResourceLabels) == 0 && !o.Fit:
		return setting.Errorf("{scale} needs {resource label} to say which series grow, such as pod")
	case o.SampleLimit < 0:
		return setting.Errorf("{sample limit} %d is negative", o.SampleLimit)
	}

	for i, source := range o.Sources {
		if slices.Contains(o.Sources[:i], source) {
			return fmt.Errorf("source %d repeats an earlier one", i+1)
		}
	}

	return o.checkFit()
}

func (r *reader) run(ctx context.Context) (*Result, error) {
	used, err := queries.Gather(ctx, queries.Inputs{Rules: r.Rules, Dashboards: r.Dashboards, Evidence: r.Evidence, Server: r.client})
	if err != nil {
		return nil, err
	}

	if err := r.read(ctx, used); err != nil {
		return nil, err
	}

	result := &Result{
		Sources:          r.sources,
		Match:            r.Match,
		Series:           r.active.Len() + r.ended.Len(),
		Labels:           labelsOf(r.active),
		Stored:           r.stored,
		Growth:           r.growth,
		RetentionSeconds: r.settings.Retention.Seconds(),
		matchers:         r.matchers,
	}

	if result.Resources, err = r.resources(); err != nil {
		return nil, err
	}
	if err := r.price(ctx, result); err != nil {
		return nil, err
	}

	prices := r.allocation(result.Current)

	if err := result.addUsage(used.Against(r.everySeries(), r.window == nil), r.active, r.Why); err != nil {
		return nil, err
	}

	result.Savings = r.savings(result.Unused, r.assignTargets(), prices)
	result.Targets = r.describeTargets()
	r.stateEvidence(result.Savings, used)

	if err := r.group(ctx, result, prices); err != nil {
		return nil, err
	}

	result.Warnings, result.Assumptions = append(r.warnings, result.Warnings...), r.assumptions

	return result, nil
}

func (r *reader) warn(format string, arguments ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, arguments...))
}

// assume records something that the figures rest on and the input does not show.
func (r *reader) assume(format string, arguments ...any) {
	if text := fmt.Sprintf(format, arguments...); !slices.Contains(r.assumptions, text) {
		r.assumptions = append(r.assumptions, text)
	}
}
