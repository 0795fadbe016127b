package kube

import (
	"context"
	"errors"
	"slices"

	"github.com/watchbill/watchbill/fleet/kube/internal/status"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

// An observation is what the store holds under an object's name.
type observation struct {
	// owner is the namespace that the document came from. It is empty if there
	// is no document, or no operator wrote it.
	owner      string
	status     status.Status
	conditions []pipeline.Condition
	members    int // of a set
}

func (r *reconciler) observe(ctx context.Context, name string) (seen observation, err error) {
	switch r.kind {
	case spec.KindRuleset:
		seen, err = observeRuleset(ctx, r.fleet, name)
	case spec.KindPipeline:
		seen, err = observePipeline(ctx, r.fleet, name)
	default:
		seen, err = observeSet(ctx, r.fleet, name)
	}

	switch {
	case errors.Is(err, store.ErrNotFound):
		return r.absent(), nil
	case err != nil:
		return observation{}, err
	default:
		return seen, nil
	}
}

// absent is the observation of an object that has no document.
func (r *reconciler) absent() observation {
	seen := observation{conditions: pipeline.NewConditions(pipeline.Reconciling, "NotStored", "the document is not in the store yet")}

	switch r.kind {
	case spec.KindRuleset:
		seen.status = &status.Ruleset{}
	case spec.KindPipeline:
		seen.status = &status.Pipeline{}
	default:
		seen.status = &status.Set{}
	}

	return seen
}

func ownerOf(header spec.Header) string { return header.Metadata.Annotations[ownerAnnotation] }

func observeRuleset(ctx context.Context, fleet *store.Store, name string) (observation, error) {
	catalog, err := fleet.Catalog(ctx)
	if err != nil {
		return observation{}, err
	}

	rulesets := catalog.Rulesets()

	i := slices.IndexFunc(rulesets, func(r spec.Ruleset) bool { return r.Metadata.Name == name })
	if i < 0 {
		return observation{}, store.ErrNotFound
	}

	return observation{
		owner:      ownerOf(rulesets[i].Header),
		status:     &status.Ruleset{},
		conditions: pipeline.NewConditions(pipeline.Ready, "Stored", "the ruleset compiles, and pipelines can run under it"),
	}, nil
}

func observePipeline(ctx context.Context, fleet *store.Store, name string) (observation, error) {
	for p, err := range fleet.Pipelines(ctx, store.Query{Name: name}) {
		return observation{
			owner:      ownerOf(p.Header),
			status:     &status.Pipeline{Round: p.Status.Round, Leader: p.Status.Leader, Term: int64(p.Status.Term), Totals: p.Status.Totals},
			conditions: p.Status.Conditions,
		}, err
	}

	return observation{}, store.ErrNotFound
}

func observeSet(ctx context.Context, fleet *store.Store, name string) (observation, error) {
	catalog, err := fleet.Catalog(ctx)
	if err != nil {
		return observation{}, err
	}

	sets := catalog.Sets()

	i := slices.IndexFunc(sets, func(s spec.PipelineSet) bool { return s.Metadata.Name == name })
	if i < 0 {
		return observation{}, store.ErrNotFound
	}

	var summary status.Summary

	for member, err := range fleet.Pipelines(ctx, store.Query{Set: name}) {
		if err != nil {
			return observation{}, err
		}

		summary.Add(member.Metadata.Name, &member.Status)
	}

	return observation{owner: ownerOf(sets[i].Header), status: &summary.Set, conditions: summary.Conditions(), members: summary.Set.Count}, nil
}
