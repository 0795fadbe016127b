package metrics_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/metrics"
)

func shape(ruleset string) metrics.Shape {
	return metrics.Shape{Ruleset: ruleset, Series: []metrics.Series{
		{Metric: metrics.Reads, Field: "a"},
		{Metric: metrics.GaugeOf("pipeline.backupAge")},
		{Metric: metrics.Reads, Field: "of-" + ruleset},
	}}
}

func selection(t *testing.T, list string) metrics.Selection {
	t.Helper()

	s, err := metrics.ParseSelection(list)
	if err != nil {
		t.Fatal(err)
	}

	return s
}

func text(t *testing.T, e *metrics.Exporter) string {
	t.Helper()

	var out strings.Builder
	if err := e.Snapshot().WriteText(&out); err != nil {
		t.Fatal(err)
	}

	return out.String()
}

// samples returns the sample lines, sorted, with the metrics' names shortened.
func samples(t *testing.T, e *metrics.Exporter) []string {
	t.Helper()

	short := strings.NewReplacer(metrics.Reads.Name(), "reads", metrics.GaugeOf("pipeline.backupAge").Name(), "age").Replace(text(t, e))
	lines := slices.DeleteFunc(strings.Split(short, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
	slices.Sort(lines)

	return lines
}

func expectSamples(t *testing.T, e *metrics.Exporter, want ...string) {
	t.Helper()

	if diff := cmp.Diff(strings.Join(want, "\n"), strings.Join(samples(t, e), "\n")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// twoRounds publishes two rounds of two pipelines, under different rulesets.
func twoRounds(t *testing.T, labels string) (*metrics.Exporter, *metrics.Feed) {
	t.Helper()

	e, s := &metrics.Exporter{}, selection(t, labels)
	p := e.Open(s.View(shape("x")), metrics.Pipeline{Name: "p", Labels: map[string]string{"zone/name": "east"}})
	q := e.Open(s.View(shape("y")), metrics.Pipeline{Name: "q"})

	expectSamples(t, e)

	p.Publish(0, metrics.Tally{1, 9, 2})
	p.Publish(1, metrics.Tally{1, -1, 0})
	q.Publish(0, metrics.Tally{10, 3, 20})
	q.Publish(1, metrics.Tally{10, -5, 20})

	return e, p
}

func TestALabelLeftOutIsAggregatedAway(t *testing.T) {
	for labels, want := range map[string][]string{
		"pipeline,ruleset": {
			`age{pipeline="p",ruleset="x"} -1`, `age{pipeline="q",ruleset="y"} -5`,
			`reads{pipeline="p",ruleset="x"} 4`, `reads{pipeline="q",ruleset="y"} 60`,
		},
		"field":     {`age -1`, `reads{field="a"} 22`, `reads{field="of-x"} 2`, `reads{field="of-y"} 40`},
		"zone/name": {`age -5`, `age{zone_name="east"} -1`, `reads 60`, `reads{zone_name="east"} 4`},
		"round":     {`age{round="0"} 9`, `age{round="1"} -1`, `reads{round="0"} 33`, `reads{round="1"} 31`},
		"none":      {`age -1`, `reads 64`},
	} {
		t.Run(labels, func(t *testing.T) {
			e, _ := twoRounds(t, labels)
			expectSamples(t, e, want...)
		})
	}
}

func TestAPipelineThatLeavesTakesItsSeriesButLowersNoSum(t *testing.T) {
	for labels, want := range map[string][]string{
		"pipeline": {`age{pipeline="q"} -5`, `reads{pipeline="q"} 60`},
		"none":     {`age -5`, `reads 64`},
	} {
		e, p := twoRounds(t, labels)
		p.Close()
		p.Close()
		p.Publish(2, metrics.Tally{100, 100, 100})

		expectSamples(t, e, want...)
	}
}

func TestPublishEmptiesTheCountersAndSnapshotsStandStill(t *testing.T) {
	e, p := twoRounds(t, "pipeline")
	before, snapshot, tally := text(t, e), e.Snapshot(), metrics.Tally{1, 2, 3}
	p.Publish(2, tally)

	var after strings.Builder
	if err := snapshot.WriteText(&after); err != nil || after.String() != before || !slices.Equal(tally, metrics.Tally{0, 2, 0}) {
		t.Errorf("tally %v, error %v, snapshot:\n%s", tally, err, after.String())
	}
}

func TestUsersTextStaysALabelValue(t *testing.T) {
	const hostile = "a\"} 1\n# ü \\n"

	var e metrics.Exporter

	view := selection(t, "team,rule").View(metrics.Shape{Series: []metrics.Series{{Metric: metrics.Holds, Rule: hostile}}})
	e.Open(view, metrics.Pipeline{Labels: map[string]string{"team": hostile}}).Publish(0, metrics.Tally{1})

	parser := expfmt.NewTextParser(model.LegacyValidation)

	families, err := parser.TextToMetricFamilies(strings.NewReader(text(t, &e)))
	if err != nil {
		t.Fatal(err)
	}

	labels := families[metrics.Holds.Name()].GetMetric()[0].GetLabel()
	if len(labels) != 2 || labels[0].GetValue() != hostile || labels[1].GetValue() != hostile {
		t.Errorf("labels are %v", labels)
	}
}

func TestTheCensusCountsWhatAnExporterExposes(t *testing.T) {
	random, all := rand.New(rand.NewPCG(3, 4)), []string{"pipeline", "ruleset", "field", "round", "zone"}

	for subset := range 1 << len(all) {
		var chosen []string

		for i, name := range all {
			if subset>>i&1 == 1 {
				chosen = append(chosen, name)
			}
		}

		var (
			e      metrics.Exporter
			halves [2]metrics.Census
		)

		s := selection(t, strings.Join(chosen, ","))
		views := []*metrics.View{s.View(shape("x")), s.View(shape("y"))}

		for i := range 20 {
			p := metrics.Pipeline{Name: fmt.Sprint("p", i), Labels: map[string]string{"zone": []string{"", "a", "b"}[random.IntN(3)]}}
			view, rounds := views[random.IntN(2)], random.Int64N(6)
			halves[i%2].Add(view, p, rounds)

			for feed, round := e.Open(view, p), int64(0); round < rounds; round++ {
				feed.Publish(round, metrics.Tally{1, 1, 1})
			}
		}

		distinct := map[string]bool{}
		for _, line := range samples(t, &e) {
			distinct[strings.Fields(line)[0]] = true
		}

		halves[0].Merge(&halves[1])

		if got := halves[0].Series(); got != int64(len(distinct)) || e.Snapshot().Series() != len(distinct) {
			t.Errorf("%v: the census has %d and the snapshot %d, but %d are distinct", chosen, got, e.Snapshot().Series(), len(distinct))
		}
	}
}

func TestTheCatalogueIsLintClean(t *testing.T) {
	var exposition strings.Builder

	for _, metric := range metrics.All() {
		fmt.Fprintf(&exposition, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", metric.Name(), metric.Help(), metric.Kind())

		if metric.Kind() == metrics.Histogram {
			fmt.Fprintf(&exposition, "%s_count 1\n", metric.Name())
		} else {
			fmt.Fprintf(&exposition, "%s 1\n", metric.Name())
		}
	}

	if problems, err := promlint.New(strings.NewReader(exposition.String())).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("%v, %v", problems, err)
	}
}

func TestParseSelectionRefusesLabelsThatWouldCollide(t *testing.T) {
	for _, list := range []string{"instance", "a.b,a-b", "__name__"} {
		if _, err := metrics.ParseSelection(list); err == nil {
			t.Errorf("%q was accepted", list)
		}
	}
}
