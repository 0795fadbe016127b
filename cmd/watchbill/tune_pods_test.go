package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/internal/podtest"
	"github.com/watchbill/watchbill/internal/promtest"
)

var (
	firstPodSeed = flag.Uint64("seed", 0, "the first workload to tune on pods (default 501 in the test, and 1 in the benchmark)")
	podWorkloads = flag.Int("workloads", 0, "how many workloads to tune on pods (default 3 in the test, and 100 in the benchmark)")
)

func TestTuneKeepsItsPromiseOnPods(t *testing.T) {
	promtest.Prometheus(t)
	t.Parallel()

	tally := tallyOf(tuneOnPods(t, cmp.Or(*firstPodSeed, 501), cmp.Or(*podWorkloads, 3), 0.01)[0])
	if !tally.keepsPromise() {
		t.Errorf("want 95%% of the written settings within the limit, none over twice it, and a median saving of 25%%; got %s", tally)
	}
}

// BenchmarkTuneOnPods needs -v to show its line for each workload, and -timeout 0.
func BenchmarkTuneOnPods(b *testing.B) {
	limits := []float64{0.01, 0.001}

	for b.Loop() {
		for i, trials := range tuneOnPods(b, cmp.Or(*firstPodSeed, 1), cmp.Or(*podWorkloads, 100), limits...) {
			tally, at := tallyOf(trials), fmt.Sprintf("@%g%%", 100*limits[i])
			b.Logf("limit %g%%: %s", 100*limits[i], tally)
			b.ReportMetric(float64(tally.written), "written"+at)
			b.ReportMetric(float64(len(trials)-tally.written), "refused"+at)
			b.ReportMetric(100*tally.keptShare(), "%kept"+at)
			b.ReportMetric(tally.worst, "worst/limit"+at)
			b.ReportMetric(100*tally.saving, "%saved"+at)
			b.ReportMetric(100*tally.promisedSaving, "%promised"+at)
			b.ReportMetric(100*tally.replayError, "%replay-error")
		}
	}
}

func TestThePromiseOnPodsCanBeBroken(t *testing.T) {
	// Each trial's limit is 1%, and today's setting takes 100 replica-hours.
	trials := func(count int, short, hours float64) []podTrial {
		return slices.Repeat([]podTrial{{
			limit: 0.01, today: podtest.Outcome{ReplicaHours: 100}, tuned: podtest.Outcome{ShortShare: short, ReplicaHours: hours},
		}}, count)
	}
	refused := slices.Repeat([]podTrial{{limit: 0.01, refusals: []string{"untrusted"}}}, 20)

	for name, test := range map[string]struct {
		trials []podTrial
		keeps  bool
	}{
		"one in 20 is over the limit": {slices.Concat(trials(19, 0.01, 75), trials(1, 0.02, 75)), true},
		"two in 20 are":               {slices.Concat(trials(18, 0.01, 75), trials(2, 0.011, 75)), false},
		"one is over twice the limit": {slices.Concat(trials(99, 0, 50), trials(1, 0.021, 50)), false},
		"the saving is small":         {trials(20, 0, 76), false},
		"most are refused":            {slices.Concat(trials(19, 0, 50), refused), false},
		"a refusal keeps no limit":    {slices.Concat(trials(20, 0, 50), trials(2, 0.011, 50), refused), false},
	} {
		if tally := tallyOf(test.trials); tally.keepsPromise() != test.keeps {
			t.Errorf("%s: keeps the promise is %t, with %s", name, !test.keeps, tally)
		}
	}
}

// podAdvice is what a user reads in tune's JSON.
type podAdvice struct {
	Current, Best podtest.Outcome
	Fidelity      struct{ Error float64 }
	Gaps          []struct{ ID string }
}

// A podTrial is tune's advice for one workload, and what came of it in the later days.
type podTrial struct {
	limit        float64
	advice       podAdvice
	refusals     []string // why no file was written; empty if one was
	today, tuned podtest.Outcome
}

func savingOver(before, after podtest.Outcome) float64 {
	return 1 - after.ReplicaHours/before.ReplicaHours
}

func (t podTrial) String() string {
	common := fmt.Sprintf("limit %g%%: replay off by %.1f%%, today short %.3f%%",
		100*t.limit, 100*t.advice.Fidelity.Error, 100*t.today.ShortShare)
	if len(t.refusals) > 0 {
		return common + ", refused: " + strings.Join(t.refusals, ", ")
	}

	return fmt.Sprintf("%s, tuned short %.3f%% (promised %.3f%%), saved %.1f%% (promised %.1f%%)", common,
		100*t.tuned.ShortShare, 100*t.advice.Best.ShortShare,
		100*savingOver(t.today, t.tuned), 100*savingOver(t.advice.Current, t.advice.Best))
}

