package promdata

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
)

// traits are the ways in which servers of the same API differ.
type traits struct {
	strict bool // see [promapi.Client.Strict]

	// hasNaN is false for a server that holds no NaN, as VictoriaMetrics. A NaN among its raw samples is a staleness marker.
	hasNaN bool

	// looksBack is false for a server whose instant queries see 5 minutes, whatever they ask for.
	looksBack bool
}

func traitsOf(ctx context.Context, client *promapi.Client) (traits, error) {
	strict, err := client.Strict(ctx)
	if err != nil || strict {
		return traits{strict: true, hasNaN: true}, err
	}

	nan, _, err := client.Query(ctx, "vector(NaN)", time.Time{})
	if err != nil || len(nan) == 0 {
		return traits{looksBack: true}, err
	}

	looksBack, err := client.TakesLookback(ctx)

	return traits{hasNaN: true, looksBack: looksBack}, err
}

// unmarked returns the labels of the series of the long window that have not ended with a staleness marker.
func (s *Server) unmarked(ctx context.Context, p part) ([]promapi.Series, error) {
	if s.looksBack {
		return s.query(ctx, p.selector(), p.to)
	}

	// Set operators ignore a metric's name, so it is copied to a label.
	const nameCopy = "watchbill_metric"

	named := func(query string) string {
		if len(p.names) == 1 {
			return query
		}

		return fmt.Sprintf(`label_replace(%s, %q, "$1", "__name__", "(.*)")`, query, nameCopy)
	}
	within := func(length time.Duration) string {
		return named(fmt.Sprintf("last_over_time(%s[%s])", p.selector(), model.Duration(length)))
	}

	// A marker shows as a time at which a series has a sample in the last few minutes, and yet no value.
	present, fresh := named(p.selector()), within(4*time.Minute)
	marked := fmt.Sprintf("last_over_time((%s unless %s)[%s:2m])", fresh, present, model.Duration(longWindow))

	found, err := s.query(ctx, fmt.Sprintf("%s or (%s unless %s unless %s)", present, within(longWindow), fresh, marked), p.to)
	for i, series := range found {
		found[i].Labels = labels.NewBuilder(series.Labels).Del(nameCopy).Labels()
	}

	return found, err
}
