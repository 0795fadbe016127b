package explain

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// Each test here has a case on both sides of a threshold that docs/explain.md states.

// script returns a run of one character per round: + adds a worker, - removes one,
// r restarts needlessly, = is a round in maintenance, and anything else does nothing.
func script(t *testing.T, text string) *examination {
	t.Helper()

	ruleset, err := controller.Compile(controller.Definition{Rules: []controller.Rule{
		{Name: "up", When: "true", Do: "scale(5)"}, {Name: "down", When: "true", Do: "scale(4)"}, {Name: "kick", When: "true", Do: "restart()"},
	}}, spec.Schema())
	if err != nil {
		t.Fatal(err)
	}

	e := &examination{finding: finding{doc: &spec.Pipeline{Spec: spec.DefaultSet().Spec.Template.Spec}}, ruleset: ruleset}
	workers := int64(4)

	for _, mark := range text {
		var round keptRound

		if rule := strings.IndexRune("+-r", mark); rule >= 0 {
			move := pipeline.Move{Action: spec.ActionScale, WorkersBefore: workers, WorkersAfter: workers + []int64{1, -1, 0}[rule]}
			if mark == 'r' {
				move.Action = spec.ActionRestart
			}

			round.fired, round.moves, workers = []int{rule}, []pipeline.Move{move}, move.WorkersAfter
		}

		round.Workers, round.TargetClosed = workers, mark == '='
		e.rounds = append(e.rounds, round)
	}

	return e
}

// every returns a script with a reversal after each gap.
func every(gaps ...int) string {
	text := "+-"
	for _, gap := range gaps {
		text += strings.Repeat(".", gap-2) + "+-"
	}

	return text
}

func TestWhichCyclesAreOscillations(t *testing.T) {
	for name, test := range map[string]struct{ is, isNot cycle }{
		"fast":                 {cycle{length: 8}, cycle{length: 8.1}},
		"fast and exact":       {cycle{length: 12, exact: true}, cycle{length: 13, exact: true}},
		"exact, with no queue": {cycle{length: 59, exact: true, idle: true}, cycle{length: 60, exact: true, idle: true}},
		"idle must be exact":   {cycle{length: 20, exact: true, idle: true}, cycle{length: 20, idle: true}},
		"busy":                 {cycle{length: 99, busy: 0.4}, cycle{length: 99, busy: 0.39}},
		"late":                 {cycle{length: 99, late: 0.5}, cycle{length: 99, late: 0.49}},
		"restarts":             {cycle{length: 99, disrupts: true}, cycle{length: 99}},
		"stale":                {cycle{length: 99, stale: []string{"pipeline.queue"}}, cycle{length: 99}},
		"wide":                 {cycle{length: 9999, swing: swing{5, 15, 10}}, cycle{length: 9999, swing: swing{5, 14, 10}}},
		"wide, at a low load":  {cycle{length: 9999, swing: swing{1, 6, 1}}, cycle{length: 9999, swing: swing{1, 5, 1}}},
	} {
		if !test.is.isOscillation() || test.isNot.isOscillation() {
			t.Errorf("%s: only the first of %+v and %+v is an oscillation", name, test.is, test.isNot)
		}
	}
}

