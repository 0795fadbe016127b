// Package inspect says where somebody's series come from, what aggregating each
// label away would save, what nothing uses, and what they would cost at another scale.
//
// It reads dumps of /metrics, URLs, and Prometheus's data folders and blocks,
// and changes none of them. Counts of series are exact. Time and memory grow
// linearly with the series.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
	"github.com/watchbill/watchbill/metrics/internal/queries"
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

// Options say what to read and what to ask of it. Only Sources is required.
type Options struct {
	// Sources are dumps (files, URLs, or "-" for Stdin), or else data folders and blocks.
	Sources []string
	Stdin   io.Reader

	// SameTarget takes several dumps for scrapes of one target. Otherwise each is
	// a target of its own, whose series get its name as their instance label.
	SameTarget bool

	// Timeout and MaxBytes limit each URL. Bytes are counted after decompression.
	Timeout  time.Duration
	MaxBytes int64

	// A series that carries any of ResourceLabels is multiplied by Scale (1 if 0).
	ResourceLabels []string
	Scale          float64

	ScrapeInterval time.Duration // of dumps; 15 seconds if 0
	Retention      time.Duration // 15 days if 0
	Prices         cost.Prices
	Budget         cost.Budget

	Rules, Dashboards []File
}

// A Result is what was found.
type Result struct {
	Sources []Source `json:"sources"`

	// Series counts every distinct series, in blocks also those that have ended.
	Series  int      `json:"series"`
	Metrics []Metric `json:"metrics"` // the largest first
	Labels  []Label  `json:"labels"`  // the greatest saving first

	Resources *Resources `json:"resources,omitempty"`
	Stored    *Stored    `json:"stored,omitempty"`
	Unused    *Unused    `json:"unused,omitempty"`

	RetentionSeconds float64        `json:"retentionSeconds"`
	Current          Footprint      `json:"current"`
	Projected        Footprint      `json:"projected"`
	Budget           []cost.Verdict `json:"budget,omitempty"` // of Projected; ExceededAt is a scale

	Warnings []string `json:"warnings"`
}

// A Source is one thing that was read.
type Source struct {
	Name string `json:"name"`
	Kind string `json:"kind"` // dump, url or blocks

	// SampleLines counts a dump's lines of samples, and Repeated those whose series was known already.
	SampleLines int `json:"sampleLines,omitempty"`
	Repeated    int `json:"repeated,omitempty"`
}

// A Metric is the series of one name. A histogram's buckets, sum and count are three.
type Metric struct {
	Name           string   `json:"name"`
	Series         int      `json:"series"`
	ResourceSeries int      `json:"resourceSeries"`
	Labels         []string `json:"labels"`
}

// A Label is one label, or several that save only together.
type Label struct {
	Names []string `json:"names"`

	// Values counts a single label's distinct values, and Series those that carry any of the Names.
	Values int `json:"values,omitempty"`
	Series int `json:"series"`

	// SeriesSaved is how many series go if the Names are aggregated away in every metric.
	SeriesSaved int `json:"seriesSaved"`

	// Structural marks le and quantile, which cannot be added across.
	Structural bool `json:"structural,omitempty"`
}

// Resources splits the series into those that grow with the resources and those that do not.
type Resources struct {
	Labels         []string `json:"labels"`
	Values         []int    `json:"values"` // of each label
	FixedSeries    int      `json:"fixedSeries"`
	ResourceSeries int      `json:"resourceSeries"`
}

