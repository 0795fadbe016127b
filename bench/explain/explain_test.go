package explain_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// Worlds, as the keys of a simulation. Four workers clear 160 items a round.
const (
	reference = "rounds: 80, maintenance: [{from: 10, to: 59}]"
	light     = "rounds: 200"
	between   = "rounds: 400, arrivals: 180"
	noisy     = "rounds: 400, arrivals: 170, load: {noisePercent: 20}"
	hang      = "rounds: 200, incidents: [{kind: hang, at: 50}]"
	lowWave   = "rounds: 2880, load: {wave: {percent: 60}, noisePercent: 10}"
	highWave  = "rounds: 2880, arrivals: 160, load: {wave: {percent: 60, peak: 700}}"
	bursts    = "rounds: 400, load: {bursts: [{from: 5, to: 9, every: 10, percent: 250}]}"
	closure   = "rounds: 300, maintenance: [{from: 37, to: 171}]"
	upgrade   = "rounds: 200, initial: {version: 2}, migration: {failPercent: 100}"
	warm      = "initial: {workers: 2, queue: 0, latency: 0s}"
	mishaps   = "rounds: 900, incidents: [{kind: hang, at: 20, every: 60}, {kind: lostWorkers, at: 7, every: 11}, {kind: crash, at: 3, every: 90}]"
)

// studyOf returns the study of one pipeline in a world, under a built-in ruleset, one of testdata, or one in extra.
func studyOf(t testing.TB, ruleset, world string, extra ...spec.Ruleset) *bench.Study {
	t.Helper()

	document := fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: p}, spec: {ruleset: five, simulation: {%s}}}", world)

	docs, err := spec.Load(strings.NewReader(document), "-", "testdata/rulesets.yaml")
	if err != nil {
		t.Fatal(err)
	}

	docs.Rulesets = append(extra, docs.Rulesets...)

	study, err := bench.NewStudy(docs, bench.Options{Rulesets: []string{ruleset}})
	if err != nil {
		t.Fatal(err)
	}

	return study
}

func explained(t testing.TB, study *bench.Study) *explain.Explanation {
	t.Helper()

	explanation, err := explain.Explain(t.Context(), study, nil)
	if err != nil {
		t.Fatal(err)
	}

	return explanation
}

// parsedFix returns the fix as a user would read it back from its file.
func parsedFix(t *testing.T, explanation *explain.Explanation) *spec.Documents {
	t.Helper()

	text, err := explanation.Fixes("")
	if err != nil {
		t.Fatal(err)
	}

	docs, err := spec.Parse("fix", text)
	if err != nil {
		t.Fatalf("%v\n%s\n%s", err, explanation.Results[0].Summary, text)
	}

	return docs
}

// writtenFix returns the ruleset of that file.
func writtenFix(t *testing.T, explanation *explain.Explanation) spec.Ruleset {
	t.Helper()

	docs := parsedFix(t, explanation)

	return docs.Rulesets[0]
}

