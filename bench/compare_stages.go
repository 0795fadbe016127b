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

	// PeakLatencySeconds is the greatest of any of the pipelines, PeakRound the first round with it, and PeakAtSeconds its start.
	PeakLatencySeconds int64 `json:"peakLatencySeconds"`
	PeakRound          int64 `json:"peakRound"`
	PeakAtSeconds      int64 `json:"peakAtSeconds"`
	// LagSeconds adds the peak latency of every stage before it and a round for each step, on the slowest way there.
	LagSeconds int64 `json:"lagSeconds"`
}

// A peak is the greatest latency of one member or more.
type peak struct{ seconds, round int64 }

func (p *peak) include(other peak) {
	if other.seconds > p.seconds || other.seconds == p.seconds && other.round < p.round {
		*p = other
	}
}

// peaks has one for each member. It is nil for an environment with no feeds.
type peaks []peak

func newPeaks(environment *spec.Group) peaks {
	if len(environment.Stages()) == 0 {
		return nil
	}

	return make(peaks, environment.Len())
}

func (p peaks) observe(member int, o *pipeline.Outcome) {
	if p != nil {
		p[member].include(peak{seconds: o.World().Latency, round: o.Round})
	}
}

// stages returns those in which a ledger has pipelines.
func (l *lineup) stages(total *ledger) (stages []Stage) {
	upstream, step := map[string]int64{}, l.members[0].Document.Spec.Simulation.RoundSeconds()

	for _, part := range l.Stages() {
		var (
			own          Sum
			ofOwn, ofAll peak
			pipelines    int
		)

		for i := part.First; i < part.First+part.Count; i++ {
			ofAll.include(l.peaks[i])

			if l.totalOf(i) == total {
				pipelines++

				own.Add(l.together[i])
				ofOwn.include(l.peaks[i])
			}
		}

		upstream[part.Feeds] = max(upstream[part.Feeds], upstream[part.Name]+ofAll.seconds+step)

		if pipelines > 0 {
			stages = append(stages, Stage{
				Name: part.Name, Feeds: part.Feeds, Pipelines: pipelines, Score: own.Score(),
				PeakLatencySeconds: ofOwn.seconds, PeakRound: ofOwn.round, PeakAtSeconds: ofOwn.round * step,
				LagSeconds: upstream[part.Name] + ofOwn.seconds,
			})
		}
	}

	return stages
}
