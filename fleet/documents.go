package fleet

import (
	"context"
	"errors"
	"iter"
	"maps"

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

	// compilations holds, by name, that of each ruleset's latest version. compilerDone signals that one has ended.
	compilations map[string]compilation
	compilerDone chan struct{}
}

type compilation struct {
	serial store.Serial
	done   chan struct{}
}

func followDocuments(ctx context.Context, node *Node) *documents {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})

	d := &documents{Catalog: node.store.NewCatalog(), node: node, updates: make(chan leader.Update, updatesQueued)}
	d.compilations, d.compilerDone = map[string]compilation{}, make(chan struct{}, 1)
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

// missing returns why a part of an environment's documents is missing, or nothing. Has is its members so far:
// one that the documents lack, but which is not known to be dead, must not lose its state.
func (d *documents) missing(group store.ID, has iter.Seq[store.ID]) string {
	if d.Unfinished(group) {
		return "an apply is unfinished; if it was cut short, run it again"
	}

	for id := range has {
		if id != group && !d.Has(id) && !d.Dead(id) {
			return "a document is unreadable, and may be that of its member " + id.Name()
		}
	}

	return ""
}

// ready reports whether a group, with the members that it has so far, can take up its documents.
func (d *documents) ready(group store.ID, has iter.Seq[store.ID]) bool {
	if d.missing(group, has) != "" {
		return false
	}

	ready := true
	for name, serial := range d.RulesetsOf(group) {
		compiled := d.compiled(name, serial)
		ready = ready && compiled
	}

	return ready
}

// compiled reports whether a ruleset is ready for Desired, and otherwise has it compiled in the
// background: a large one takes seconds, in which the other pipelines must run.
func (d *documents) compiled(name string, serial store.Serial) bool {
	if serial <= 0 {
		return true // it is built in, or missing
	}

	if d.compilations[name].serial != serial {
		compile, done := d.Compiler(name), make(chan struct{})
		d.compilations[name] = compilation{serial, done}

		// The compiler cannot be interrupted and touches nothing else, so a node that stops does not wait for it.
		go func() {
			compile()
			close(done)

			select {
			case d.compilerDone <- struct{}{}:
			default:
			}
		}()
	}

	select {
	case <-d.compilations[name].done:
		return true
	default:
		return false
	}
}

// take applies an update. The only errors are a newer format, and an older one that cannot be raised.
// The node runs on without a document that it cannot read.
func (d *documents) take(ctx context.Context, update leader.Update, touched func(store.ID)) error {
	d.Update(update, touched)
	maps.DeleteFunc(d.compilations, func(name string, _ compilation) bool { return !d.HasRuleset(name) })

	err := d.Err()
	if errors.Is(err, store.ErrFormat) {
		return err
	}
	d.node.troubles.note(ctx, decodingDocuments, err)

	err = d.RaiseFormat(ctx)
	d.node.troubles.note(ctx, raisingFormat, err)

	return err
}
