package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/leader"
)

// Options modify [Store.Apply] and [Store.Delete].
type Options struct {
	// DryRun makes every check and writes nothing.
	DryRun bool
}

// A Change is what applying did to a document.
type Change string

// The changes that applying can make.
const (
	Created    Change = "created"
	Configured Change = "configured"
	Unchanged  Change = "unchanged"
)

// Applied tells what became of one document.
type Applied struct {
	Kind       spec.Kind `json:"kind"`
	Name       string    `json:"name"`
	Change     Change    `json:"change"`
	Generation int64     `json:"generation"`
}

// A refusal is ErrRefused, in the words of its cause.
type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{ErrRefused, r.error} }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// An edit is one document's part of an apply.
type edit struct {
	Applied

	key   string
	bytes int
	// encode gives the value to store, under the serial of its transaction. It is nil if nothing changes.
	encode func(Serial) ([]byte, error)
}

// Apply stores documents that come from [spec.Load] or [spec.Parse], and tells what became of each:
// rulesets first, then sets, then pipelines.
//
// It checks everything before it writes anything. Up to 127 changed documents, of 1 MiB in all, are
// written at once, and more in that order, so that the fleet is consistent after each transaction.
// If an error cuts that short, the result lists what was written, and applying again does the rest.
func (s *Store) Apply(ctx context.Context, documents *spec.Documents, options Options) ([]Applied, error) {
	var written []Applied

	err := retryRaces(ctx, func() error {
		catalog, edits, err := s.plan(ctx, documents)
		if err != nil {
			return err
		}

		// What an earlier attempt wrote now looks unchanged.
		earlier := map[string]Change{}
		for _, applied := range written {
			earlier[s.documentKey(applied.Kind, applied.Name)] = applied.Change
		}

		done := len(edits)
		if !options.DryRun {
			done, err = catalog.writeEdits(ctx, edits)
		}

		written = written[:0]
		for i, edit := range edits {
			change, seen := earlier[edit.key]
			if seen && edit.Change == Unchanged {
				edit.Change = change
			}
			if i < done || seen {
				written = append(written, edit.Applied)
			}
		}

		return err
	})

	return written, err
}

// plan reads what the documents bear on, checks them against it, and works out what to write.
func (s *Store) plan(ctx context.Context, documents *spec.Documents) (*Catalog, []edit, error) {
	names := make([]string, len(documents.Pipelines))
	for i := range documents.Pipelines {
		names[i] = documents.Pipelines[i].Metadata.Name
	}

	catalog, err := s.readCatalog(ctx, names)
	if err != nil {
		return nil, nil, err
	}

	if err := documents.CheckRulesets(slices.AppendSeq(spec.BuiltinNames(), maps.Keys(catalog.rulesets))); err != nil {
		return nil, nil, refusal{err}
	}
	if err := catalog.checkRoom(ctx, documents); err != nil {
		return nil, nil, err
	}
	if err := catalog.checkNames(ctx, documents); err != nil {
		return nil, nil, err
	}
	if err := catalog.checkWindows(documents); err != nil {
		return nil, nil, err
	}
	if err := catalog.planFormat(ctx, documents); err != nil {
		return nil, nil, err
	}

	edits, err := catalog.edits(documents)

	return catalog, edits, err
}

// setCounts returns the count that each set will have once the documents are applied.
func (c *Catalog) setCounts(documents *spec.Documents) map[string]int {
	counts := make(map[string]int, len(c.sets))
	for name, set := range c.sets {
		counts[name] = set.Document.Spec.Count
	}
	for i := range documents.Sets {
		counts[documents.Sets[i].Metadata.Name] = documents.Sets[i].Spec.Count
	}

	return counts
}

// checkRoom refuses a fleet that is too large, or that is half restored.
func (c *Catalog) checkRoom(ctx context.Context, documents *spec.Documents) error {
	stored, err := c.countStored(ctx)
	if err != nil {
		return err
	}

	switch {
	case c.restoring:
		return c.store.errRestoring()
	case c.header.Serial == 0 && stored+len(c.sets)+len(c.rulesets) > 0:
		return fmt.Errorf("key %s is gone, so the documents beside it count for nothing; delete the prefix with etcdctl, then restore or apply", c.store.headerKey())
	}

	total := stored + len(documents.Pipelines) - len(c.pipelines)
	for _, count := range c.setCounts(documents) {
		total += count
	}
	if total > MaxPipelines {
		return refusef("the fleet would have %d pipelines, which is past the limit of %d; put some under another prefix", total, MaxPipelines)
	}

	return nil
}

