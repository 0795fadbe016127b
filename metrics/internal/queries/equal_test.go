package queries_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"

	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/internal/replay"
)

const scrapes, scrapeMilliseconds = 20, 15_000

// grammar gives the forms of each <symbol>. The first forms of <query> hold no other query.
var grammar = map[string][]string{
	"query": {
		"<selector>", "<function>(<selector>[<range>])", "sum <grouping> (rate(<selector>[<range>]))", "<aggregation> <grouping> (<selector>)",
		"<aggregation> <grouping> (<query>)", "<aggregation>(<query>)", "(<query>) <operator> (<query>)", "(<query>) <operator> on (<label>) (<query>)",
		"(<query>) * 2", "(<query>) > 1200", "abs(<query>)", "absent(<query>)", "info(<query>)", "vector(scalar(<query>))",
		"max_over_time((<query>)[1m:15s])", `label_replace(<query>, "new", "$1", "<label>", "(.*)")`,
	},
	"selector": {
		"<metric>", "<metric>", "<metric>{<matcher>}", "<metric>{<matcher>,<matcher>}", `{"<metric>"}`,
		`{__name__=~"<metric>|<metric>"}`, `{__name__=~"web_.*",<matcher>}`, `{job="batch",<matcher>}`, `{__name__!~"web.*|db.*",job="web"}`,
	},
	"metric":      {"web_total", "web_queue", "web_seconds_sum", "web_seconds_count", "db_total", "db_size", "batch_total", "batch_age", "other_total"},
	"matcher":     {`<label>="1"`, `<label>!="1"`, `<label>=~"0|1"`, `<label>=""`, `job="db"`},
	"label":       {"a", "b", "c", "job"},
	"grouping":    {"by (<label>)", "by (<label>, <label>)", "without (<label>)", "by ()"},
	"aggregation": {"sum", "sum", "max", "min", "group", "count", "avg"},
	"function":    {"rate", "increase", "delta", "max_over_time", "min_over_time", "sum_over_time", "avg_over_time", "count_over_time"},
	"operator":    {"+", "/", "and", "or", "unless"},
	"range":       {"1m", "2 * 30s"},
}

func expand(random *rand.Rand, symbol string, depth int) string {
	forms := grammar[symbol]
	if symbol == "query" && depth == 0 {
		forms = forms[:4]
	}

	text := forms[random.IntN(len(forms))]

	for {
		before, rest, found := strings.Cut(text, "<")
		if !found {
			return text
		}

		inner, after, _ := strings.Cut(rest, ">")
		text = before + expand(random, inner, max(0, depth-1)) + after
	}
}

// randomSeries returns a few series of each metric. They all rise, from far above 0, so each is a valid counter.
func randomSeries(random *rand.Rand) (all []cost.Series) {
	add := func(pairs ...string) {
		series, value := cost.Series{Labels: labels.FromStrings(pairs...).WithoutEmpty()}, float64(1000+random.IntN(100))
		for i := range int64(scrapes) {
			value += float64(random.IntN(20))
			series.Times, series.Values = append(series.Times, i*scrapeMilliseconds), append(series.Values, value)
		}
		all = append(all, series)
	}

	for _, name := range grammar["metric"] {
		job, _, _ := strings.Cut(name, "_")
		for i := range 6 {
			add("__name__", name, "job", job, "instance", "i", "a", fmt.Sprint(i%2), "b", fmt.Sprint(i/2), "c", []string{"", "0", "1"}[random.IntN(3)])
		}
	}
	add("__name__", "target_info", "job", "web", "instance", "i", "region", "eu")

	return all
}

// follow takes all the advice: it drops the unused metrics and aggregates the spare labels away.
func follow(usage *queries.Usage, all []cost.Series) (left []cost.Series, dropped, merged int) {
	folds := map[string]func(a, b float64) float64{"max": math.Max, "min": math.Min}

	for _, series := range all {
		name := series.Labels.Get("__name__")
		if usage.Unused(name) {
			dropped++
			continue
		}

		spare, function := usage.Spare(name, []string{"a", "b", "c", "instance", "job"})
		series.Labels, series.Values = labels.NewBuilder(series.Labels).Del(spare...).Labels(), slices.Clone(series.Values)

		at := slices.IndexFunc(left, func(other cost.Series) bool { return labels.Equal(other.Labels, series.Labels) })
		if at < 0 {
			left = append(left, series)
			continue
		}

		merged++

		for i, value := range series.Values {
			if fold := folds[function]; fold != nil {
				left[at].Values[i] = fold(left[at].Values[i], value)
			} else {
				left[at].Values[i] += value
			}
		}
	}

	return left, dropped, merged
}

func storeOf(all []cost.Series, version string) replay.Store {
	store := replay.Store{}

	for i, series := range all {
		name := series.Labels.Get("__name__")
		store[name] = replay.Metric{Series: append(store[name].Series, &all[i]), Version: version}
	}

	return store
}

func equalResults(a, b promql.Matrix) bool {
	return slices.EqualFunc(a, b, func(a, b promql.Series) bool {
		return labels.Equal(a.Metric, b.Metric) && slices.EqualFunc(a.Floats, b.Floats, func(a, b promql.FPoint) bool {
			return a.T == b.T && (a.F == b.F || math.Abs(a.F-b.F) <= 1e-9*math.Abs(a.F) || math.IsNaN(a.F) && math.IsNaN(b.F))
		})
	})
}

func TestEveryQueryGivesTheSameAfterTheAdvice(t *testing.T) {
	const seeds = 600

	var answered, drops, merges int

	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))

		text := "groups:\n- name: g\n  rules:\n"
		for i := range 1 + random.IntN(3) {
			text += fmt.Sprintf("  - {alert: A%d, expr: %q}\n", i, expand(random, "query", 2))
		}

		set, err := queries.Load([]audit.File{{Name: "rules.yaml", Data: []byte(text)}}, nil)
		if err != nil || len(set.Skipped) > 0 {
			t.Fatalf("seed %d: %v, and skipped %v of\n%s", seed, err, set.Skipped, text)
		}

		all, table := randomSeries(random), cardinality.NewTable()
		for _, series := range all {
			table.Add(series.Labels)
		}

		left, dropped, merged := follow(set.Against(table, false), all)
		drops, merges = drops+min(1, dropped), merges+min(1, merged)

		engine := replay.New(replay.Config{End: (scrapes - 1) * scrapeMilliseconds, Interval: 15 * time.Second})

		for _, rule := range set.Rules {
			if slices.ContainsFunc(rule.Uses, func(use queries.Use) bool { return use.Census }) {
				continue // A count of all of a job's series is meant to fall.
			}

			before := engine.Query(t.Context(), storeOf(all, "before"), rule.Expr, 3)
			after := engine.Query(t.Context(), storeOf(left, "after"), rule.Expr, 3)

			if before.Err == nil && (after.Err != nil || !equalResults(before.Series, after.Series)) {
				t.Fatalf("seed %d: %s gave\n%v\nand then\n%v %v\nunder\n%s", seed, rule.Expr, before.Series, after.Series, after.Err, text)
			}
			answered += min(1, len(before.Series))
		}
	}

	// Advice to change nothing would pass too, and so would queries that return nothing.
	if answered < seeds || drops < seeds/2 || merges < seeds/4 {
		t.Errorf("of %d seeds, %d drop and %d aggregate; %d queries return something", seeds, drops, merges, answered)
	}
}
