package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/leader"
)

// A Node is a live member of the fleet.
type Node struct {
	Name string `json:"name"`
	// Member is its lease, as etcdctl spells one. It is new each time that the node joins.
	Member string `json:"member"`
	// Pipelines is how many it leads, the environments' members included.
	Pipelines int `json:"pipelines"`
	// Series is how many it exports for them. Only a [Summary] has it, and only if the node has told.
	Series *int64 `json:"series,omitempty"`
}

// Nodes returns the live members by name.
func (s *Store) Nodes(ctx context.Context) ([]Node, error) {
	catalog, err := s.readCatalog(ctx, nil)
	if err != nil {
		return nil, err // among others, a format in which the keys may mean something else
	}
	if err := catalog.readMembersOf(ctx, slices.Collect(maps.Keys(catalog.environments))...); err != nil {
		return nil, err
	}

	return catalog.nodes(ctx)
}

// nodes needs the catalog to have the environments' members.
func (c *Catalog) nodes(ctx context.Context) ([]Node, error) {
	observer, revision, err := c.store.observe(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the nodes: %w", err)
	}

	held, folder := map[leader.MemberID]int{}, observer.Key("")
	_, err = leader.List(ctx, c.store.client, folder, revision, func(page []*mvccpb.KeyValue) error {
		for _, kv := range page {
			holder, _, _ := observer.Holder(kv)
			held[holder.ID] += c.Size(ID(kv.Key[len(folder):]))
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the elections: %w", err)
	}

	return nodesByName(observer.Members(), held), nil
}

func nodesByName(members []leader.Peer, held map[leader.MemberID]int) []Node {
	nodes := make([]Node, len(members))
	for i, member := range members {
		nodes[i] = Node{Name: member.Name, Member: member.ID.String(), Pipelines: held[member.ID]}
	}
	slices.SortStableFunc(nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })

	return nodes
}

// observe returns the members now, and the revision at which to read what goes with them.
func (s *Store) observe(ctx context.Context) (*leader.Observer, int64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	response, err := s.client.Get(ctx, s.headerKey(), clientv3.WithCountOnly())
	if err != nil {
		return nil, 0, err
	}

	observer, err := leader.Observe(ctx, s.client, s.prefix+leaderFolder, response.Header.Revision)

	return observer, response.Header.Revision, err
}

// readNodes returns the members, each one's key in a folder or else nil, and the revision at which they were read.
func (s *Store) readNodes(ctx context.Context, folder string) ([]leader.Peer, []*mvccpb.KeyValue, int64, error) {
	observer, revision, err := s.observe(ctx)
	if err != nil {
		return nil, nil, 0, err
	}

	var keys []string
	for _, member := range observer.Members() {
		keys = append(keys, s.prefix+folder+member.ID.String())
	}

	found, err := s.getAll(ctx, keys, revision)

	return observer.Members(), found, revision, err
}

// putOwn stores the member's key in a folder. It goes with the member's lease.
func (l *Ledger) putOwn(ctx context.Context, folder, value string) error {
	key, lease := l.store.prefix+folder+l.ID().String(), clientv3.LeaseID(l.ID())
	_, err := l.store.do(ctx, clientv3.OpPut(key, value, clientv3.WithLease(lease)))

	return explain(err)
}
