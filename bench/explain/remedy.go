package explain

import (
	"cmp"
	"slices"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/controller"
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

	mostChanges = 3 // changes in one remedy

	harmsOthers = "harms others"
)

// A Remedy is a change to rulesets or to environments, and what running it showed.
// Figures are for one pipeline on average, over the ruleset's own and all the other members of their environments.
type Remedy struct {
	Kind        string `json:"kind"`
	Description string `json:"description"`
	// Environments are those that it changes, as it leaves them.
	Environments []spec.Environment `json:"environments,omitempty"`
	// Helps is true if it makes pipelines settle or avoids harm. Unless it raises limits, it then adds no harm, and harms no other member.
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

	// ruleset is the one being explained, and neighbours are the others that it changes.
	ruleset    spec.Ruleset
	neighbours []spec.Ruleset
	// These describe each change to the ruleset, to a neighbour, and to an environment.
	ruleChanges, neighbourChanges, limitChanges []string
	raisesLimits                                bool
	// pipelines is the number that the figures cover. Of the members that were held back, stillBehind do not recover.
	pipelines, stillBehind int
	survey                 *survey
	severity               int
	// objection says why it does not help.
	objection string
	// left is the cycle that remains if the problem's cause lasts.
	left *cycle
}

// rulesets returns those that it changes.
func (r *Remedy) rulesets() []spec.Ruleset {
	if len(r.ruleChanges) > 0 {
		return append([]spec.Ruleset{r.ruleset}, r.neighbours...)
	}

	return r.neighbours
}

// editsAutoscaler is true if it changes the rules of a ruleset that stands for an HPA or a ScaledObject. A cluster cannot run those.
func (r *Remedy) editsAutoscaler() bool {
	return slices.ContainsFunc(r.rulesets(), func(ruleset spec.Ruleset) bool {
		return slices.ContainsFunc(ruleset.Spec.Params, func(p controller.Param) bool { return p.Name == "maxReplicas" })
	})
}

// A score sums a survey.
type score struct {
	// Sum is that of so many pipelines: the ruleset's own, and the other members of their environments.
	bench.Sum

	pipelines int

	// unsettled counts only the ruleset's own.
	unsettled int
	// severity weighs the unsettled pipelines: one that never recovers counts twice.
	severity int
	failed   bool
	// lacking is the worker-rounds by which pipelines fall short of spec.workers, where they
	// are stuck or the rules aim at that number. A remedy is meant to add those.
	lacking int64
}

func (s *survey) score() score {
	sum := score{pipelines: len(s.findings)}

	for _, e := range s.environments {
		for i := range e.tallies {
			if !e.owns(i) {
				sum.Add(e.tallies[i].sum)
				sum.pipelines++
			}
		}
	}

	weights := map[Verdict]int{Oscillates: 1, Unknown: 1, Stuck: 2, Collapses: 2, Starved: 2, Undersized: 2}

	for _, f := range s.findings {
		sum.Add(f.sum)
		sum.severity += max(weights[f.verdict], 2*count(f.heldBack != nil))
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

// objection says why a change that turns one score into another is not worth making, or is empty.
func objection(before, after score, harmsAMember bool) string {
	gain := -growth(before.harm(), after.harm())
	later := float64(after.Totals.ExceededRounds) > (1+mostAddedDelay)*float64(before.Totals.ExceededRounds)+float64(after.pipelines)
	addedWorkers := growth(float64(before.WorkerRounds+before.lacking), float64(after.WorkerRounds))

	switch {
	case later, after.Totals.ExceededRounds > before.Totals.ExceededRounds && addedWorkers > 0:
		return "adds delay"
	case after.severity > before.severity:
		return "fewer settle"
	case addedWorkers > mostAddedWorkers && (after.severity > 0 || after.Totals.ExceededRounds >= before.Totals.ExceededRounds),
		addedWorkers > mostAddedWorkersUnsettled && after.severity > 0 && after.severity == before.severity:
		return "adds workers"
	case harmsAMember:
		return harmsOthers
	case gain < 0:
		return "adds harm"
	case after.severity == before.severity && gain < leastGain:
		return "no help"
	default:
		return ""
	}
}

// compareRemedies puts first those that help, those that leave the fewest members behind, and those that a cluster can run.
// Then come those that leave the fewest pipelines unsettled, those that last, those that raise no limit, since the price
// of that is not known, and those that avoid the most harm for their price.
func compareRemedies(a, b Remedy) int {
	worth := func(r Remedy) float64 { return r.HarmAvoided - priceWeight*r.AddedTelemetry }

	return cmp.Or(
		trueFirst(a.Helps, b.Helps),
		cmp.Compare(a.stillBehind, b.stillBehind),
		trueFirst(!a.editsAutoscaler(), !b.editsAutoscaler()),
		cmp.Compare(a.severity, b.severity),
		trueFirst(!a.Relapses, !b.Relapses),
		trueFirst(!a.raisesLimits, !b.raisesLimits),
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

// growth returns the fraction by which a figure grew. Anything is twice as much as nothing.
func growth(before, after float64) float64 {
	if before == 0 {
		return min(after, 1)
	}

	return (after - before) / before
}
