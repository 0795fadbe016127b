package fleet

import (
	"context"
	"errors"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/leader"
)

// updatesQueued is how far the watch of the documents may run ahead of the node.
const updatesQueued = 256

// documents is a catalog and the watch that feeds it. One goroutine takes the updates in and reads the catalog.
type documents struct {
	*store.Catalog

	node    *Node
	updates chan leader.Update
	stop    func()
}

func followDocuments(ctx context.Context, node *Node) *documents {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})

	d := &documents{Catalog: node.store.NewCatalog(), node: node, updates: make(chan leader.Update, updatesQueued)}
	d.stop = func() {
		cancel()
		<-stopped
	}

	go func() {
		defer close(stopped)

		node.store.FollowDocuments(ctx, func(update leader.Update) {
			node.troubles.note(ctx, watchingDocuments, update.Err)
			if update.Err != nil {
				return
			}

			select {
			case d.updates <- update:
			case <-ctx.Done():
			}
		})
	}()

	return d
}

// awaitFirst returns once the catalog holds all the documents.
func (d *documents) awaitFirst(ctx context.Context) error {
	select {
	case update := <-d.updates:
		return d.take(ctx, update, func(store.ID) {})
	case <-ctx.Done():
		return ctx.Err()
	}
}

// take applies an update. Only a newer format is an error: the node runs on without a document that it cannot read.
func (d *documents) take(ctx context.Context, update leader.Update, touched func(store.ID)) error {
	d.Update(update, touched)

	err := d.Err()
	if errors.Is(err, store.ErrFormat) {
		return err
	}
	d.node.troubles.note(ctx, decodingDocuments, err)

	return nil
}
