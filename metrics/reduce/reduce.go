// Package reduce tries the ways to reduce a set of series, alone and combined, and
// measures what each saves in series, bytes and money, and what it loses of alerts,
// queries and detail. It then writes the configuration of one.
//
// Alerts are replayed by Prometheus's own rule engine on the full and on the
// reduced samples. An alert that never fired proves nothing by that, so every
// alert's query is also checked for series and labels that it would no longer get.
// The same data and options give the same result.
package reduce

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// DefaultRawRetention is how long samples stay as they are before only their windows are kept.
const DefaultRawRetention = 48 * time.Hour

// Options say how to reduce and what must survive. All may be left at zero.
type Options struct {
	audit.Inputs
	pricing.Settings

	// Window is how much of a server or a folder to read, up to the last sample. 0 is a day, or as much as [MaxSamples] allows.
	Window time.Duration

	// DefaultRules and DefaultDashboards are Watchbill's own. Each stands in where
	// none is given, if the data has Watchbill's series. They say nothing of other metrics.
	DefaultRules, DefaultDashboards []audit.File

	RawRetention time.Duration

	// EvaluationInterval is that of rule groups that give none; the data's interval if 0.
	EvaluationInterval time.Duration

	// MaxDelay is how late an alert may be without counting as lost.
	MaxDelay time.Duration

	// ResourceLabel names the things of which to keep one in N; "pipeline" if empty.
	ResourceLabel string

	// Gauges is how a gauge is aggregated unless its queries agree on a function: max (if empty), min, sum or avg. Nodes only do max.
	Gauges string

	// Option names the option to choose in place of the recommended one. It need not be among those tried by default.
	Option string
}

// A Result is every option that was tried.
type Result struct {
	// While one of Gaps is open, nothing is recommended.
	Gaps gap.List `json:"gaps"`

	// Options has the full data first, then the rest from the most expensive to the cheapest.
	Options []Option `json:"options"`

	// Recommended names the cheapest option that loses no alert, and Lossless the cheapest that
	// loses nothing that was measured. Among near equals the simplest wins. Either may be "full".
	Recommended string `json:"recommended"`
	Lossless    string `json:"lossless"`

	// Chosen is what [Result.Emit] configures and Budget is held against: the option asked for, or else Recommended.
	Chosen string         `json:"chosen"`
	Budget []cost.Verdict `json:"budget,omitempty"`

	// Alerts are the alerting rules, with what they did on the full data.
	Alerts []Alert `json:"alerts"`

	// Queries counts the dashboards' queries, and QueriesCompared those that return something on the full data.
	Queries         int `json:"queries"`
	QueriesCompared int `json:"queriesCompared"`

	UnusedMetrics []string `json:"unusedMetrics"`
	Example       *Example `json:"oscillationExample,omitempty"`

	// Skipped are the inputs that were not read as queries. Withheld has the reasons of the open gaps.
	Skipped  []queries.Skipped `json:"skipped"`
	Withheld []string          `json:"withheld,omitempty"`

	// Method is that of the bytes: measured if the samples cover the retention, else projected.
	Method           string  `json:"method"`
	RetentionSeconds float64 `json:"retentionSeconds"`
	SampledSeconds   float64 `json:"sampledSeconds"`
	ReplayedSeconds  float64 `json:"replayedSeconds"`
	Gauges           string  `json:"gauges"`

	Warnings []string `json:"warnings"`

	// Emitted is set by [Result.Emit].
	Emitted *Emitted `json:"emitted,omitempty"`

	study *study
}

// An Alert is an alerting rule.
type Alert struct {
	Name string `json:"name"`

	// Fired counts the firing periods on the full data, one for each set of labels.
	Fired int `json:"fired"`

	// HasData is false if the data holds none of the metrics that the rule reads, in the jobs that it can match.
	HasData bool `json:"hasData"`
}

