package sources

import (
	"context"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/textparse"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// alertHistory is how far back the alerts that were pending or firing are listed.
const alertHistory = 24 * time.Hour

// observed shows the evidence each active series that is read.
type observed struct {
	promdata.Source

	evidence *queries.Set
}

func (o observed) Active(ctx context.Context, matchers []*labels.Matcher, visit func(promapi.Series) error) error {
	return o.Source.Active(ctx, matchers, func(series promapi.Series) error {
		o.evidence.Observe(series.Labels, series.Values[len(series.Values)-1])

		return visit(series)
	})
}

// findSigns looks for the traces of readers that the audited series need not hold.
func (s *Source) findSigns(ctx context.Context, stored promdata.Source) error {
	if s.inputs.Server != nil {
		s.readCounters(ctx)
	}

	if len(s.Matchers) > 0 {
		for _, selector := range queries.SignSelectors() {
			if err := (observed{stored, s.Queries}).Active(ctx, selector, func(promapi.Series) error { return nil }); err != nil {
				return err
			}
		}
	}

	to := stored.Info().To
	alerts := labels.Selector{labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, "ALERTS")}

	return stored.List(ctx, promdata.Selection{From: to - alertHistory.Milliseconds(), To: to, Matchers: alerts}, func(series labels.Labels) error {
		s.Queries.Observe(series, 1)

		return nil
	})
}

// readCounters reads the server's own /metrics, since it need not scrape itself. One that shows none is no worse than a folder.
func (s *Source) readCounters(ctx context.Context) {
	text, err := s.inputs.Server.Get(ctx, "/metrics", nil)
	if err != nil {
		return
	}

	parser := textparse.NewPromParser(text, labels.NewSymbolTable(), false)

	for {
		entry, err := parser.Next()
		if err != nil {
			return
		}

		if entry == textparse.EntrySeries {
			var series labels.Labels

			parser.Labels(&series)
			_, _, value := parser.Series()
			s.Queries.Observe(series, value)
		}
	}
}
