package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/hint"
)

// pipelinesPerPage bounds what a reading holds in memory.
const pipelinesPerPage = 2048

// A Query chooses pipelines. The zero Query chooses all.
type Query struct {
	// Name chooses one pipeline, and Set and Environment the members of one. Each gives ErrNotFound if there is none.
	Name, Set, Environment string
	// Ruleset, if set, chooses by the ruleset that the documents give a pipeline now. One that is neither there nor named gives ErrNotFound.
	Ruleset string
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

		r := reading{catalog: catalog, now: query.Now}

		for page := range slices.Chunk(ids, pipelinesPerPage) {
			pipelines, err := retryRaces(ctx, func() ([]Pipeline, error) { return r.readPage(ctx, page) })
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
		if query.Name == "" && query.Set == "" && query.Environment == "" {
			return s.Catalog(ctx)
		}

		catalog, err := s.readCatalog(ctx, []string{query.Name})
		if err != nil {
			return nil, err
		}

		return catalog, catalog.readMembersOf(ctx,
			query.Environment, catalog.environmentOf(reference{spec.KindPipelineSet, query.Set}), catalog.environmentOf(catalog.sourceOf(query.Name)))
	})

	var ids []ID

	switch {
	case err != nil:
		return nil, nil, err
	case query.Name != "":
		ids = []ID{newID(query.Name, catalog.incarnationOf(query.Name))}
		if _, isEnvironment := ids[0].environment(); isEnvironment || !catalog.Has(ids[0]) {
			return nil, nil, cmp.Or(catalog.Err(), fmt.Errorf("%s %q %w", spec.KindPipeline, query.Name, ErrNotFound))
		}
	case query.Set != "":
		if catalog.sets[query.Set] == nil {
			return nil, nil, cmp.Or(catalog.Err(), fmt.Errorf("%s %q %w", spec.KindPipelineSet, query.Set, ErrNotFound))
		}
		ids = slices.Collect(catalog.idsOf(spec.KindPipelineSet, query.Set))
	case query.Environment != "":
		if catalog.environments[query.Environment] == nil {
			return nil, nil, cmp.Or(catalog.Err(), fmt.Errorf("%s %q %w", spec.KindEnvironment, query.Environment, ErrNotFound))
		}
		ids = catalog.membersOf(catalog.environmentID(query.Environment))
	default:
		ids = slices.Collect(catalog.IDs())
	}

	ids, err = catalog.narrow(ids, query)

	return catalog, ids, err
}

// narrow keeps the pipelines that have the query's ruleset and labels.
func (c *Catalog) narrow(ids []ID, query Query) ([]ID, error) {
	ids = slices.DeleteFunc(ids, func(id ID) bool {
		return !c.Has(id) || query.Ruleset != "" && c.rulesetOf(id) != query.Ruleset ||
			query.Match != nil && !query.Match(c.document(id).Metadata.Labels)
	})

	if len(ids) > 0 || query.Ruleset == "" || c.ruleset(query.Ruleset) != nil {
		return ids, nil
	}

	var known []string
	for _, ruleset := range c.Rulesets() {
		known = append(known, ruleset.Metadata.Name)
	}

	return nil, fmt.Errorf("%s %q %w%s", spec.KindRuleset, query.Ruleset, ErrNotFound, hint.For(query.Ruleset, known))
}

// A reading is one command's way through a catalog's groups.
type reading struct {
	catalog *Catalog
	now     time.Time
	budget  replayBudget
	// whole says that it reads every group, in the order of their keys.
	whole bool
	// environments holds the views of those on the last page, which may have more members on the next.
	environments map[ID]*view
}

func (r *reading) readPage(ctx context.Context, ids []ID) ([]Pipeline, error) {
	var unread []ID
	places, environments := make(map[ID][]int, len(ids)), map[ID]*view{}

	for i, id := range ids {
		group := r.catalog.groupOf(id)
		if places[group] == nil && r.environments[group] == nil {
			unread = append(unread, group)
		}
		places[group] = append(places[group], i)
	}

	pipelines := make([]Pipeline, len(ids))
	show := func(group ID, v *view) {
		member := 0

		for _, place := range places[group] {
			for v.desired.Members[member].ID != ids[place] { // both are in one order
				member++
			}

			pipelines[place] = v.pipeline(r.catalog, member)
		}

		if _, ok := group.environment(); ok {
			environments[group] = v
		}
	}

	if err := r.readViews(ctx, unread, show); err != nil {
		return nil, err
	}

	for group, v := range r.environments {
		if places[group] != nil {
			show(group, v)
		}
	}
	r.environments = environments

	return pipelines, nil
}

// readViews reads some groups at one revision, and passes each one's view to visit, in order.
func (r *reading) readViews(ctx context.Context, groups []ID, visit func(ID, *view)) error {
	s, now := r.catalog.store, r.now
	if now.IsZero() {
		now = time.Now()
	}

	observer, revision, err := s.observe(ctx)
	if err != nil {
		return err
	}

	elections, err := r.get(ctx, observer.Key(""), groups, revision)
	if err != nil {
		return err
	}

	records, err := r.get(ctx, s.stateKey(""), groups, revision)
	if err != nil {
		return err
	}

	for i, id := range groups {
		if err := ctx.Err(); err != nil {
			return err
		}

		holder, term, _ := observer.Holder(elections[i])

		stored := decodeStored(id, records[i])
		if errors.Is(stored.Err, ErrFormat) {
			return stored.Err
		}

		visit(id, r.catalog.readView(id, &stored, holder.Name, term, now, &r.budget))
	}

	return nil
}

// get returns each group's key in a folder, or else nil. One range costs etcd far less than its keys one by one.
func (r *reading) get(ctx context.Context, folder string, groups []ID, revision int64) ([]*mvccpb.KeyValue, error) {
	keys := make([]string, len(groups))
	for i, id := range groups {
		keys[i] = folder + string(id)
	}

	if !r.whole {
		return r.catalog.store.getAll(ctx, keys, revision)
	}

	response, err := r.catalog.store.do(ctx,
		clientv3.OpGet(keys[0], clientv3.WithRange(keys[len(keys)-1]+"\x00"), clientv3.WithLimit(int64(len(keys))), clientv3.WithRev(revision)))
	if err != nil {
		return nil, err
	}
	if response.Get().More { // the keys of deleted groups lie between
		return r.catalog.store.getAll(ctx, keys, revision)
	}

	found := make([]*mvccpb.KeyValue, len(keys))
	for _, kv := range response.Get().Kvs {
		if i, wanted := slices.BinarySearch(keys, string(kv.Key)); wanted {
			found[i] = kv
		}
	}

	return found, nil
}
