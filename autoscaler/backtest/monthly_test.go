package backtest_test

import (
	"math"
	"testing"

	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

func TestAMonthIsEachPipelineAtItsOwnRate(t *testing.T) {
	ruleset, err := controller.Compile(controller.Definition{Rules: []controller.Rule{{Name: "staff", When: "true", Do: "scale(spec.workers)"}}}, spec.Schema())
	if err != nil {
		t.Fatal(err)
	}

	var halves [2]backtest.Usage

	// One worker runs for an hour, and ten for a day, at $0.50 each per hour.
	for workers, rounds := range map[int64]int{1: 60, 10: 1440} {
		doc := &spec.Pipeline{Spec: spec.DefaultPipelineSpec()}
		doc.Spec.Workers, doc.Spec.WorkerPrice, doc.Spec.Simulation.Rounds = workers, 0.5, int64(rounds)

		var timeline backtest.Timeline

		c := backtest.CaseOf(doc)
		if err := c.Run(t.Context(), ruleset, rounds, &timeline); err != nil {
			t.Fatal(err)
		}

		halves[0].Add(c.Measure(&timeline, 0, rounds/2))
		halves[1].Add(c.Measure(&timeline, rounds/2, rounds))
	}

	halves[0].Extend(halves[1])

	month, run := halves[0].Monthly(), halves[0].Figures()
	if math.Abs(month.ReplicaHours-11*720) > 1e-6 || math.Abs(*month.USD-11*360) > 1e-6 || *run.USD != 241*0.5 || run.PeriodSeconds != 0 {
		t.Errorf("a month has %v replica-hours for $%v, and the runs cost $%v in %v s", month.ReplicaHours, *month.USD, *run.USD, run.PeriodSeconds)
	}
}
