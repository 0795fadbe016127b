// Package store keeps a fleet in etcd: its documents, and the state of each lone pipeline and environment.
//
// It owns every key and stored format but the elections', which are package leader's; docs/storage.md
// lists them. It touches nothing outside its prefix. It promises that the documents stay consistent under
// concurrent writers, that a pipeline's state changes only under the fence of its current term, and that
// data of a newer format is refused rather than misread.
package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/leader"
)

const (
	// DefaultPrefix is where a fleet lives unless told otherwise.
	DefaultPrefix = "/watchbill/"
	// maxPipelines is the most that one fleet may have, since every node keeps a little about each.
	maxPipelines = 1_000_000
)

// The folders under a prefix.
const (
	documentsFolder = "_documents/"
	stateFolder     = "_state/"
	leaderFolder    = "_leader/"
)

const (
	// maxOperations is etcd's default --max-txn-ops.
	maxOperations = 128
	// maxBytes bounds a document and a transaction, well within etcd's default of 1.5 MiB a request.
	maxBytes       = 1 << 20
	maxInFlight    = 8
	requestTimeout = 5 * time.Second
)

// Errors that callers tell apart with errors.Is.
var (
	// ErrNotFound is a document or pipeline that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrInUse is a document that cannot be deleted, because a pipeline or set names it.
	ErrInUse = errors.New("in use")
	// ErrRefused is input that is valid by itself but does not fit the fleet.
	ErrRefused = errors.New("refused")
	// ErrFormat is data written by a newer release.
	ErrFormat = errors.New("unsupported storage format")
)

// A Store is one fleet's part of an etcd. It is safe for concurrent use.
type Store struct {
	client   *clientv3.Client
	prefix   string
	builtins func() map[string]*ruleset
	rulesets rulesetCache
}

// New returns the store under a prefix, to which it adds a final slash if there is none. It does no I/O.
func New(client *clientv3.Client, prefix string) (*Store, error) {
	if prefix == "" {
		return nil, fmt.Errorf("the prefix is empty; give one such as %s", DefaultPrefix)
	}
	prefix = strings.TrimSuffix(prefix, "/") + "/"

	for _, folder := range []string{documentsFolder, stateFolder, leaderFolder} {
		if strings.Contains(prefix, "/"+folder) {
			return nil, fmt.Errorf("prefix %q could lie inside another fleet; rename its part %q", prefix, folder)
		}
	}

	return &Store{client: client, prefix: prefix, builtins: sync.OnceValue(builtinRulesets)}, nil
}

// An ID tells a pipeline or an environment from any earlier one of the same name. It reads NAME/INCARNATION.
// That of a group, which is a lone pipeline or an environment, also names the group's election and its state.
type ID string

// environmentMark comes before an environment's name in its ID. No pipeline's name has a colon.
const environmentMark = "environment:"

func newID(name string, incarnation Serial) ID {
	return ID(name + "/" + strconv.FormatInt(int64(incarnation), 10))
}

// Name returns the pipeline's name, or environment:NAME.
func (id ID) Name() string {
	name, _, _ := strings.Cut(string(id), "/")

	return name
}

// environment returns the name of the environment, if the ID is one's.
func (id ID) environment() (name string, ok bool) {
	return strings.CutPrefix(id.Name(), environmentMark)
}

// incarnation is zero, which no pipeline has, for an ID that newID did not make.
func (id ID) incarnation() Serial {
	_, text, _ := strings.Cut(string(id), "/")

	incarnation, err := strconv.ParseInt(text, 10, 64)
	if err != nil || text[0] < '1' {
		return 0
	}

	return Serial(incarnation)
}

func (s *Store) headerKey() string {
	return s.prefix + documentsFolder + "header"
}

// kinds returns every kind of document.
func kinds() []spec.Kind {
	return []spec.Kind{spec.KindPipeline, spec.KindPipelineSet, spec.KindRuleset, spec.KindEnvironment}
}

// documentKey with no name is the prefix of all documents of the kind.
func (s *Store) documentKey(kind spec.Kind, name string) string {
	folder := "pipelines/"
	switch kind {
	case spec.KindRuleset:
		folder = "rulesets/"
	case spec.KindPipelineSet:
		folder = "sets/"
	case spec.KindEnvironment:
		folder = "environments/"
	}

	return s.prefix + documentsFolder + folder + name
}

func (s *Store) stateKey(id ID) string {
	return s.prefix + stateFolder + string(id)
}

// getAll reads keys as of a revision or, if that is zero, each as it is now. An absent key gives nil.
func (s *Store) getAll(ctx context.Context, keys []string, revision int64) ([]*mvccpb.KeyValue, error) {
	found := make([]*mvccpb.KeyValue, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxInFlight)

	offset := 0
	for batch := range slices.Chunk(keys, maxOperations) {
		into := found[offset:]
		offset += len(batch)

		group.Go(func() error { return s.getBatch(ctx, batch, revision, into) })
	}

	return found, group.Wait()
}

func (s *Store) getBatch(ctx context.Context, keys []string, revision int64, into []*mvccpb.KeyValue) error {
	reads := make([]clientv3.Op, len(keys))
	for i, key := range keys {
		reads[i] = clientv3.OpGet(key, clientv3.WithRev(revision))
	}

	response, err := s.transact(ctx, nil, reads...)
	if err != nil && !errors.Is(err, rpctypes.ErrNoSpace) {
		return err
	}

	for i, read := range reads {
		var kvs []*mvccpb.KeyValue

		if err == nil {
			kvs = response.Responses[i].GetResponseRange().Kvs
		} else {
			// At its quota etcd 3.4 refuses every transaction, even one that only reads.
			single, err := s.do(ctx, read)
			if err != nil {
				return err
			}
			kvs = single.Get().Kvs
		}

		if len(kvs) > 0 {
			into[i] = kvs[0]
		}
	}

	return nil
}

// listNames returns the names in a folder that have a given start, as of a revision or, if that is zero, now.
func (s *Store) listNames(ctx context.Context, folder, start string, revision int64) (names []string, err error) {
	_, err = leader.List(ctx, s.client, folder+start, revision, func(page []*mvccpb.KeyValue) error {
		for _, kv := range page {
			names = append(names, string(kv.Key[len(folder):]))
		}
		return nil
	}, clientv3.WithKeysOnly())

	return names, err
}

func (s *Store) do(ctx context.Context, operation clientv3.Op) (clientv3.OpResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	return s.client.Do(ctx, operation)
}

func (s *Store) transact(ctx context.Context, conditions []clientv3.Cmp, operations ...clientv3.Op) (*clientv3.TxnResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	response, err := s.client.Txn(ctx).If(conditions...).Then(operations...).Commit()

	return response, explain(err)
}
