package autoscaler_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// The HPA that is timed: CPU at 70% of 500 millicores, the default behavior, and pods that start in two syncs.
const (
	timedMin, timedMax        = 2, 60
	timedTarget, timedRequest = 70, 500
	timedStartup, timedWindow = 2, 20
)

func timedReplay(days int) replay {
	const syncsPerDay = 5760

	random, values := rand.New(rand.NewPCG(1, 1)), make([]float64, days*syncsPerDay)
	for i := range values {
		// Eighths of a core are exact both as doubles and as millicores.
		values[i] = math.Round(8*(8+5*math.Sin(2*math.Pi*float64(i)/syncsPerDay))*(0.85+0.3*random.Float64())) / 8
	}

	manifest := hpa("minReplicas: 2", "maxReplicas: 60", "behavior: {}",
		"metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]")

	return replay{manifest: manifest + "---\n" + deployment, replicas: 20, values: values, startup: timedStartup * autoscaler.DefaultSyncPeriod}
}

// A tally is what both loops count.
type tally struct{ replicaSyncs, changes int64 }

// byHand is the timed HPA as a plain Go loop.
func byHand(millicores []float64, replicas int64) (sum tally) {
	var (
		starting [timedStartup]int64 // by the sync that added them
		// highs is the scale-down window: proposals in falling order, each with its sync.
		highs       [32]struct{ sync, replicas int64 }
		first, next uint
	)

	ready := replicas
	highs[0].replicas, next = replicas, 1

	for i, usage := range millicores {
		sync := int64(i)
		ready += starting[i%timedStartup]
		starting[i%timedStartup] = 0
		proposal := proposeByHand(int64(usage), replicas, ready)

		for first < next && highs[(next-1)%32].replicas <= proposal {
			next--
		}

		highs[next%32].sync, highs[next%32].replicas = sync, proposal
		next++

		for highs[first%32].sync <= sync-timedWindow {
			first++
		}

		desired := min(max(replicas, proposal), highs[first%32].replicas, max(replicas+4, 2*replicas))
		if desired = min(max(desired, timedMin), timedMax); desired > replicas {
			starting[i%timedStartup] = desired - replicas
		} else if desired < replicas {
			ready = min(ready, desired)
			starting[(i+1)%timedStartup] = desired - ready
		}

		if desired != replicas {
			sum.changes++
		}

		replicas = desired
		sum.replicaSyncs += replicas
	}

	return sum
}

func proposeByHand(usage, replicas, ready int64) int64 {
	ratio, pods := float64(100*usage/(ready*timedRequest))/timedTarget, ready

	if ratio > 1 && replicas > ready {
		ratio, pods = max(1, float64(100*usage/(replicas*timedRequest))/timedTarget), replicas
	}

	if ratio >= 1-autoscaler.DefaultTolerance && ratio <= 1+autoscaler.DefaultTolerance {
		return replicas
	}

	return int64(math.Ceil(ratio * float64(pods)))
}

func byRuleset(t testing.TB, doc *spec.Pipeline, ruleset *controller.Ruleset) tally {
	var outcome pipeline.Outcome

	p := pipeline.New(doc, ruleset)
	for !p.Done() {
		if err := p.Step(&outcome); err != nil {
			t.Fatal(err)
		}
	}

	return tally{p.Period().WorkerRounds, p.Totals().WorkerChanges}
}

func TestTheHandWrittenLoopDoesTheSameWork(t *testing.T) {
	r := timedReplay(2)
	doc := r.document()

	got, want := byRuleset(t, doc, compile(t, r.manifest, autoscaler.Options{})), byHand(doc.Spec.Simulation.Load.Trace.Values, r.replicas)
	if got != want || got.changes < 50 {
		t.Errorf("the ruleset gave %+v and the loop %+v; want the same, with 50 changes or more", got, want)
	}
}

// BenchmarkSync times a translated HPA in a pipeline over 30 days, in turn with the same HPA written in Go.
func BenchmarkSync(b *testing.B) {
	r := timedReplay(30)
	doc, ruleset := r.document(), compile(b, r.manifest, autoscaler.Options{})

	var inRuleset, inLoop time.Duration

	for b.Loop() {
		start := time.Now()
		got := byRuleset(b, doc, ruleset)
		between := time.Now()
		want := byHand(doc.Spec.Simulation.Load.Trace.Values, r.replicas)
		inRuleset, inLoop = inRuleset+between.Sub(start), inLoop+time.Since(between)

		if got != want {
			b.Fatalf("the ruleset gave %+v and the loop %+v", got, want)
		}
	}

	syncs := float64(b.N * len(r.values))
	b.ReportMetric(float64(inRuleset)/syncs, "ns/sync")
	b.ReportMetric(float64(inLoop)/syncs, "ns/hand-written-sync")
	b.ReportMetric(float64(inRuleset)/float64(inLoop), "times")
}
