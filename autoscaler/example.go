package autoscaler

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/spec"
)

const (
	exampleStartup = 30 * time.Second
	// exampleBusy is the share of a pod's capacity that it uses at its target.
	exampleBusy = 0.7
	// otherMetricsBelow is how many times below their targets the metrics beside the load stay.
	otherMetricsBelow = 4
	// mostPerRound is a document's limit on arrivals, on perWorker and on a trace's values.
	mostPerRound = 1e9
)

// example returns pipelines to try the ruleset on, and a description of them. Their load
// is made up: one day that keeps the autoscaler within its range, but for one burst.
func (t *Translation) example() (set spec.PipelineSet, description string, err error) {
	a, sync := t.a, t.options.syncPeriod()
	replicas := max(1, a.Min, (a.Min+a.Max)/2*4/5)

	if a.OnlyCron() {
		replicas = max(1, a.Min, a.KEDA.Crons[0].Replicas*2/3)
	} else if a.Partitions() > 0 {
		replicas = max(1, min(replicas, a.Partitions()/2))
	}

	rounds := int64(24 * time.Hour / sync)
	burst := spec.Burst{Window: spec.Window{From: rounds / 3, To: rounds/3 + int64(10*time.Minute/sync)}, Percent: 200}

	p := spec.DefaultPipelineSpec()
	p.Ruleset, p.Workers, p.LatencyLimit = t.Ruleset.Metadata.Name, replicas, spec.Duration(time.Minute)
	p.Simulation = spec.Simulation{
		Rounds: rounds, RoundLength: spec.Duration(sync), Startup: spec.Duration(exampleStartup),
		Initial: spec.Initial{Workers: &replicas}, Latency: spec.WaitLatency,
		Load: spec.LoadShape{Wave: &spec.Wave{Percent: 50, Peak: rounds / 2}, Bursts: []spec.Burst{burst}, NoisePercent: 5},
	}

	perReplica := t.examplePerReplica(replicas)
	amounts := []float64{math.Ceil(perReplica * float64(replicas)), math.Ceil(perReplica / exampleBusy)}
	p.Simulation.Arrivals, p.Simulation.PerWorker = int64(amounts[0]), int64(amounts[1])

	description = fmt.Sprintf("a day of demand for about %d replicas, which swings by half and doubles for 10 minutes; "+
		"pods start in %v s, are %.0f%% busy at their target",
		replicas, exampleStartup.Seconds(), 100*exampleBusy)

	if a.QueueIndex() < 0 {
		p.Simulation.QueueLimit, p.Simulation.CurrentArrivals = new(int64), true
		description += ", and drop what they cannot serve"
	} else {
		description = fmt.Sprintf("a day of about %d items per %v s, which swings by half and doubles for 10 minutes; "+
			"pods start in %v s, and each clears %d items per %[2]v s",
			p.Simulation.Arrivals, sync.Seconds(), exampleStartup.Seconds(), p.Simulation.PerWorker)
	}

	// The other metrics ask for less than the load does even at its lowest.
	for i, input := range t.Inputs {
		if input.Signal > 0 {
			amounts = append(amounts, math.Floor(t.atTarget(i, replicas)*float64(replicas)/otherMetricsBelow))
			p.Simulation.Signals = append(p.Simulation.Signals, spec.Trace{Values: amounts[len(amounts)-1:]})
		}
	}

	if len(p.Simulation.Signals) > 0 {
		description += "; the other metrics stay low"
	}

	for _, amount := range amounts {
		if amount > mostPerRound {
			return set, "", a.Blame(fmt.Errorf("a load that suits its targets would pass a pipeline's limit of %.0f per round", mostPerRound))
		}
	}

	set.Header = spec.Header{APIVersion: spec.APIVersion, Kind: spec.KindPipelineSet, Metadata: spec.Metadata{Name: p.Ruleset}}
	set.Spec = spec.PipelineSetSpec{Count: 10, Template: spec.Template{Spec: p}}

	return set, description, nil
}

// examplePerReplica returns the arrivals in a round that one replica is meant to carry.
func (t *Translation) examplePerReplica(replicas int64) float64 {
	queue := t.a.QueueIndex()
	if queue < 0 {
		return t.atTarget(0, replicas)
	}

	for i, input := range t.Inputs {
		if input.Field == spec.FieldArrivals {
			return t.atTarget(i, replicas) * t.options.syncPeriod().Seconds()
		}
	}

	// Nothing says how fast a pod works, so it clears its share of the backlog in one round.
	return t.atTarget(queue, replicas) * exampleBusy
}

// atTarget returns one replica's part of a metric that is at its target, in the unit of its field.
func (t *Translation) atTarget(metric int, replicas int64) float64 {
	m, scale := &t.a.Metrics[metric], t.Inputs[metric].Scale

	switch m.TargetType {
	case Utilization:
		return max(1, t.a.request(m)*m.Target/100*scale)
	case Value:
		return t.aim(m, 1) * scale / float64(replicas)
	default:
		return t.aim(m, replicas) * scale
	}
}

// aim returns a metric's target. Under a formula, that is about what brings the formula to its own, shared by so many replicas.
func (t *Translation) aim(m *Metric, replicas int64) float64 {
	a := t.a
	if a.HasTarget(m) || a.OnlyCron() {
		return a.TargetOf(m)
	}

	total := a.TargetOf(m) * float64(replicas)

	totals := slices.Repeat([][]float64{{total / otherMetricsBelow}}, len(a.Metrics))
	totals[a.LoadIndex()] = []float64{total}

	return a.TargetOf(m) * total / cmp.Or(a.FormulaValues(totals)[0], total)
}
