package forecast_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/metrics/cost"
)

// crowded has two environments beside lone pipelines. Six runs some of each, and five the neighbours that overload them.
const crowded = `
{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: database}, spec: {capacity: 900, connections: 40, workerQuota: 60}}
---
{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: chain}, spec: {maintenance: [{from: 5, to: 30, every: 400}]}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: writers}, spec: {count: 6, spread: {region: [north, south]},
  template: {spec: {ruleset: six, environment: database, simulation: {load: {noisePercent: 30}, maintenance: [{from: 10, to: 59}]}}}}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: others}, spec: {count: 4,
  template: {spec: {ruleset: five, environment: database, simulation: {maintenance: [{from: 10, to: 59}]}}}}}
---
{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: first}, spec: {ruleset: five, environment: chain, interval: 30s, feeds: second}}
---
{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: second, labels: {region: north}},
  spec: {ruleset: six, environment: chain, interval: 30s, simulation: {arrivals: 0}}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: lone}, spec: {count: 3, spread: {region: [north, east]},
  template: {spec: {ruleset: six}}}}
`

func workedCase(t *testing.T) string {
	t.Helper()

	text, err := os.ReadFile("../../../examples/database/fleet.yaml")
	if err != nil {
		t.Fatal(err)
	}

	return string(text)
}

// databases returns environments of ten members. Those whose capacity is under about 1,250 collapse.
func databases(count int, capacity func(i int) int) string {
	var docs []string

	for i := range count {
		docs = append(docs,
			fmt.Sprintf(`{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: e%d}, spec: {capacity: %d, connections: 45}}`, i, capacity(i)),
			fmt.Sprintf(`{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: s%d}, spec: {count: 10,
  template: {spec: {ruleset: six, environment: e%[1]d, simulation: {maintenance: [{from: 10, to: 59}]}}}}}`, i))
	}

	return strings.Join(docs, "\n---\n")
}

// counted adds up the last values of a metric's series. Under the round label too, that is all that was counted.
func counted(series []cost.Series, metric string) (sum float64) {
	for _, s := range series {
		if s.Labels.Get("__name__") == metric {
			sum += s.Values[len(s.Values)-1]
		}
	}

	return sum
}

func TestSamplesShowTheCollapseOfTheWorkedCase(t *testing.T) {
	for _, labels := range []string{"pipeline", "none", "round"} {
		series := pricedFleet{documents: workedCase(t), ruleset: "six", labels: labels, options: bench.CostOptions{Retention: 600 * 15 * time.Second}}.samples(t)

		if actions, exceeded := counted(series, "watchbill_actions_total"), counted(series, "watchbill_exceeded_rounds_total"); actions != 45_200 || exceeded != 57_400 {
			t.Errorf("with labels %s: %g actions and %g rounds over the limit", labels, actions, exceeded)
		}
	}
}

func TestNeighboursAreSimulatedAndNotPriced(t *testing.T) {
	// Half of the worked case runs a copy of six. Alone, the other half would never overload the target.
	six := slices.IndexFunc(spec.BuiltinRulesets(), func(r spec.Ruleset) bool { return r.Metadata.Name == "six" })
	twin := spec.BuiltinRulesets()[six]
	twin.Metadata.Name = "twin"

	text, err := json.Marshal(twin)
	if err != nil {
		t.Fatal(err)
	}

	halved := strings.Replace(workedCase(t), "count: 100", "count: 100\n  canary: {ruleset: twin, percent: 50}", 1)
	study := pricedFleet{documents: halved + "---\n" + string(text), asNamed: true}.study(t)

	var series []cost.Series

	for _, trial := range study.Trials {
		before := len(series)

		err := trial.Samples(t.Context(), study.Labels, bench.CostOptions{Retention: 600 * 15 * time.Second}, func(s cost.Series) error {
			series = append(series, s)

			return nil
		})
		if err != nil || len(series)-before != 17*trial.Len() || trial.Len() == 100 {
			t.Fatalf("%s has %d series of %d pipelines: %v", trial.Name(), len(series)-before, trial.Len(), err)
		}
	}

	if actions := counted(series, "watchbill_actions_total"); actions != 45_200 {
		t.Errorf("%g actions", actions)
	}
}

func TestEnvironmentsThatAreLeftOutLeaveTheErrorNotBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("measures 100 environments")
	}

	for _, labels := range []string{"pipeline,field,rule", "field,rule"} {
		fleet := pricedFleet{
			documents: databases(100, func(i int) int { return 1000 + i*37%100*10 }), ruleset: "six", labels: labels,
			options: bench.CostOptions{Retention: 16 * time.Hour, Effort: 0.01},
		}
		projected := fleet.price(t)

		if !projected.Unbounded() || projected.Projection.Environments >= 100 || !strings.Contains(bench.PriceList{projected}.Warnings()[0], "of 100 environments") {
			t.Fatalf("with labels %s, projected from %+v", labels, projected.Projection)
		}

		fleet.options.Effort = projected.Projection.EffortToBound
		measured := fleet.price(t)

		if measured.Method != bench.Measured || measured.Series != projected.Series || math.Abs(shareOff(projected.Bytes.Total, measured.Bytes.Total)) > 0.05 {
			t.Errorf("with labels %s, projected %+v; at the effort that it names, %+v", labels, projected, measured)
		}
	}
}

