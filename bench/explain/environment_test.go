package explain_test

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/fleet/spec"
)

type verdicts = map[explain.Verdict]int

// members returns a set in the environment e. Each member gets 80 items a round, unless the world says otherwise, and a worker clears 40.
func members(name string, count int, keys, world string) string {
	return fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: %s}, "+
		"spec: {count: %d, template: {spec: {environment: e, %s, simulation: {rounds: 300, %s}}}}}", name, count, keys, world)
}

func environmentOf(t testing.TB, limits string, sets ...string) *spec.Documents {
	t.Helper()

	environment := fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: e}, spec: {%s}}", limits)

	docs, err := spec.Load(strings.NewReader(strings.Join(append(sets, environment), "\n---\n")),
		"-", "testdata/rulesets.yaml", "testdata/neighbours.yaml", "../../examples/database/seven.yaml")
	if err != nil {
		t.Fatal(err)
	}

	return docs
}

func ownStudy(t testing.TB, docs *spec.Documents) *bench.Study {
	t.Helper()

	study, err := bench.NewStudy(docs, bench.Options{})
	if err != nil {
		t.Fatal(err)
	}

	return study
}

// withFix returns the documents with those of the written fix in the place of their own.
func withFix(t *testing.T, docs spec.Documents, explanation *explain.Explanation) *spec.Documents {
	t.Helper()

	fix := parsedFix(t, explanation)

	docs.Rulesets = append(fix.Rulesets, docs.Rulesets...)
	if len(fix.Environments) > 0 {
		docs.Environments = fix.Environments
	}

	return &docs
}

func compared(t *testing.T, docs *spec.Documents) []bench.Assessment {
	t.Helper()

	comparison, err := bench.Compare(t.Context(), ownStudy(t, docs), nil)
	if err != nil {
		t.Fatal(err)
	}

	return comparison.Results
}

// unrecovered returns the number of members that compare finds not to recover, alone or not.
func unrecovered(t *testing.T, docs *spec.Documents) (members int) {
	t.Helper()

	for _, assessment := range compared(t, docs) {
		for _, e := range assessment.Environments {
			members += e.Unrecovered
		}
	}

	return members
}

