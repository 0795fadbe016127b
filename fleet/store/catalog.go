package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/leader"
)

// A Catalog is a fleet's documents at one revision. What it returns shares storage with it: change nothing.
// It may be read concurrently, but not during [Catalog.Update].
type Catalog struct {
	store *Store

	revision       int64
	header         header // zero if there is none
	headerRevision int64
	restoring      bool           // known only to a catalog that was read, not to one that follows
	raiseTo        int            // the format that its writes need
	noneJoined     []clientv3.Cmp // guards a write that raises the format
	rulesets       map[string]*ruleset
	pipelines      map[string]*envelope[spec.Pipeline]
	sets           map[string]*envelope[spec.PipelineSet]
	environments   map[string]*envelope[spec.Environment]
	// parts holds the Pipelines and sets that name an environment, by its name.
	parts map[string]map[reference]struct{}
	// unreadable holds, by key, why a value could not be decoded.
	unreadable map[string]error
}

// NewCatalog returns an empty catalog, to be fed by [Store.FollowDocuments].
func (s *Store) NewCatalog() *Catalog {
	return &Catalog{
		store:        s,
		rulesets:     map[string]*ruleset{},
		pipelines:    map[string]*envelope[spec.Pipeline]{},
		sets:         map[string]*envelope[spec.PipelineSet]{},
		environments: map[string]*envelope[spec.Environment]{},
		parts:        map[string]map[reference]struct{}{},
		unreadable:   map[string]error{},
	}
}

// Catalog reads all the documents.
func (s *Store) Catalog(ctx context.Context) (*Catalog, error) {
	catalog, err := s.readCatalog(ctx, nil)
	if err != nil {
		return nil, err
	}
	if err := catalog.readFolder(ctx, spec.KindPipeline); err != nil {
		return nil, err
	}

	return catalog, catalog.Err()
}

// readCatalog reads the header, the rulesets, the environments, the sets and, as there may be very many, only the named Pipelines.
func (s *Store) readCatalog(ctx context.Context, pipelines []string) (*Catalog, error) {
	response, err := s.do(ctx, clientv3.OpGet(s.headerKey()))
	if err != nil {
		return nil, fmt.Errorf("read the documents: %w", err)
	}

	catalog := s.NewCatalog()
	catalog.revision = response.Get().Header.Revision
	catalog.putAll(response.Get().Kvs)
	if err := catalog.Err(); err != nil {
		return nil, err
	}

	keys := []string{s.restoringKey()}
	for _, name := range pipelines {
		keys = append(keys, s.documentKey(spec.KindPipeline, name))
	}

	found, err := s.getAll(ctx, keys, catalog.revision)
	if err != nil {
		return nil, fmt.Errorf("read the documents: %w", err)
	}
	catalog.restoring = found[0] != nil
	catalog.putAll(found[1:])

	if err := catalog.readFolder(ctx, spec.KindRuleset); err != nil {
		return nil, err
	}
	s.rulesets.replace(catalog.rulesets)

	if err := catalog.readFolder(ctx, spec.KindEnvironment); err != nil {
		return nil, err
	}

	return catalog, catalog.readFolder(ctx, spec.KindPipelineSet)
}

