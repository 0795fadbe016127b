package explain

import (
	"cmp"
	"math"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
)

const (
	// Harm counts 1 for each action, and these besides.
	exceededHarm    = 2
	restartHarm     = 4
	workerRoundHarm = 0.05

	// priceWeight makes a tenth more telemetry worth 1% of the harm.
	priceWeight = 0.1
	// A remedy that makes no pipeline settle helps only if it avoids leastGain of the harm.
	leastGain = 0.05
	// No remedy helps that adds more than this share of exceeded rounds, and one per pipeline; or any, if it adds workers too.
	mostAddedDelay = 0.05
	// One that adds more than this share of workers must make all pipelines settle, with fewer exceeded rounds.
	mostAddedWorkers = 0.5
	// One that makes no pipeline settle may add only this share.
	mostAddedWorkersUnsettled = 0.05

	mostChanges   = 3 // changes in one remedy
	pricingEffort = 0.05
)

// A Remedy is a change to a ruleset or to environments, and what running it showed. Figures are for one pipeline, on average.
type Remedy struct {
	Kind        string `json:"kind"`
	Description string `json:"description"`
	// Environments are those that it changes, as it leaves them.
	Environments []spec.Environment `json:"environments,omitempty"`
	// Helps is true if it makes pipelines settle or avoids harm. It is never true of one that adds harm, or that harms other members.
	Helps bool `json:"helps"`
	// Unsettled is the number of pipelines that still do not settle.
	Unsettled int `json:"unsettled"`
	// Relapses is true if it only slows the cycle, which comes back if its cause lasts longer.
	Relapses bool `json:"relapses"`
	// HarmAvoided is a fraction of the unchanged ruleset's harm.
	HarmAvoided    float64 `json:"harmAvoided"`
	ExceededShare  float64 `json:"exceededShare"`
	WorkerHours    float64 `json:"workerHours"`
	Actions        float64 `json:"actions"`
	Restarts       float64 `json:"restarts"`
	ExceededRounds float64 `json:"exceededRounds"`
	AddedReads     float64 `json:"addedReads"`
	AddedSeries    float64 `json:"addedSeries"`
	// AddedBytes is of blocks over 15 days, as cost prices them.
	AddedBytes float64 `json:"addedBytes"`
	// AddedBytesError is by how much that may be off, either way. It is nil if that cannot be bounded.
	AddedBytesError *float64 `json:"addedBytesError"`
	// AddedTelemetry is the mean of the fractions by which reads, series and bytes grow.
	AddedTelemetry float64 `json:"addedTelemetry"`

	ruleset spec.Ruleset
	// ruleChanges describes each change to the ruleset, and limitChanges that to each environment.
	ruleChanges, limitChanges []string
	survey                    *survey
	severity                  int
	// objection says why it does not help.
	objection string
	// left is the cycle that remains if the problem's cause lasts.
	left *cycle
}

// A score sums a survey.
type score struct {
	bench.Sum

	unsettled int
	// severity weighs the unsettled pipelines: one that never recovers counts twice.
	severity int
	failed   bool
	// lacking is the worker-rounds by which pipelines fall short of spec.workers, where they
	// are stuck or the rules aim at that number. A remedy is meant to add those.
	lacking int64
}

func (s *survey) score() score {
	var sum score

	weights := map[Verdict]int{Oscillates: 1, Unknown: 1, Stuck: 2, Collapses: 2, Starved: 2, Undersized: 2}

	for _, f := range s.findings {
		sum.Add(f.sum)
		sum.severity += weights[f.verdict]
		sum.unsettled += min(1, weights[f.verdict])
		sum.failed = sum.failed || f.failed

		if f.verdict == Stuck || s.ruleset.Names(spec.FieldSpecWorkers) {
			sum.lacking += max(0, f.doc.Spec.Workers*f.sum.Rounds-f.sum.WorkerRounds)
		}
	}

	return sum
}

func (s score) harm() float64 {
	events := exceededHarm*s.Totals.ExceededRounds + s.Totals.Actions + restartHarm*s.Totals.Restarts

	return float64(events) + workerRoundHarm*float64(s.WorkerRounds)
}

// addsDelay reports whether the exceeded rounds of so many pipelines grow by more than a remedy may add.
func addsDelay(before, after, pipelines int64) bool {
	return float64(after) > (1+mostAddedDelay)*float64(before)+float64(pipelines)
}

// objection says why a change that turns one score of so many pipelines into another is not worth making, or is empty.
func objection(before, after score, pipelines int64) string {
	gain := -growth(before.harm(), after.harm())
	later := addsDelay(before.Totals.ExceededRounds, after.Totals.ExceededRounds, pipelines)
	addedWorkers := growth(float64(before.WorkerRounds+before.lacking), float64(after.WorkerRounds))

	switch {
	case later, after.Totals.ExceededRounds > before.Totals.ExceededRounds && addedWorkers > 0:
		return "adds delay"
	case after.severity > before.severity:
		return "fewer settle"
	case addedWorkers > mostAddedWorkers && (after.severity > 0 || after.Totals.ExceededRounds >= before.Totals.ExceededRounds),
		addedWorkers > mostAddedWorkersUnsettled && after.severity > 0 && after.severity == before.severity:
		return "adds workers"
	case gain < 0:
		return "adds harm"
	case after.severity == before.severity && gain < leastGain:
		return "no help"
	default:
		return ""
	}
}

// compareRemedies puts first those that help, then those that leave the fewest
// pipelines unsettled, then those that last, then those that change no environment, since the price
// of that is not known, and then those that avoid the most harm for their price.
func compareRemedies(a, b Remedy) int {
	worth := func(r Remedy) float64 { return r.HarmAvoided - priceWeight*r.AddedTelemetry }

	return cmp.Or(
		trueFirst(a.Helps, b.Helps),
		cmp.Compare(a.severity, b.severity),
		trueFirst(!a.Relapses, !b.Relapses),
		cmp.Compare(len(a.Environments), len(b.Environments)),
		cmp.Compare(worth(b), worth(a)),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// differenceError returns the error, per pipeline, of the difference between two prices' bytes: the sum of their errors.
func differenceError(prices ...bench.Price) *float64 {
	var sum float64

	for _, price := range prices {
		if price.Unbounded() {
			return nil
		}

		if from := price.Projection; from != nil {
			sum += from.Error * float64(price.Bytes.Total) / float64(price.Pipelines)
		}
	}

	return new(math.Round(sum))
}

// growth returns the fraction by which a figure grew. Anything is twice as much as nothing.
func growth(before, after float64) float64 {
	if before == 0 {
		return min(after, 1)
	}

	return (after - before) / before
}
