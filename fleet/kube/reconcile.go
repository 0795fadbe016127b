package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

const (
	// settleTime is how soon after a change an object gets a second look, by when the nodes have taken it up.
	settleTime = time.Second
	// restPerMember spaces out the looks at a large set, whose summary reads every member.
	restPerMember = 2 * time.Millisecond
)

// A reconciler serves the objects of one kind.
type reconciler struct {
	kind    spec.Kind
	config  Config
	cluster client.Client
	fleet   *store.Store
	writes  *rate.Limiter // of status, shared by the kinds
}

// An obstacle is why the store is not as an object asks. It becomes the object's conditions.
type obstacle struct {
	holds           string // Reconciling if it may pass by itself, Stalled if someone must act
	reason, message string
}

func (o *obstacle) Error() string { return o.message }

// Reconcile brings the store in line with an object, and the object's status in line with the store.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	o := newObject(r.kind)

	err := r.cluster.Get(ctx, request.NamespacedName, o.Unstructured)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	var wait time.Duration

	if o.GetDeletionTimestamp() == nil {
		wait, err = r.keep(ctx, o)
	} else {
		wait, err = r.finalize(ctx, o)
	}

	switch {
	case apierrors.IsConflict(err): // the cache is behind
		return reconcile.Result{RequeueAfter: min(settleTime, r.config.StatusInterval)}, nil
	case err != nil:
		return reconcile.Result{}, client.IgnoreNotFound(err)
	default:
		// However many objects wait for a routine look, a user's change goes first.
		return reconcile.Result{RequeueAfter: wait, Priority: new(handler.LowPriority)}, nil
	}
}

// keep applies an object and reports on it. It returns the time until the next look.
func (r *reconciler) keep(ctx context.Context, o object) (time.Duration, error) {
	if err := r.editFinalizers(ctx, o, controllerutil.AddFinalizer); err != nil {
		return 0, err
	}

	seen, err := r.observe(ctx, o.GetName())
	wait := max(r.config.StatusInterval, time.Duration(seen.members)*restPerMember)

	if err != nil {
		return wait, r.report(ctx, o, seen, err)
	}

	changed, err := r.apply(ctx, o, seen)
	if changed {
		wait = min(wait, settleTime)
		seen, err = r.observe(ctx, o.GetName())
	}

	return wait, r.report(ctx, o, seen, err)
}

// apply runs at every look, and so undoes what was changed behind Kubernetes's back.
func (r *reconciler) apply(ctx context.Context, o object, seen observation) (changed bool, err error) {
	if seen.owner != "" && seen.owner != r.config.Namespace {
		return false, &obstacle{pipeline.Stalled, "Conflict", fmt.Sprintf(
			"namespace %s has a %s of this name in the same fleet; rename this one, or give this operator a prefix of its own", seen.owner, r.kind)}
	}

	documents, err := o.document()
	if err != nil {
		return false, &obstacle{pipeline.Stalled, "Invalid", cause(err)}
	}

	if seen.owner == "" {
		if err := r.awaitRuleset(ctx, o.ruleset()); err != nil {
			return false, err
		}
	}

	applied, err := r.fleet.Apply(ctx, documents, store.Options{})
	if err != nil || applied[0].Change == store.Unchanged {
		return false, err
	}

	r.config.Logger.Info(string(applied[0].Change), "kind", r.kind, "name", o.GetName())

	return true, nil
}

// awaitRuleset holds a new pipeline back until the Ruleset object that it names
// is in the store, lest it start under a built-in one of the same name.
func (r *reconciler) awaitRuleset(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}

	ruleset := newObject(spec.KindRuleset)
	if err := r.cluster.Get(ctx, client.ObjectKey{Namespace: r.config.Namespace, Name: name}, ruleset.Unstructured); err != nil {
		return client.IgnoreNotFound(err)
	}

	reported := ruleset.status()
	ready := meta.FindStatusCondition(reported.Conditions, pipeline.Ready)

	switch current := ready != nil && reported.ObservedGeneration == ruleset.GetGeneration(); {
	case current && meta.IsStatusConditionTrue(reported.Conditions, pipeline.Ready):
		return nil
	case current && meta.IsStatusConditionTrue(reported.Conditions, pipeline.Stalled):
		return &obstacle{pipeline.Stalled, "RulesetNotReady", fmt.Sprintf("Ruleset %q: %s", name, ready.Message)}
	default:
		return &obstacle{pipeline.Reconciling, "RulesetNotReady", fmt.Sprintf("Ruleset %q is not in the store yet", name)}
	}
}

// finalize deletes the document of an object that is being deleted, and then lets the object go.
func (r *reconciler) finalize(ctx context.Context, o object) (time.Duration, error) {
	if !controllerutil.ContainsFinalizer(o, finalizer) {
		return 0, nil
	}

	seen, err := r.observe(ctx, o.GetName())
	if err == nil && seen.owner == r.config.Namespace {
		if err = r.fleet.Delete(ctx, r.kind, o.GetName(), store.Options{}); err == nil {
			r.config.Logger.Info("deleted", "kind", r.kind, "name", o.GetName())
		}
	}

	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return r.config.StatusInterval, r.report(ctx, o, seen, err)
	}

	return 0, r.editFinalizers(ctx, o, controllerutil.RemoveFinalizer)
}

func (r *reconciler) editFinalizers(ctx context.Context, o object, edit func(client.Object, string) bool) error {
	before := o.DeepCopy()
	if !edit(o.Unstructured, finalizer) {
		return nil
	}

	return r.cluster.Patch(ctx, o.Unstructured, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// report writes an object's status if it differs, and when the rate allows. A
// failure, if there was one, takes the place of the conditions seen.
func (r *reconciler) report(ctx context.Context, o object, seen observation, failure error) error {
	if ctx.Err() != nil {
		return nil // the operator is stopping, which says nothing of the object
	}

	switch {
	case seen.status == nil: // the store could not be read, and the last figures are the best there are
		seen = r.absent()
		o.readStatus(seen.status)
	case seen.owner != r.config.Namespace:
		seen = r.absent()
	}

	if failure != nil {
		seen.conditions = conditionsOf(failure, seen.owner != "")
	}

	seen.status.Stamp(o.status(), o.GetGeneration(), seen.conditions)

	if changed, err := o.setStatus(seen.status); err != nil || !changed {
		return err
	}

	if err := r.writes.Wait(ctx); err != nil {
		return err
	}

	return r.cluster.Status().Update(ctx, o.Unstructured)
}

// conditionsOf explains a failure. Stored says whether an earlier spec of the object is in the store.
func conditionsOf(failure error, stored bool) []pipeline.Condition {
	in, known := errors.AsType[*obstacle](failure)

	switch {
	case known:
	case errors.Is(failure, store.ErrRefused):
		in = &obstacle{pipeline.Stalled, "Refused", cause(failure)}
	case errors.Is(failure, store.ErrInUse):
		return pipeline.NewConditions(pipeline.Stalled, "InUse", failure.Error())
	case errors.Is(failure, store.ErrFormat):
		return pipeline.NewConditions(pipeline.Stalled, "NewerFormat", failure.Error())
	default:
		return pipeline.NewConditions(pipeline.Reconciling, "StoreUnavailable", "the fleet's etcd: "+failure.Error())
	}

	if stored {
		return pipeline.NewConditions(in.holds, in.reason, in.message+" (the last spec that was accepted stays in force)")
	}

	return pipeline.NewConditions(in.holds, in.reason, in.message)
}
