package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
)

// Delete removes a document. The nodes then stop its pipelines and sweep their keys.
// It works on an etcd that has reached its quota, too.
func (s *Store) Delete(ctx context.Context, kind spec.Kind, name string, options Options) error {
	if !slices.Contains([]spec.Kind{spec.KindRuleset, spec.KindPipeline, spec.KindPipelineSet}, kind) {
		return refusef("unknown kind %q", kind)
	}

	_, err := retryRaces(ctx, func() (none struct{}, err error) {
		catalog, err := s.readCatalog(ctx, []string{name})
		if err != nil {
			return none, err
		}
		if err := catalog.prepareWrite(ctx); err != nil {
			return none, err
		}
		if err := catalog.checkDelete(ctx, kind, name); err != nil || options.DryRun {
			return none, err
		}

		return none, catalog.deleteAll(ctx, []spec.Header{{Kind: kind, Metadata: spec.Metadata{Name: name}}})
	})

	return err
}

func (c *Catalog) checkDelete(ctx context.Context, kind spec.Kind, name string) error {
	stored := map[spec.Kind]bool{
		spec.KindRuleset:     c.rulesets[name] != nil,
		spec.KindPipeline:    c.pipelines[name] != nil,
		spec.KindPipelineSet: c.sets[name] != nil,
	}[kind] || c.unreadable[c.store.documentKey(kind, name)] != nil
	set, _ := c.setOf(name)

	switch {
	case c.header.Serial != 0 && stored && kind == spec.KindRuleset:
		return c.checkUnused(ctx, name)
	case c.header.Serial != 0 && stored:
		return nil
	case kind == spec.KindRuleset && c.store.builtins()[name] != nil:
		return fmt.Errorf("%s %q %w among the documents: it is built in, and cannot be deleted", kind, name, ErrNotFound)
	case kind == spec.KindPipeline && set != nil:
		return fmt.Errorf("%s %q %w among the documents: it is a member of PipelineSet %q; lower that set's count, or delete it",
			kind, name, ErrNotFound, set.Document.Metadata.Name)
	default:
		return fmt.Errorf("%s %q %w", kind, name, ErrNotFound)
	}
}

func (c *Catalog) checkUnused(ctx context.Context, ruleset string) error {
	if err := c.readFolder(ctx, spec.KindPipeline); err != nil {
		return err
	}

	var users []string
	for _, set := range c.Sets() {
		if slices.Contains(set.Rulesets(), ruleset) {
			users = append(users, fmt.Sprintf("%s %q", spec.KindPipelineSet, set.Metadata.Name))
		}
	}
	for _, pipeline := range c.Pipelines() {
		if pipeline.Spec.Ruleset == ruleset {
			users = append(users, fmt.Sprintf("%s %q", spec.KindPipeline, pipeline.Metadata.Name))
		}
	}

	if len(users) == 0 {
		return nil
	}
	if len(users) > 1 {
		users[0] += fmt.Sprintf(" and %d more", len(users)-1)
	}

	return fmt.Errorf("%s %q is %w by %s; delete what uses it, or give that another ruleset", spec.KindRuleset, ruleset, ErrInUse, users[0])
}

// Prune deletes the documents that unwanted chooses, but for rulesets that a remaining document names.
// It returns what it deleted, after an error too.
//
// A document that changes meanwhile is put to unwanted again, so none is deleted for what it once was.
func (s *Store) Prune(ctx context.Context, unwanted func(spec.Header) bool) ([]spec.Header, error) {
	var deleted []spec.Header

	return retryRaces(ctx, func() ([]spec.Header, error) {
		catalog, err := s.readCatalog(ctx, nil)
		if err != nil {
			return deleted, err
		}
		if err := catalog.prepareWrite(ctx); err != nil {
			return deleted, err
		}
		if err := catalog.readFolder(ctx, spec.KindPipeline); err != nil || catalog.header.Serial == 0 {
			return deleted, err
		}

		for batch := range slices.Chunk(catalog.prunable(unwanted), maxOperations-1) {
			if err := catalog.deleteAll(ctx, batch); err != nil {
				return deleted, err
			}
			deleted = append(deleted, batch...)
		}

		return deleted, nil
	})
}

// prunable puts the rulesets last, so that the fleet is consistent after each transaction.
func (c *Catalog) prunable(unwanted func(spec.Header) bool) (headers []spec.Header) {
	inUse := map[string]bool{}
	sortOut := func(header spec.Header, rulesets ...string) {
		if unwanted(header) {
			headers = append(headers, header)
			return
		}
		for _, name := range rulesets {
			inUse[name] = true
		}
	}

	for _, pipeline := range c.Pipelines() {
		sortOut(pipeline.Header, pipeline.Spec.Ruleset)
	}
	for _, set := range c.Sets() {
		sortOut(set.Header, set.Rulesets()...)
	}
	for _, ruleset := range c.Rulesets() {
		if name := ruleset.Metadata.Name; c.rulesets[name] != nil && !inUse[name] {
			sortOut(ruleset.Header)
		}
	}

	return headers
}

// deleteAll deletes documents in one transaction or, on an etcd that has reached its quota, one by one.
func (c *Catalog) deleteAll(ctx context.Context, headers []spec.Header) error {
	deletions := make([]clientv3.Op, len(headers))
	for i, header := range headers {
		deletions[i] = clientv3.OpDelete(c.store.documentKey(header.Kind, header.Metadata.Name))
	}

	if err := c.write(ctx, deletions...); !errors.Is(err, rpctypes.ErrNoSpace) {
		return err
	}

	for _, header := range headers {
		if err := c.deleteWhileFull(ctx, header.Kind, header.Metadata.Name); err != nil {
			return err
		}
	}

	return nil
}
