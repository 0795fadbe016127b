package reduce

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/forward"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/internal/replay"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// scraperRetention returns the retention of the server that scrapes, under a plan with a store, and what needs that much.
// Only dashboards move to the store, so every other reader keeps its reach.
func (s *study) scraperRetention(p plan) (retention time.Duration, reason string) {
	if len(s.source.Matchers) > 0 {
		return s.Retention, "it also holds the series outside the selector, which were not studied"
	}

	retention, reason = cost.HeadRange, "it is no longer than the raw samples need"
	if p.window > 0 {
		retention = s.RawRetention
	}

	keep := func(reader queries.Reason, uses []queries.Use, offset time.Duration) {
		for _, use := range uses {
			if reach := pricing.WholeHeadRanges(use.Reach + offset + replay.Lookback); reach > retention {
				retention, reason = reach, fmt.Sprintf("%s looks back %s", reader, model.Duration(use.Reach+offset))
			}
		}
	}

	for _, rule := range s.queries.Rules {
		keep(queries.Reason{Kind: "rule", Name: rule.Name}, rule.Uses, rule.QueryOffset)
	}
	for _, other := range s.queries.Others {
		keep(other.Reason, other.Uses, 0)
	}

	if reader, found := s.unknownReach(); found {
		return s.Retention, fmt.Sprintf("it is not known how far back %s reads", reader)
	}

	return min(retention, s.Retention), reason
}

// unknownReach returns a reader of the server that scrapes which may look back any length of time.
func (s *study) unknownReach() (queries.Reason, bool) {
	pinned := func(use queries.Use) bool { return use.Pinned }

	for _, rule := range s.queries.Rules {
		if slices.ContainsFunc(rule.Uses, pinned) {
			return queries.Reason{Kind: "rule", Name: rule.Name}, true
		}
	}

	for _, other := range s.queries.Others {
		// Grafana's alerts have a time range beside their queries.
		ranged := other.Kind == queries.KindAlert && other.Through == ""
		guessed := slices.ContainsFunc(other.Uses, func(use queries.Use) bool { return use.Guessed })

		if ranged || slices.ContainsFunc(other.Uses, pinned) || guessed && other.Kind != queries.KindForwarded && other.Kind != queries.KindMention {
			return other.Reason, true
		}
	}

	// A mention counts only if it keeps a metric.
	for _, m := range s.metrics {
		for _, reason := range s.queries.Reasons(m.name) {
			if reason.Kind == queries.KindMention {
				return reason, true
			}
		}
	}

	return queries.Reason{}, false
}

// stays reports whether one of the server's remote writes goes on as it is under a plan.
// One that filters nothing can send aggregates in place of what they replace.
func stays(write forward.Write, p plan) bool {
	return !p.aggregates() || write.Filters()
}

// A server is the series that one Prometheus holds under an option.
type server struct {
	retention time.Duration
	series    []pricing.Series

	// billed reports whether a service bills a series that it holds. newlyBilled counts those that new recording rules write.
	billed      func(labels.Labels) bool
	newlyBilled float64

	// active are its active series, and promised those of them that Prometheus does not write itself.
	active   pricing.Tally
	promised float64
	buckets  pricing.Buckets
}

// servers returns the server that scrapes and, if the plan has one, the store that it forwards to.
func (s *study) servers(p plan, all []reduced) []*server {
	scraper, store := &server{retention: s.Retention, billed: s.source.Billed}, &server{retention: s.Retention}
	servers := []*server{scraper, store}

	// The store gets all that the new remote write sends. With no remote write so far, windows are billed where they are made.
	store.billed = func(labels.Labels) bool { return s.forwards(p) || len(s.source.Queries.ServerWrites) > 0 }

	if s.forwards(p) {
		scraper.billed = func(series labels.Labels) bool {
			return slices.ContainsFunc(s.source.Queries.ServerWrites, func(write forward.Write) bool {
				return stays(write, p) && write.Forwards(series)
			})
		}
	}

	if s.forwards(p) || p.window > 0 {
		scraper.retention, _ = s.scraperRetention(p)
	} else {
		servers = servers[:1]
	}

	for _, t := range all {
		if t.ended {
			continue // Its samples expire, and no option changes that.
		}

		interval := p.interval
		if t.recorded() {
			interval = 0
		}

		s.hold(scraper, t, t.ingested, "", interval)

		switch {
		case t.replaced && p.window > 0:
			s.holdWindows(scraper, t, p.window)
			s.holdWindows(store, t, p.window)
		case t.replaced:
			s.hold(scraper, t, t.kept, aggregateSuffix, interval)
			s.hold(store, t, t.kept, "", interval)

			if t.counter {
				s.hold(scraper, t, t.kept, settledSuffix, interval)
			}
		case len(servers) > 1:
			s.hold(store, t, t.kept, "", interval)
		}
	}

	return servers
}

func (s *study) holdWindows(server *server, t reduced, window time.Duration) {
	s.hold(server, t, t.windows, windowSuffix, window)
	if t.counter {
		return
	}

	lows, highs := slices.Clone(t.windows), slices.Clone(t.windows)
	for i, series := range t.windows {
		lows[i].Values, highs[i].Values = series.lows, series.highs
	}

	s.hold(server, t, lows, minSuffix, window)
	s.hold(server, t, highs, maxSuffix, window)
}

