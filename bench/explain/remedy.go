package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

const (
	// Harm counts 1 for each action, and these besides.
	exceededHarm    = 2
	restartHarm     = 4
	workerRoundHarm = 0.05

	// priceWeight makes a tenth more telemetry worth 1% of the harm.
	priceWeight = 0.1
	// A remedy that cures no pipeline helps only if it avoids leastGain of the harm.
	leastGain = 0.05
	// No remedy helps that adds more than this share of exceeded rounds, and one a pipeline.
	mostAddedDelay = 0.05

	mostSteps     = 3 // changes in one remedy
	pricingEffort = 0.05
)

// A Remedy is a change to a ruleset, and what running it showed. Figures are for one pipeline, on average.
type Remedy struct {
	Kind        string `json:"kind"`
	Description string `json:"description"`
	// Helps is true if it cures pipelines or avoids harm, without making the pipelines later.
	Helps bool `json:"helps"`
	// Unsettled is the number of pipelines that still do not settle.
	Unsettled int `json:"unsettled"`
	// Relapses is true if it only slows the cycle, which comes back when what set it off lasts longer.
	Relapses bool `json:"relapses"`
	// HarmAvoided is a fraction of the unchanged ruleset's harm.
	HarmAvoided    float64 `json:"harmAvoided"`
	Actions        float64 `json:"actions"`
	Restarts       float64 `json:"restarts"`
	ExceededRounds float64 `json:"exceededRounds"`
	AddedReads     float64 `json:"addedReads"`
	AddedSeries    float64 `json:"addedSeries"`
	// AddedBytes is of blocks over 15 days, as cost prices them.
	AddedBytes float64 `json:"addedBytes"`
	// AddedTelemetry is the mean of the fractions by which reads, series and bytes grow.
	AddedTelemetry float64 `json:"addedTelemetry"`

	ruleset spec.Ruleset
	survey  *survey
	trouble int
	// left is the cycle that remains when what set the trouble off lasts.
	left *cycle
}

// A score sums a survey.
type score struct {
	pipeline.Totals

	harm      float64
	unsettled int
	// trouble weighs the unsettled pipelines: a stuck one is worse than one that oscillates.
	trouble int
	failed  bool
}

func (s *survey) score() score {
	var (
		sum          score
		workerRounds int64
	)

	weights := map[Verdict]int{Oscillates: 1, Unknown: 1, Stuck: 2}

	for _, f := range s.findings {
		sum.Add(f.totals)
		sum.trouble += weights[f.verdict]
		sum.unsettled += min(1, weights[f.verdict])
		sum.failed = sum.failed || f.failed
		workerRounds += f.workerRounds
	}

	sum.harm = float64(exceededHarm*sum.ExceededRounds+sum.Actions+restartHarm*sum.Restarts) + workerRoundHarm*float64(workerRounds)

	return sum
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
	s := &search{ruleset: trial.Ruleset(), example: d.example, docs: d.testBed(r.Rounds)}

	unchanged, err := takeSurvey(ctx, d.definition, s.docs)
	if err != nil {
		return err
	}

	s.before = unchanged.score()
	r.unchanged = s.judge(candidate{kind: "unchanged", definition: d.definition}, unchanged, s.before)

	remedies, err := s.bestOfEachKind(ctx, d)
	if r.RemediesTried = s.tried; err != nil || len(remedies) == 0 {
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
		r.mended = examine(d.example.doc, remedies[0].survey.ruleset)
	}

	return nil
}

// testBed returns as many pipelines as the budget allows, the example always among them.
func (d *diagnosis) testBed(rounds int64) []*spec.Pipeline {
	var docs []*spec.Pipeline

	most := remedyBudget / (rounds + probeAllowance)
	for _, i := range spaced(len(d.findings), int(most)) {
		docs = append(docs, d.findings[i].doc)
	}

	if !slices.Contains(docs, d.example.doc) {
		docs[0] = d.example.doc
	}

	return docs
}

// compareRemedies puts first those that help, then those that leave the least
// trouble, then those that last, then those that avoid the most harm for their price.
func compareRemedies(a, b Remedy) int {
	worth := func(r Remedy) float64 { return r.HarmAvoided - priceWeight*r.AddedTelemetry }

	return cmp.Or(
		trueFirst(a.Helps, b.Helps),
		cmp.Compare(a.trouble, b.trouble),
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
		found, err := takeSurvey(ctx, c.definition, s.docs)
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
	count := float64(len(s.docs))
	left, err := s.example.cycleUnder(found.ruleset)

	remedy := Remedy{
		Kind: c.kind, Description: c.description, Unsettled: after.unsettled, Relapses: err != nil || left.counts(),
		HarmAvoided: -growth(s.before.harm, after.harm),
		Actions:     float64(after.Actions) / count, Restarts: float64(after.Restarts) / count,
		ExceededRounds: float64(after.ExceededRounds) / count, AddedReads: float64(after.Reads-s.before.Reads) / count,
		ruleset: s.ruleset, survey: found, trouble: after.trouble, left: left,
	}
	remedy.ruleset.Spec = c.definition

	timely := float64(after.ExceededRounds) <= (1+mostAddedDelay)*float64(s.before.ExceededRounds)+count

	switch {
	case !timely || after.trouble > s.before.trouble:
	case after.trouble == s.before.trouble:
		remedy.Helps = remedy.HarmAvoided >= leastGain
	default:
		// A whole cure may cost more than it saves within a short run. Half a cure must not.
		remedy.Helps = after.trouble == 0 || remedy.HarmAvoided >= 0
	}

	return remedy
}

// combine builds on the best remedy for as long as it leaves trouble that a further change lessens.
func (s *search) combine(ctx context.Context, remedies []Remedy) ([]Remedy, error) {
	for step := 1; step < mostSteps && remedies[0].Helps && remedies[0].trouble > 0; step++ {
		base := remedies[0]

		further, err := s.bestOfEachKind(ctx, diagnose(base.survey))
		if err != nil {
			return nil, err
		}

		if len(further) == 0 || !further[0].Helps || further[0].trouble >= base.trouble {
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

	count, reads := float64(trial.Len()), float64(s.before.Reads)/float64(len(s.docs))

	return forEach(ctx, len(remedies), func(i int) error {
		remedy := &remedies[i]

		after, err := priceOf(remedy.ruleset)
		if err != nil {
			return fmt.Errorf("price the remedy %q: %w", remedy.Description, err)
		}

		remedy.AddedSeries = float64(after.Series-before.Series) / count
		remedy.AddedBytes = float64(after.Bytes.Total-before.Bytes.Total) / count
		remedy.AddedTelemetry = (growth(reads, reads+remedy.AddedReads) +
			growth(float64(before.Series), float64(after.Series)) +
			growth(float64(before.Bytes.Total), float64(after.Bytes.Total))) / 3

		return nil
	})
}

// growth returns the fraction by which a figure grew. Anything is twice as much as nothing.
func growth(before, after float64) float64 {
	if before == 0 {
		return min(after, 1)
	}

	return (after - before) / before
}
