package promdata

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/internal/promapi"
)

// One request asks for about so many series and samples at most, which is a few megabytes of JSON.
const (
	seriesPerRequest  = 20_000
	samplesPerRequest = 1_000_000
)

// A Progress is told how many of a task's requests are done. It may be nil.
type Progress func(task string, done, total int64)

// A Server is a query API, which is asked for a few metrics or one slice of a large metric at a time.
type Server struct {
	client   *promapi.Client
	progress Progress
	traits

	to       int64
	interval time.Duration // a guess at the usual scrape interval, which only sizes requests
	scrapes  Scrapes

	mutex    sync.Mutex
	warnings promapi.Warnings
	sizes    map[string]map[string]int // active series, by the selection's matchers and then by metric
	adaptive adaptive
}

// OpenServer fixes the moment that every later query sees: at, or the server's present if that is zero.
func OpenServer(ctx context.Context, client *promapi.Client, at time.Time, progress Progress) (*Server, error) {
	traits, err := traitsOf(ctx, client)
	if err != nil {
		return nil, err
	}

	s := &Server{client: client, progress: progress, traits: traits, interval: 30 * time.Second, sizes: map[string]map[string]int{}}
	s.adaptive = adaptive{stored: map[string]bool{}, refused: map[string]bool{}}

	if s.progress == nil {
		s.progress = func(string, int64, int64) {}
	}

	// Azure wants a metric in each query.
	now, _, err := client.Query(ctx, "vector(1) or "+promapi.NoSuchMetric, at)
	if err != nil {
		return nil, err
	}
	if len(now) != 1 || len(now[0].Times) != 1 {
		return nil, &promapi.Error{Server: client.Name(), Message: "the server gave no result for the query vector(1)"}
	}
	s.to = now[0].Times[0]

	up := promapi.Selector(client.AsStored(nil))

	scrapes, err := s.query(ctx, fmt.Sprintf("quantile(0.25, count_over_time(up%s[%s]))", up, model.Duration(ActiveWindow)), s.to)
	if err != nil && !errors.Is(err, promapi.ErrLimit) && !errors.Is(err, promapi.ErrAggregated) {
		return nil, err
	}
	if len(scrapes) == 1 && len(scrapes[0].Values) == 1 && scrapes[0].Values[0] >= 1 {
		s.interval = time.Duration(float64(ActiveWindow) / scrapes[0].Values[0])
	}

	return s, nil
}

// Info implements [Source]. Any warning from the server makes it partial.
func (s *Server) Info() Info {
	s.mutex.Lock()
	defer s.mutex.Unlock()

	info := Info{To: s.to, Scrapes: s.scrapes, Partial: len(s.warnings) > 0 || s.adaptive.unread, Warnings: s.adaptive.warnings()}
	for _, warning := range s.warnings {
		info.Warnings = append(info.Warnings, fmt.Sprintf("%s warned that its answer may be incomplete: %s", s.client.Name(), warning))
	}

	return info
}

// Close releases the idle connections.
func (s *Server) Close() error {
	s.client.Close()

	return nil
}

// note keeps the first few warnings. A server may word one differently for each request.
func (s *Server) note(warnings promapi.Warnings) {
	const kept = 5

	s.mutex.Lock()
	defer s.mutex.Unlock()

	s.warnings.Add(warnings...)
	s.warnings = s.warnings[:min(kept, len(s.warnings))]
}

func (s *Server) query(ctx context.Context, expression string, at int64) ([]promapi.Series, error) {
	found, warnings, err := s.client.QueryLookingBack(ctx, expression, time.UnixMilli(at), longWindow)
	s.note(warnings)
	s.noteAggregates(found)

	return found, err
}

// List implements [Source].
func (s *Server) List(ctx context.Context, selection Selection, visit func(labels.Labels) error) error {
	most := seriesPerRequest
	if s.strict {
		most = math.MaxInt // Each slice would cost as much as the whole metric.
	}

	parts, err := s.plan(ctx, selection, most)
	if err != nil {
		return err
	}

	return fetchAll(ctx, s, "listing series", parts, s.list, visit)
}

func (s *Server) list(ctx context.Context, p part) ([]labels.Labels, error) {
	found, warnings, err := s.client.Series(ctx, p.selector(), p.span())
	s.note(warnings)

	return found, err
}

// Active implements [Source].
func (s *Server) Active(ctx context.Context, matchers []*labels.Matcher, visit func(promapi.Series) error) error {
	scrapes, err := findActive(ctx, s, s.to, matchers, visit)
	s.scrapes = scrapes

	return err
}

func (s *Server) scan(ctx context.Context, matchers labels.Selector, visit func(promapi.Series) error) error {
	parts, err := s.plan(ctx, Recently(s.to, matchers), seriesPerRequest)
	if err != nil {
		return err
	}

	return fetchAll(ctx, s, "reading active series", parts, s.activeOrListed, visit)
}

