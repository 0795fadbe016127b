package kube

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

const (
	// shortestRest is the pause between two passes, in which changes gather.
	shortestRest = 100 * time.Millisecond
	// refusalTime bounds the time that one pass spends on finding out which documents the store refuses.
	refusalTime = time.Second
)

// A lister returns the namespace's objects of every kind. They are not to be changed.
type lister func(context.Context) ([]object, error)

// A syncer makes the documents that the operator owns equal to the objects. It is the operator's only writer
// of the store. Each pass compares all objects with all documents, so a missed event changes nothing but the delay.
type syncer struct {
	namespace string
	fleet     *store.Store
	logger    *slog.Logger
	// cached is cheap and may be behind. Current asks the API server, and need give only the metadata.
	cached, current lister
	outcomes        *outcomes

	// goals is kept from pass to pass, so that each version of an object is parsed once.
	goals map[key]*goal
}

// run makes a pass after each signal on changed, and at least once per interval, until the context ends.
func (s *syncer) run(ctx context.Context, changed <-chan struct{}, interval time.Duration) {
	for ctx.Err() == nil {
		began := time.Now()
		wait := interval

		if again := s.pass(ctx); again {
			wait = 0
		}

		// Resting for as long as the pass took leaves the processor to status and finalizers.
		rest := time.After(min(max(shortestRest, time.Since(began)), interval))

		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
		}

		select {
		case <-rest:
		case <-ctx.Done():
		}
	}
}

// pass does what it can, and publishes an outcome for each object. It reports whether another pass could do more at once.
func (s *syncer) pass(ctx context.Context) (again bool) {
	objects, err := s.cached(ctx)
	if err == nil {
		s.setGoals(objects)
		again, err = s.sync(ctx)
	}

	if ctx.Err() != nil {
		return false // the operator is stopping, which says nothing of the objects
	}

	if err != nil {
		s.logger.Warn("could not bring the store in line with the objects; trying again", "err", err)
	}

	latest := make(map[key]outcome, len(s.goals))
	for k, g := range s.goals {
		if g.outcome.state != undecided {
			latest[k] = g.outcome
		}
	}

	s.outcomes.publish(latest)

	return again && err == nil
}

func (s *syncer) setGoals(objects []object) {
	goals := make(map[key]*goal, len(objects))

	for _, o := range objects {
		g := s.goals[o.key()]
		if g == nil || !g.isFor(o) {
			g = newGoal(o, time.Now())
		}

		goals[o.key()] = g
	}

	s.goals = goals
}

// sync deletes first, which frees names and room, and stores the rulesets and environments before what names them.
func (s *syncer) sync(ctx context.Context) (again bool, err error) {
	// A catalog comes with an error if it lacks documents that are unreadable. Applying those again repairs them.
	catalog, err := s.fleet.Catalog(ctx)
	if catalog == nil {
		for _, g := range s.goals {
			g.outcome.state, g.outcome.obstacle = unknown, obstacleOf(err)
		}

		return false, err
	}

	stored := storedIn(catalog)
	err = s.prune(ctx, stored)

	for _, kinds := range [][]spec.Kind{{spec.KindRuleset, spec.KindEnvironment}, {spec.KindPipelineSet, spec.KindPipeline}} {
		var due []*goal

		rulesets := rulesetNames(stored)

		for k, g := range s.goals {
			if slices.Contains(kinds, k.kind) && !g.deleting && g.decide(s.namespace, stored, rulesets, s.goals) {
				due = append(due, g)
			}
		}

		more, applyErr := s.apply(ctx, due, stored)
		again, err = again || more, errors.Join(err, applyErr)
	}

	if again || err != nil {
		return again, err
	}

	return false, s.finishEnvironments(ctx, catalog)
}

// finishEnvironments applies again each of the operator's environments that an apply left unfinished, which lets it run.
// Nothing else would, if the objects that were still to be stored have been deleted since.
func (s *syncer) finishEnvironments(ctx context.Context, catalog *store.Catalog) (err error) {
	for k, g := range s.goals {
		if k.kind == spec.KindEnvironment && catalog.AwaitsApply(k.name) && !g.deleting && g.outcome.obstacle == (obstacle{}) {
			_, applyErr := s.fleet.Apply(ctx, g.parsed, store.Options{})
			err = errors.Join(err, applyErr)
		}
	}

	return err
}