func TestEnvironments(t *testing.T) {
	const (
		database = "capacity: 1200, connections: 45" // a tenth of examples/database
		closed   = "maintenance: [{from: 10, to: 59}]"
		atTarget = "target.load target.connections"
		atQuota  = "pipeline.pending environment.freeWorkers"
		running  = "initial: {workers: 4, queue: 0, latency: 0s}"
		triples  = "load: {bursts: [{from: 100, to: 299, percent: 300}]}"
	)

	greedy := members("z", 3, "ruleset: greedy", "initial: {workers: 20}")

	for _, test := range []struct {
		name, limits string
		// The result checked is that of the first set's ruleset.
		sets         []string
		verdicts     verdicts
		unread, says string
		remedy       string // a kind that must help. Then the fix must leave no member late.
	}{
		{
			"collapse", database, []string{members("a", 10, "ruleset: six", closed)},
			verdicts{explain.Collapses: 10}, atTarget, "set workerQuota to 45", "guard",
		},
		{"seventh rule", database, []string{members("a", 10, "ruleset: seven", closed)}, verdicts{explain.Settles: 10}, "", "", ""},
		{"quota", database + ", workerQuota: 45", []string{members("a", 10, "ruleset: six", closed)}, verdicts{explain.Settles: 10}, "", "", ""},
		{
			"collapse with little room", "capacity: 330, connections: 8", []string{members("a", 4, "ruleset: six", closed)},
			verdicts{explain.Collapses: 4}, atTarget, "", "higher limits",
		},
		{
			"dragged down", database, []string{members("a", 1, "ruleset: seven", closed), members("b", 9, "ruleset: greedy", closed)},
			verdicts{explain.Collapses: 1}, "target.connections", "under greedy hold 180 workers where their load keeps 18 busy", "quota",
		},
		{
			"starved of workers", "workerQuota: 60", []string{members("a", 2, "ruleset: polite", ""), greedy},
			verdicts{explain.Starved: 2}, atQuota, "Of the quota of 60, a-0 holds 0,", "new rule in greedy",
		},
		{
			"starved without asking", "workerQuota: 60", []string{members("a", 2, "ruleset: shy", ""), greedy},
			verdicts{explain.Starved: 2}, "", "under greedy hold 60 workers where their load keeps 6 busy", "higher limits",
		},
		{
			"starved only by the load at the end", "workerQuota: 64", []string{members("a", 1, "ruleset: follows", running+", "+triples), greedy},
			verdicts{explain.Starved: 1}, atQuota, "a-0 holds 4, and its load keeps 6 busy. That is how the run ends", "higher limits",
		},
		{
			"undersized only for the load at the end", "workerQuota: 5", []string{members("a", 1, "ruleset: follows", running+", "+triples)},
			verdicts{explain.Undersized: 1}, "", "the load keeps 6 workers busy, and its workerQuota is 5", "higher limits",
		},
		{
			"starved beside one that is never served", "workerQuota: 60", []string{
				members("a", 1, "ruleset: polite", ""), members("b", 1, "ruleset: still, suspend: true", "arrivals: 8000, queueLimit: 0"), greedy,
			},
			verdicts{explain.Starved: 1}, atQuota, "under greedy hold 60 workers", "",
		},
		{
			"oscillates for want of connections", "capacity: 581, connections: 12", []string{
				members("b", 2, "ruleset: six", "startup: 2m, metricDelay: 2m"), members("a", 2, "ruleset: five-backoff, feeds: b", ""),
			},
			verdicts{explain.Oscillates: 2}, "", "It would settle if environment e had no limits", "higher limits",
		},
		{
			"starves others", "workerQuota: 60", []string{greedy, members("a", 2, "ruleset: polite", "")},
			verdicts{explain.Settles: 3}, "", "2 other members stay behind", "",
		},
		{
			"starved by its own kind", "workerQuota: 9", []string{
				members("a", 2, "ruleset: polite", running), members("b", 1, "ruleset: polite", ""),
			},
			verdicts{explain.Starved: 1, explain.Settles: 2}, atQuota, "The best remedy is: give back an idle worker", "new rule",
		},
		{
			"crowded out", "capacity: 400", []string{
				members("a", 1, "ruleset: polite", ""), members("b", 3, "ruleset: greedy", "initial: {queue: 500000}"),
			},
			verdicts{explain.Starved: 1}, "target.load", "is crowded out at the target", "",
		},
		{
			"small quota", "workerQuota: 15", []string{members("a", 10, "ruleset: polite", "")},
			verdicts{explain.Undersized: 10}, "", "the load keeps 20 workers busy, and its workerQuota is 15", "higher limits",
		},
		{
			"small target", "capacity: 700", []string{members("a", 10, "ruleset: seven", "")},
			verdicts{explain.Undersized: 10}, "", "800 items arrive per round, and its capacity is 700", "higher limits",
		},
		{
			"few connections", "capacity: 1000, connections: 10", []string{members("a", 10, "ruleset: seven", "")},
			verdicts{explain.Undersized: 10}, "", "with so many connections its target accepts 500", "higher limits",
		},
		{
			"each stage loads the target", "capacity: 150", []string{
				members("a", 1, "ruleset: seven, feeds: b", ""), members("b", 1, "ruleset: seven", "arrivals: 0"),
			},
			verdicts{explain.Undersized: 1, explain.Settles: 1}, "", "160 items arrive per round, and its capacity is 150", "higher limits",
		},
		{
			"stuck by itself at a full quota", "workerQuota: 64", []string{
				members("a", 1, "ruleset: still", running+", incidents: [{kind: hang, at: 50}]"), greedy,
			},
			verdicts{explain.Stuck: 1}, "pipeline.processed", "hangs, and no rule restarts it", "new rule",
		},
		{
			"stuck on what it is fed", "", []string{
				members("b", 1, "ruleset: still", "arrivals: 0, initial: {workers: 1}"), members("a", 1, "ruleset: greedy, feeds: b", ""),
			},
			verdicts{explain.Stuck: 1}, "pipeline.latency", "its queue does not shrink", "new rule",
		},
		{
			"follows a cycle upstream", "", []string{
				members("b", 1, "ruleset: follows", "arrivals: 0, "+running), members("a", 1, "ruleset: bang-bang, feeds: b", ""),
			},
			verdicts{explain.Oscillates: 1}, "", "follows what it is fed", "",
		},
		{
			"stalled by a neighbour", "", []string{members("a", 2, "ruleset: six", ""), members("b", 1, "ruleset: divides", "")},
			verdicts{explain.Unknown: 2}, "", `pipeline "b-0" is stalled in round`, "",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			if testing.Short() && test.name != "collapse" {
				t.Skip("one search for remedies is enough to find a race")
			}

			docs := environmentOf(t, test.limits, test.sets...)

			study := ownStudy(t, docs)
			study.Trials = slices.DeleteFunc(study.Trials, func(trial *bench.Trial) bool {
				return !strings.Contains(test.sets[0], "ruleset: "+trial.Name()+",")
			})

			explanation := explained(t, study)
			got := explanation.Results[0]
			t.Log(got.Summary)

			if !maps.Equal(got.Verdicts, test.verdicts) || !strings.Contains(got.Summary, test.says) {
				t.Fatalf("got %v; want %v, saying %q", got.Verdicts, test.verdicts, test.says)
			}

			if unread := strings.Join(got.UnreadFields, " "); unread != test.unread {
				t.Errorf("the unread fields are %q, want %q", unread, test.unread)
			}

			if verdict, err := explain.JudgeTrial(t.Context(), study.Trials[0]); verdict != got.Verdict || err != nil {
				t.Errorf("JudgeTrial gives %s, %v", verdict, err)
			}

			if test.remedy == "" {
				return
			}

			if !slices.ContainsFunc(got.Remedies, func(r explain.Remedy) bool { return r.Kind == test.remedy && r.Helps }) {
				t.Fatalf("no %s helps", test.remedy)
			}

			if before, after := unrecovered(t, docs), unrecovered(t, withFix(t, *docs, explanation)); before == 0 || after > 0 {
				t.Errorf("%d members end late, and %d with the fix", before, after)
			}
		})
	}
}