// active finds the series with an instant query, which honours staleness markers. It takes their
// samples from the last few scrapes, and reads the whole active window only for series that are slower or younger.
func (s *Server) active(ctx context.Context, p part) ([]promapi.Series, error) {
	current, err := s.unmarked(ctx, p)
	if err != nil {
		return nil, err
	}

	missing := make(map[uint64]labels.Labels, len(current))
	for _, series := range current {
		missing[series.Labels.Hash()] = series.Labels
	}

	var found []promapi.Series

	start := p.to - ActiveWindow.Milliseconds() + 1

	for _, from := range []int64{max(start, p.to-(s.interval*(2*recentSamples+1)/2).Milliseconds()), start} {
		if len(missing) == 0 {
			break
		}

		narrowed := p
		if len(missing) < len(current) {
			narrowed = p.around(missing)
		}

		raw, err := s.raw(ctx, narrowed.selector(), from, p.to)
		if err != nil {
			return nil, err
		}

		for _, series := range raw {
			if hash := series.Labels.Hash(); !missing[hash].IsEmpty() && (len(series.Times) >= recentSamples || from == start) {
				found = append(found, recent(series))
				delete(missing, hash)
			}
		}
	}

	for _, series := range current {
		if !missing[series.Labels.Hash()].IsEmpty() {
			found = append(found, promapi.Series{Labels: series.Labels})
		}
	}

	return found, nil
}

// raw returns the samples from one time to another, both included.
func (s *Server) raw(ctx context.Context, selector string, from, to int64) ([]promapi.Series, error) {
	found, err := s.query(ctx, fmt.Sprintf("%s[%dms]", selector, to-from+1), to)

	// Prometheus 2 includes the start of a range, and Prometheus 3 does not.
	for i, series := range found {
		first, _ := slices.BinarySearch(series.Times, from)
		found[i] = series.Slice(first, len(series.Times))

		if !s.hasNaN {
			found[i] = found[i].Without(math.IsNaN)
		}
	}

	return slices.DeleteFunc(found, func(series promapi.Series) bool { return len(series.Times) == 0 }), err
}

// Read implements [Source].
func (s *Server) Read(ctx context.Context, selection Selection, visit func(promapi.Series) error) error {
	perSeries := 1 + (selection.To-selection.From)/max(1, s.interval.Milliseconds())

	parts, err := s.plan(ctx, selection, int(min(seriesPerRequest, 1+samplesPerRequest/perSeries)))
	if err != nil {
		return err
	}

	wanted := selection.wanted()

	return fetchAll(ctx, s, "reading samples", parts, s.readOrSkip(selection), func(series promapi.Series) error {
		if !wanted(series.Labels) {
			return nil
		}

		return visit(series)
	})
}

func (s *Server) read(ctx context.Context, p part) ([]promapi.Series, error) {
	raw, err := s.rawInHalves(ctx, p, p.from, p.to)
	if err != nil {
		return nil, err
	}

	found := slices.DeleteFunc(raw, func(series promapi.Series) bool { return !p.owns(series.Labels) })

	return found, s.markEnded(ctx, p, found)
}

// rawInHalves divides the time where a limit is hit and the series cannot be divided.
func (s *Server) rawInHalves(ctx context.Context, p part, from, to int64) ([]promapi.Series, error) {
	found, err := s.raw(ctx, p.selector(), from, to)
	if !errors.Is(err, promapi.ErrLimit) || p.size > 1 || len(p.names) > 1 || to-from < time.Minute.Milliseconds() {
		return found, err
	}

	middle := from + (to-from)/2

	earlier, err := s.rawInHalves(ctx, p, from, middle)
	if err != nil {
		return nil, err
	}

	later, err := s.rawInHalves(ctx, p, middle+1, to)

	return promapi.Join(append(earlier, later...)), err
}

// markEnded puts back the staleness marker of each series that has ended, at the scrape that missed it.
func (s *Server) markEnded(ctx context.Context, p part, found []promapi.Series) error {
	next := func(series promapi.Series) int64 {
		return series.Times[len(series.Times)-1] + cmp.Or(Interval(series.Times), s.interval).Milliseconds()
	}

	if !slices.ContainsFunc(found, func(series promapi.Series) bool { return next(series) <= p.to }) {
		return nil
	}

	current, err := s.unmarked(ctx, p)
	if err != nil {
		return err
	}

	active := make(map[uint64]bool, len(current))
	for _, series := range current {
		active[series.Labels.Hash()] = true
	}

	for i, series := range found {
		if active[series.Labels.Hash()] || next(series) > p.to {
			continue
		}

		found[i].Times, found[i].Values = append(series.Times, next(series)), append(series.Values, math.Float64frombits(value.StaleNaN))
		if series.Native() {
			found[i].Histograms = found[i].PaddedHistograms()
		}
	}

	return nil
}
