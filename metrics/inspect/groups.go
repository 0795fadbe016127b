package inspect

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/pricing"
)

const (
	namespaceLabel = "namespace"
	valuesPerLabel = 20
)

// An allocation shares the current bytes and bill out among series.
type allocation struct {
	all   pricing.Tally
	bytes int64

	account pricing.Account
	usd     func(part pricing.Tally, bytes int64) float64
}

func (r *reader) allocation(current Footprint) allocation {
	all, _ := r.totals()
	bytes, account := current.Bytes.High.Total, r.account(current)

	return allocation{all: all, bytes: bytes, account: account, usd: account.Allocate(all, bytes)}
}

func (a allocation) of(part pricing.Tally) Cost {
	if part.Series == 0 {
		return Cost{}
	}

	bytes := int64(math.Round(significant(float64(a.bytes) * part.BytesPerSecond / a.all.BytesPerSecond)))

	return Cost{SamplesPerSecond: significant(part.PerSecond), Bytes: bytes, USD: roundUSD(a.usd(part, bytes))}
}

// billFall returns how far the whole bill falls without some series.
func (a allocation) billFall(dropped pricing.Tally) float64 {
	after := a.account.Charges(a.all.Plus(dropped, -1), a.bytes-a.of(dropped).Bytes)

	return a.account.Charges(a.all, a.bytes).SavedBy(after)
}

// roundUSD keeps hundredths of a cent, so that many small shares still add up.
func roundUSD(usd float64) float64 {
	return math.Round(significant(usd)*1e4) / 1e4
}

// group fills in the cost by metric, job, namespace, label value and the labels asked for.
func (r *reader) group(ctx context.Context, result *Result, prices allocation) error {
	g := grouper{census: r.census, prices: prices, unused: result.unread()}
	result.Metrics = r.metrics(prices)

	for _, name := range r.By {
		if name != model.MetricNameLabel && len(r.active.Values(name)) == 0 {
			r.warn("no active series has the label %s to group by; %s", name, r.active.Suggest(name))
		}
		if name == "" {
			return setting.Errorf("{by} has an empty name in it")
		}
	}
	if len(r.By) > 0 {
		result.By = g.by(r.By, math.MaxInt)
	}

	for _, name := range r.active.Labels() {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case name == model.JobLabel:
			result.Jobs = g.by([]string{name}, math.MaxInt)
		case name == namespaceLabel:
			result.Namespaces = g.by([]string{name}, math.MaxInt)
		case !queries.Structural(name):
			result.LabelValues = append(result.LabelValues, g.by([]string{name}, valuesPerLabel)...)
		}
	}

	slices.SortStableFunc(result.LabelValues, mostExpensiveFirst)

	return nil
}

func mostExpensiveFirst(a, b Group) int {
	return cmp.Or(cmp.Compare(b.USD, a.USD), cmp.Compare(b.Series, a.Series), cmp.Compare(b.Bytes, a.Bytes))
}

func (r *reader) metrics(prices allocation) []Metric {
	var metrics []Metric

	for _, metric := range r.active.Metrics() {
		var all, growing pricing.Tally

		for _, facts := range r.rows[metric.Name] {
			all.Add(facts.Facts, 1)
			growing.Add(facts.Facts, facts.growth)
		}

		metrics = append(metrics, Metric{
			Name: metric.Name, Labels: append([]string{}, metric.Labels()...),
			Series: metric.Len() + r.ended.Metric(metric.Name).Len(), ActiveSeries: metric.Len(),
			ResourceSeries: min(metric.Len(), int(math.Round(growing.Series))),
			NativeBuckets:  int(all.Histograms.NativeBuckets), Cost: prices.of(all),
		})
	}

	for _, metric := range r.ended.Metrics() {
		if !r.active.Has(metric.Name) {
			metrics = append(metrics, Metric{Name: metric.Name, Series: metric.Len(), Labels: append([]string{}, metric.Labels()...)})
		}
	}

	return metrics
}

type grouper struct {
	*census

	prices allocation
	unused map[string]bool // metrics
}

// by returns the groups of the active series by some labels. If it is to keep only so many
// with the most series, it leaves out the series that lack the first label.
func (g grouper) by(names []string, most int) []Group {
	const separator = "\xff"

	type sum struct {
		pricing.Tally

		intervals map[time.Duration]int
		unused    int
	}

	sums := map[string]*sum{}
	metrics, wanted := []*cardinality.Metric(nil), func(string) bool { return true }

	if most < math.MaxInt {
		largest := g.active.Commonest(names[0], most)
		metrics, wanted = g.active.Carriers(names[0]), func(value string) bool { return largest[value] }
	} else {
		metrics = g.active.Metrics()
	}

	for _, metric := range metrics {
		keys := metric.Column(names[0])
		for _, name := range names[1:] {
			for i, value := range metric.Column(name) {
				keys[i] += separator + value
			}
		}

		unused := g.unused[metric.Name]

		for i, facts := range g.rows[metric.Name] {
			if !wanted(keys[i]) {
				continue
			}

			s := sums[keys[i]]
			if s == nil {
				s = &sum{intervals: map[time.Duration]int{}}
				sums[keys[i]] = s
			}

			s.Add(facts.Facts, 1)
			s.intervals[facts.Interval]++

			if unused {
				s.unused++
			}
		}
	}

	var groups []Group

	for _, key := range slices.Sorted(maps.Keys(sums)) {
		s := sums[key]
		group := Group{
			Labels: map[string]string{}, Series: int(s.Series), Cost: g.prices.of(s.Tally),
			IntervalSeconds: promdata.Commonest(s.intervals).Seconds(), UnusedSeries: s.unused,
		}

		for i, value := range strings.SplitN(key, separator, len(names)) {
			group.Labels[names[i]] = value
		}

		groups = append(groups, group)
	}

	slices.SortStableFunc(groups, mostExpensiveFirst)

	return groups
}
