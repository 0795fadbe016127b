package kube

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// finalizer keeps an object until its document has left the store, so that kubectl delete waits for that.
// The deletion of the document does not depend on it.
const finalizer = "watchbill.dev/cleanup"

// keepFinalizer adds the finalizer to an object, or removes it once the object's document is gone.
func (w *wiring) keepFinalizer(ctx context.Context, o object) (time.Duration, error) {
	edit := controllerutil.AddFinalizer

	if o.GetDeletionTimestamp() != nil {
		if result, ok := w.outcomes.of(o); !ok || result.state != absent {
			return 0, nil
		}

		edit = controllerutil.RemoveFinalizer
	}

	before := o.DeepCopy()
	if !edit(o.Unstructured, finalizer) {
		return 0, nil
	}

	return 0, w.runner.GetClient().Patch(ctx, o.Unstructured, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