// hold adds series to a server, with a suffix on their name. They have a sample each interval, or less often if they had before.
func (s *study) hold(server *server, t reduced, outputs []output, suffix string, interval time.Duration) {
	for _, one := range outputs {
		series := pricing.Series{Series: one.Series, Weight: s.weight(one.Series), Counter: t.counter}
		if suffix != "" {
			series.Labels = renamed(series.Labels, suffix)
		}
		if native := one.members[0].native; native != nil {
			series.HistogramBytes = native.sampleBytes
		}
		server.series = append(server.series, series)

		if one.active() {
			facts := pricing.Facts{Interval: one.members[0].interval, SampleBytes: 1, Local: !server.billed(series.Labels)}
			if !one.untouched {
				facts.Interval = max(interval, facts.Interval)
			}

			server.count(series, one.members[0].native, facts)

			if suffix != "" && !facts.Local {
				server.newlyBilled += series.Weight
			}
		}
		if one.active() && t.scraped {
			server.promised += series.Weight
		}
	}
}

// count adds an active series to the server's load.
func (s *server) count(series pricing.Series, native *native, facts pricing.Facts) {
	if native != nil {
		facts.Native, facts.Buckets = true, int32(native.buckets)
	} else if last := len(series.Values) - 1; last >= 0 {
		facts.EmptyBucket = s.buckets.Empty(series.Labels, series.Values[last])
	}

	s.active.Add(facts, series.Weight)
}

// price fills in what an option keeps.
func (s *study) price(option *Option, all []reduced) error {
	servers := s.servers(option.plan, all)

	var both pricing.Tally

	for _, server := range servers {
		blocks, err := s.stretch(server, option.plan).Blocks(server.retention)
		if err != nil {
			return err
		}

		option.Samples += blocks.Samples
		option.Bytes.Chunks += blocks.Bytes.Chunks
		option.Bytes.Index += blocks.Bytes.Index
		option.Bytes.Total += blocks.Bytes.Total
		option.activeBytes, both = blocks.Bytes.Total, both.Plus(server.active, 1)
	}

	// Aggregates count at the store. Windows add to what the server that scrapes ingests.
	if s.forwards(option.plan) {
		option.active = servers[1].active
	} else {
		option.active, option.activeBytes = servers[0].active, option.Bytes.Total
	}

	option.active.Billed = both.Billed
	option.Series, option.Servers = option.active.Load().Series, len(servers)

	if len(s.source.Queries.ServerWrites) > 0 {
		option.newlyForwarded = int64(servers[0].newlyBilled)
	}

	return nil
}

// setBills gives each option its dollars at one service: the most expensive for the whole account today. The first is the full data.
func (s *study) setBills(options []Option) {
	full := &options[0]
	account := s.Account(full.active, full.Bytes.Total, s.rest)

	for i := range options {
		option := &options[i]
		option.Charges = account.Charges(option.active, option.activeBytes)
		option.USD, option.SavedUSD = cost.BillAt(option.Bills, full.Bill().Service).USD, full.SavedBy(option.Charges)
	}
}

// measured reports whether the samples are all that a retention holds, so that nothing is projected.
func (s *study) measured() bool {
	return s.Length >= s.Retention && (s.Fleet == nil || s.Fleet.Scale <= 1)
}

// addRanges gives a range to the projected bytes of the options that the result names.
func (s *study) addRanges(ctx context.Context, r *Result) error {
	named := []string{fullName, r.Recommended, r.Lossless, r.Chosen}

	return parallel.Each(ctx, len(r.Options), func(i int) (err error) {
		if option := &r.Options[i]; !s.measured() && slices.Contains(named, option.Name) {
			option.BytesRange, err = s.bytesRange(*option)
		}

		return err
	})
}

func (s *study) bytesRange(option Option) (*Range, error) {
	all, err := s.apply(option.plan)
	if err != nil {
		return nil, err
	}

	totals := make([]int64, 4)

	for _, server := range s.servers(option.plan, all) {
		for i, half := range halves(s.stretch(server, option.plan)) {
			blocks, err := half.Blocks(server.retention)
			if err != nil {
				return nil, err
			}
			totals[i] += blocks.Bytes.Total
		}
	}

	totals = append(slices.DeleteFunc(totals, func(total int64) bool { return total == 0 }), option.Bytes.Total)

	return &Range{Low: slices.Min(totals), High: slices.Max(totals)}, nil
}

// halves splits samples by time and, if they are a sample of the pipelines, also by pipeline.
func halves(whole pricing.Stretch) []pricing.Stretch {
	early, late := whole.Halves()
	if whole.Values == nil {
		return []pricing.Stretch{early, late}
	}

	parts, order := []pricing.Stretch{whole, whole}, map[string]int{}
	parts[0].Series, parts[1].Series = nil, nil

	for _, series := range whole.Series {
		name := series.Labels.Get(metrics.LabelPipeline)
		if name == "" {
			parts[0].Series, parts[1].Series = append(parts[0].Series, series), append(parts[1].Series, series)
			continue
		}

		if _, known := order[name]; !known {
			order[name] = len(order)
		}

		series.Weight *= 2
		parts[order[name]%2].Series = append(parts[order[name]%2].Series, series)
	}

	return append(parts, early, late)
}

func (s *study) stretch(server *server, p plan) pricing.Stretch {
	stretch := pricing.Stretch{
		Series: server.series, Start: s.Start, Length: s.Length, Interval: cmp.Or(p.window, s.interval(p)), FromZero: s.Fleet != nil,
	}

	if s.Fleet != nil && s.Fleet.Scale > 1 {
		pipelines := float64(len(s.table.Values(metrics.LabelPipeline))) * s.Fleet.Scale / float64(max(1, p.oneIn))
		stretch.Values = map[string]float64{metrics.LabelPipeline: pipelines}
	}

	return stretch
}
