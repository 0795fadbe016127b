package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/watchbill/watchbill/fleet/spec"
)

// register has r called when an object's spec or labels change, or its deletion
// begins, which counts as a generation. Beyond that, a pipeline or set is woken by
// any change in its Ruleset, and a Ruleset that is being deleted when a user of it goes.
func (r *reconciler) register(runner manager.Manager) error {
	changed := predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{})
	controller := builder.ControllerManagedBy(runner).For(newObject(r.kind).Unstructured, builder.WithPredicates(changed))

	if r.kind == spec.KindRuleset {
		noUpdates := builder.WithPredicates(predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }})

		for _, user := range []spec.Kind{spec.KindPipeline, spec.KindPipelineSet} {
			controller.Watches(newObject(user).Unstructured, handler.EnqueueRequestsFromMapFunc(r.departingRulesetOf), noUpdates)
		}
	} else {
		controller.Watches(newObject(spec.KindRuleset).Unstructured, handler.EnqueueRequestsFromMapFunc(r.usersOf))
	}

	return controller.Complete(r)
}

// departingRulesetOf returns the Ruleset that an object names, if that is being deleted.
func (r *reconciler) departingRulesetOf(ctx context.Context, user client.Object) []reconcile.Request {
	key := client.ObjectKey{Namespace: r.config.Namespace, Name: object{user.(*unstructured.Unstructured)}.ruleset()}
	ruleset := newObject(spec.KindRuleset)

	// A built-in ruleset has no object. After any other error, the next routine look makes up for it.
	if err := r.cluster.Get(ctx, key, ruleset.Unstructured); err != nil || ruleset.GetDeletionTimestamp() == nil {
		return nil
	}

	return []reconcile.Request{{NamespacedName: key}}
}

// usersOf returns the objects that name a Ruleset.
func (r *reconciler) usersOf(ctx context.Context, ruleset client.Object) []reconcile.Request {
	var list unstructured.UnstructuredList

	list.SetAPIVersion(spec.APIVersion)
	list.SetKind(string(r.kind) + "List")

	if err := r.cluster.List(ctx, &list, client.InNamespace(r.config.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		r.config.Logger.Warn("the users of a ruleset must wait for their next look", "ruleset", ruleset.GetName(), "err", err)

		return nil
	}

	var users []reconcile.Request

	for i := range list.Items {
		if o := (object{&list.Items[i]}); o.ruleset() == ruleset.GetName() {
			users = append(users, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(o)})
		}
	}

	return users
}
