package bench

import (
	"time"
)

// respondingRounds is a controller's time for an event: a round to see and act, and one to see the effect.
const respondingRounds = 2

// Manual is what it would take people to follow a runbook for every incident of a comparison.
type Manual struct {
	Runbook Runbook `json:"runbook"`
	// Events counts the incidents, maintenance included.
	Events                 int64   `json:"events"`
	MinutesPerEvent        float64 `json:"minutesPerEvent"`
	ReadingMinutesPerEvent float64 `json:"readingMinutesPerEvent"`
	ReadsPerEvent          int64   `json:"readsPerEvent"`
	// Minutes and Reads are those of all the events.
	Minutes float64 `json:"minutes"`
	Reads   int64   `json:"reads"`
	// Controllers has an entry for each result, in their order.
	Controllers []ManualContrast `json:"controllers"`
}

// A ManualContrast sets one ruleset beside manual operation.
type ManualContrast struct {
	Ruleset string `json:"ruleset"`
	// SecondsPerEvent is two rounds on the wall clock.
	SecondsPerEvent float64 `json:"secondsPerEvent"`
	// BreakEvenEvents is the number of events per pipeline at which people would read
	// as much as the controller did in the run. It is 0 if the runbook reads nothing.
	BreakEvenEvents float64 `json:"breakEvenEvents"`
	// BreakEvenEventsPerDay is the same as a rate, for a pipeline and a day of the wall clock.
	BreakEvenEventsPerDay float64 `json:"breakEvenEventsPerDay"`
}

// AddManual sets manual operation by the runbook beside the rulesets.
func (c *Comparison) AddManual(runbook Runbook) {
	m := &Manual{Runbook: runbook}

	for _, step := range runbook.Steps {
		m.MinutesPerEvent += step.Minutes

		if step.Reads {
			m.ReadsPerEvent++
			m.ReadingMinutesPerEvent += step.Minutes
		}
	}

	for _, result := range c.Results {
		// A ruleset that is set against the first met the same incidents.
		if result.OverFirst == nil {
			m.Events += result.Recovery[0].Incidents
		}

		seconds := respondingRounds * result.wallSeconds / float64(result.pipelineRounds)
		contrast := ManualContrast{Ruleset: result.Ruleset, SecondsPerEvent: seconds}

		if m.ReadsPerEvent > 0 {
			events := float64(result.Totals.Reads) / float64(m.ReadsPerEvent)
			contrast.BreakEvenEvents = events / float64(result.Pipelines)
			contrast.BreakEvenEventsPerDay = events * (24 * time.Hour).Seconds() / result.wallSeconds
		}

		m.Controllers = append(m.Controllers, contrast)
	}

	m.Minutes, m.Reads = m.MinutesPerEvent*float64(m.Events), m.ReadsPerEvent*m.Events
	c.Manual = m
}
