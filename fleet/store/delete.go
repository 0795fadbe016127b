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
// It works on an etcd that has reached its quota, too. As an apply of a member would, it ends an unfinished apply to its environment.
func (s *Store) Delete(ctx context.Context, kind spec.Kind, name string, options Options) error {
	if !slices.Contains(kinds(), kind) {
		return refusef("unknown kind %q", kind)
	}

	_, err := retryRaces(ctx, func() (none struct{}, err error) {
		catalog, err := s.readCatalog(ctx, []string{name})
		if err != nil {
			return none, err
		}
		if err := catalog.prepareWrite(ctx, writtenFormat); err != nil {
			return none, err
		}
		if err := catalog.checkDelete(ctx, kind, name); err != nil || options.DryRun {
			return none, err
		}

		var together []clientv3.Op
		if environment := catalog.environmentOf(reference{kind, name}); kind != spec.KindEnvironment && catalog.AwaitsApply(environment) {
			end := catalog.mark(environment, false)
			value, _ := end.encode(0) // it has been encoded before, and keeps its serial
			together = append(together, clientv3.OpPut(end.key, string(value)))
		}

		return none, catalog.deleteAll(ctx, []spec.Header{{Kind: kind, Metadata: spec.Metadata{Name: name}}}, together...)
	})

	return err
}

func (c *Catalog) checkDelete(ctx context.Context, kind spec.Kind, name string) error {
	stored := map[spec.Kind]bool{
		spec.KindRuleset:     c.rulesets[name] != nil,
		spec.KindPipeline:    c.pipelines[name] != nil,
		spec.KindPipelineSet: c.sets[name] != nil,
		spec.KindEnvironment: c.environments[name] != nil,
	}[kind] || c.unreadable[c.store.documentKey(kind, name)] != nil
	set, _ := c.setOf(name)

	switch {
	case c.header.Serial != 0 && stored:
		if err := c.readUsers(ctx, reference{kind, name}); err != nil {
			return err
		}

		return c.checkUnused(reference{kind, name})
	case kind == spec.KindRuleset && c.store.builtins()[name] != nil:
		return fmt.Errorf("%s %q %w among the documents: it is built in, and cannot be deleted", kind, name, ErrNotFound)
	case kind == spec.KindPipeline && set != nil:
		return fmt.Errorf("%s %q %w among the documents: it is a member of PipelineSet %q; lower that set's count, or delete it",
			kind, name, ErrNotFound, set.Document.Metadata.Name)
	default:
		return fmt.Errorf("%s %q %w", kind, name, ErrNotFound)
	}
}

// readUsers adds to the catalog the Pipelines that may use a document.
func (c *Catalog) readUsers(ctx context.Context, document reference) error {
	if document.kind == spec.KindRuleset || document.kind == spec.KindEnvironment {
		return c.readFolder(ctx, spec.KindPipeline)
	}

	return c.readMembersOf(ctx, c.environmentOf(document))
}

// Prune deletes the documents that unwanted chooses, but for those that a remaining document names.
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
		if err := catalog.prepareWrite(ctx, writtenFormat); err != nil {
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

// deleteAll deletes documents in one transaction with some writes or, on an etcd that has reached its quota, one by one and without them.
func (c *Catalog) deleteAll(ctx context.Context, headers []spec.Header, writes ...clientv3.Op) error {
	deletions := make([]clientv3.Op, len(headers))
	for i, header := range headers {
		deletions[i] = clientv3.OpDelete(c.store.documentKey(header.Kind, header.Metadata.Name))
	}

	if err := c.write(ctx, append(deletions, writes...)...); !errors.Is(err, rpctypes.ErrNoSpace) {
		return err
	}

	for _, header := range headers {
		if err := c.deleteWhileFull(ctx, header.Kind, header.Metadata.Name); err != nil {
			return err
		}
	}

	return nil
}
