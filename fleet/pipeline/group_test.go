package pipeline_test

import (
	"testing"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// playTogether runs a group for some rounds, and returns the sum of its members' totals.
func playTogether(tb testing.TB, g *pipeline.Group, rounds int) (sum pipeline.Totals) {
	tb.Helper()

	var scratch pipeline.Outcome

	for range rounds {
		if err := g.Step(&scratch, nil); err != nil {
			tb.Fatal(err)
		}
	}

	for i := range g.Len() {
		sum.Add(g.Member(i).Totals())
	}

	return sum
}

func TestAHundredPipelinesKeepTheirDatabaseDown(t *testing.T) {
	docs, err := spec.Load(nil, "../../examples/database/fleet.yaml")
	if err != nil {
		t.Fatal(err)
	}

	groups, err := docs.Groups()
	if err != nil {
		t.Fatal(err)
	}

	members := pipeline.Rulesets{"six": ruleset(t, "six")}.Members(groups[0])

	for _, c := range []struct {
		name   string
		limits spec.EnvironmentSpec
		want   [3]int64
	}{
		{"no limits", spec.EnvironmentSpec{}, [3]int64{1000, 0, 4600}},
		{"the database", docs.Environments[0].Spec, [3]int64{45_200, 9000, 57_400}},
		{"with a quota", spec.EnvironmentSpec{Capacity: 12_000, Connections: 450, WorkerQuota: new(int64(450))}, [3]int64{1000, 0, 9754}},
	} {
		sum := playTogether(t, pipeline.NewGroup(&spec.Environment{Spec: c.limits}, members...), 600)
		expect(t, c.name+": actions, restarts and exceeded rounds", [3]int64{sum.Actions, sum.Restarts, sum.ExceededRounds}, c.want)
	}
}
