package queries

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/metrics/audit"
)

// The random documents are made of the keys and values that the finder gives a meaning, so that they reach its special cases.
const (
	knownKeys = "groups rules name alert record expr for labels annotations alerts query type kind apiVersion spec data model condition " +
		"panels rows targets title legendFormat datasource datasourceUid uid templating list variables elements layout definition " +
		"current value options filters key __inputs expression metadata other"
	knownValues = "prometheus __expr__ alerting recording query custom constant adhoc textbox ConfigMap DataQuery QueryVariable 5m v $v up"
)

// knownForms are whole inputs, for the special cases that random keys seldom reach.
var knownForms = []string{
	`{groups: [{name: g, rules: [{alert: A, expr: up, for: 5m, labels: {a: b}, annotations: {summary: s}}]}]}`,
	`{status: success, data: {groups: [{name: g, rules: [{type: recording, name: r, query: up}]}]}}`,
	`{groups: [{name: g, rules: [{title: T, condition: B, data: [{model: {expr: up}}, {datasourceUid: __expr__, model: {expression: $A}}]}]}]}`,
	`{title: D, panels: [{title: P, datasource: {type: prometheus}, targets: [{expr: up, legendFormat: l}]}],
	  templating: {list: [{name: v, type: query, query: "label_values(up, job)", definition: d}, {name: w, type: custom, query: "a,b"}]}}`,
	`{spec: {elements: {p: {spec: {query: {kind: DataQuery, spec: {expr: up}}}}}, variables: [{kind: QueryVariable, spec: {name: v, query: {spec: {query: up}}}}]}}`,
}

// plantedQueries all read planted_total, and some do not spell out its name.
var plantedQueries = []string{
	`planted_total`,
	`sum by (a) (rate(planted_total{a="1"}[5m])) > 0`,
	"1 -\n  planted_total # a comment",
	`{"planted_total"}`,
	`{__name__=~"plant.*"}`,
	`absent({job="garden"})`,
	`rate(planted_${unit}[$__rate_interval])`,
	`rollup_rate(planted_total) default 0`,
	`label_values(planted_total, a)`,
}

type generator struct{ *rand.Rand }

func pick[T any](g generator, from []T) T {
	return from[g.IntN(len(from))]
}

func (g generator) value(t *testing.T, depth int) any {
	switch choice := g.IntN(6); {
	case depth == 0 || choice == 0:
		return pick(g, strings.Fields(knownValues))
	case choice == 1:
		var form any
		if err := yaml.Unmarshal([]byte(pick(g, knownForms)), &form); err != nil {
			t.Fatal(err)
		}

		return form
	case choice == 2:
		return []any{g.value(t, depth-1), g.value(t, depth-1)}
	}

	object := map[string]any{}
	for range 1 + g.IntN(4) {
		object[pick(g, strings.Fields(knownKeys))] = g.value(t, depth-1)
	}

	return object
}

// plant returns a document with a value in place of one of its own, or under a new key.
func (g generator) plant(document, value any) any {
	switch document := document.(type) {
	case []any:
		at := g.IntN(len(document))
		document[at] = g.plant(document[at], value)

		return document
	case map[string]any:
		key := pick(g, slices.Sorted(maps.Keys(document)))
		if g.IntN(4) == 0 {
			key = pick(g, strings.Fields(knownKeys))
		}
		document[key] = g.plant(document[key], value)

		return document
	}

	return value
}

// text returns a random document, as JSON or YAML, that holds the query somewhere.
func (g generator) text(t *testing.T, query string, depth int) string {
	var planted any = query

	switch choice := g.IntN(10); {
	case choice == 0:
		planted = map[string]any{query: "v"}
	case choice == 1:
		planted = "http://grafana/explore?q=" + url.PathEscape(query)
	case choice == 2 && depth > 0:
		planted = g.text(t, query, depth-1)
	case choice == 3 && depth > 0:
		planted = base64.StdEncoding.EncodeToString([]byte(g.text(t, query, depth-1)))
	}

	document := g.plant([]any{g.value(t, 3)}, planted).([]any)[0]

	text, err := pick(g, []func(any) ([]byte, error){json.Marshal, yaml.Marshal})(document)
	if err != nil {
		t.Fatal(err)
	}

	return string(text)
}

func TestAPlantedQueryIsNeverOffered(t *testing.T) {
	const seeds = 2000

	table, decided := tableOf(t, `planted_total{job="garden",a="1"}`, `junk_total{job="shed"}`), 0

	for seed := range uint64(seeds) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		query := pick(g, plantedQueries)
		text := g.text(t, query, 2)

		set, err := Load(ruleFile("up == 0"), []audit.File{{Name: fmt.Sprint("seed ", seed), Data: []byte(text)}})
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}

		usage := set.Against(table, false)
		if usage.Unused("planted_total") {
			t.Fatalf("seed %d: the metric of %q is offered, in\n%s", seed, query, text)
		}
		if usage.Unused("junk_total") {
			decided++
		}
	}

	// A finder that offered nothing would pass too.
	if decided < seeds*3/4 {
		t.Errorf("the metric that nothing reads is offered for only %d of %d seeds", decided, seeds)
	}
}
