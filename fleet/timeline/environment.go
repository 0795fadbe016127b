package timeline

import (
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

// An Environment is what charts show of one run of an environment, over model time. Its size does not grow with the rounds.
type Environment struct {
	name string
	pace

	load, asked []report.Point
}

// NewEnvironment returns an empty run of members that have the given clock.
func NewEnvironment(name string, clock *spec.Simulation) *Environment {
	e := &Environment{name: name, pace: paceOf(clock.Rounds)}
	e.perRound = float64(clock.RoundSeconds())

	return e
}

// Observe takes in the next round: what the target met, and the workers that all the members ask for.
func (e *Environment) Observe(target pipeline.Target, asked int64) {
	e.track(&e.load, e.seen, target.Load)
	e.track(&e.asked, e.seen, float64(asked))
	e.seen++
}

// DrawEnvironment charts the runs of an environment against each limit that it has: its target's capacity, and its quota.
func DrawEnvironment(doc *spec.Environment, runs ...*Environment) (charts []report.Chart) {
	draw := func(chart report.Lines, limitName string, limit float64, points func(*Environment) []report.Point) {
		chart.X, chart.Steps, chart.Wide = modelTime(), true, runs[0].rounds >= longRun
		for _, run := range runs {
			chart.Series = append(chart.Series, report.Series{Name: run.name, Points: points(run)})
		}

		charts = append(charts, withLimit(cutOff(chart, limit), limitName, limit))
	}

	if doc.Spec.Capacity > 0 {
		draw(report.Lines{
			Title: "Load on the target of " + doc.Metadata.Name, Y: report.Axis{Label: "load", Unit: report.UnitPercent},
			Note: "The load is the items that are offered, as a share of those that the target can accept.",
		}, "limit", 1, func(e *Environment) []report.Point { return e.load })
	}

	if quota := doc.Spec.WorkerQuota; quota != nil {
		draw(report.Lines{
			Title: "Workers asked for in " + doc.Metadata.Name, Y: report.Axis{Label: "workers"}, Note: "Those above the quota are pending.",
		}, "quota", float64(*quota), func(e *Environment) []report.Point { return e.asked })
	}

	return charts
}
