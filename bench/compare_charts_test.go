package bench_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/internal/report"
)

// pipelinesOf writes a document for each of the specs, named p0, p1 and so on, and each with a team of its name.
func pipelinesOf(specs ...string) (text string) {
	for i, spec := range specs {
		text += fmt.Sprintf("---\n{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: p%d, labels: {team: p%[1]d}}, spec: {%s}}\n", i, spec)
	}

	return text
}

func TestALongOutageIsDrawnWholeBesideAHealthyPipelineWithAnotherLimit(t *testing.T) {
	fleet := pipelinesOf("ruleset: five, latencyLimit: 60s, simulation: {rounds: 100, initial: {queue: 0, latency: 0s}}",
		"ruleset: six, latencyLimit: 30m, simulation: {rounds: 100, initial: {queue: 0, latency: 0s}, maintenance: [{from: 10, to: 59}]}")

	_, comparison := compareInDetail(t, fleet, bench.Options{})

	// The arrivals of 50 rounds wait.
	for _, title := range []string{"Latency across the pipelines", "Highest latency of any pipeline"} {
		if got := lineOf(t, comparison.Page(), title, "six")[59].Y; got != 3000 {
			t.Errorf("%s shows %v seconds when the target opens", title, got)
		}
	}
}

func TestARulesetHasNoBarInAGroupWithoutItsPipelines(t *testing.T) {
	_, comparison := compareInDetail(t, pipelinesOf("ruleset: five, simulation: {rounds: 9}", "ruleset: six, simulation: {rounds: 9}"),
		bench.Options{}, "team")

	charts := comparison.Page().Charts
	bars, _ := charts[slices.IndexFunc(charts, func(c report.Chart) bool {
		bars, ok := c.(report.Bars)

		return ok && bars.Title == "Worker-hours, by team"
	})].(report.Bars)

	if five := bars.Series[0]; five.Legend != "five (1 pipeline)" || five.Values[0] != 4*9.0/60 || !math.IsNaN(five.Values[1]) {
		t.Errorf("the bars of five are %+v", five)
	}
}

func TestALongRunShowsNoWaveThatItLacks(t *testing.T) {
	_, comparison := compareInDetail(t, pipelinesOf(slices.Repeat(
		[]string{"ruleset: six, simulation: {roundLength: 10m, rounds: 100000, arrivals: 600, load: {wave: {percent: 50}}}"}, 2)...), bench.Options{})

	line := lineOf(t, comparison.Page(), "Demand and capacity of all pipelines", "demand")
	for _, day := range line[:len(line)-1] {
		if math.Abs(day.Y-2) > 0.01 {
			t.Fatalf("the demand is %v after %v seconds, where each day's is 2", day.Y, day.X)
		}
	}
}

func TestAnEnvironmentWithLimitsIsDrawnEvenForOnePipeline(t *testing.T) {
	var (
		environments string
		members      []string
	)

	for name, spec := range map[string]string{"a": "", "b": "", "c": "", "db": "capacity: 1000"} {
		environments += fmt.Sprintf("---\n{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: %s}, spec: {%s}}\n", name, spec)
		members = append(members, "ruleset: five, simulation: {rounds: 9}, environment: "+name)
	}

	slices.Sort(members)

	for _, members := range [][]string{members, members[3:]} {
		_, comparison := compareInDetail(t, environments+pipelinesOf(members...), bench.Options{})
		if line := lineOf(t, comparison.Page(), "Load on the target of db", "five"); len(line) != 9 {
			t.Errorf("with %d pipelines the load is %v", len(members), line)
		}
	}
}

func TestManyGroupsEachGetAllTheirPipelines(t *testing.T) {
	var teams []string
	for i := range 100 {
		teams = append(teams, fmt.Sprint("t", i))
	}

	_, comparison := compareInDetail(t, "{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: s}, spec: {count: 700, spread: {team: ["+
		strings.Join(teams, ", ")+"]}, template: {spec: {ruleset: six, simulation: {rounds: 10}}}}}", bench.Options{}, "team")

	// six reads four fields in each round.
	groups := comparison.Groups()
	if len(groups) != 100 || slices.ContainsFunc(groups, func(g bench.Group) bool { return g.Pipelines != 7 || g.Totals.Reads != 7*10*4 }) {
		t.Errorf("the groups are %+v", groups)
	}
}
