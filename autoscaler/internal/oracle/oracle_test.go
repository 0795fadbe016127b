package oracle

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/kubetest"
)

const (
	recordingFile = "testdata/recorded.txt"
	recordedSeed  = 1
)

var (
	update = flag.Bool("update", false, "record the real controller's answers")
	seed   = flag.Uint64("seed", recordedSeed, "the seed of the random scenarios that the real controller runs")
)

// A recording has the replicas after each sync, by scenario. A random scenario's may end early.
type recording map[string][]int64

func TestRealCluster(t *testing.T) {
	// Without that plugin, each HPA can have a namespace that was never created.
	cluster := kubetest.Start(t, "test", featureGates, "--disable-admission-plugins=NamespaceLifecycle")
	scenarios := append(directed(), random(*seed)...)

	t.Run("the controller decides as the rulesets do", func(t *testing.T) {
		var manifests []string
		for _, s := range scenarios {
			manifests = append(manifests, s.manifest())
		}

		cluster.Apply(t, strings.Join(manifests, "---\n"), "--server-side")

		recorded := record(t, cluster.Kubectl(t, "get", "--raw=/apis/autoscaling/v2/horizontalpodautoscalers"), scenarios)
		compare(t, scenarios, recorded)

		if *update && *seed == recordedSeed {
			text := "# The replicas after each sync, from kube-controller-manager of " + kubetest.Output(t, kubetest.Tool(t, "kube-controller-manager", "--version"))
			for _, s := range scenarios {
				text += s.name + " " + strings.Trim(fmt.Sprint(recorded[s.name]), "[]") + "\n"
			}

			must(t, os.WriteFile(recordingFile, []byte(text), 0o644))
		}
	})

	t.Run("the API server takes edited manifests as they were meant", func(t *testing.T) { testEdits(t, cluster, scenarios) })
}

func TestRulesetsDecideAsTheRecordedController(t *testing.T) {
	compare(t, append(directed(), random(recordedSeed)...), readRecording(t))
}

func TestTheRecordingCatchesAWrongModel(t *testing.T) {
	recorded := readRecording(t)

	for mistake, alter := range map[string]func(*scenario){
		"pods are ready at once":   func(s *scenario) { s.startup = 0 },
		"a failure counts as zero": func(s *scenario) { s.series[0].values = replace(s.series[0].values, failed, 0) },
		"Min is Max":               func(s *scenario) { s.spec = strings.ReplaceAll(s.spec, "selectPolicy: Min", "selectPolicy: Max") },
		"a period is longer":       func(s *scenario) { s.spec = strings.ReplaceAll(s.spec, "periodSeconds: 5}", "periodSeconds: 7}") },
		"a tolerance is less":      func(s *scenario) { s.spec = strings.ReplaceAll(s.spec, "tolerance: 300m", "tolerance: 200m") },
	} {
		var compiler autoscaler.Compiler

		if !slices.ContainsFunc(random(recordedSeed), func(s scenario) bool {
			alter(&s)

			return !slices.Equal(replay(t, &compiler, &s)[:len(recorded[s.name])], recorded[s.name])
		}) {
			t.Errorf("no scenario notices if %s", mistake)
		}
	}
}

func replace(values []int64, old, with int64) []int64 {
	for i := range values {
		if values[i] == old {
			values[i] = with
		}
	}

	return values
}

// record runs the controller until it has done every directed scenario, and enough of the random ones, on time.
func record(t *testing.T, hpas string, scenarios []scenario) recording {
	recorded, last := recording{}, map[string]*workload{}

	for run := 1; ; run++ {
		workloads := map[string]*workload{}

		for i := range scenarios {
			switch s := &scenarios[i]; {
			case len(recorded[s.name]) == s.syncs(), s.want == nil && randomSyncsIn(recorded) >= enoughSyncs:
			case last[s.name] != nil && last[s.name].awaitsRestart():
				workloads[s.name] = last[s.name].afterRestart()
			default:
				workloads[s.name] = newWorkload(s)
			}
		}

		if len(workloads) == 0 {
			return recorded
		} else if run > 10 {
			t.Fatalf("after 10 runs, %d scenarios still had a sync that ended more than %s late", len(workloads), margin)
		}

		t.Logf("run %d of the controller has %d scenarios", run, len(workloads))
		runController(t, hpas, workloads)

		for name, w := range workloads {
			if last[name] = w; len(w.seen) > len(recorded[name]) {
				recorded[name] = w.seen
			}
		}
	}
}

func randomSyncsIn(recorded recording) (syncs int) {
	for name, replicas := range recorded {
		if strings.HasPrefix(name, "random") {
			syncs += len(replicas)
		}
	}

	return syncs
}

