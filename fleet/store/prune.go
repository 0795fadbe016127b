package store

import (
	"context"
	"errors"
	"slices"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
)

// Prune deletes the documents that unwanted chooses, but for rulesets that a remaining document names.
// It returns what it deleted, after an error too.
//
// A document that changes meanwhile is put to unwanted again, so none is deleted for what it once was.
func (s *Store) Prune(ctx context.Context, unwanted func(spec.Header) bool) (deleted []spec.Header, err error) {
	err = retryRaces(ctx, func() error {
		catalog, err := s.readCatalog(ctx, nil)
		if err != nil {
			return err
		}
		if catalog.restoring {
			return s.errRestoring()
		}
		if err := catalog.readFolder(ctx, spec.KindPipeline); err != nil || catalog.header.Serial == 0 {
			return err
		}

		for batch := range slices.Chunk(catalog.prunable(unwanted), maxOperations-1) {
			if err := catalog.deleteAll(ctx, batch); err != nil {
				return err
			}
			deleted = append(deleted, batch...)
		}

		return nil
	})

	return deleted, err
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