// A member with no workers would recover by asking for its four, but those are the ones that its neighbour needs later.
func TestNoFixTakesFromANeighbour(t *testing.T) {
	docs := environmentOf(t, "workerQuota: 5",
		members("a", 1, "ruleset: still", "arrivals: 40"),
		members("b", 1, "ruleset: polite", "initial: {queue: 0, latency: 0s}"))

	explanation := explained(t, ownStudy(t, docs))
	got := explanation.Results[0]

	if got.Verdict != explain.Stuck || len(got.Remedies) == 0 || got.Remedies[0].Helps || got.Remedies[0].Unsettled > 0 {
		t.Fatalf("want a remedy that makes it settle, and is refused; got %s\n%+v", got.Summary, got.Remedies)
	}

	if fix, err := explanation.Fixes(""); err == nil {
		t.Errorf("a fix was written:\n%s", fix)
	}
}

func resultOf(explanation *explain.Explanation, ruleset string) explain.Result {
	return explanation.Results[slices.IndexFunc(explanation.Results, func(r explain.Result) bool { return r.Ruleset == ruleset })]
}

func TestTheRulesetThatHoardsGetsTheRemedy(t *testing.T) {
	docs := environmentOf(t, "workerQuota: 60",
		members("a", 3, "ruleset: polite", ""), members("z", 3, "ruleset: greedy", "initial: {workers: 20}"))
	explanation := explained(t, ownStudy(t, docs))

	if fix, err := explanation.Fixes(""); err != nil || strings.Count(string(fix), "kind:") != 1 || !strings.Contains(string(fix), "name: greedy") {
		t.Errorf("want only greedy in the fix; got %v\n%s", err, fix)
	}

	if subject := explanation.Page().Subject; strings.Contains(subject, "3 pipelines") {
		t.Errorf("the heading of six pipelines is %q", subject)
	}

	// The cost of each remedy is that of all six members.
	for _, remedy := range resultOf(explanation, "polite").Remedies {
		if remedy.Kind != "higher limits" {
			continue
		}

		docs.Environments = remedy.Environments

		var hours float64
		for _, assessment := range compared(t, docs) {
			hours += assessment.Environments[0].WorkerHours
		}

		if got := 6 * remedy.WorkerHours; math.Abs(got-hours) > 0.01 {
			t.Errorf("higher limits cost %v worker-hours, and compare gives %v", got, hours)
		}

		return
	}

	t.Error("higher limits were not tried")
}

