package reduce

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/replay"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// forwardingRetention is that of a server that scrapes, runs rules and forwards: as many head ranges as the rules look back.
func (s *study) forwardingRetention() time.Duration {
	reach := cost.HeadRange

	for _, rule := range s.queries.Rules {
		for _, use := range rule.Uses {
			reach = max(reach, use.Reach+rule.QueryOffset+replay.Lookback)
		}
	}

	return min(pricing.WholeHeadRanges(reach), s.Retention)
}

// A server is the series that one Prometheus holds under an option.
type server struct {
	retention time.Duration
	series    []pricing.Series

	// active are its active series, and promised those of them that Prometheus does not write itself.
	active   pricing.Tally
	promised float64
	buckets  pricing.Buckets
}

// servers returns the server that scrapes and, if the plan has one, the store that it forwards to.
func (s *study) servers(p plan, all []reduced) []*server {
	scraper, store := &server{retention: s.Retention}, &server{retention: s.Retention}
	servers := []*server{scraper, store}

	switch {
	case p.window > 0:
		scraper.retention = s.RawRetention
	case s.forwards(p):
		scraper.retention = s.forwardingRetention()
	default:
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
			facts := pricing.Facts{Interval: max(interval, one.members[0].interval), SampleBytes: 1, Local: !s.source.Billed(series.Labels)}
			server.count(series, one.members[0].native, facts)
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

	for _, server := range servers {
		blocks, err := s.stretch(server, option.plan).Blocks(server.retention)
		if err != nil {
			return err
		}

		option.Samples += blocks.Samples
		option.Bytes.Chunks += blocks.Bytes.Chunks
		option.Bytes.Index += blocks.Bytes.Index
		option.Bytes.Total += blocks.Bytes.Total
	}

	// Aggregates are billed at the store. Windows add to what the server that scrapes ingests.
	billed := servers[0]
	if s.forwards(option.plan) {
		billed = servers[1]
	}

	option.active = billed.active
	option.Series, option.Servers = billed.active.Load().Series, len(servers)

	return nil
}

// setBills gives each option its dollars at one service: the most expensive for the whole account today. The first is the full data.
func (s *study) setBills(options []Option) {
	full := &options[0]
	account := s.Account(full.active, full.Bytes.Total, s.rest)

	for i := range options {
		option := &options[i]
		option.Charges = account.Charges(option.active, option.Bytes.Total)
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
