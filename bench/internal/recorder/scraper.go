package recorder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/textparse"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/storage"

	"github.com/watchbill/watchbill/metrics"
)

const job = "watchbill"

// A scraper scrapes one instance.
type scraper struct {
	instance string
	body     bytes.Buffer
	known    map[string]*series // by their text in a scrape; nil for one that is not kept
	symbols  *labels.SymbolTable

	active, seen int64
	churned      bool // whether a series has ever gone stale
}

type series struct {
	labels    labels.Labels
	reference storage.SeriesRef
	sampledAt int64
	stale     bool
}

// scrape stores what url exposes. An empty url is a target that is gone, and exposes nothing.
func (s *scraper) scrape(ctx context.Context, url string, at int64, db storage.Appendable) error {
	s.body.Reset()

	if url != "" {
		if err := s.fetch(ctx, url); err != nil {
			return fmt.Errorf("scrape %s: %w", s.instance, err)
		}
	}

	appender := db.Appender(ctx)
	if err := errors.Join(s.appendSamples(appender, at), s.markStale(appender, at)); err != nil {
		return errors.Join(fmt.Errorf("store the scrape of %s: %w", s.instance, err), appender.Rollback())
	}

	return appender.Commit()
}

func (s *scraper) fetch(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}

	request.Header.Set("Accept-Encoding", "identity") // on loopback, compression only costs time

	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}

	_, err = s.body.ReadFrom(response.Body)

	return err
}

func (s *scraper) appendSamples(appender storage.Appender, at int64) error {
	parser := textparse.NewPromParser(s.body.Bytes(), s.symbols, false)
	s.active = 0

	for {
		entry, err := parser.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}

		if err != nil {
			return err
		}

		if entry != textparse.EntrySeries {
			continue
		}

		text, _, sample := parser.Series()

		kept, found := s.known[string(text)]
		if !found {
			kept = s.admit(parser)
			s.known[string(text)] = kept
		}

		if kept == nil {
			continue
		}

		if kept.reference, err = appender.Append(kept.reference, kept.labels, at, sample); err != nil {
			return err
		}

		kept.sampledAt, kept.stale = at, false
		s.active++
	}
}

// admit returns the parser's current series with the target's labels, or nil if it is not a pipeline's.
func (s *scraper) admit(parser textparse.Parser) *series {
	var exposed labels.Labels

	parser.Labels(&exposed)

	name := exposed.Get(model.MetricNameLabel)
	if !slices.ContainsFunc(metrics.All(), func(m metrics.Metric) bool { return m.OfPipeline() && m.Name() == name }) {
		return nil
	}

	s.seen++

	return &series{labels: labels.NewBuilder(exposed).Set(model.InstanceLabel, s.instance).Set(model.JobLabel, job).Labels()}
}

func (s *scraper) markStale(appender storage.Appender, at int64) error {
	if s.active == s.seen {
		return nil
	}

	for _, kept := range s.known {
		if kept == nil || kept.stale || kept.sampledAt == at {
			continue
		}

		if _, err := appender.Append(kept.reference, kept.labels, at, math.Float64frombits(value.StaleNaN)); err != nil {
			return err
		}

		kept.stale, s.churned = true, true
	}

	return nil
}