// checkNames refuses a Pipeline and a set's member of the same name, whichever of them is new.
func (c *Catalog) checkNames(ctx context.Context, documents *spec.Documents) error {
	counts := c.setCounts(documents)
	check := func(name string) error {
		if set, index, ok := spec.SplitMemberName(name); ok && index < counts[set] {
			return refusef("name clash: Pipeline %q and a member of PipelineSet %q would have the same name; rename or delete one", name, set)
		}
		return nil
	}

	for i := range documents.Pipelines {
		if err := check(documents.Pipelines[i].Metadata.Name); err != nil {
			return err
		}
	}

	for i := range documents.Sets {
		name := documents.Sets[i].Metadata.Name
		if old := c.sets[name]; old != nil && old.Document.Spec.Count >= counts[name] {
			continue
		}

		_, err := leader.List(ctx, c.store.client, c.store.documentKey(spec.KindPipeline, name+"-"), c.revision, func(page []*mvccpb.KeyValue) error {
			for _, kv := range page {
				_, name := c.store.parseDocumentKey(string(kv.Key))
				if err := check(name); err != nil {
					return err
				}
			}
			return nil
		}, clientv3.WithKeysOnly())
		if err != nil {
			return err
		}
	}

	return nil
}

func (c *Catalog) edits(documents *spec.Documents) ([]edit, error) {
	var edits []edit
	var errs []error
	add := func(edit edit, err error) {
		edits, errs = append(edits, edit), append(errs, err)
	}

	for _, document := range documents.Rulesets {
		var old *envelope[spec.Ruleset]
		if stored := c.rulesets[document.Metadata.Name]; stored != nil {
			old = stored.envelope
		}
		add(newEdit(c.store, old, document, func(d *spec.Ruleset) (*spec.Header, int) { return &d.Header, 0 }))
	}

	for _, document := range documents.Sets {
		old := c.sets[document.Metadata.Name]
		add(newEdit(c.store, old, document, func(d *spec.PipelineSet) (*spec.Header, int) { return &d.Header, d.Spec.Count }))
	}

	for _, document := range documents.Pipelines {
		old := c.pipelines[document.Metadata.Name]
		add(newEdit(c.store, old, document, func(d *spec.Pipeline) (*spec.Header, int) { return &d.Header, 1 }))
	}

	return edits, errors.Join(errs...)
}

// newEdit compares a document with the stored one, which may be nil. Describe gives a document's header and
// how many pipelines it stands for.
func newEdit[D any](s *Store, old *envelope[D], document D, describe func(*D) (*spec.Header, int)) (edit, error) {
	change := Configured
	if old == nil {
		change, old = Created, new(envelope[D])
	}

	next := envelope[D]{Serial: old.Serial, Growths: old.Growths, Document: document}
	head, count := describe(&next.Document)
	oldHead, oldCount := describe(&old.Document)
	head.Metadata.Generation = oldHead.Metadata.Generation

	result := edit{
		Applied: Applied{Kind: head.Kind, Name: head.Metadata.Name, Change: Unchanged, Generation: head.Metadata.Generation},
		key:     s.documentKey(head.Kind, head.Metadata.Name),
	}

	before, errBefore := json.Marshal(old)
	after, errAfter := json.Marshal(next)
	if err := errors.Join(errBefore, errAfter); err != nil || bytes.Equal(before, after) {
		return result, err
	}

	if len(after) > maxBytes {
		return result, refusef("%s %q takes %d bytes, which is past the limit of %d for a fleet; shorten its lists, annotations or traces "+
			"(50,000 values always fit, and a study with no fleet takes longer ones)",
			head.Kind, head.Metadata.Name, len(after), maxBytes)
	}

	if change == Created {
		oldCount = 0
	}
	head.Metadata.Generation++
	result.Change, result.Generation, result.bytes = change, head.Metadata.Generation, len(after)
	result.encode = func(serial Serial) ([]byte, error) {
		next.Serial, next.Growths = serial, resize(old.Growths, oldCount, count, serial)
		return json.Marshal(next)
	}

	return result, nil
}
