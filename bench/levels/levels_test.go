package levels_test

import (
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/levels"
	"github.com/watchbill/watchbill/fleet/spec"
)

func TestEachLevelBuysSomethingAndCostsMore(t *testing.T) {
	study, err := levels.NewStudy(nil, bench.Options{Pipelines: 40})
	if err != nil {
		t.Fatal(err)
	}

	progression, err := levels.Run(t.Context(), study, bench.CostOptions{Retention: time.Hour}, nil)
	if err != nil || len(progression.Results) != 5 {
		t.Fatalf("%+v, %v", progression, err)
	}

	install, upgrade, lifecycle, insight, pilot := progression.Results[0], progression.Results[1], progression.Results[2], progression.Results[3], progression.Results[4]

	for claim, holds := range map[string]bool{
		"level 1 runs some pipelines, and upgrades none": install.Down < 40 && install.Upgraded == 0,
		"level 2 upgrades, and cannot roll back":         upgrade.Upgraded > 0 && upgrade.RolledBack == 0 && upgrade.Down > install.Down,
		"level 3 upgrades or rolls back every pipeline":  lifecycle.RolledBack > 0 && lifecycle.Upgraded+lifecycle.RolledBack == 40,
		"level 3 recovers":                               lifecycle.Down < install.Down,
		"level 4 acts as 3 does, and notices more":       insight.Totals.Actions == lifecycle.Totals.Actions && insight.UnnoticedRounds < lifecycle.UnnoticedRounds/10,
		"level 5 heals hangs, with fewer workers":        pilot.Down < insight.Down/2 && pilot.WorkerRounds < insight.WorkerRounds,
	} {
		if !holds {
			t.Errorf("not so: %s\n%+v", claim, progression.Results)
		}
	}

	for i, level := range progression.Results {
		if want := []float64{1, 4, 6, 10, 10}[i]; level.ReadsPerRound != want || (i > 0 && level.Series <= progression.Results[i-1].Series) {
			t.Errorf("%s reads %v fields, want %v; it has %d series", level.Ruleset, level.ReadsPerRound, want, level.Series)
		}
	}
}

func TestLevelsStatesNoErrorThatIsNotBounded(t *testing.T) {
	bounded, unbounded := levels.Level{Projection: &bench.Projection{Error: 0.01}}, levels.Level{Projection: &bench.Projection{Error: 0.02, EffortToBound: 8}}

	for want, results := range map[string][]levels.Level{
		"projected to within 1%":       {bounded},
		"an error that is not bounded": {bounded, unbounded, bounded},
	} {
		if note := (&levels.Progression{Results: results}).Page().Tables[1].Note; !strings.Contains(note, want) {
			t.Errorf("the note lacks %q: %s", want, note)
		}
	}
}

// The figures are those of the worked case, in which 100 pipelines that are sound alone never recover together.
func TestALevelRunsItsEnvironmentsWhole(t *testing.T) {
	docs, err := spec.Load(nil, "../../examples/database/fleet.yaml")
	if err != nil {
		t.Fatal(err)
	}

	study, err := levels.NewStudy(docs, bench.Options{Rulesets: []string{"six"}})
	if err != nil {
		t.Fatal(err)
	}

	progression, err := levels.Run(t.Context(), study, bench.CostOptions{Retention: time.Hour}, nil)
	if err != nil {
		t.Fatal(err)
	}

	if got := progression.Results[0].Totals; got.Actions != 45_200 || got.Restarts != 9_000 || got.ExceededRounds != 57_400 {
		t.Errorf("the totals are %+v", got)
	}
}