func TestFaultyRulesets(t *testing.T) {
	const target = "target.state"

	for _, test := range []struct {
		ruleset, world      string
		verdict             explain.Verdict
		period              int // 0 where it is not worked out by hand
		rules, unread, says string
		remedy              string // the kind that makes it settle, if one must
	}{
		{"five", reference, explain.Oscillates, 3, "add-worker restart-when-stubborn", target, "No rule reads target.state", "guard"},
		{"five-backoff", closure, explain.Oscillates, 48, "add-worker restart-when-stubborn", target, "", "slow guard"},
		{"patient", reference, explain.Oscillates, 12, "up kick", target, "", "guard"},
		{"parks", reference, explain.Oscillates, 1, "staff park", "", `hold while target.state == "maintenance"`, "guard"},
		{"no-gap", between, explain.Oscillates, 2, "up down", "", "between 4 and 5 workers", "cooldown"},
		{"no-gap", between + ", maintenance: [{from: 0, to: 19}]", explain.Oscillates, 2, "up down", "", "", "backoff"},
		{"no-gap", noisy, explain.Oscillates, 0, "up down", "", "about every", "cooldown"},
		{"no-gap", highWave, explain.Oscillates, 0, "up down", "", "", "cooldown"},
		{"fight", between + ", initial: {queue: 9000}", explain.Oscillates, 1, "burst cap", "", "in every round", ""},
		{"stale", "rounds: 400, arrivals: 230", explain.Oscillates, 0, "up down", "", "old reading of pipeline.latency", "cooldown"},
		{"staler", "rounds: 400, arrivals: 190", explain.Oscillates, 0, "up down", "", "old reading of pipeline.latency", "cooldown"},
		{"impatient", reference, explain.Oscillates, 1, "kick", "", "kick fires again", ""},
		{"two-masters", light, explain.Oscillates, 1, "staff thrift", "", "A slow cycle remains", "cooldown"},
		{"metronome", light, explain.Oscillates, 20, "up down", "", "between 4 and 8 workers", "cooldown"},
		{"bang-bang", light, explain.Oscillates, 2, "swing", "", "undoes its own work", ""},
		{"timer", light, explain.Oscillates, 25, "recycle", "", "", ""},
		{"jumpy", noisy, explain.Oscillates, 0, "up down", "", "", "cooldown"},
		{"retries", upgrade, explain.Oscillates, 5, "undo upgrade", "", "only slows the cycle", ""},
		{"reckless", upgrade, explain.Stuck, 0, "", "", "caught in a migration", "new rule"},
		{"never-starts", reference, explain.Stuck, 0, "", "pipeline.status", "no rule starts it", "new rule + cooldown"},
		{"never-staffs", light, explain.Stuck, 0, "", "pipeline.workers", "no workers", "new rule"},
		{"fixed", hang, explain.Stuck, 0, "", "pipeline.processed", "no rule restarts it", "new rule"},
		{"fixed", between, explain.Stuck, 0, "", "pipeline.latency", "its queue does not shrink", "new rule"},
		{"fixed", between + ", queueLimit: 0", explain.Stuck, 0, "", "pipeline.dropped", "keeps dropping items", ""},
		{"fixed", hang + ", queueLimit: 0, startup: 10m", explain.Stuck, 0, "", "pipeline.processed", "no rule restarts it", "new rule"},
		{"tide", "rounds: 500", explain.Oscillates, 400, "up down", "", "between 3 and 30 workers, where the load needs 2", ""},
		{"by-queue", "rounds: 600, arrivals: 400, roundLength: 15s, startup: 1m, latency: wait", explain.Oscillates, 0, "up down", "", "between 1 and 100 workers", ""},
		{"long-windows", "rounds: 100, roundLength: 5s, " + warm, explain.Oscillates, 0, "up down", "", "between 1 and 100 workers", ""},
		{"timed-cooldown", "rounds: 600, " + warm, explain.Oscillates, 51, "up down", "", "between 1 and 30 workers", ""},
		{"office-hours", "rounds: 1440, " + warm, explain.Settles, 0, "", "", "between 0 and 20 workers even under a steady load, but this counts as a schedule", ""},
		{"hasty", between + ", startup: 10m, metricDelay: 5m", explain.Oscillates, 0, "up down", "", "would settle if workers started at once", ""},
		{"busy", light, explain.Settles, 0, "", "", "an action of staff changes nothing", ""},
		{"divides", light, explain.Unknown, 0, "", "", "division by zero", ""},
		{"five", "rounds: 25, maintenance: [{from: 10, to: 59}]", explain.Unknown, 0, "", "", "give it more rounds", ""},
	} {
		t.Run(test.ruleset, func(t *testing.T) {
			if testing.Short() && test.ruleset != "five" {
				t.Skip("each case runs and prices a dozen remedies")
			}

			explanation := explained(t, studyOf(t, test.ruleset, test.world))
			got := explanation.Results[0]
			t.Log(got.Summary)

			if got.Verdict != test.verdict || strings.Join(got.Rules, " ") != test.rules || !strings.Contains(got.Summary, test.says) {
				t.Fatalf("want %s between %q, saying %q", test.verdict, test.rules, test.says)
			}

			if test.period != 0 && got.Period != test.period || strings.Join(got.UnreadFields, " ") != test.unread {
				t.Errorf("period is %d with %q unread, want %d and %q", got.Period, got.UnreadFields, test.period, test.unread)
			}

			if err := explanation.Page().WriteHTML(new(strings.Builder)); err != nil {
				t.Error(err)
			}

			if test.remedy != "" {
				checkFix(t, studyOf(t, test.ruleset, test.world, writtenFix(t, explanation)), got.Remedies[0], test.remedy)
			}
		})
	}
}