func readRecording(t *testing.T) recording {
	text, err := os.ReadFile(recordingFile)
	must(t, err)

	recorded := recording{}

	for _, line := range slices.Collect(strings.Lines(string(text)))[1:] {
		words := strings.Fields(line)

		for _, word := range words[1:] {
			replicas, err := strconv.ParseInt(word, 10, 64)
			must(t, err)

			recorded[words[0]] = append(recorded[words[0]], replicas)
		}
	}

	return recorded
}

func compare(t *testing.T, scenarios []scenario, recorded recording) {
	var (
		compiler autoscaler.Compiler
		changes  int
	)

	for _, s := range scenarios {
		actual := recorded[s.name]
		if s.want != nil && !slices.Equal(actual, s.want) {
			t.Errorf("%s: the controller gave %v, want %v", s.name, actual, s.want)
		}

		if model := replay(t, &compiler, &s)[:len(actual)]; !slices.Equal(model, actual) {
			t.Errorf("%s: the ruleset gave\n%v and the controller\n%v\nfrom %d replicas, with a start-up of %d syncs, under %v and\n%s",
				s.name, model, actual, s.replicas, s.startup, s.series, s.manifest())
		}

		if s.want == nil {
			changes += len(slices.Compact(append([]int64{s.replicas}, actual...))) - 1
		}
	}

	syncs := randomSyncsIn(recorded)
	if t.Logf("compared %d random syncs, of which %d changed the replicas", syncs, changes); syncs < enoughSyncs || changes < syncs/5 {
		t.Errorf("want %d syncs or more, with a change in every fifth", enoughSyncs)
	}
}

func parse(t *testing.T, manifest string) []*autoscaler.Autoscaler {
	t.Helper()

	manifests, err := autoscaler.Load(strings.NewReader(manifest), "-")
	must(t, err)

	if len(manifests.Refused) > 0 {
		t.Fatalf("%v in\n%s", manifests.Refused, manifest)
	}

	return manifests.Autoscalers
}

func translate(t *testing.T, compiler *autoscaler.Compiler, s *scenario) *controller.Ruleset {
	a := parse(t, s.manifest())[0]
	a.Workload.Containers = []autoscaler.Container{
		{Name: "app", Requests: autoscaler.Resources{CPU: appMillicores / 1000.0, Memory: appKiB << 10}},
		{Name: "sidecar", Requests: autoscaler.Resources{CPU: sidecarMillicores / 1000.0, Memory: sidecarKiB << 10}},
	}

	ruleset, err := compiler.Compile(autoscaler.Translate(a, autoscaler.Options{SyncPeriod: syncPeriod}))
	must(t, err)

	var settings []controller.Setting

	if a.Behavior == nil || a.Behavior.Down.Window == autoscaler.DefaultDownWindow {
		settings = append(settings, controller.Setting{Name: "downWindow", Value: controller.Int(int64(downWindow / time.Second))})
	}

	if s.surge > 0 {
		settings = append(settings, controller.Setting{Name: "surgePods", Value: controller.Int(s.surge)})
	}

	ruleset, err = ruleset.With(settings...)
	must(t, err)

	return ruleset
}

// replay returns the replicas after each sync of the scenario's ruleset, in an ordinary pipeline.
func replay(t *testing.T, compiler *autoscaler.Compiler, s *scenario) (replicas []int64) {
	traces := make([]spec.Trace, len(s.series))

	for i, series := range s.series {
		for at, value := range series.values {
			if traces[i].Values = append(traces[i].Values, float64(max(0, value))); value < 0 {
				traces[i].Missing = append(traces[i].Missing, spec.Span{From: int64(at), To: int64(at)})
			}
		}
	}

	doc := &spec.Pipeline{Spec: spec.DefaultPipelineSpec()}
	doc.Spec.Simulation = spec.Simulation{
		RoundLength: spec.Duration(syncPeriod), Startup: spec.Duration(time.Duration(s.startup) * syncPeriod),
		Initial: spec.Initial{Workers: &s.replicas}, Arrivals: 1, PerWorker: 1, QueueLimit: new(int64),
		Load: spec.LoadShape{Trace: &traces[0]}, CurrentArrivals: true, Signals: traces[1:],
	}

	ruleset := translate(t, compiler, s)
	p := pipeline.New(doc, ruleset)

	for sync := range s.syncs() {
		if sync > 0 && sync == s.restartAt {
			saved := p.Save()
			saved.Controller = controller.Snapshot{}
			p = pipeline.Resume(doc, ruleset, saved)
		}

		must(t, p.Step(&pipeline.Outcome{}))
		replicas = append(replicas, p.Workers())
	}

	return replicas
}

func must(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}
