package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/leader"
)

// QuotaAdvice says what to do about an etcd that is full.
const QuotaAdvice = "etcd has reached its quota and takes no writes; delete pipelines if they take the space. An embedded etcd then " +
	"recovers by itself. On any other, run etcdctl compact --physical, etcdctl defrag and etcdctl alarm disarm, and turn compaction on"

// explain adds advice to the error that etcd gives at its quota.
func explain(err error) error {
	if !errors.Is(err, rpctypes.ErrNoSpace) {
		return err
	}

	return fmt.Errorf("%w: %s", err, QuotaAdvice)
}

// deleteWhileFull deletes a document and its pipelines' keys by plain deletions, which are the only writes
// that every release of etcd takes at its quota. The header cannot be written, but neither can any other
// writer come between. No node may be left to sweep, since none can join.
func (c *Catalog) deleteWhileFull(ctx context.Context, kind spec.Kind, name string) error {
	s := c.store
	if _, err := s.do(ctx, clientv3.OpDelete(s.documentKey(kind, name))); err != nil || kind == spec.KindRuleset {
		return err
	}

	start, owns := name+"/", func(ID) bool { return true }
	switch kind {
	case spec.KindEnvironment:
		start = environmentMark + start
	case spec.KindPipelineSet:
		start, owns = name+"-", func(id ID) bool {
			set, _ := c.setOf(id.Name())

			return set != nil && set == c.sets[name]
		}
	}

	// The elections go first, so that their holders' commits are fenced.
	for _, folder := range []string{s.prefix + leaderFolder + "elections/", s.stateKey("")} {
		err := s.deleteKeys(ctx, folder+start, func(key []byte) bool { return owns(ID(strings.TrimPrefix(string(key), folder))) })
		if err != nil {
			return fmt.Errorf("%s %q is deleted, but some of its state is left for the nodes to sweep: %w", kind, name, err)
		}
	}

	return nil
}

// deleteKeys deletes the chosen keys under a prefix, with one request for each unbroken range of them.
func (s *Store) deleteKeys(ctx context.Context, prefix string, chosen func(key []byte) bool) error {
	_, err := retryRaces(ctx, func() (int64, error) {
		return leader.List(ctx, s.client, prefix, 0, func(page []*mvccpb.KeyValue) error {
			for first, end := 0, 0; first < len(page); first = end + 1 {
				for end = first; end < len(page) && chosen(page[end].Key); {
					end++
				}
				if end == first {
					continue
				}

				through := clientv3.WithRange(string(page[end-1].Key) + "\x00")
				if _, err := s.do(ctx, clientv3.OpDelete(string(page[first].Key), through)); err != nil {
					return err
				}
			}

			return nil
		}, clientv3.WithKeysOnly())
	})

	return err
}
