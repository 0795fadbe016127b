// Package replay runs rules and queries over samples in memory, with
// Prometheus's own PromQL engine and its own alerting and recording rules.
//
// Rules run in the order of their dependencies, so that each sees what the
// others record at the same instant. That lets one range query stand in for a
// rule's every evaluation. Rules that depend on themselves run step by step.
package replay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// Lookback is how old a sample may be and still be current, as in a server with default flags.
const Lookback = 5 * time.Minute

// Config says which rules to run, and when.
type Config struct {
	Rules []queries.Rule

	// Start and End are in milliseconds. A rule is first evaluated one of its
	// intervals after Start, and last no later than End.
	Start, End int64

	// Interval is that of a group that has none.
	Interval time.Duration

	// WriteAlerts asks for the ALERTS series even if no rule reads them.
	WriteAlerts bool

	// stepwise asks for an instant query at each evaluation, as a server does. Tests hold the faster way to its result.
	stepwise bool
}

// A Replayer runs one set of rules over many stores. It is safe for concurrent use.
type Replayer struct {
	Config

	engine   *promql.Engine
	batches  [][]int // of rules
	outcomes Memo[[]Outcome]
	answers  Memo[Answer]
}

// An Outcome is what one rule did.
type Outcome struct {
	// Episodes are an alerting rule's, in the order in which they began.
	Episodes []Episode

	// Err is that of the first evaluation that failed.
	Err error

	written map[string][]*cost.Series // by metric name
}

// An Episode is one unbroken period in which an alert fires. From is the
// evaluation at which it fired, and To the last at which it was firing.
type Episode struct {
	Labels   labels.Labels
	From, To int64
}

// New returns a Replayer.
func New(config Config) *Replayer {
	engine := promql.NewEngine(promql.EngineOpts{
		MaxSamples:               50_000_000,
		Timeout:                  time.Hour,
		LookbackDelta:            Lookback,
		NoStepSubqueryIntervalFn: func(int64) int64 { return config.Interval.Milliseconds() },
		EnableAtModifier:         true,
		EnableNegativeOffset:     true,
		Parser:                   queries.Parser(),
	})

	return &Replayer{Config: config, engine: engine, batches: inOrder(config.Rules)}
}

// inOrder returns each rule by itself, after those that feed it, and last, together, the rules that have no such place.
func inOrder(rules []queries.Rule) [][]int {
	var batches [][]int

	waiting := make([]int, len(rules))
	for i := range waiting {
		waiting[i] = i
	}

	for len(waiting) > 0 {
		ready := slices.IndexFunc(waiting, func(reader int) bool {
			return !slices.ContainsFunc(waiting, func(writer int) bool { return feeds(rules[writer], rules[reader]) })
		})
		if ready < 0 {
			return append(batches, waiting)
		}

		batches = append(batches, []int{waiting[ready]})
		waiting = slices.Delete(waiting, ready, ready+1)
	}

	return batches
}

func feeds(writer, reader queries.Rule) bool {
	return slices.ContainsFunc(reader.Uses, writer.Feeds)
}

// Run replays the rules over a store, which it leaves as it is. It returns an
// outcome for each rule, and the store with what the rules recorded.
func (r *Replayer) Run(ctx context.Context, scraped Store) ([]Outcome, Store, error) {
	store := maps.Clone(scraped)
	outcomes := make([]Outcome, len(r.Rules))

	for _, batch := range r.batches {
		key := fmt.Sprint(batch)
		for _, rule := range batch {
			key += store.versionOf(r.Rules[rule].Uses)
		}

		version := strconv.FormatUint(xxhash.Sum64String(key), 36)

		for i, outcome := range r.outcomes.Get(key, func() []Outcome { return r.evaluate(ctx, batch, maps.Clone(store)) }) {
			outcomes[batch[i]] = outcome
			for name, series := range outcome.written {
				store.add(name, version, series...)
			}
		}
	}

	return outcomes, store, ctx.Err()
}

// An Answer is the result of a query over a range of time. It must not be changed.
type Answer struct {
	Series promql.Matrix
	Err    error
}

// Query evaluates an expression at so many instants, evenly spread, of which the last is End.
func (r *Replayer) Query(ctx context.Context, store Store, expression parser.Expr, instants int64) Answer {
	text := expression.String()
	step := max(1, (r.End-r.Start)/instants)

	return r.answers.Get(text+store.versionOf(queries.UsesOf(expression)), func() Answer {
		return r.over(ctx, store, text, r.End-(instants-1)*step, r.End, step)
	})
}

func (r *Replayer) over(ctx context.Context, store Store, expression string, from, to, step int64) Answer {
	query, err := r.engine.NewRangeQuery(ctx, store, nil, expression,
		time.UnixMilli(from), time.UnixMilli(to), time.Duration(step)*time.Millisecond)
	if err != nil {
		return Answer{Err: err}
	}
	defer query.Close()

	matrix, err := query.Exec(ctx).Matrix()

	// Closing the query hands its points back to the engine.
	matrix = slices.Clone(matrix)
	for i := range matrix {
		matrix[i].Floats = slices.Clone(matrix[i].Floats)
	}

	return Answer{Series: matrix, Err: err}
}