// checkFix holds the study of one pipeline under a written fix to what its remedy promised.
func checkFix(t *testing.T, fixed *bench.Study, promised explain.Remedy, kind string) {
	t.Helper()

	if after := explained(t, fixed).Results[0]; after.Verdict != explain.Settles || promised.Kind != kind {
		t.Errorf("after a %s, where a %s should do: %s", promised.Kind, kind, after.Summary)
	}

	got := totalsOf(t, fixed)
	if float64(got.Actions) != promised.Actions || float64(got.Restarts) != promised.Restarts || float64(got.ExceededRounds) != promised.ExceededRounds {
		t.Errorf("the fix gives %+v, but promised %+v", got, promised)
	}
}

func totalsOf(t *testing.T, study *bench.Study) pipeline.Totals {
	t.Helper()

	comparison, err := bench.Compare(t.Context(), study, nil)
	if err != nil {
		t.Fatal(err)
	}

	return comparison.Results[0].Totals
}

func TestTheRuleForAHangRestartsOnceAndNotAfterMaintenance(t *testing.T) {
	const world = "rounds: 300, maintenance: [{from: 10, to: 59}], incidents: [{kind: hang, at: 200}]"

	fix := writtenFix(t, explained(t, studyOf(t, "fixed", world)))
	if got := totalsOf(t, studyOf(t, "fixed", world, fix)); got.Restarts != 1 {
		t.Errorf("%d restarts for one hang", got.Restarts)
	}
}

func TestAWideSwingOscillatesAndNoHarmfulFixIsWritten(t *testing.T) {
	for _, file := range []string{"testdata/wide-swing.yaml", "testdata/harmful-fix.yaml"} {
		docs, err := spec.Load(nil, file)
		if err != nil {
			t.Fatal(err)
		}

		study, err := bench.NewStudy(docs, bench.Options{})
		if err != nil {
			t.Fatal(err)
		}

		explanation := explained(t, study)
		if got := explanation.Results[0]; got.Verdict != explain.Oscillates || !strings.Contains(got.Summary, "between 1 and 100 workers") {
			t.Errorf("%s: %s", file, got.Summary)
		}

		if !explanation.Results[0].Remedies[0].Helps {
			continue
		}

		fixed, err := study.Trials[0].Under(writtenFix(t, explanation))
		if err != nil {
			t.Fatal(err)
		}

		both, err := bench.Compare(t.Context(), &bench.Study{Trials: append(study.Trials, fixed), Labels: study.Labels}, nil)
		if err != nil {
			t.Fatal(err)
		}

		if before, after := both.Results[0], both.Results[1]; after.WorkerRounds > before.WorkerRounds || after.Totals.ExceededRounds > before.Totals.ExceededRounds {
			t.Errorf("%s: the fix turns %+v into %+v", file, before, after)
		}
	}
}

func TestASuspendedPipelineIsNotStuck(t *testing.T) {
	docs, err := spec.Parse("paused", []byte("{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: p}, spec: {ruleset: six, suspend: true}}"))
	if err != nil {
		t.Fatal(err)
	}

	study, err := bench.NewStudy(docs, bench.Options{})
	if err != nil {
		t.Fatal(err)
	}

	if got := explained(t, study).Results[0]; got.Verdict != explain.Unknown || !strings.Contains(got.Summary, "suspended") {
		t.Error(got.Summary)
	}
}

func TestSoundRulesetsRaiseNoAlarm(t *testing.T) {
	for ruleset, worlds := range map[string][]string{
		"six":          {reference, lowWave, hang, mishaps, "rounds: 40, maintenance: [{from: 10, to: 59}]"},
		"five":         {lowWave, mishaps},
		"gap":          {between, noisy, lowWave, highWave, bursts},
		"tracker":      {highWave, bursts, "rounds: 900, roundLength: 1s, startup: 15m", "rounds: 300, metricDelay: 3m, incidents: [{kind: metricOutage, at: 290, rounds: 9000}]"},
		"hasty":        {between},
		"sustained":    {"rounds: 100, roundLength: 1s, arrivals: 1000, perWorker: 200, initial: {workers: 0, queue: 0, latency: 0s}"},
		"office-hours": {"rounds: 5760, roundLength: 15s, " + warm, "rounds: 4000, load: {wave: {percent: 80, peak: 780}}, " + warm},
		"follower":     {"rounds: 200, signals: [{values: [4, 40], step: 2}]"},
		"waits":        {highWave, "rounds: 1440, arrivals: 270, load: {noisePercent: 10}"},
		"stabilised":   {"rounds: 1440, arrivals: 144, load: {noisePercent: 10}"},
	} {
		for _, world := range worlds {
			got := explained(t, studyOf(t, ruleset, world)).Results[0]
			if got.Verdict != explain.Settles || len(got.UnreadFields)+len(got.Remedies) > 0 {
				t.Errorf("in {%s}: %s", world, got.Summary)
			}
		}
	}
}

