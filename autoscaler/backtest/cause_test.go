package backtest_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/workload"
)

// annotated is files with what only a server records.
type annotated struct {
	*workload.Files

	hpa     *workload.RecordedHPA
	changes []workload.Change
}

func (a annotated) Read(ctx context.Context, autoscalers []*autoscaler.Autoscaler) (*workload.History, error) {
	h, err := a.Files.Read(ctx, autoscalers)
	if err == nil {
		h.HPA, h.Changes = a.hpa, a.changes
	}

	return h, err
}

func TestAnUntrustedReplayNamesOneCause(t *testing.T) {
	const steps = 800

	// The demand asks for 4, 8, 16 and 32 replicas in turn, for 5 minutes each.
	wanted := func(step int) float64 { return float64(int(4) << (step / 20 % 4)) }
	each := func(of func(step int) float64) []float64 {
		values := make([]float64, steps)
		for step := range values {
			values[step] = of(step)
		}

		return values
	}
	during := func(from, to int, inside func(int) float64) func(int) float64 {
		return func(step int) float64 {
			if step >= from && step < to {
				return inside(step)
			}

			return wanted(step)
		}
	}

	doubled, nine := func(step int) float64 { return 2 * wanted(step) }, func(int) float64 { return 9 }
	atLeast16 := func(step int) float64 { return max(16, wanted(step)) }
	target := func(name string, value float64) []autoscaler.Metric {
		return []autoscaler.Metric{{Name: name, TargetType: autoscaler.AverageValue, Target: value}}
	}
	onCPU := strings.Replace(hpa("web", instant), `{type: External, external: {metric: {name: requests}, target: {type: AverageValue, averageValue: "10"}}}`,
		"{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}", 1)

	for want, c := range map[string]struct {
		recorded func(step int) float64
		hpa      *workload.RecordedHPA
		changes  []workload.Change
		manifest string
		gap      bool
	}{
		"target for requests is 5 (AverageValue), and the manifest's is 10": {
			recorded: doubled, hpa: &workload.RecordedHPA{Min: 1, Max: 100, Targets: target("requests", 5), Until: steps},
		},
		"scales on cpu, and the manifest does not": {
			recorded: doubled, hpa: &workload.RecordedHPA{Min: 1, Max: 100, Targets: target("cpu", 1), Until: steps},
		},
		"minimum is 16, and the manifest's is 1": {recorded: atLeast16, hpa: &workload.RecordedHPA{Min: 16, Max: 90, Until: steps}},
		"maximum is 8, and the manifest's is 100": {
			recorded: func(step int) float64 { return min(8, wanted(step)) }, hpa: &workload.RecordedHPA{Min: 2, Max: 8, Until: steps},
		},
		"The HPA was not recorded after 2026-03-02 02:00":         {recorded: during(480, steps, nine), hpa: &workload.RecordedHPA{Min: 1, Max: 100, Until: 480}},
		"from 4 to 200, and were outside the manifest's 1 to 100": {recorded: during(100, 200, func(int) float64 { return 200 })},
		"never moved from 9":                                             {recorded: nine},
		"where the demand was not recorded":                              {recorded: wanted, gap: true},
		"never went below 16, where the replayed did":                    {recorded: atLeast16},
		"never went above 8, where the replayed did":                     {recorded: func(step int) float64 { return min(8, wanted(step)) }},
		"stood at 9 from 2026-03-02 01:00 UTC to 2026-03-02 01:59":       {recorded: during(240, 480, nine)},
		"steadily 2.00 times the replayed, so the demand is not":         {recorded: doubled},
		"steadily 2.00 times the replayed, as if a pod requested 10 CPU": {recorded: doubled, manifest: onCPU},
		"only since 2026-03-02 01:20":                                    {recorded: during(0, 320, doubled)},
		"as under a slower scale-down":                                   {recorded: func(step int) float64 { return max(wanted(step), wanted(max(0, step-15))) }},
		"By 2026-03-02 03:00 UTC it changed, which leaves 20 minutes":    {recorded: wanted, changes: []workload.Change{{Step: 720, What: "it changed"}}},
	} {
		demand := each(func(step int) float64 { return 10 * wanted(step) })
		if c.gap {
			copy(demand[250:], slices.Repeat([]float64{math.NaN()}, 300))
		}

		options := backtest.Options{MetricDelay: new(time.Duration), Startup: new(time.Duration), Requests: autoscaler.Resources{CPU: 20}}
		manifest := map[bool]string{true: hpa("web", instant), false: c.manifest}[c.manifest == ""]

		b := run(t, manifest, annotated{filesOf(t, demand, each(c.recorded)), c.hpa, c.changes}, options)
		if f := b.Results[0].Fidelity; f.Trusted || !strings.Contains(f.Cause, want) || !hasWarning(b, f.Cause) {
			t.Errorf("the fidelity is %+v, want the cause %q", f, want)
		}
	}
}