func TestNoFixChangesANeighbourThatAlsoRunsElsewhere(t *testing.T) {
	docs := environmentOf(t, "workerQuota: 60", members("a", 3, "ruleset: polite", ""), members("z", 3, "ruleset: greedy", "initial: {workers: 20}"),
		"{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: lone}, spec: {ruleset: greedy, simulation: {rounds: 300}}}")

	remedies := resultOf(explained(t, ownStudy(t, docs)), "polite").Remedies
	if len(remedies) == 0 {
		t.Fatal("no remedy was tried")
	}

	for _, remedy := range remedies {
		if strings.Contains(remedy.Kind, "greedy") {
			t.Errorf("it offers %q, which was not run on the lone pipeline", remedy.Description)
		}
	}
}

func TestHigherLimitsAreAMarginAboveTheLeast(t *testing.T) {
	docs := environmentOf(t, "workerQuota: 5, capacity: 80000",
		members("a", 10, "ruleset: follows", "initial: {workers: 2, queue: 0, latency: 0s}, arrivals: 79"))

	best := explained(t, ownStudy(t, docs)).Results[0].Remedies[0]
	if !best.Helps || len(best.Environments) != 1 {
		t.Fatalf("got %+v", best)
	}

	// Each of the ten asks for 2 workers, and falls behind with fewer.
	if limits := best.Environments[0].Spec; *limits.WorkerQuota < 22 || *limits.WorkerQuota > 25 || limits.Capacity != 80000 {
		t.Errorf("got %q; want a quota a tenth to a quarter above 20, and no more", best.Description)
	}
}

func TestOneFixIsWrittenForAnEnvironment(t *testing.T) {
	const hangs = "initial: {workers: 4, queue: 0, latency: 0s}, incidents: [{kind: hang, at: 50}]"

	docs := environmentOf(t, "workerQuota: 64", members("a", 1, "ruleset: still", hangs), members("b", 1, "ruleset: polite", hangs))
	explanation := explained(t, ownStudy(t, docs))

	text, err := explanation.Fixes("")
	if err != nil || strings.Count(string(text), "kind: Ruleset") != 1 {
		t.Errorf("%v\n%s", err, text)
	}

	if answer := strings.Join(explanation.Page().Answer, "\n"); strings.Count(answer, "--write-fix leaves it out") != 1 {
		t.Errorf("the answer does not say which is left out:\n%s", answer)
	}
}

func TestAnEnvironmentWithNoLimitsChangesNoFinding(t *testing.T) {
	for ruleset, world := range map[string]string{
		"five": "maintenance: [{from: 10, to: 59}]", "no-gap": "arrivals: 180", "stale": "arrivals: 230",
		"fixed": "incidents: [{kind: hang, at: 50}]", "hasty": "arrivals: 180, startup: 10m, metricDelay: 5m", "tide": "", "six": "",
	} {
		t.Run(ruleset, func(t *testing.T) {
			if testing.Short() && ruleset != "five" {
				t.Skip("each case runs and prices a dozen remedies twice")
			}

			docs := environmentOf(t, "", members("a", 2, "ruleset: "+ruleset, world))
			together := explained(t, ownStudy(t, docs)).Results[0]

			docs.Sets[0].Spec.Template.Spec.Environment = ""
			lone := explained(t, ownStudy(t, docs)).Results[0]

			findings := func(r explain.Result) []any {
				found := []any{r.Verdicts, r.Period, r.Rules, r.Clues, r.IdleRules, r.IdleReads, r.RemediesTried}
				for _, remedy := range r.Remedies {
					found = append(found, remedy.Description, remedy.Helps, remedy.HarmAvoided, remedy.Relapses)
				}

				return found
			}

			if got, want := findings(together), findings(lone); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %v\nwant %v", got, want)
			}
		})
	}
}

func TestJudgeRefusesAMember(t *testing.T) {
	trial := ownStudy(t, environmentOf(t, "workerQuota: 0", members("a", 1, "ruleset: six", ""))).Trials[0]

	if got := explain.Judge(t.Context(), trial.Pipeline(0), trial.Compiled()); got != explain.Unknown {
		t.Errorf("a member was judged as if it were lone: %s", got)
	}
}

// BenchmarkCollapse explains examples/database at larger sizes, with its limits grown to match.
func BenchmarkCollapse(b *testing.B) {
	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprint("members=", size), func(b *testing.B) {
			docs := environmentOf(b, fmt.Sprintf("capacity: %d, connections: %d", 120*size, 9*size/2),
				members("a", size, "ruleset: six", "maintenance: [{from: 10, to: 59}]"))
			docs.Sets[0].Spec.Template.Spec.Simulation.Rounds = 600

			for b.Loop() {
				explained(b, ownStudy(b, docs))
			}
		})
	}
}
