package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/leader"
)

// A Ledger is a member of the fleet, with the right to commit the groups that it leads.
// Each group's election is named by its [ID].
type Ledger struct {
	*leader.Member

	store *Store
}

// Join makes a new member of the fleet. It sets the config's prefix.
func (s *Store) Join(ctx context.Context, config leader.Config) (*Ledger, error) {
	config.Prefix = s.prefix + leaderFolder

	member, err := leader.Join(ctx, s.client, config)
	if err != nil {
		return nil, explain(err)
	}

	ledger := &Ledger{Member: member, store: s}

	if err := ledger.putOwn(ctx, formatsFolder, strconv.Itoa(newestFormat)); err != nil {
		leaveCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = member.Leave(leaveCtx) // if this fails too, the lease runs out

		return nil, fmt.Errorf("join as %q: %w", config.Name, err)
	}

	return ledger, nil
}

// Claim is [leader.Member.Claim], with advice added to an error that has a known fix.
func (l *Ledger) Claim(ctx context.Context, elections []string) (won int, err error) {
	won, err = l.Member.Claim(ctx, elections)

	return won, explain(err)
}

// Stored is a group's last commit.
type Stored struct {
	Record

	// Revision is zero if there has been none.
	Revision int64
	// Err says that the record could not be decoded.
	Err error
}

// runsUnder reports whether the commit was made under these documents. It compares the members too, should a key be written by hand.
func (s *Stored) runsUnder(desired *Desired) bool {
	same := func(m Member, d DesiredMember) bool { return m.ID == d.ID }

	return s.Revision != 0 && s.Observed == desired.Version && slices.EqualFunc(s.Members, desired.Members, same)
}

func decodeStored(group ID, kv *mvccpb.KeyValue) Stored {
	if kv == nil {
		return Stored{}
	}

	record, err := DecodeRecord(kv.Value)
	if _, isEnvironment := group.environment(); err == nil && isEnvironment != (record.Shared != nil) {
		record, err = Record{}, errDamaged
	}

	switch {
	case err != nil:
		err = fmt.Errorf("read key %s: %w", kv.Key, err)
	case record.Shared == nil:
		record.Members[0].ID = group
	}

	return Stored{Record: record, Revision: kv.ModRevision, Err: err}
}

// Load returns the last commit of each group. Read after winning a term, that is the last of all earlier terms.
func (l *Ledger) Load(ctx context.Context, ids []ID) ([]Stored, error) {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = l.store.stateKey(id)
	}

	found, err := l.store.getAll(ctx, keys, 0)
	if err != nil {
		return nil, fmt.Errorf("read the pipelines' state: %w", err)
	}

	stored := make([]Stored, len(ids))
	for i, kv := range found {
		stored[i] = decodeStored(ids[i], kv)
	}

	return stored, nil
}

// A Commit is a record that is ready to be stored. It keeps nothing of the record that it was made from.
type Commit struct {
	write leader.Write
	// Err says that the record is too large, so the commit must not be sent.
	Err error
}

// Size returns the size of the record in bytes.
func (c *Commit) Size() int { return len(c.write.Value) }

// Prepare makes the commit of a record, in the record's term, to follow the one at a revision.
func (l *Ledger) Prepare(id ID, record *Record, revision int64) *Commit {
	commit := &Commit{write: leader.Write{
		Fence:    leader.Fence{Election: string(id), Term: record.Term},
		Key:      l.store.stateKey(id),
		Value:    record.Encode(),
		Revision: revision,
	}}

	if record.Shared != nil {
		commit.Err = checkRecordSize(commit.Size(), record.Stall != "")
	}

	return commit
}

// checkRecordSize refuses an environment's record that might not fit in a request to etcd. That of a
// stalled one may be a little larger, so that any record that was stored can be stored again with a stall.
func checkRecordSize(bytes int, stalled bool) error {
	if bytes <= maxBytes || stalled && bytes <= maxBytes+maxBytes/4 {
		return nil
	}

	return fmt.Errorf("the environment's state takes %d bytes, which is past the limit of %d for a commit; "+
		"give it fewer members, or give them shorter windows, a shorter metricDelay, less memory or a lower queueLimit", bytes, maxBytes)
}

// Commit stores each record only while its term is current and the commit before it is the last. One
// refusal does not affect the others. After any other error, send the same Commit again: it lands at most once.
func (l *Ledger) Commit(ctx context.Context, commits []*Commit) []leader.Result {
	writes := make([]leader.Write, len(commits))
	for i, commit := range commits {
		writes[i] = commit.write
	}

	results := l.Write(ctx, writes)
	for i := range results {
		results[i].Err = explain(results[i].Err)
	}

	return results
}

// Sweep deletes the election and state of groups that are [Catalog.Dead], and returns how many it swept.
func (l *Ledger) Sweep(ctx context.Context, ids []ID) (int, error) {
	remnants := make([]leader.Remnant, len(ids))
	for i, id := range ids {
		remnants[i] = leader.Remnant{Election: string(id), Key: l.store.stateKey(id)}
	}

	swept, err := l.Member.Sweep(ctx, remnants)

	return swept, explain(err)
}

// Committed returns every group that has a stored state, dead ones included.
func (l *Ledger) Committed(ctx context.Context) ([]ID, error) {
	names, err := l.store.listNames(ctx, l.store.stateKey(""), "", 0)
	if err != nil {
		return nil, fmt.Errorf("list the pipelines' state: %w", err)
	}

	ids := make([]ID, len(names))
	for i, name := range names {
		ids[i] = ID(name)
	}

	return ids, nil
}

// Compact discards the history of the whole etcd, others' keys included, before a revision; at zero it
// discards nothing, nor at one that a restored etcd has not reached. It returns the current revision.
func (s *Store) Compact(ctx context.Context, before int64) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	if before > 0 {
		_, err := s.client.Compact(ctx, before)
		if err != nil && !errors.Is(err, rpctypes.ErrCompacted) && !errors.Is(err, rpctypes.ErrFutureRev) {
			return 0, fmt.Errorf("compact etcd: %w", err)
		}
	}

	response, err := s.client.Get(ctx, s.headerKey(), clientv3.WithCountOnly())
	if err != nil {
		return 0, fmt.Errorf("compact etcd: read its revision: %w", err)
	}

	return response.Header.Revision, nil
}