func TestWhichRunsCallForAnExperiment(t *testing.T) {
	for text, want := range map[string]bool{
		every(120, 120): true,
		every(120, 121): false,
		every(5):        false,
		"r..r":          true,
		"r..+-":         false,
		"+-..+-..+-":    true,
		"+-..+-=.+-":    false,
	} {
		if got := len(script(t, text).suspects(longestGap)) > 0; got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

func TestWhichExperimentsHaveACycle(t *testing.T) {
	for _, test := range []struct {
		text   string
		period int // 0 for no cycle
		exact  bool
		rules  []int
	}{
		{every(10, 10, 10), 0, false, nil},
		{every(10, 10, 10, 10), 10, true, []int{0, 1}},
		{every(10, 9, 13, 10), 11, false, []int{0, 1}},
		{every(4, 6, 9, 9), 0, false, nil}, // backing off
		{every(4, 6, 8, 9), 7, false, []int{0, 1}},
		{every(4, 6, 9, 8), 8, false, []int{0, 1}},
		{every(4, 6, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9), 0, false, nil},
		{every(4, 6, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9), 9, true, []int{0, 1}}, // it never stops
		{"r.r.r.+-.r.r", 2, false, []int{0, 1, 2}},                                 // scaling in a third of the repetitions
		{"r.r.r.+-.r.r.r", 2, false, []int{2}},
	} {
		e := script(t, test.text)

		got := e.cycleOf(e.rounds)
		if got == nil {
			got = new(cycle)
		}

		if got.period != test.period || got.exact != test.exact || !slices.Equal(got.rules, test.rules) {
			t.Errorf("%s: got %+v", test.text, got)
		}
	}
}

func TestWhichReadingsAreStale(t *testing.T) {
	for _, test := range []struct {
		reused, outdated int // of 6 actions
		want             bool
	}{{4, 2, true}, {3, 2, false}, {4, 1, false}} {
		rounds := script(t, "+-+-+-").rounds

		for i := range test.reused {
			rounds[i].reused = 1 << spec.FieldQueue
		}

		for i := range test.outdated {
			rounds[i].outdated = 1 << spec.FieldQueue
		}

		if got := staleFields(rounds); slices.Equal(got, []string{"pipeline.queue"}) != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestWhichCluesAreNamed(t *testing.T) {
	for _, test := range []struct {
		bad, other, mostOther float64
		want                  bool
	}{
		{0.9, 0.75, mostOtherShareOfState, true}, {0.89, 0, mostOtherShareOfState, false}, {1, 0.76, mostOtherShareOfState, false},
		{0.9, 0.2, mostOtherShareOfThreshold, true}, {1, 0.21, mostOtherShareOfThreshold, false},
	} {
		if got := best([]Clue{{BadShare: test.bad, OtherShare: test.other}}, test.mostOther); len(got) > 0 != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}

	for good, want := range map[int]bool{10: true, 9: false} {
		observed := make([]observation, 100)
		for i := range observed {
			observed[i] = observation{value: controller.Int(int64(i)), bad: i >= good}
		}

		if got := thresholdClues(controller.Field{}, observed); len(got) > 0 != want {
			t.Errorf("with %d good rounds of 100, %d thresholds are tried", good, len(got))
		}
	}
}

func scoreOf(severity int, actions, exceeded, workerRounds int64) score {
	totals := pipeline.Totals{Actions: actions, ExceededRounds: exceeded}

	return score{pipelines: 2, severity: severity, Sum: bench.Sum{Totals: totals, WorkerRounds: workerRounds}}
}

func TestHarm(t *testing.T) {
	s := scoreOf(0, 1, 10, 20_000)
	if s.Totals.Restarts = 100; s.harm() != 1+20+400+1000 {
		t.Errorf("got %g", s.harm())
	}
}

func TestWhichRemediesHelp(t *testing.T) {
	before := scoreOf(2, 700, 100, 2000) // a harm of 1,000

	for name, test := range map[string]struct{ does, doesNot score }{
		"no pipeline settles":       {scoreOf(2, 650, 100, 2000), scoreOf(2, 651, 100, 2000)},
		"some settle":               {scoreOf(1, 700, 100, 2000), scoreOf(1, 701, 100, 2000)},
		"all settle":                {scoreOf(0, 700, 100, 2000), scoreOf(0, 701, 100, 2000)},
		"fewer settle":              {scoreOf(2, 0, 0, 0), scoreOf(3, 0, 0, 0)},
		"later":                     {scoreOf(0, 0, 107, 2000), scoreOf(0, 0, 108, 2000)},
		"later with more workers":   {scoreOf(0, 0, 100, 2001), scoreOf(0, 0, 101, 2001)},
		"more workers":              {scoreOf(0, 0, 100, 3000), scoreOf(0, 0, 100, 3001)},
		"more workers, in vain":     {scoreOf(2, 0, 100, 2100), scoreOf(2, 0, 100, 2101)},
		"more workers, but on time": {scoreOf(0, 0, 99, 9000), scoreOf(1, 0, 99, 9000)},
	} {
		if objection(before, test.does, false) != "" || objection(before, test.doesNot, false) == "" {
			t.Errorf("%s: only the first of %+v and %+v helps", name, test.does, test.doesNot)
		}
	}

	if before.lacking = 2000; objection(before, scoreOf(0, 0, 100, 6000), false) != "" {
		t.Error("the workers that a stuck pipeline lacks count as added")
	}
}

func TestOnlyAStuckPipelineLacksWorkersThatNoRuleAimsAt(t *testing.T) {
	doc, sum := &spec.Pipeline{Spec: spec.PipelineSpec{Workers: 30}}, bench.Sum{Rounds: 10, WorkerRounds: 100}
	findings := []finding{{doc: doc, sum: sum}, {doc: doc, sum: sum}}
	findings[0].verdict, findings[1].verdict = Stuck, Oscillates
	found := survey{ruleset: script(t, "").ruleset, findings: findings}

	if got := found.score().lacking; got != 200 {
		t.Errorf("%d worker-rounds are lacking, want 200", got)
	}
}

func TestRemediesRank(t *testing.T) {
	ranked := []Remedy{
		{Helps: true, HarmAvoided: 0.311, AddedTelemetry: 0.1},
		{Helps: true, HarmAvoided: 0.3},
		{Helps: true, HarmAvoided: 0.309, AddedTelemetry: 0.1},
		{Helps: true, HarmAvoided: 0.7, Relapses: true},
		{Helps: true, HarmAvoided: 0.8, severity: 1},
		{HarmAvoided: 0.9},
	}

	for i, remedy := range ranked[1:] {
		if compareRemedies(ranked[i], remedy) >= 0 {
			t.Errorf("%+v does not come before %+v", ranked[i], remedy)
		}
	}
}

func TestWilsonInterval(t *testing.T) {
	// 10 of 100 is the textbook's 5.52% to 17.44%. None of 100 is about the rule of three.
	for share, want := range map[float64]ShareRange{0.1: {0.0552, 0.1744}, 0: {0, 0.037}} {
		if got := wilsonInterval(share, 100); math.Abs(got.Low-want.Low)+math.Abs(got.High-want.High) > 1e-9 {
			t.Errorf("%g: got %+v", share, got)
		}
	}
}