// prune deletes the documents that the operator owns and no object wants, from the store and from stored.
// It decides the outcome of each object that is being deleted.
func (s *syncer) prune(ctx context.Context, stored map[key]document) error {
	unwanted := func(header spec.Header) bool {
		g := s.goals[keyOf(header)]

		return ownerOf(header) == s.namespace && (g == nil || g.deleting)
	}

	var err error
	if slices.ContainsFunc(slices.Collect(maps.Values(stored)), func(d document) bool { return unwanted(d.header) }) {
		err = s.deleteConfirmed(ctx, unwanted, stored)
	}

	for k, g := range s.goals {
		switch {
		case !g.deleting:
		case ownerOf(stored[k].header) != s.namespace:
			g.outcome.state, g.outcome.obstacle = absent, obstacle{}
		default:
			// A dry run words the reason that it remains, which is that another document names it.
			cause := err
			if cause == nil {
				cause = s.fleet.Delete(ctx, k.kind, k.name, store.Options{DryRun: true})
			}

			g.outcome.state, g.outcome.obstacle = present, obstacleOf(cause)
		}
	}

	return err
}

// deleteConfirmed asks the API server first. A cache that is behind must not cost a pipeline its state.
func (s *syncer) deleteConfirmed(ctx context.Context, unwanted func(spec.Header) bool, stored map[key]document) error {
	objects, err := s.current(ctx)
	if err != nil {
		return obstacle{pipeline.Reconciling, "Deleting", "list the objects: " + err.Error()}
	}

	wanted := make(map[key]bool, len(objects))
	for _, o := range objects {
		wanted[o.key()] = o.GetDeletionTimestamp() == nil
	}

	deleted, err := s.fleet.Prune(ctx, func(header spec.Header) bool { return unwanted(header) && !wanted[keyOf(header)] })
	for _, header := range deleted {
		s.logger.Info("deleted", "kind", header.Kind, "name", header.Metadata.Name)
		delete(stored, keyOf(header))
	}

	return err
}

// apply stores the goals' documents. What the store has refused before is tried apart, the longest ago first,
// and what it has not is tried the newest first. So no number of refused documents keeps out a good one for long.
func (s *syncer) apply(ctx context.Context, due []*goal, stored map[key]document) (again bool, err error) {
	slices.SortFunc(due, func(a, b *goal) int { return cmp.Or(a.refused.Compare(b.refused), b.seen.Compare(a.seen)) })

	bundles, fresh := bundlesOf(due), 0
	for fresh < len(bundles) && bundles[fresh][0].refused.IsZero() {
		fresh++
	}

	changed, left, err := s.applyInBatches(ctx, bundles[:fresh], stored)
	if err != nil {
		return false, err
	}

	changedToo, _, err := s.applyInBatches(ctx, bundles[fresh:], stored)

	return changed || changedToo || left > 0, err
}

// applyInBatches halves a batch that the store refuses until it has found the document at fault.
// It returns how many bundles it had no time for.
func (s *syncer) applyInBatches(ctx context.Context, due []bundle, stored map[key]document) (changed bool, left int, err error) {
	deadline := time.Now().Add(refusalTime)

	for size := len(due); len(due) > 0; {
		batch := due[:min(size, len(due))]
		applied, err := s.fleet.Apply(ctx, merge(slices.Concat(batch...)), store.Options{})
		changed = s.record(applied, stored) || changed

		switch {
		case err == nil:
			due, size = due[len(batch):], 2*len(batch)
		case !errors.Is(err, store.ErrRefused):
			for _, g := range slices.Concat(due...) {
				g.outcome.obstacle = obstacleOf(err)
				g.settle(s.namespace, stored)
			}

			return changed, len(due), err
		case len(batch) > 1:
			size = len(batch) / 2
		case len(batch[0]) > 1:
			due = slices.Concat(batch[0].split(), due[1:])
		default:
			g := batch[0][0]
			g.refused, g.outcome.obstacle = time.Now(), obstacleOf(err)
			g.settle(s.namespace, stored)
			due = due[1:]

			if time.Now().After(deadline) {
				return changed, len(due), nil
			}
		}
	}

	return changed, 0, nil
}

// record notes what was applied, in stored and in the goals, and reports whether anything changed.
func (s *syncer) record(applied []store.Applied, stored map[key]document) (changed bool) {
	for _, a := range applied {
		k := key{a.Kind, a.Name}
		g := s.goals[k]
		stored[k] = g.document
		g.refused, g.outcome.state, g.outcome.obstacle = time.Time{}, present, obstacle{}

		if a.Change != store.Unchanged {
			s.logger.Info(string(a.Change), "kind", a.Kind, "name", a.Name)
			g.outcome.changed, changed = time.Now(), true
		}
	}

	return changed
}

func merge(goals []*goal) *spec.Documents {
	if len(goals) == 1 {
		return goals[0].parsed // which the store can tell from its own documents, and so blames in a conflict
	}

	merged := &spec.Documents{}

	for _, g := range goals {
		merged.Rulesets = append(merged.Rulesets, g.parsed.Rulesets...)
		merged.Environments = append(merged.Environments, g.parsed.Environments...)
		merged.Sets = append(merged.Sets, g.parsed.Sets...)
		merged.Pipelines = append(merged.Pipelines, g.parsed.Pipelines...)
	}

	return merged
}
