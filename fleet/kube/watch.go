package kube

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

// finalizerWorkers is the most finalizer patches in flight for one kind.
const finalizerWorkers = 4

// A wiring connects the syncer and the controllers to the manager's events.
type wiring struct {
	runner    manager.Manager
	namespace string
	outcomes  *outcomes
	// changed holds a signal if an object has changed since the syncer last took one.
	changed chan struct{}
}

// register adds the syncer and the controllers. All of them run only while the operator holds its lease.
func register(runner manager.Manager, fleet *store.Store, config Config) error {
	w := &wiring{runner: runner, namespace: config.Namespace, outcomes: &outcomes{}, changed: make(chan struct{}, 1)}
	documents := &syncer{
		namespace: w.namespace,
		fleet:     fleet,
		logger:    config.Logger,
		cached:    w.listCached,
		current:   w.listCurrent,
		outcomes:  w.outcomes,
	}
	reports := &reporter{
		cluster:  runner.GetClient(),
		fleet:    fleet,
		outcomes: w.outcomes,
		interval: config.StatusInterval,
		writes:   rate.NewLimiter(rate.Limit(config.StatusRate), config.StatusRate),
		rosters:  map[string]roster{},
	}

	for _, kind := range kinds() {
		switch _, err := runner.GetRESTMapper().RESTMapping(newObject(kind).GroupVersionKind().GroupKind()); {
		case meta.IsNoMatchError(err):
			return errors.New("the cluster has no CRD for " + string(kind) + "; install the chart without --no-hooks, or apply its files/crds")
		case err != nil:
			return err
		}

		err := errors.Join(w.control(kind, "finalizer", finalizerWorkers, w.keepFinalizer), w.control(kind, "status", 1, reports.reconcile))
		if err != nil {
			return err
		}
	}

	return runner.Add(manager.RunnableFunc(func(ctx context.Context) error {
		documents.run(ctx, w.changed, config.StatusInterval)

		return nil
	}))
}

// control has an object visited when it or its outcome changes, and after the time that the last visit returned, if any.
func (w *wiring) control(kind spec.Kind, job string, workers int, visit func(context.Context, object) (time.Duration, error)) error {
	objectChanges := predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return w.wakeSyncer() },
		DeleteFunc: func(event.DeleteEvent) bool { return w.wakeSyncer() },
		UpdateFunc: func(e event.UpdateEvent) bool {
			before, after := e.ObjectOld, e.ObjectNew
			if versionOf(before) != versionOf(after) || !maps.Equal(before.GetLabels(), after.GetLabels()) {
				return w.wakeSyncer()
			}

			return !slices.Equal(before.GetFinalizers(), after.GetFinalizers())
		},
	}

	outcomeChanges := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		w.outcomes.subscribe(func(k key) {
			if k.kind == kind {
				queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: w.namespace, Name: k.name}})
			}
		})

		return nil
	})

	return builder.ControllerManagedBy(w.runner).
		Named(strings.ToLower(string(kind))+"-"+job).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(newObject(kind).Unstructured, builder.WithPredicates(objectChanges)).
		WatchesRawSource(outcomeChanges).
		Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			o := newObject(kind)
			if err := w.runner.GetClient().Get(ctx, request.NamespacedName, o.Unstructured); err != nil {
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}

			return resultOf(visit(ctx, o))
		}))
}

// wakeSyncer returns true, for the predicates that call it.
func (w *wiring) wakeSyncer() bool {
	select {
	case w.changed <- struct{}{}:
	default:
	}

	return true
}

func resultOf(wait time.Duration, err error) (reconcile.Result, error) {
	switch {
	case apierrors.IsConflict(err): // the cache is behind
		return reconcile.Result{RequeueAfter: settleTime}, nil
	case err != nil:
		return reconcile.Result{}, client.IgnoreNotFound(err)
	default:
		// However many objects wait for a routine look, a user's change goes first.
		return reconcile.Result{RequeueAfter: wait, Priority: new(handler.LowPriority)}, nil
	}
}

// listCached waits until the cache has had a whole list of each kind.
func (w *wiring) listCached(ctx context.Context) (objects []object, err error) {
	for _, kind := range kinds() {
		var list unstructured.UnstructuredList

		list.SetAPIVersion(spec.APIVersion)
		list.SetKind(string(kind) + "List")

		if err := w.runner.GetClient().List(ctx, &list, client.InNamespace(w.namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}

		for i := range list.Items {
			objects = append(objects, object{&list.Items[i]})
		}
	}

	return objects, nil
}

// listCurrent makes a consistent read, of no more than each object's name and whether it is being deleted.
func (w *wiring) listCurrent(ctx context.Context) (objects []object, err error) {
	for _, kind := range kinds() {
		list := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: spec.APIVersion, Kind: string(kind) + "List"}}

		if err := w.runner.GetAPIReader().List(ctx, &list, client.InNamespace(w.namespace)); err != nil {
			return nil, err
		}

		for _, item := range list.Items {
			o := newObject(kind)
			o.SetName(item.Name)
			o.SetDeletionTimestamp(item.DeletionTimestamp)
			objects = append(objects, o)
		}
	}

	return objects, nil
}