// An Option is one way to reduce the data, or several combined.
type Option struct {
	// Name lists the ways with "+" between, such as "interval=30s+without=field".
	Name        string `json:"name"`
	Description string `json:"description"`

	// Series are active at once. Samples and Bytes are those kept over the retention, on all servers.
	Series  int64      `json:"series"`
	Samples int64      `json:"samples"`
	Bytes   cost.Bytes `json:"bytes"`

	pricing.Charges

	// USD is the series' part of the monthly bill, at the service that is most expensive for the whole account today.
	// SavedUSD is how far that whole bill falls, by which options are ranked.
	USD      float64 `json:"usd"`
	SavedUSD float64 `json:"savedUSD"`

	// Servers is 2 if the option needs a long-term store beside the server that scrapes.
	Servers int `json:"servers"`

	// BytesRange is set where Bytes are projected, for the full data and the options that [Result] names.
	BytesRange *Range `json:"bytesRange,omitempty"`

	Alerts       AlertLoss       `json:"alerts"`
	Queries      QueryLoss       `json:"queries"`
	Oscillations OscillationLoss `json:"oscillations"`
	PeakError    Error           `json:"peakError"`
	TotalError   Error           `json:"totalError"`

	// Loss is a score from 0 to 1: half for alerts, and an eighth each for the other four.
	Loss float64 `json:"loss"`

	// KeepsAlerts is set if no alert is missed, false, flapping, at risk, or is or could be later than allowed.
	KeepsAlerts bool `json:"keepsAlerts"`

	// Frontier is set if no other option is cheaper with no more loss.
	Frontier bool `json:"frontier"`

	plan plan

	// active and activeBytes are what is priced. newlyForwarded counts the series of new rules that the server's own remote writes send.
	active         pricing.Tally
	activeBytes    int64
	newlyForwarded int64
}

// A Range is the least and the most that a projection gives when it is made from only half of the samples. It
// shows how much the result depends on the samples. It is no bound, since what they never show is in neither half.
type Range struct {
	Low  int64 `json:"low"`
	High int64 `json:"high"`
}

// Run tries the options on data or, if that is nil, on the samples of the server or the folder that the inputs name.
// An error that is not the context's or a server's is one of input.
func Run(ctx context.Context, data *Data, options Options) (*Result, error) {
	s, err := newStudy(ctx, data, options)
	if err != nil {
		return nil, err
	}

	asked, err := s.parsePlan(cmp.Or(options.Option, fullName))
	if err != nil {
		return nil, setting.Errorf("{option} %s: %w", options.Option, err)
	}

	if err := s.replayFull(ctx); err != nil {
		return nil, err
	}

	tried, err := s.search(ctx, asked)
	if err != nil {
		return nil, err
	}

	result := s.describe(tried)
	if options.Option != "" {
		result.Chosen = asked.name()
	}

	chosen := result.Option(result.Chosen)
	result.Budget = cost.Usage{Series: chosen.Series, Bytes: chosen.Bytes.Total, USD: chosen.Bill().USD}.Check(s.Budget)

	return result, s.addRanges(ctx, result)
}

// Option returns the option with a name, or the zero Option if there is none.
func (r *Result) Option(name string) Option {
	if at := slices.IndexFunc(r.Options, func(o Option) bool { return o.Name == name }); at >= 0 {
		return r.Options[at]
	}

	return Option{}
}

func (o Options) withDefaults(data *Data) (_ Options, err error) {
	o.Retention = cmp.Or(o.Retention, pricing.DefaultRetention)
	o.RawRetention = cmp.Or(o.RawRetention, DefaultRawRetention)
	o.EvaluationInterval = cmp.Or(o.EvaluationInterval, data.Interval)
	o.Gauges = cmp.Or(o.Gauges, "max")

	switch {
	case len(data.Series) == 0 || data.Interval < time.Millisecond || data.Length < 2*data.Interval:
		return o, errors.New("too few samples: no series has two")
	case o.Retention < cost.HeadRange || o.RawRetention < cost.HeadRange:
		return o, setting.Errorf("{retention} and {raw retention} must be at least 2h, which is what one block holds")
	case o.EvaluationInterval < data.Interval/15:
		return o, setting.Errorf("{evaluation interval} %s is too short for samples %s apart",
			model.Duration(o.EvaluationInterval), model.Duration(data.Interval))
	case !slices.Contains([]string{"max", "min", "sum", "avg"}, o.Gauges):
		return o, setting.Errorf("{gauges} %s: choose from max, min, sum, avg", o.Gauges)
	case data.Fleet != nil && o.Gauges != "max":
		return o, setting.Errorf("{gauges} %s: nodes aggregate gauges by max; other functions are only for your own samples", o.Gauges)
	}

	o.Settings, err = o.Resolve()

	return o, err
}
