package bench

import (
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A Stage is what one ruleset's pipelines of one Pipeline or set did in a chain of feeds.
type Stage struct {
	Name      string `json:"name"`
	Feeds     string `json:"feeds,omitempty"`
	Pipelines int    `json:"pipelines"`
	Score

	// These are over all the rounds and pipelines. PeakRound is the first round with that latency.
	MeanLatencySeconds float64 `json:"meanLatencySeconds"`
	PeakLatencySeconds int64   `json:"peakLatencySeconds"`
	PeakRound          int64   `json:"peakRound"`
	// LagSeconds is the mean latency, plus that of every stage before it on the slowest way there.
	LagSeconds float64 `json:"lagSeconds"`
}

// latencies sums each member's latency over the rounds. It is nil for an environment with no feeds.
type latencies []struct {
	sum             float64
	peak, peakRound int64
}

func newLatencies(environment *spec.Group) latencies {
	if len(environment.Stages()) == 0 {
		return nil
	}

	return make(latencies, environment.Len())
}

func (l latencies) observe(member int, o *pipeline.Outcome) {
	if l == nil {
		return
	}

	seen, latency := &l[member], o.World().Latency
	seen.sum += float64(latency)

	if latency > seen.peak {
		seen.peak, seen.peakRound = latency, o.Round
	}
}

// stages returns those in which a ledger has pipelines.
func (l *lineup) stages(total *ledger) (stages []Stage) {
	upstream := map[string]float64{}

	for _, part := range l.Stages() {
		var (
			own          Sum
			ofOwn, ofAll float64
		)

		stage := Stage{Name: part.Name, Feeds: part.Feeds}

		for i := part.First; i < part.First+part.Count; i++ {
			seen := l.latencies[i]
			ofAll += seen.sum

			if l.totalOf(i) != total {
				continue
			}

			stage.Pipelines++
			own.Add(l.together[i])
			ofOwn += seen.sum

			if seen.peak > stage.PeakLatencySeconds {
				stage.PeakLatencySeconds, stage.PeakRound = seen.peak, seen.peakRound
			}
		}

		rounds := float64(l.together[0].Rounds)
		upstream[part.Feeds] = max(upstream[part.Feeds], upstream[part.Name]+ofAll/rounds/float64(part.Count))

		if stage.Pipelines > 0 {
			stage.Score, stage.MeanLatencySeconds = own.Score(), ofOwn/float64(own.Rounds)
			stage.LagSeconds = upstream[part.Name] + stage.MeanLatencySeconds
			stages = append(stages, stage)
		}
	}

	return stages
}
