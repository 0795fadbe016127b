package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/spec"
)

// pipelinesPerPage bounds what a reading holds in memory.
const pipelinesPerPage = 2048

// A Query chooses pipelines. The zero Query chooses all.
type Query struct {
	// Name chooses one pipeline, and Set the members of one set. Either gives ErrNotFound if there is none.
	Name, Set string
	// Match, if set, chooses by labels.
	Match func(labels map[string]string) bool
	// Now is the time up to which quiet rounds count as done. Left zero, it is the clock's.
	Now time.Time
}

// Pipelines yields the chosen pipelines with their status, in the order of [Catalog.IDs]. It ends at the first error.
//
// It reads a page at a time, each at a revision of its own, so a slow consumer is not overtaken by compaction.
func (s *Store) Pipelines(ctx context.Context, query Query) iter.Seq2[Pipeline, error] {
	return func(yield func(Pipeline, error) bool) {
		catalog, ids, err := s.choose(ctx, query)
		if err != nil {
			yield(Pipeline{}, err)
			return
		}

		var budget replayBudget

		for page := range slices.Chunk(ids, pipelinesPerPage) {
			pipelines, err := retryRaces(ctx, func() ([]Pipeline, error) { return catalog.readPage(ctx, page, query.Now, &budget) })
			if err != nil {
				yield(Pipeline{}, fmt.Errorf("read the pipelines' status: %w", err))
				return
			}

			for _, pipeline := range pipelines {
				if !yield(pipeline, nil) {
					return
				}
			}
		}
	}
}

func (s *Store) choose(ctx context.Context, query Query) (*Catalog, []ID, error) {
	catalog, err := retryRaces(ctx, func() (*Catalog, error) {
		if query.Name == "" && query.Set == "" {
			return s.Catalog(ctx)
		}

		return s.readCatalog(ctx, []string{query.Name})
	})

	var ids []ID

	switch {
	case err != nil:
		return nil, nil, err
	case query.Name != "":
		ids = []ID{newID(query.Name, catalog.incarnationOf(query.Name))}
		if !catalog.Has(ids[0]) {
			return nil, nil, cmp.Or(catalog.Err(), fmt.Errorf("%s %q %w", spec.KindPipeline, query.Name, ErrNotFound))
		}
	case query.Set != "":
		if catalog.sets[query.Set] == nil {
			return nil, nil, cmp.Or(catalog.Err(), fmt.Errorf("%s %q %w", spec.KindPipelineSet, query.Set, ErrNotFound))
		}
		ids = slices.Collect(catalog.idsOf(spec.KindPipelineSet, query.Set))
	default:
		ids = slices.Collect(catalog.IDs())
	}

	return catalog, slices.DeleteFunc(ids, func(id ID) bool {
		return !catalog.Has(id) || query.Match != nil && !query.Match(catalog.document(id).Metadata.Labels)
	}), nil
}

func (c *Catalog) readPage(ctx context.Context, ids []ID, now time.Time, budget *replayBudget) ([]Pipeline, error) {
	if now.IsZero() {
		now = time.Now()
	}

	observer, revision, err := c.store.observe(ctx)
	if err != nil {
		return nil, err
	}

	keys := make([]string, 0, 2*len(ids))
	for _, id := range ids {
		keys = append(keys, observer.Key(string(id)), c.store.stateKey(id))
	}

	found, err := c.store.getAll(ctx, keys, revision)
	if err != nil {
		return nil, err
	}

	pipelines := make([]Pipeline, len(ids))
	for i, id := range ids {
		if err := ctx.Err(); err != nil {
			return nil, err
		}

		holder, term, _ := observer.Holder(found[2*i])
		desired, stored := c.desiredWithin(id, budget), decodeStored(found[2*i+1])
		if errors.Is(stored.Err, ErrFormat) {
			return nil, stored.Err
		}

		pipelines[i] = Pipeline{Pipeline: *desired.Document, Status: readStatus(desired, &stored, holder.Name, term, now, budget)}
	}

	return pipelines, nil
}