func TestTheIndexIsProjectedForAFewMembersAmongManyLonePipelines(t *testing.T) {
	// Were the members' names taken for as many as the others', references to the symbols that sort after them would be too long.
	const lone = `{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: z}, spec: {count: 2000, template: {spec: {ruleset: six}}}}`

	documents := strings.Replace(databases(1, func(int) int { return 1000 }), "name: s0", "name: a", 1) + "\n---\n" + lone
	fleet := pricedFleet{documents: documents, ruleset: "six", options: bench.CostOptions{Retention: 2 * time.Hour, Effort: 0.003}}
	projected := fleet.price(t)
	fleet.options.Exact = true

	if off := shareOff(fleet.price(t).Bytes.Total, projected.Bytes.Total); projected.Unbounded() || math.Abs(off) > projected.Projection.Error {
		t.Errorf("the exact bytes are %+.2f%% from %+v", 100*off, projected.Projection)
	}
}

func TestTimeIsProjectedOnlyForAnEnvironmentThatIsSteady(t *testing.T) {
	calm := databases(1, func(int) int { return 5000 })
	with := func(simulation string) string {
		return strings.Replace(calm, "simulation: {", "simulation: {"+simulation+", ", 1)
	}
	closing := func(windows string) string {
		return strings.Replace(calm, "connections: 45", "maintenance: ["+windows+"]", 1)
	}

	tests := map[string]struct {
		documents string
		bounded   bool
	}{
		"calm":            {calm, true},
		"one cycle":       {with("load: {wave: {percent: 30, period: 480}}"), true},
		"collapsed":       {databases(1, func(int) int { return 1000 }), false},
		"slowly draining": {strings.Replace(with("initial: {queue: 100000}"), "capacity: 5000, connections: 45", "capacity: 801", 1), false},
		"noise":           {with("load: {noisePercent: 5}"), false},
		"chance":          {with("incidents: [{kind: crash, perDay: 0.001}]"), false},
		"two cycles":      {closing("{from: 1, to: 9, every: 101}, {from: 50, to: 59, every: 103}"), false},
		"a late closure":  {closing("{from: 1000000, to: 1000100}"), false},
	}

	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && !test.bounded {
				t.Skip("simulates 50 days")
			}

			price := pricedFleet{documents: test.documents, ruleset: "six", options: bench.CostOptions{Retention: 365 * day, Effort: 0.01}}.price(t)
			if price.Unbounded() == test.bounded {
				t.Errorf("projected from %+v", price.Projection)
			}
		})
	}
}

func TestABudgetOfBytesIsExceededAtAWholeNumberOfEnvironments(t *testing.T) {
	price := func(environments int, budget gate.Budget) bench.Price {
		options := bench.CostOptions{Retention: 4 * time.Hour, Budget: budget}

		return pricedFleet{documents: databases(environments, func(int) int { return 1000 }), ruleset: "six", options: options}.price(t)
	}

	// The limit is between the bytes of six environments and those of seven.
	limit := float64(price(6, nil).Bytes.Total+price(7, nil).Bytes.Total) / 2

	if verdict := price(4, gate.Budget{{Figure: "bytes", Most: limit}}).Budget[0]; verdict.ExceededAt != 70 {
		t.Errorf("got %+v", verdict)
	}
}

func TestALargeEnvironmentLeavesTheCausesUnpriced(t *testing.T) {
	fleet := pricedFleet{documents: workedCase(t), ruleset: "six", pipelines: 1100, options: bench.CostOptions{Effort: 0.01}}

	costing, err := bench.Cost(t.Context(), fleet.study(t), fleet.options, nil)
	if err != nil {
		t.Fatal(err)
	}

	result := costing.Results[0]
	if !result.Unbounded() || result.Series != 17*1100 || result.Projection.Pipelines >= 1100 {
		t.Errorf("%d series, projected from %+v", result.Series, result.Projection)
	}

	if saving := result.ByRule[2]; saving.Series != 1100 || !strings.Contains(saving.Unpriced, "raise --effort") {
		t.Errorf("got %+v", saving)
	}
}

func TestTelemetryOfALargeEnvironmentIsASampleOfItsMembers(t *testing.T) {
	if testing.Short() {
		t.Skip("simulates 4,000 members")
	}

	data, err := pricedFleet{documents: workedCase(t), ruleset: "six", pipelines: 4000}.study(t).Telemetry(t.Context(), bench.CostOptions{})
	if err != nil {
		t.Fatal(err)
	}

	if data.Fleet.Scale < 2 {
		t.Errorf("the sample is scaled by %g", data.Fleet.Scale)
	}
}
