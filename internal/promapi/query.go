package promapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

// One range query asks for so many steps and so much time at most. Prometheus refuses more than 11,000 steps, and Azure 32 days.
const (
	maxPoints = 10_000
	maxLength = 30 * 24 * time.Hour
)

// Comment ends every query that a client sends, so that a query log tells Watchbill's reading from real use.
const Comment = " # watchbill"

// Warnings are a server's reasons why an answer may be incomplete. A caller must
// show them, and must not take what is missing from such an answer to be absent.
type Warnings []string

// Add appends the warnings that are new.
func (w *Warnings) Add(more ...string) {
	for _, warning := range more {
		if !slices.Contains(*w, warning) {
			*w = append(*w, warning)
		}
	}
}

// A Range is the time of a query. Both ends are included, and lookups ignore Step.
type Range struct {
	Start, End time.Time
	Step       time.Duration
	// Page, if set, is the most steps to ask for at once.
	Page int
}

// Query evaluates an expression at a time, or at the server's present if that is zero.
// A range selector, as in up[10m], gives raw samples. A scalar is a series without labels.
func (c *Client) Query(ctx context.Context, expression string, at time.Time) ([]Series, Warnings, error) {
	return c.QueryLookingBack(ctx, expression, at, 0)
}

// QueryLookingBack is Query with a lookback delta in place of the server's, which some servers ignore.
func (c *Client) QueryLookingBack(ctx context.Context, query string, at time.Time, lookback time.Duration) ([]Series, Warnings, error) {
	parameters := c.exactly(url.Values{"query": {query + Comment}})
	if !at.IsZero() {
		parameters.Set("time", seconds(at.UnixMilli()))
	}
	if lookback > 0 && !c.dialect.strict.Load() {
		parameters.Set("lookback_delta", seconds(lookback.Milliseconds()))
		parameters.Set("step", seconds(lookback.Milliseconds())) // VictoriaMetrics's name for it
	}

	return call(ctx, c, "query", parameters, readResult)
}

// QueryRange evaluates an expression at each step. It asks for a long range in pages, several at a time,
// halves a page that hits a limit, and returns the series whole, in order of labels.
func (c *Client) QueryRange(ctx context.Context, expression string, r Range) ([]Series, Warnings, error) {
	start, end, step := r.Start.UnixMilli(), r.End.UnixMilli(), r.Step.Milliseconds()
	if step <= 0 || end < start {
		return nil, nil, fmt.Errorf("query from %s to %s in steps of %s: the range is empty", r.Start, r.End, r.Step)
	}

	var (
		series   [MaxInFlight][]Series
		warnings [MaxInFlight]Warnings
		all      Warnings
	)

	// Each request in flight works through a stretch of its own, and so finds the server's limit only once.
	page := min(int64(cmp.Or(r.Page, maxPoints)), maxPoints, maxLength.Milliseconds()/step+1)
	stretch := max(page, (end-start)/step/MaxInFlight+1) * step
	group, ctx := errgroup.WithContext(ctx)

	for i := range (end-start)/stretch + 1 {
		group.Go(func() (err error) {
			from := start + i*stretch
			series[i], warnings[i], err = c.queryPages(ctx, expression, from, min(from+stretch-step, end), step, page)

			return err
		})
	}

	if err := group.Wait(); err != nil {
		return nil, nil, err
	}

	all.Add(slices.Concat(warnings[:]...)...)

	return Join(slices.Concat(series[:]...)), all, nil
}

// queryPages takes times in milliseconds, and the most points of a page.
func (c *Client) queryPages(ctx context.Context, query string, start, end, step, points int64) (pages []Series, all Warnings, _ error) {
	for start <= end {
		points = min(points, (end-start)/step+1)

		page, warnings, err := call(ctx, c, "query_range", c.exactly(url.Values{
			"query": {query + Comment}, "start": {seconds(start)}, "end": {seconds(start + (points-1)*step)}, "step": {seconds(step)},
		}), readResult)
		if errors.Is(err, ErrLimit) && points > 1 {
			points /= 2

			continue
		}
		if err != nil {
			return nil, nil, err
		}

		pages = append(pages, page...)
		all.Add(warnings...)
		start += points * step
	}

	return pages, all, nil
}

// Rules returns the whole JSON answer of the rules API, with any warnings in it. Not every server has one.
func (c *Client) Rules(ctx context.Context) ([]byte, error) {
	got, err := c.fetch(ctx, "/api/v1/rules", url.Values{"exclude_alerts": {"true"}})
	if err != nil {
		return nil, err
	}

	data, warnings, err := decode(c, got, readValue[json.RawMessage])
	if err != nil || len(warnings) == 0 {
		return got.body, err
	}

	// The server's own text of a warning may repeat a credential.
	return json.Marshal(struct {
		Status   string          `json:"status"`
		Data     json.RawMessage `json:"data"`
		Warnings Warnings        `json:"warnings"`
	}{"success", data, warnings})
}

func call[T any](ctx context.Context, c *Client, endpoint string, parameters url.Values, read reader[T]) (T, Warnings, error) {
	got, err := c.fetch(ctx, "/api/v1/"+endpoint, parameters)
	if err != nil {
		return *new(T), nil, err
	}

	return decode(c, got, read)
}

func seconds(milliseconds int64) string {
	return strconv.FormatFloat(float64(milliseconds)/1000, 'f', -1, 64)
}
