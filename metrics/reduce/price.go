package reduce

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/replay"
	"github.com/watchbill/watchbill/metrics/internal/samples"
)

// forwardingRetention is that of a server that scrapes, runs rules and forwards: as many head ranges as the rules look back.
func (s *study) forwardingRetention() time.Duration {
	reach := cost.HeadRange

	for _, rule := range s.queries.Rules {
		for _, use := range rule.Uses {
			reach = max(reach, use.Reach+rule.QueryOffset+replay.Lookback)
		}
	}

	return min((reach + cost.HeadRange - 1).Truncate(cost.HeadRange), s.Retention)
}

// A server is the series that one Prometheus holds under an option.
type server struct {
	retention time.Duration
	series    []samples.Series

	// Of the active series: all, those that Prometheus does not write itself, and their samples a second.
	active, promised, perSecond float64
}

// servers returns the server that scrapes and, if the plan has one, the store that it forwards to.
func (s *study) servers(p plan, all []thinned) (scraper, store *server) {
	scraper = &server{retention: s.Retention}

	switch {
	case p.window > 0:
		scraper.retention, store = s.RawRetention, &server{retention: s.Retention}
	case s.forwards(p):
		scraper.retention, store = s.forwardingRetention(), &server{retention: s.Retention}
	}

	for _, t := range all {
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
		case store != nil:
			s.hold(store, t, t.kept, "", interval)
		}
	}

	return scraper, store
}

func (s *study) holdWindows(server *server, t thinned, window time.Duration) {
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
func (s *study) hold(server *server, t thinned, outputs []output, suffix string, interval time.Duration) {
	for _, one := range outputs {
		series := samples.Series{Series: one.Series, Weight: s.weight(one.Series), Counter: t.counter}
		if suffix != "" {
			series.Labels = renamed(series.Labels, suffix)
		}
		server.series = append(server.series, series)

		if one.active() {
			server.active += series.Weight
			server.perSecond += series.Weight / max(interval, one.members[0].interval).Seconds()
		}
		if one.active() && t.scraped {
			server.promised += series.Weight
		}
	}
}

// price fills in what an option keeps, and what that costs.
func (s *study) price(option *Option, all []thinned) error {
	scraper, store := s.servers(option.plan, all)

	for _, server := range []*server{scraper, store} {
		if server == nil {
			continue
		}

		blocks, err := s.stretch(server, option.plan).Over(server.retention)
		if err != nil {
			return err
		}

		option.Samples += blocks.Samples
		option.Bytes.Chunks += blocks.Bytes.Chunks
		option.Bytes.Index += blocks.Bytes.Index
		option.Bytes.Total += blocks.Bytes.Total
	}

	// Aggregates are billed at the store. Windows add to what the server that scrapes ingests.
	billed := scraper
	if s.forwards(option.plan) {
		billed = store
	}

	option.Series = int64(math.Round(billed.active))
	option.Bills = s.Prices.Bills(cost.Load{Series: option.Series, SamplesPerSecond: billed.perSecond}, option.Bytes.Total)

	return nil
}

func (s *study) stretch(server *server, p plan) samples.Stretch {
	stretch := samples.Stretch{
		Series: server.series, Start: s.Start, Length: s.Length, Interval: cmp.Or(p.window, s.interval(p)), Newborn: s.Fleet != nil,
	}

	if s.Fleet != nil && s.Fleet.Scale > 1 {
		pipelines := float64(len(s.table.Values(metrics.LabelPipeline))) * s.Fleet.Scale / float64(max(1, p.oneIn))
		stretch.Values = map[string]float64{metrics.LabelPipeline: pipelines}
	}

	return stretch
}
