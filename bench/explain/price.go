package explain

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/metrics"
)

const pricingEffort = 0.05

// A price is the telemetry of a trial's pipelines, and of the other members of their environments.
type price struct {
	pipelines, series, bytes float64
	// bytesError is by how much bytes may be off. It is infinite if that cannot be bounded.
	bytesError float64
}

// price adds what each remedy does to the series and bytes of the whole trial.
func (s *search) price(ctx context.Context, remedies []Remedy, trial *bench.Trial, labels metrics.Selection) error {
	before, err := (&Remedy{ruleset: s.ruleset}).price(ctx, trial, labels)
	if err != nil {
		return fmt.Errorf("price it: %w", err)
	}

	reads := float64(s.before.Totals.Reads) / float64(s.before.pipelines)

	return parallel.Each(ctx, len(remedies), func(i int) error {
		remedy := &remedies[i]

		after, err := remedy.price(ctx, trial, labels)
		if err != nil {
			return fmt.Errorf("price the remedy %q: %w", remedy.Description, err)
		}

		remedy.AddedSeries = (after.series - before.series) / before.pipelines
		remedy.AddedBytes = (after.bytes - before.bytes) / before.pipelines
		remedy.AddedTelemetry = (growth(reads, reads+remedy.AddedReads) +
			growth(before.series, after.series) + growth(before.bytes, after.bytes)) / 3

		if bound := (before.bytesError + after.bytesError) / before.pipelines; !math.IsInf(bound, 1) {
			remedy.AddedBytesError = new(math.Round(bound))
		}

		return nil
	})
}

func (r *Remedy) price(ctx context.Context, trial *bench.Trial, labels metrics.Selection) (sum price, err error) {
	trials, err := r.applyTo(trial)
	if err != nil {
		return price{}, err
	}

	for _, changed := range trials {
		p, err := changed.Price(ctx, labels, bench.CostOptions{Effort: pricingEffort})
		if err != nil {
			return price{}, err
		}

		sum.pipelines += float64(changed.Len())
		sum.series += float64(p.Series)
		sum.bytes += float64(p.Bytes.Total)

		if p.Unbounded() {
			sum.bytesError = math.Inf(1)
		} else if p.Projection != nil {
			sum.bytesError += p.Projection.Error * float64(p.Bytes.Total)
		}
	}

	return sum, nil
}

// applyTo returns the trial with the remedy's changes, and the trials of the other members of its environments.
func (r *Remedy) applyTo(trial *bench.Trial) ([]*bench.Trial, error) {
	changed, err := trial.Under(r.ruleset)
	if err != nil || len(trial.Environments()) == 0 {
		return []*bench.Trial{changed}, err
	}

	docs := changed.Whole()
	docs.Rulesets = slices.Concat(r.neighbours, docs.Rulesets) // The first of a name wins.
	docs.Environments = slices.Clone(docs.Environments)

	for _, environment := range r.Environments {
		at := slices.IndexFunc(docs.Environments, func(e spec.Environment) bool { return e.Metadata.Name == environment.Metadata.Name })
		docs.Environments[at] = environment
	}

	study, err := bench.NewStudy(docs, bench.Options{})
	if err != nil {
		return nil, err
	}

	return study.Trials, nil
}
