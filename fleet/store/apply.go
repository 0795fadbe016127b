package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

// A proposal is an apply that is yet to be written. Of the Pipelines, its catalogs need hold only those being applied, and their fellow members.
type proposal struct {
	// They share the documents that do not change.
	before, after *Catalog
	edits         []edit
	// environments are those that it bears on, by name. The catalogs hold all their members.
	environments []string
	// marked is an environment whose mark write has tried to change, if there is any.
	marked string
}

// Apply stores documents that come from [spec.Load] or [spec.Parse], and tells what became of each:
// rulesets first, then environments, sets and pipelines.
//
// It checks everything before it writes anything. Up to 127 changed documents, of 1 MiB in all, are
// written at once, and more in that order, so that the fleet is consistent after each transaction.
// The nodes take up the changes to an environment only once all of them are written.
// If an error cuts that short, the result lists what was written, and applying again does the rest.
func (s *Store) Apply(ctx context.Context, documents *spec.Documents, options Options) ([]Applied, error) {
	var written []Applied
	var marked string

	applied, err := retryRaces(ctx, func() ([]Applied, error) {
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
			done, err = p.write(ctx)
			marked = cmp.Or(marked, p.marked)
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
	if err != nil && marked != "" {
		err = fmt.Errorf("%w; run this apply again: environment %q may have only a part of its changes, "+
			"and then no node can start it or take it over", err, marked)
	}

	return applied, err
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

	if err := catalog.readMembersOf(ctx, catalog.environmentsIn(documents)...); err != nil {
		return nil, err
	}

	p, err := newProposal(catalog, documents)
	if err != nil {
		return nil, err
	}

	for _, name := range p.environments {
		if _, err := p.after.group(name, *documents); err != nil {
			return nil, refusal{err}
		}
	}

	if err := catalog.prepareWrite(ctx, p.format()); err != nil {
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
	after.environments = maps.Clone(before.environments)

	var edits []edit
	var errs []error

	for _, document := range documents.Rulesets {
		var old *envelope[spec.Ruleset]
		if stored := before.rulesets[document.Metadata.Name]; stored != nil {
			old = stored.envelope
		}

		edit, next, err := newEdit(s, old, document, func(d *spec.Ruleset) outline { return outline{header: &d.Header} })
		if next != old {
			after.rulesets[edit.Name] = newRuleset(next, edit.bytes)
		}
		edits, errs = append(edits, edit), append(errs, err)
	}

	for _, document := range documents.Environments {
		old := before.environments[document.Metadata.Name]
		edit, next, err := newEdit(s, old, document, func(d *spec.Environment) outline { return outline{header: &d.Header, count: 1} })
		if edit.bytes > maxEnvironmentBytes {
			err = refusef("%s takes %d bytes, which is past the limit of %d for a fleet; shorten its maintenance or annotations",
				referenceTo(document.Header), edit.bytes, maxEnvironmentBytes)
		}

		after.environments[edit.Name] = next
		edits, errs = append(edits, edit), append(errs, err)
	}

	for _, document := range documents.Sets {
		old := before.sets[document.Metadata.Name]
		edit, next, err := newEdit(s, old, document, func(d *spec.PipelineSet) outline {
			return outline{&d.Header, d.Spec.Count, d.Spec.Template.Spec.Environment}
		})
		after.sets[edit.Name] = next
		edits, errs = append(edits, edit), append(errs, err)
	}

	for _, document := range documents.Pipelines {
		old := before.pipelines[document.Metadata.Name]
		edit, next, err := newEdit(s, old, document, func(d *spec.Pipeline) outline { return outline{&d.Header, 1, d.Spec.Environment} })
		after.pipelines[edit.Name] = next
		edits, errs = append(edits, edit), append(errs, err)
	}

	for name := range after.sets {
		after.enter(reference{spec.KindPipelineSet, name})
	}
	for name := range after.pipelines {
		after.enter(reference{spec.KindPipeline, name})
	}

	return &proposal{before: before, after: after, edits: edits, environments: before.environmentsIn(documents)}, errors.Join(errs...)
}

// An outline is what an edit needs to know of a document of any kind.
type outline struct {
	header *spec.Header
	// count is how many things with an incarnation it stands for. They start afresh if their environment changes.
	count       int
	environment string
}

// newEdit compares a document with the stored one, which may be nil.
// The envelope returned is the stored one if nothing changes, and gets its serial from encode.
func newEdit[D any](s *Store, old *envelope[D], document D, describe func(*D) outline) (edit, *envelope[D], error) {
	change := Configured
	if old == nil {
		change, old = Created, new(envelope[D])
	}

	next := &envelope[D]{Serial: old.Serial, Growths: old.Growths, Unfinished: old.Unfinished, Document: document}
	is, was := describe(&next.Document), describe(&old.Document)
	head := is.header
	head.Metadata.Generation = was.header.Metadata.Generation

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

	kept := old.Growths
	if change == Created || is.environment != was.environment {
		kept, was.count = nil, 0
	}

	if change == Configured {
		result.fields = func() []FieldChange { return changedFields(fieldsOf(old.Document), fieldsOf(next.Document)) }
	}

	head.Metadata.Generation++
	result.Change, result.Generation, result.bytes = change, head.Metadata.Generation, len(after)
	result.encode = func(serial Serial) ([]byte, error) {
		next.Serial, next.Growths = serial, resize(kept, was.count, is.count, serial)
		return json.Marshal(next)
	}

	return result, next, nil
}
