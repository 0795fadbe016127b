package ruletest

import (
	"math"
	"slices"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A total is a figure of a whole run, named as in the JSON of compare.
type total struct {
	name  string
	needs source
	of    getter
}

// A source is the least that a test must run to have a total.
type source int

const (
	ofInputs source = iota
	ofPipeline
	ofEnvironment
)

// together adds up the totals of a test's rulesets. If they are several, their pipelines share one environment, and so one clock.
func together(results []bench.Assessment) bench.Assessment {
	sum := results[0]

	for _, r := range results[1:] {
		sum.Pipelines += r.Pipelines
		sum.ExceededShare += (r.ExceededShare - sum.ExceededShare) * float64(r.Pipelines) / float64(sum.Pipelines)
		sum.Totals.Add(r.Totals)
		sum.FutileActions += r.FutileActions
		sum.WorkerHours += r.WorkerHours
		sum.WorkerUSD += r.WorkerUSD
		sum.Environments[0].Unrecovered += r.Environments[0].Unrecovered
	}

	return sum
}

// overEnvironments sums a figure of the run's environments.
func overEnvironments(figure func(*bench.EnvironmentResult) int64) getter {
	return func(o *observation) controller.Value {
		var sum int64
		for i := range o.run.Environments {
			sum += figure(&o.run.Environments[i])
		}

		return controller.Int(sum)
	}
}

func allTotals() []total {
	return []total{
		{"actions", ofInputs, func(o *observation) controller.Value { return controller.Int(o.run.Totals.Actions) }},
		{"restarts", ofInputs, func(o *observation) controller.Value { return controller.Int(o.run.Totals.Restarts) }},
		{"workerChanges", ofInputs, func(o *observation) controller.Value { return controller.Int(o.run.Totals.WorkerChanges) }},
		{"reads", ofInputs, func(o *observation) controller.Value { return controller.Int(o.run.Totals.Reads) }},
		{"peakQueue", ofPipeline, func(o *observation) controller.Value { return controller.Int(o.run.Totals.PeakQueue) }},
		{"exceededRounds", ofPipeline, func(o *observation) controller.Value { return controller.Int(o.run.Totals.ExceededRounds) }},
		{"dropped", ofPipeline, func(o *observation) controller.Value { return controller.Int(o.run.Totals.Dropped) }},
		{"pendingWorkerRounds", ofPipeline, func(o *observation) controller.Value { return controller.Int(o.run.Totals.PendingWorkerRounds) }},
		{"futileActions", ofPipeline, func(o *observation) controller.Value { return controller.Int(o.run.FutileActions) }},
		{"exceededShare", ofPipeline, func(o *observation) controller.Value { return controller.Double(o.run.ExceededShare) }},
		{"workerHours", ofPipeline, func(o *observation) controller.Value { return controller.Double(o.run.WorkerHours) }},
		{"workerUsd", ofPipeline, func(o *observation) controller.Value { return controller.Double(o.run.WorkerUSD) }},
		{"overloadedRounds", ofEnvironment, overEnvironments(func(e *bench.EnvironmentResult) int64 { return e.OverloadedRounds })},
		{"unrecoveredPipelines", ofEnvironment, overEnvironments(func(e *bench.EnvironmentResult) int64 { return int64(e.Unrecovered) })},
	}
}

func (b *builder) buildTotals() error {
	totals, study := allTotals(), b.test.study

	names := make([]string, len(totals))
	for i, t := range totals {
		names[i] = t.name
	}

	isPriced := true

	b.pipelines.EachSpec(func(s *spec.PipelineSpec) { isPriced = isPriced && s.WorkerPrice > 0 })

	for _, name := range b.written.Expect.Totals.names() {
		at, want, i := b.at.To("expect.totals").To(name), b.written.Expect.Totals[name], slices.Index(names, name)

		switch {
		case i < 0:
			return b.unknown(at, "total", name, names)
		case study == nil && totals[i].needs == ofPipeline:
			return b.Errorf(at, "only a simulated pipeline has this total; give the test a pipeline")
		case totals[i].needs == ofEnvironment && (study == nil || b.simulated.Environment == ""):
			return b.Errorf(at, "only the members of an environment have this total; give the test an environment, or one of its pipelines")
		case study != nil && study.Trials[0].Rounds() == 0:
			return b.Errorf(at, "the pipeline runs for ever; give it simulation.rounds")
		case name == "workerUsd" && !isPriced:
			return b.Errorf(at, "the pipeline has no price; give it spec.workerPrice")
		}

		// "at most 5" would always hold.
		low, high, _ := parseRange(want.text())
		if name == "exceededShare" && (low > 1 || high > 1 && !math.IsInf(high, 1)) {
			return b.Errorf(at, "this is more than all the time; write a share like 5%%")
		}

		if err := b.expectValue(&b.test.totals, at, "totals."+name, want, totals[i].of(&observation{}).Type(), totals[i].of); err != nil {
			return err
		}
	}

	return nil
}
