package autoscaler_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A recordedRun is one of the real KEDA's. See testdata/keda/README.md.
type recordedRun struct {
	Name  string
	Setup struct {
		Start              time.Time
		StepSeconds, Steps int
		Replicas           int64
	}
	Spec  map[string]json.RawMessage
	Pause *struct {
		Annotation, Value string
		From, To          int
	}
	Inputs     []string
	Changes    [][2]float64
	NeverReady bool
}

func readRecording(t *testing.T, name string, into any) {
	t.Helper()

	text, err := os.ReadFile("testdata/keda/" + name)
	must(t, err)
	must(t, yaml.Unmarshal(text, into))
}

func TestTheRulesetFollowsRecordedKEDA(t *testing.T) {
	var recording struct{ Runs []recordedRun }

	if readRecording(t, "runs.yaml", &recording); len(recording.Runs) == 0 {
		t.Fatal("there are no runs")
	}

	for _, r := range recording.Runs {
		t.Run(r.Name, func(t *testing.T) {
			if r.NeverReady {
				expectRefusal(t, r.manifest(), "KEDA never makes the object ready")

				return
			}

			a := parse(t, r.manifest())
			r.compare(t, a, r.replay(t, a))

			if traps := strings.Join(a.Traps(time.Second), "\n"); r.Pause != nil && !strings.Contains(traps, r.Pause.Annotation+"=") {
				t.Errorf("no trap names the pause:\n%s", traps)
			}
		})
	}
}

func (r *recordedRun) manifest() string {
	var lines []string
	for key, value := range r.Spec {
		lines = append(lines, key+": "+string(value))
	}

	if r.Pause == nil {
		return scaledObject(lines...)
	}

	return annotated(scaledObject(lines...), r.Pause.Annotation, r.Pause.Value)
}

func (r *recordedRun) step() time.Duration { return time.Duration(r.Setup.StepSeconds) * time.Second }

// firstPoll returns when KEDA first polled. A run without queries has only the object's creation, and any change at that poll.
func (r *recordedRun) firstPoll() time.Time {
	if len(r.Inputs) == 0 && len(r.Changes) > 0 && r.Changes[0][0] < r.step().Seconds()/2 {
		return r.Setup.Start.Add(time.Duration(r.Changes[0][0] * float64(time.Second)))
	}

	return r.Setup.Start
}

// replay returns the ruleset's replicas after each step.
func (r *recordedRun) replay(t *testing.T, a *autoscaler.Autoscaler) []int64 {
	t.Helper()

	doc := replay{replicas: r.Setup.Replicas, values: times(r.Setup.Steps, 0), sync: r.step()}.document()
	s := &doc.Spec.Simulation
	options := autoscaler.Options{SyncPeriod: r.step(), Start: r.firstPoll(), Length: time.Duration(r.Setup.Steps) * r.step()}

	for i, input := range r.Inputs {
		trace := traceOf(t, input)
		options.MissingFails = options.MissingFails || strings.Contains(input, "error") // no run has empty results too

		if i == 0 {
			s.Load.Trace = &trace
		} else {
			s.Signals = append(s.Signals, trace)
		}
	}

	ruleset, err := autoscaler.Translate(a, options).Ruleset.Compile()
	must(t, err)

	if a.Behavior == nil {
		ruleset, err = ruleset.With(controller.Setting{Name: "downWindow", Value: controller.Int(40)}) // the controller's flag
		must(t, err)
	}

	replicas, _ := run(t, doc, ruleset)

	return replicas
}

// traceOf reads runs such as "30 x6, empty x4".
func traceOf(t *testing.T, runs string) (trace spec.Trace) {
	t.Helper()

	for run := range strings.SplitSeq(runs, ", ") {
		var (
			answer string
			count  int
		)

		_, err := fmt.Sscanf(run, "%s x%d", &answer, &count)
		must(t, err)

		value, err := strconv.ParseFloat(answer, 64)
		if from := int64(len(trace.Values)); err != nil {
			trace.Missing = append(trace.Missing, spec.Span{From: from, To: from + int64(count) - 1})
		}

		trace.Values = append(trace.Values, times(count, 1000*value)...)
	}

	return trace
}

// recorded returns, for each step, the counts that the real replicas had in it. The last is that at its end.
func (r *recordedRun) recorded() [][]int64 {
	steps, changes, last := make([][]int64, r.Setup.Steps), r.Changes, r.Setup.Replicas

	for step := range steps {
		for ; len(changes) > 0 && changes[0][0] <= (float64(step)+0.5)*r.step().Seconds(); changes = changes[1:] {
			last = int64(changes[0][1])
			steps[step] = append(steps[step], last)
		}

		steps[step] = append(steps[step], last)
	}

	return steps
}

// compare applies the recordings' tolerance. The ruleset runs without a pause, so the steps of one, and of a cooldown after it, are left out.
func (r *recordedRun) compare(t *testing.T, a *autoscaler.Autoscaler, modelled []int64) {
	t.Helper()

	recorded, pollsInStep := r.recorded(), a.KEDA.PollingInterval%r.step() == 0

	for step := 1; step < len(recorded); step++ {
		if r.Pause != nil && step >= r.Pause.From && step <= r.Pause.To+int(a.KEDA.Cooldown/r.step()) {
			continue
		}

		from, to := step-1, min(step+2, len(recorded))
		got, want := modelled[step], recorded[step][len(recorded[step])-1]

		if !slices.Contains(modelled[from:to], want) || !slices.Contains(slices.Concat(recorded[from:to]...), got) ||
			pollsInStep && (got == 0) != (want == 0) {
			t.Errorf("step %d: got %d replicas; KEDA had %d. Around it, got %v; KEDA had %v", step, got, want, modelled[from:to], recorded[from:to])
		}
	}
}

func TestCronTriggersFollowRecordedCalendars(t *testing.T) {
	var calendars []struct {
		Name        string
		Metadata    json.RawMessage
		Refused     bool
		From, Until time.Time
		Switches    []time.Time
	}

	if readRecording(t, "calendars.yaml", &calendars); len(calendars) == 0 {
		t.Fatal("there are no calendars")
	}

	for _, c := range calendars {
		t.Run(c.Name, func(t *testing.T) {
			manifest := scaledObject("cooldownPeriod: 0", "triggers: [{type: cron, metadata: "+string(c.Metadata)+"}]")
			if c.Refused {
				expectRefusal(t, manifest, "spec.triggers[0].metadata: ")

				return
			}

			if got := switches(t, manifest, c.From, c.Until); !slices.EqualFunc(got, c.Switches, time.Time.Equal) {
				t.Errorf("it switches at\n%v; KEDA did at\n%v", got, c.Switches)
			}
		})
	}
}

// switches returns the minutes in which a manifest's workload leaves zero or goes back to it.
func switches(t *testing.T, manifest string, from, until time.Time) (at []time.Time) {
	t.Helper()

	ruleset := compile(t, manifest, autoscaler.Options{SyncPeriod: time.Minute, Start: from, Length: until.Sub(from)})
	replicas, _ := run(t, replay{values: times(int(until.Sub(from).Minutes()), 0), sync: time.Minute}.document(), ruleset)

	for minute, count := range replicas {
		if wasOn := len(at)%2 == 1; wasOn != (count > 0) {
			at = append(at, from.Add(time.Duration(minute)*time.Minute))
		}
	}

	return at
}
