package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/watchbill/watchbill/fleet/spec"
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

// An edit is one document's part of an apply.
type edit struct {
	Applied

	key   string
	bytes int
	// encode gives the value to store, under the serial of its transaction. It is nil if nothing changes.
	encode func(Serial) ([]byte, error)
	// fields compares the document with the stored one. It is nil unless the document is [Configured].
	fields func() []FieldChange
}

// A proposal is an apply that is yet to be written. Of the Pipelines, its catalogs need hold only those being applied.
type proposal struct {
	// They share the documents that do not change.
	before, after *Catalog
	edits         []edit
}

// Apply stores documents that come from [spec.Load] or [spec.Parse], and tells what became of each:
// rulesets first, then sets, then pipelines.
//
// It checks everything before it writes anything. Up to 127 changed documents, of 1 MiB in all, are
// written at once, and more in that order, so that the fleet is consistent after each transaction.
// If an error cuts that short, the result lists what was written, and applying again does the rest.
func (s *Store) Apply(ctx context.Context, documents *spec.Documents, options Options) ([]Applied, error) {
	var written []Applied

	return retryRaces(ctx, func() ([]Applied, error) {
		p, err := s.propose(ctx, documents)
		if err != nil {
			return written, err
		}

		// What an earlier attempt wrote now looks unchanged.
		earlier := map[string]Change{}
		for _, applied := range written {
			earlier[s.documentKey(applied.Kind, applied.Name)] = applied.Change
		}

		done := len(p.edits)
		if !options.DryRun {
			done, err = p.before.writeEdits(ctx, p.edits)
		}

		written = written[:0]
		for i, edit := range p.edits {
			change, seen := earlier[edit.key]
			if seen && edit.Change == Unchanged {
				edit.Change = change
			}
			if i < done || seen {
				written = append(written, edit.Applied)
			}
		}

		return written, err
	})
}

// propose reads what the documents bear on, works out what to write, and checks the fleet that would result.
func (s *Store) propose(ctx context.Context, documents *spec.Documents) (*proposal, error) {
	names := make([]string, len(documents.Pipelines))
	for i := range documents.Pipelines {
		names[i] = documents.Pipelines[i].Metadata.Name
	}

	catalog, err := s.readCatalog(ctx, names)
	if err != nil {
		return nil, err
	}

	if err := documents.CheckRulesets(slices.AppendSeq(spec.BuiltinNames(), maps.Keys(catalog.rulesets))); err != nil {
		return nil, refusal{err}
	}
	if err := catalog.prepareWrite(ctx); err != nil {
		return nil, err
	}

	p, err := newProposal(catalog, documents)
	if err != nil {
		return nil, err
	}

	if err := p.checkRoom(ctx); err != nil {
		return nil, err
	}
	if err := p.checkNames(ctx); err != nil {
		return nil, err
	}

	return p, p.checkWindows()
}

func newProposal(before *Catalog, documents *spec.Documents) (*proposal, error) {
	s, after := before.store, before.store.NewCatalog()
	after.rulesets, after.sets, after.pipelines = maps.Clone(before.rulesets), maps.Clone(before.sets), maps.Clone(before.pipelines)

	var edits []edit
	var errs []error

	for _, document := range documents.Rulesets {
		var old *envelope[spec.Ruleset]
		if stored := before.rulesets[document.Metadata.Name]; stored != nil {
			old = stored.envelope
		}

		edit, next, err := newEdit(s, old, document, func(d *spec.Ruleset) (*spec.Header, int) { return &d.Header, 0 })
		if next != old {
			after.rulesets[edit.Name] = newRuleset(next, edit.bytes)
		}
		edits, errs = append(edits, edit), append(errs, err)
	}

	for _, document := range documents.Sets {
		old := before.sets[document.Metadata.Name]
		edit, next, err := newEdit(s, old, document, func(d *spec.PipelineSet) (*spec.Header, int) { return &d.Header, d.Spec.Count })
		after.sets[edit.Name] = next
		edits, errs = append(edits, edit), append(errs, err)
	}

	for _, document := range documents.Pipelines {
		old := before.pipelines[document.Metadata.Name]
		edit, next, err := newEdit(s, old, document, func(d *spec.Pipeline) (*spec.Header, int) { return &d.Header, 1 })
		after.pipelines[edit.Name] = next
		edits, errs = append(edits, edit), append(errs, err)
	}

	return &proposal{before: before, after: after, edits: edits}, errors.Join(errs...)
}

// newEdit compares a document with the stored one, which may be nil. Describe gives a document's header and
// how many pipelines it stands for. The envelope returned is the stored one if nothing changes, and gets its serial from encode.
func newEdit[D any](s *Store, old *envelope[D], document D, describe func(*D) (*spec.Header, int)) (edit, *envelope[D], error) {
	change := Configured
	if old == nil {
		change, old = Created, new(envelope[D])
	}

	next := &envelope[D]{Serial: old.Serial, Growths: old.Growths, Document: document}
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
		return result, old, err
	}

	if len(after) > maxBytes {
		return result, old, refusef("%s %q takes %d bytes, which is past the limit of %d for a fleet; "+
			"shorten its lists, annotations or traces (50,000 values always fit, and a study with no fleet takes longer ones)",
			head.Kind, head.Metadata.Name, len(after), maxBytes)
	}

	if change == Created {
		oldCount = 0
	} else {
		result.fields = func() []FieldChange { return changedFields(fieldsOf(old.Document), fieldsOf(next.Document)) }
	}

	head.Metadata.Generation++
	result.Change, result.Generation, result.bytes = change, head.Metadata.Generation, len(after)
	result.encode = func(serial Serial) ([]byte, error) {
		next.Serial, next.Growths = serial, resize(old.Growths, oldCount, count, serial)
		return json.Marshal(next)
	}

	return result, next, nil
}
