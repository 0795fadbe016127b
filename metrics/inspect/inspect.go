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
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/internal/record"
	"github.com/watchbill/watchbill/metrics/internal/sources"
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

// Options say what to read and what to ask of it. Only Paths or Server is required.
type Options struct {
	audit.Inputs

	// Settings give the scrape interval only of dumps.
	pricing.Settings

	// Stdin is the dump at the path "-".
	Stdin io.Reader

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

	// Why names the metrics whose readers Result.Why lists.
	Why []string

	// Dropped is the path of a record of drops, for Result.Dropped.
	Dropped string
}

// Run reads the sources and answers for them. An error that is not [ErrFetch], a server's or the context's is one of input.
func Run(ctx context.Context, options Options) (*Result, error) {
	options, err := options.resolve()
	if err != nil {
		return nil, err
	}

	source, err := sources.Open(ctx, options.Inputs, options.Prices)
	if err != nil {
		return nil, err
	}

	// A fault in the record is found before the long work.
	if options.Dropped != "" {
		if _, err := record.Read(options.Dropped); err != nil {
			return nil, err
		}
	}

	r := &reader{Options: options, source: source, census: newCensus(), warnings: []string{}}
	if err := r.read(ctx); err != nil {
		return nil, err
	}

	return r.answer(ctx)
}

// A reader gathers the series of all sources, and what is learnt on the way.
type reader struct {
	Options

	source *sources.Source

	*census
	sources []Source
	priced  int // which of the sources the census is of, after a fit
	stored  *promdata.Stored
	scrapes scrapes
	growth  *Growth

	// window is set for a folder or a server, whose samples are real.
	window *window

	warnings, assumptions []string
}

// resolve fills in the defaults, and checks the result.
func (o Options) resolve() (_ Options, err error) {
	o.Timeout = cmp.Or(o.Timeout, DefaultTimeout)
	o.MaxBytes = cmp.Or(o.MaxBytes, DefaultMaxBytes)
	o.Scale = cmp.Or(o.Scale, 1)
	o.Fit = o.Fit || len(o.Sizes) > 0
	o.Settings, err = o.Resolve()

	return o, cmp.Or(o.check(), o.checkFit(), err)
}

func (o Options) check() error {
	switch {
	case len(o.Paths) == 0 && o.Server == nil:
		return setting.Errorf("nothing to inspect: name a dump, a URL or a data folder, - for standard input, or a {prometheus} server")
	case len(o.Paths) > 0 && o.Server != nil:
		return setting.Errorf("give a {prometheus} server or other sources, but not both")
	case !(o.Scale > 0 && o.Scale <= maxScale):
		return setting.Errorf("{scale} %v: want a factor above 0 and at most 1000000", o.Scale)
	case o.Scale != 1 && len(o.ResourceLabels) == 0 && !o.Fit:
		return setting.Errorf("{scale} needs {resource label} to say which series grow, such as pod")
	case o.SampleLimit < 0:
		return setting.Errorf("{sample limit} %d is negative", o.SampleLimit)
	}

	for i, source := range o.Paths {
		if slices.Contains(o.Paths[:i], source) {
			return fmt.Errorf("source %d repeats an earlier one", i+1)
		}
	}

	return nil
}

func (r *reader) answer(ctx context.Context) (*Result, error) {
	resources, err := r.resources()
	if err != nil {
		return nil, err
	}

	result := &Result{
		Sources:          r.sources,
		Match:            r.Match,
		Series:           r.active.Len() + r.ended.Len(),
		Labels:           labelsOf(r.active),
		Resources:        resources,
		Stored:           r.stored,
		Growth:           r.growth,
		RetentionSeconds: r.Retention.Seconds(),
		matchers:         r.source.Matchers,
		inputs:           r.Inputs,
		evidence:         r.source.Queries,
	}

	if err := r.price(ctx, result); err != nil {
		return nil, err
	}

	prices := r.allocation(result.Current)

	if err := result.addUsage(r.source.Queries.Against(r.everySeries(), r.window == nil), r.active, r.Why); err != nil {
		return nil, err
	}

	if r.Dropped != "" {
		check, err := checkDropped(r.source.Queries, r.Dropped)
		if err != nil {
			return nil, err
		}

		result.Dropped = check.Dropped
	}

	result.Savings = r.savings(result.Unused, r.assignTargets(), prices)
	result.Targets = r.describeTargets()
	r.stateEvidence(result.Savings)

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