func (c *Catalog) readFolder(ctx context.Context, kind spec.Kind) error {
	_, err := leader.List(ctx, c.store.client, c.store.documentKey(kind, ""), c.revision, func(page []*mvccpb.KeyValue) error {
		c.putAll(page)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the documents: %w", err)
	}

	return nil
}

// FollowDocuments passes receive the updates for a catalog until the context ends.
func (s *Store) FollowDocuments(ctx context.Context, receive func(leader.Update)) {
	leader.Follow(ctx, s.client, s.prefix+documentsFolder, receive)
}

// Update takes in news from [Store.FollowDocuments], and tells touched of every group that it may have
// created, changed or deleted. It tells of an environment once, however many of its documents change.
func (c *Catalog) Update(update leader.Update, touched func(ID)) {
	// Without a header there are no pipelines, whatever documents a restore has written so far.
	visible, environments := c.header.Serial != 0, map[ID]bool{}
	touch := func(ids iter.Seq[ID]) {
		if !visible {
			return
		}

		for id := range ids {
			if _, ok := id.environment(); ok {
				environments[id] = true
			} else {
				touched(id)
			}
		}
	}

	if update.Reset {
		touch(c.Groups())
		*c, visible = *c.store.NewCatalog(), false
	}

	everything := false
	for _, event := range update.Events {
		key := string(event.Kv.Key)
		kind, name := c.store.parseDocumentKey(key)
		everything = everything || kind == spec.KindRuleset

		touch(c.groupsOf(reference{kind, name}))
		c.remove(key)
		if event.Type == clientv3.EventTypePut {
			c.put(event.Kv)
		}
		touch(c.groupsOf(reference{kind, name}))
	}

	if everything || update.Reset {
		c.store.rulesets.replace(c.rulesets)
	}

	c.revision = update.Revision
	if hasHeader := c.header.Serial != 0; everything || visible != hasHeader {
		visible = visible || hasHeader
		touch(c.Groups())
	}

	for id := range environments {
		touched(id)
	}
}

// parseDocumentKey returns no kind for a key that is not a document's.
func (s *Store) parseDocumentKey(key string) (spec.Kind, string) {
	for _, kind := range kinds() {
		if name, ok := strings.CutPrefix(key, s.documentKey(kind, "")); ok {
			return kind, name
		}
	}

	return "", ""
}

func (c *Catalog) putAll(kvs []*mvccpb.KeyValue) {
	for _, kv := range kvs {
		if kv != nil {
			c.put(kv)
		}
	}
}

func (c *Catalog) put(kv *mvccpb.KeyValue) {
	key := string(kv.Key)
	kind, name := c.store.parseDocumentKey(key)

	c.withdraw(reference{kind, name})

	var err error
	switch {
	case key == c.store.headerKey():
		c.header, err = decodeHeader(kv.Value)
		c.headerRevision = kv.ModRevision
	case kind == spec.KindPipeline:
		c.pipelines[name], err = decodeEnvelope(kv.Value, soundPipeline)
	case kind == spec.KindPipelineSet:
		c.sets[name], err = decodeEnvelope(kv.Value, soundSet)
	case kind == spec.KindRuleset:
		c.rulesets[name], err = c.store.rulesets.decode(name, kv.Value)
	case kind == spec.KindEnvironment:
		c.environments[name], err = decodeEnvelope(kv.Value, soundEnvironment)
	}

	if err != nil {
		c.remove(key)
		c.unreadable[key] = fmt.Errorf("read key %s: %w", key, err)
	}

	c.enter(reference{kind, name})
}

func (c *Catalog) remove(key string) {
	kind, name := c.store.parseDocumentKey(key)

	delete(c.unreadable, key)
	c.withdraw(reference{kind, name})

	switch {
	case key == c.store.headerKey():
		c.header, c.headerRevision = header{}, 0
	case kind == spec.KindPipeline:
		delete(c.pipelines, name)
	case kind == spec.KindPipelineSet:
		delete(c.sets, name)
	case kind == spec.KindRuleset:
		delete(c.rulesets, name)
	case kind == spec.KindEnvironment:
		delete(c.environments, name)
	}
}

// Err tells of stored values that could not be read, and that the catalog therefore lacks.
func (c *Catalog) Err() error {
	if err := c.unreadable[c.store.headerKey()]; err != nil {
		return err
	}

	var errs []error
	for _, key := range slices.Sorted(maps.Keys(c.unreadable)) {
		errs = append(errs, fmt.Errorf("%w; apply the document again, or delete it", c.unreadable[key]))
	}

	return errors.Join(errs...)
}

// Revision returns the revision of etcd as of which the catalog holds the documents.
func (c *Catalog) Revision() int64 {
	return c.revision
}

// Serial returns the serial of the latest change, or zero for a fleet that has never had a document.
func (c *Catalog) Serial() Serial {
	return c.header.Serial
}

// Rulesets returns the rulesets by name. The built-in ones that no document replaces are among them, with
// generation zero.
func (c *Catalog) Rulesets() []spec.Ruleset {
	all := maps.Clone(c.store.builtins())
	maps.Copy(all, c.rulesets)

	rulesets := make([]spec.Ruleset, 0, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		rulesets = append(rulesets, all[name].Document)
	}

	return rulesets
}

// Sets returns the sets by name.
func (c *Catalog) Sets() []spec.PipelineSet {
	return documentsByName(c.sets)
}

// Pipelines returns the Pipeline documents by name. The sets' members are not among them.
func (c *Catalog) Pipelines() []spec.Pipeline {
	return documentsByName(c.pipelines)
}

func documentsByName[D any](stored map[string]*envelope[D]) []D {
	documents := make([]D, 0, len(stored))
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		documents = append(documents, stored[name].Document)
	}

	return documents
}

// HasRuleset reports whether a document, and not only a built-in ruleset, has this name.
func (c *Catalog) HasRuleset(name string) bool {
	return c.rulesets[name] != nil
}

// ruleset returns nil if there is none of this name.
func (c *Catalog) ruleset(name string) *ruleset {
	if stored := c.rulesets[name]; stored != nil {
		return stored
	}
	if len(c.unreadable) > 0 && c.unreadable[c.store.documentKey(spec.KindRuleset, name)] != nil {
		return nil
	}

	return c.store.builtins()[name]
}
