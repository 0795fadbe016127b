package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/internal/sample"
	"github.com/watchbill/watchbill/metrics"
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

// A Remedy is a change to a ruleset, and what running it showed. Figures are for one pipeline, on average.
type Remedy struct {
	Kind        string `json:"kind"`
	Description string `json:"description"`
	// Helps is true if it makes pipelines settle or avoids harm. It is never true of one that adds harm.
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

	ruleset  spec.Ruleset
	survey   *survey
	severity int
	// objection says why it does not help.
	objection string
	// left is the cycle that remains if the problem's cause lasts.
	left *cycle
}

// A score sums a survey.
type score struct {
	bench.Sum

	unsettled int
	// severity weighs the unsettled pipelines: a stuck one counts twice.
	severity int
	failed   bool
	// lacking is the worker-rounds by which pipelines fall short of spec.workers, where they
	// are stuck or the rules aim at that number. A remedy is meant to add those.
	lacking int64
}

func (s *survey) score() score {
	var sum score

	weights := map[Verdict]int{Oscillates: 1, Unknown: 1, Stuck: 2}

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

// objection says why a change that turns one score of so many pipelines into another is not worth making, or is empty.
func objection(before, after score, pipelines int64) string {
	gain := -growth(before.harm(), after.harm())
	later := float64(after.Totals.ExceededRounds) > (1+mostAddedDelay)*float64(before.Totals.ExceededRounds)+float64(pipelines)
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

// A search tries remedies on a fixed set of pipelines.
type search struct {
	ruleset spec.Ruleset
	example *examination
	docs    []*spec.Pipeline
	before  score
	tried   int
}

func (r *Result) searchRemedies(ctx context.Context, trial *bench.Trial, labels metrics.Selection) error {
	d := r.diagnosis
	s := &search{ruleset: trial.Ruleset(), example: d.example, docs: d.pipelinesToTry(remedyBudget / r.effort)}

	unchanged, err := runSurvey(ctx, d.definition, s.docs)
	if err != nil {
		return err
	}

	s.before = unchanged.score()
	r.unchanged = s.judge(candidate{kind: "unchanged", definition: d.definition}, unchanged, s.before)

	remedies, err := s.bestOfEachKind(ctx, d)
	if err != nil || len(remedies) == 0 {
		r.RemediesTried = s.tried

		return err
	}

	if remedies, err = s.combine(ctx, remedies); err != nil {
		return err
	}

	if err := s.price(ctx, remedies, trial, labels); err != nil {
		return err
	}

	slices.SortStableFunc(remedies, compareRemedies)
	r.Remedies, r.RemediesTried, r.RemedyPipelines = remedies, s.tried, len(s.docs)

	if remedies[0].Helps {
		r.fixed = examine(ctx, d.example.doc, remedies[0].survey.ruleset)
	}

	return ctx.Err()
}

// pipelinesToTry returns at most so many pipelines, the example always among them.
func (d *diagnosis) pipelinesToTry(most int64) []*spec.Pipeline {
	var docs []*spec.Pipeline

	for _, i := range sample.Spaced(len(d.findings), int(most)) {
		docs = append(docs, d.findings[i].doc)
	}

	if !slices.Contains(docs, d.example.doc) {
		docs[0] = d.example.doc
	}

	return docs
}

// compareRemedies puts first those that help, then those that leave the fewest
// pipelines unsettled, then those that last, then those that avoid the most harm for their price.
func compareRemedies(a, b Remedy) int {
	worth := func(r Remedy) float64 { return r.HarmAvoided - priceWeight*r.AddedTelemetry }

	return cmp.Or(
		trueFirst(a.Helps, b.Helps),
		cmp.Compare(a.severity, b.severity),
		trueFirst(!a.Relapses, !b.Relapses),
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

// bestOfEachKind runs what the diagnosis suggests, and returns the best of each kind, the best of all first.
func (s *search) bestOfEachKind(ctx context.Context, d *diagnosis) ([]Remedy, error) {
	remedies, err := s.try(ctx, nil, d.candidates()...)
	if err != nil {
		return nil, err
	}

	if i := slices.IndexFunc(remedies, func(r Remedy) bool { return r.Kind == guardKind && r.Helps }); i >= 0 {
		if remedies, err = s.try(ctx, remedies, d.slowGuard(remedies[i])...); err != nil {
			return nil, err
		}
	}

	var best []Remedy

	for _, remedy := range remedies {
		if !slices.ContainsFunc(best, func(r Remedy) bool { return r.Kind == remedy.Kind }) {
			best = append(best, remedy)
		}
	}

	return best, nil
}

// try runs the candidates, adds them to remedies and sorts those.
func (s *search) try(ctx context.Context, remedies []Remedy, candidates ...candidate) ([]Remedy, error) {
	for _, c := range candidates {
		found, err := runSurvey(ctx, c.definition, s.docs)
		if _, pastLimit := errors.AsType[*controller.DefinitionError](err); pastLimit {
			continue // the ruleset has no room for this change
		}

		if err != nil {
			return nil, err
		}

		s.tried++

		if after := found.score(); !after.failed {
			remedies = append(remedies, s.judge(c, found, after))
		}
	}

	slices.SortStableFunc(remedies, compareRemedies)

	return remedies, nil
}

func (s *search) judge(c candidate, found *survey, after score) Remedy {
	count, totals := float64(len(s.docs)), after.Totals
	left, err := s.example.cycleUnder(found.ruleset)

	remedy := Remedy{
		Kind: c.kind, Description: c.description, Unsettled: after.unsettled, Relapses: err != nil || left.isOscillation(),
		objection: objection(s.before, after, int64(count)), HarmAvoided: -growth(s.before.harm(), after.harm()),
		ExceededShare: after.Score().ExceededShare, WorkerHours: after.Score().WorkerHours / count,
		Actions: float64(totals.Actions) / count, Restarts: float64(totals.Restarts) / count,
		ExceededRounds: float64(totals.ExceededRounds) / count, AddedReads: float64(totals.Reads-s.before.Totals.Reads) / count,
		ruleset: s.ruleset, survey: found, severity: after.severity, left: left,
	}
	remedy.ruleset.Spec, remedy.Helps = c.definition, remedy.objection == ""

	return remedy
}

// combine builds on the best remedy for as long as it leaves a problem that a further change reduces.
func (s *search) combine(ctx context.Context, remedies []Remedy) ([]Remedy, error) {
	for step := 1; step < mostChanges && remedies[0].Helps && remedies[0].severity > 0; step++ {
		base := remedies[0]

		d, err := diagnose(ctx, base.survey)
		if err != nil {
			return nil, err
		}

		further, err := s.bestOfEachKind(ctx, d)
		if err != nil {
			return nil, err
		}

		if len(further) == 0 || !further[0].Helps || further[0].severity >= base.severity {
			break
		}

		combined := further[0]
		combined.Kind, combined.Description = base.Kind+" + "+combined.Kind, base.Description+"; "+combined.Description
		remedies = slices.Insert(remedies, 0, combined)
	}

	return remedies, nil
}

// price adds what each remedy does to the series and bytes of the whole trial.
func (s *search) price(ctx context.Context, remedies []Remedy, trial *bench.Trial, labels metrics.Selection) error {
	priceOf := func(ruleset spec.Ruleset) (bench.Price, error) {
		changed, err := trial.Under(ruleset)
		if err != nil {
			return bench.Price{}, err
		}

		return changed.Price(ctx, labels, bench.CostOptions{Effort: pricingEffort})
	}

	before, err := priceOf(s.ruleset)
	if err != nil {
		return fmt.Errorf("price it: %w", err)
	}

	count, reads := float64(trial.Len()), float64(s.before.Totals.Reads)/float64(len(s.docs))

	return parallel.Each(ctx, len(remedies), func(i int) error {
		remedy := &remedies[i]

		after, err := priceOf(remedy.ruleset)
		if err != nil {
			return fmt.Errorf("price the remedy %q: %w", remedy.Description, err)
		}

		remedy.AddedSeries = float64(after.Series-before.Series) / count
		remedy.AddedBytes = float64(after.Bytes.Total-before.Bytes.Total) / count
		remedy.AddedBytesError = differenceError(before, after)
		remedy.AddedTelemetry = (growth(reads, reads+remedy.AddedReads) +
			growth(float64(before.Series), float64(after.Series)) +
			growth(float64(before.Bytes.Total), float64(after.Bytes.Total))) / 3

		return nil
	})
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