// tuneOnPods returns, for each limit, a trial of each workload.
func tuneOnPods(tb testing.TB, firstSeed uint64, count int, limits ...float64) [][]podTrial {
	trials := make([][]podTrial, len(limits))
	check := func(err error) {
		tb.Helper()

		if err != nil {
			tb.Fatal(err)
		}
	}

	for seed := firstSeed; seed < firstSeed+uint64(count); seed++ {
		w, dir := podtest.Random(seed), tb.TempDir()

		_, err := w.Record(dir)
		check(err)

		today, err := w.PlayLater(w.Manifests())
		check(err)

		server := promtest.StartOn(tb, dir, "")

		for i, limit := range limits {
			trial, err := tuneWorkload(tb, w, server.URL, limit)
			if err != nil {
				tb.Fatalf("seed %d: %v", seed, err)
			}

			trial.today = today
			trials[i] = append(trials[i], trial)
			tb.Logf("seed %d, %s", seed, trial)
		}

		server.Stop()
		check(errors.Join(os.RemoveAll(dir), os.RemoveAll(server.DataDir))) // A hundred histories would take gigabytes.
	}

	return trials
}

// tuneWorkload runs tune as a user would, and plays the later days under what it wrote.
func tuneWorkload(tb testing.TB, w podtest.Workload, url string, limit float64) (podTrial, error) {
	trial, dir := podTrial{limit: limit}, tb.TempDir()
	given, tuned := filepath.Join(dir, "today.yaml"), filepath.Join(dir, "tuned.yaml")

	if err := os.WriteFile(given, []byte(w.Manifests()), 0o600); err != nil {
		return trial, err
	}

	var stderr strings.Builder

	command := exec.CommandContext(tb.Context(), "watchbill", "tune", "-f", given, "--prometheus", url,
		"--end", w.End().Format(time.RFC3339), "--last", "7d",
		"--max-short", fmt.Sprintf("%g%%", 100*limit), "--write", tuned, "-o", "json")
	command.Stderr = &stderr

	// A server's failure exits with 1 as a refusal does, but prints no result.
	stdout, exit := command.Output()
	if err := json.Unmarshal(stdout, &trial.advice); err != nil {
		return trial, fmt.Errorf("read tune's result: %w: %s", errors.Join(exit, err), &stderr)
	}

	written, err := os.ReadFile(tuned)

	switch code := command.ProcessState.ExitCode(); {
	case code == 0 && err == nil:
		trial.tuned, err = w.PlayLater(string(written))

		return trial, err
	case code == 1 && errors.Is(err, fs.ErrNotExist):
		for _, gap := range trial.advice.Gaps {
			trial.refusals = append(trial.refusals, gap.ID)
		}

		if len(trial.refusals) == 0 {
			trial.refusals = []string{"no setting within the limit"}
		}

		return trial, nil
	default:
		return trial, fmt.Errorf("tune exited with %d and wrote %d bytes: %s", code, len(written), &stderr)
	}
}

// A podTally sums up the trials of one limit.
type podTally struct {
	written, kept          int
	refusals               map[string]int
	worst                  float64 // time short, over the limit
	short, promisedShort   float64 // medians of the written settings
	saving, promisedSaving float64 // medians, with a refusal as 0
	replayError            float64 // median
	worstReplayError       float64
}

func tallyOf(trials []podTrial) podTally {
	tally := podTally{refusals: map[string]int{}}

	var short, promisedShort, saving, promisedSaving, replayError []float64

	for _, t := range trials {
		replayError = append(replayError, t.advice.Fidelity.Error)

		for _, reason := range t.refusals {
			tally.refusals[reason]++
		}

		if len(t.refusals) > 0 {
			saving, promisedSaving = append(saving, 0), append(promisedSaving, 0)

			continue
		}

		tally.written++
		tally.worst = max(tally.worst, t.tuned.ShortShare/t.limit)
		short, promisedShort = append(short, t.tuned.ShortShare), append(promisedShort, t.advice.Best.ShortShare)
		saving = append(saving, savingOver(t.today, t.tuned))
		promisedSaving = append(promisedSaving, savingOver(t.advice.Current, t.advice.Best))

		if t.tuned.ShortShare <= t.limit {
			tally.kept++
		}
	}

	tally.short, tally.promisedShort = medianOf(short), medianOf(promisedShort)
	tally.saving, tally.promisedSaving = medianOf(saving), medianOf(promisedSaving)
	tally.replayError, tally.worstReplayError = medianOf(replayError), slices.Max(replayError)

	return tally
}

func medianOf(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}

	slices.Sort(values)

	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (t podTally) keptShare() float64 { return float64(t.kept) / float64(max(1, t.written)) }

// keepsPromise is the promise for a limit of 1%.
func (t podTally) keepsPromise() bool {
	return t.keptShare() >= 0.95 && t.worst <= 2 && t.saving >= 0.25
}

func (t podTally) String() string {
	return fmt.Sprintf("%d written, of which %d kept the limit and the worst was at %.2f times it; refusals %v; "+
		"median time short %.3f%% (promised %.3f%%); median saving %.1f%% (promised %.1f%%); "+
		"replay off by a median of %.1f%% and at most %.1f%%",
		t.written, t.kept, t.worst, t.refusals, 100*t.short, 100*t.promisedShort, 100*t.saving, 100*t.promisedSaving,
		100*t.replayError, 100*t.worstReplayError)
}