// Stored is what blocks hold now, measured from their files.
type Stored struct {
	Blocks  int        `json:"blocks"`
	Samples int64      `json:"samples"`
	Bytes   cost.Bytes `json:"bytes"`

	// From and To include the samples that are only in the write-ahead log.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Run reads the sources and answers for them. An error that is not [ErrFetch] or the context's is one of input.
func Run(ctx context.Context, options Options) (*Result, error) {
	options = options.withDefaults()
	if err := options.check(); err != nil {
		return nil, err
	}

	used, err := queries.Load(options.Rules, options.Dashboards)
	if err != nil {
		return nil, err
	}

	r := &reader{Options: options, table: cardinality.NewTable(), warnings: []string{}}

	observed, err := r.read(ctx)
	if err != nil {
		return nil, err
	}

	result := &Result{
		Sources:          r.sources,
		Series:           r.table.Len(),
		Metrics:          metricsOf(r.table, options.ResourceLabels),
		Labels:           labelsOf(r.table),
		Stored:           r.stored,
		RetentionSeconds: options.Retention.Seconds(),
		Warnings:         append(r.warnings, used.Warnings()...),
	}

	if len(options.Rules)+len(options.Dashboards) > 0 {
		result.Unused = unusedOf(r.table, used)
	}

	if result.Resources, err = resourcesOf(r.table, options.ResourceLabels); err != nil {
		return nil, err
	}

	return result, result.price(observed, options)
}

func (o Options) withDefaults() Options {
	o.Timeout = cmp.Or(o.Timeout, DefaultTimeout)
	o.MaxBytes = cmp.Or(o.MaxBytes, DefaultMaxBytes)
	o.Scale = cmp.Or(o.Scale, 1)
	o.ScrapeInterval = cmp.Or(o.ScrapeInterval, 15*time.Second)
	o.Retention = cmp.Or(o.Retention, 15*24*time.Hour)

	return o
}

func (o Options) check() error {
	switch {
	case len(o.Sources) == 0:
		return errors.New("nothing to inspect: name a dump, a URL or a data folder, or - for standard input")
	case !(o.Scale > 0 && o.Scale <= maxScale):
		return fmt.Errorf("--scale %v: want a factor above 0 and at most 1000000", o.Scale)
	case o.Scale != 1 && len(o.ResourceLabels) == 0:
		return errors.New("--scale needs --resource-label to say which series grow, such as --resource-label pod")
	case o.ScrapeInterval < 100*time.Millisecond || o.ScrapeInterval > cost.HeadRange:
		return fmt.Errorf("--scrape-interval %s: want 100ms to 2h", o.ScrapeInterval)
	}

	for i, source := range o.Sources {
		if slices.Contains(o.Sources[:i], source) {
			return fmt.Errorf("source %d repeats an earlier one", i+1)
		}
	}

	return nil
}

func metricsOf(table *cardinality.Table, resourceLabels []string) []Metric {
	var metrics []Metric

	for _, metric := range table.Metrics() {
		metrics = append(metrics, Metric{
			Name:           metric.Name,
			Series:         metric.Len(),
			ResourceSeries: metric.Carrying(resourceLabels...),
			Labels:         append([]string{}, metric.Labels()...),
		})
	}

	return metrics
}

func labelsOf(table *cardinality.Table) []Label {
	sets := slices.DeleteFunc(table.Groups(), func(group []string) bool { return slices.ContainsFunc(group, queries.Structural) })
	for _, name := range table.Labels() {
		sets = append(sets, []string{name})
	}

	found := make([]Label, len(sets))
	for i, names := range sets {
		found[i] = Label{
			Names:       names,
			Series:      table.Carrying(names...),
			SeriesSaved: table.Saved(names...),
			Structural:  slices.ContainsFunc(names, queries.Structural),
		}
		if len(names) == 1 {
			found[i].Values = len(table.Values(names[0]))
		}
	}

	slices.SortFunc(found, func(a, b Label) int {
		return cmp.Or(cmp.Compare(b.SeriesSaved, a.SeriesSaved), cmp.Compare(b.Values, a.Values), slices.Compare(a.Names, b.Names))
	})

	return found
}

func resourcesOf(table *cardinality.Table, names []string) (*Resources, error) {
	if len(names) == 0 {
		return nil, nil
	}

	resources := &Resources{Labels: names, ResourceSeries: table.Carrying(names...)}
	resources.FixedSeries = table.Len() - resources.ResourceSeries

	for _, name := range names {
		if len(table.Values(name)) == 0 {
			return nil, fmt.Errorf("--resource-label %s: no series carries that label; %s", name, table.Suggest(name))
		}
		resources.Values = append(resources.Values, len(table.Values(name)))
	}

	return resources, nil
}

// String lists the names, such as "pod + uid".
func (l Label) String() string {
	return strings.Join(l.Names, " + ")
}