func TestTheFixOfFiveReadsTheTargetWhateverItsRulesAreCalled(t *testing.T) {
	text, err := json.Marshal(spec.BuiltinRulesets()[0])
	if err != nil {
		t.Fatal(err)
	}

	renamed := strings.NewReplacer("five", "mine", "stubborn", "x", "add-worker", "more", "patience", "y").Replace(string(text))

	docs, err := spec.Parse("renamed", []byte(renamed))
	if err != nil {
		t.Fatal(err)
	}

	explanation := explained(t, studyOf(t, "mine", reference, docs.Rulesets...))
	if got := explanation.Results[0].UnreadFields; !slices.Equal(got, []string{"target.state"}) {
		t.Errorf("unread fields are %v, want target.state alone", got)
	}

	fix := writtenFix(t, explanation)

	for _, rule := range docs.Rulesets[0].Spec.Rules {
		if !slices.ContainsFunc(fix.Spec.Rules, func(r controller.Rule) bool { return reflect.DeepEqual(r, rule) }) {
			t.Errorf("the fix lost or changed rule %s", rule.Name)
		}
	}

	if got := totalsOf(t, studyOf(t, "mine", reference, fix)); got.Restarts != 0 || got.Actions > 10 || got.Reads != 240+80 {
		t.Errorf("the fix gives %+v; want no restart, at most 10 actions and 80 more reads", got)
	}

	if best := explanation.Results[0].Remedies[0]; best.AddedReads != 80 || best.AddedSeries != 3 || best.AddedBytes <= 0 || best.AddedBytesError == nil {
		t.Errorf("the fix is priced at %+v; want 80 reads, 3 series and some bytes", best)
	}
}

func TestUnusedKnowledge(t *testing.T) {
	calm := explained(t, studyOf(t, "six", reference)).Results[0]
	if !slices.Equal(calm.IdleRules, []string{"restart-when-stubborn"}) || !slices.Equal(calm.IdleReads, []string{"pipeline.status", "pipeline.workers"}) {
		t.Errorf("with only maintenance, %v and %v are idle", calm.IdleRules, calm.IdleReads)
	}

	rough := explained(t, studyOf(t, "six", mishaps)).Results[0]
	if !slices.Contains(rough.IdleRules, "hold-in-maintenance") || !slices.Equal(rough.IdleReads, []string{"target.state"}) {
		t.Errorf("with all but maintenance, %v and %v are idle", rough.IdleRules, rough.IdleReads)
	}
}

func TestALargeStudyIsSampledAndSaysSo(t *testing.T) {
	if testing.Short() {
		t.Skip("it spends the whole budget")
	}

	study, err := bench.NewStudy(nil, bench.Options{Rulesets: []string{"six"}, Pipelines: 1_000_000, Rounds: 1_000_000})
	if err != nil {
		t.Fatal(err)
	}

	explanation := explained(t, study)
	if got := explanation.Results[0]; got.Verdict != explain.Settles || got.Pipelines != 1_000_000 || got.Examined > 100 || got.UnsettledShare.High < 0.03 {
		t.Errorf("examined %d of %d: %s", got.Examined, got.Pipelines, got.Summary)
	}

	notes := strings.Join(explanation.Page().Notes, " ")
	if !strings.Contains(notes, "of the 1,000,000 pipelines") || !strings.Contains(notes, "was examined, 20,160 rounds (14 days)") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestExplainStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	if _, err := explain.Explain(ctx, studyOf(t, "five", reference), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got error %v", err)
	}
}

// BenchmarkExplain explains the three built-in rulesets over the default set.
func BenchmarkExplain(b *testing.B) {
	study, err := bench.NewStudy(nil, bench.Options{})
	if err != nil {
		b.Fatal(err)
	}

	for b.Loop() {
		explained(b, study)
	}
}
