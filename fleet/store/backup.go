package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/leader"
)

// A Backup is a fleet's documents and state at one revision. It holds no members or elections, and no
// trace of the prefix.
type Backup struct {
	// Revision is the one at which etcd was read, at the time TakenAt.
	Revision int64
	TakenAt  time.Time
	// Documents and Pipelines count what it holds. A set is one document.
	Documents, Pipelines int

	format  int
	serial  Serial
	entries []entry
}

// Backup reads the fleet, which may go on running. Each state is where [Store.Pipelines] would show it:
// the quiet rounds since its last commit are in it. It fails if an environment stays in the middle of an apply.
func (s *Store) Backup(ctx context.Context) (*Backup, error) {
	backup, err := retryRaces(ctx, func() (*Backup, error) { return s.backup(ctx) })
	if err != nil {
		return nil, fmt.Errorf("back up %s: %w", s.prefix, err)
	}

	return backup, nil
}

// betweenApplies returns a revision at which no environment is unfinished. A copy of one that is could not run.
func (s *Store) betweenApplies(ctx context.Context) (int64, error) {
	const patience = 3 * time.Second

	return retryFor(ctx, patience, func() (int64, error) {
		catalog := s.NewCatalog()

		revision, err := leader.List(ctx, s.client, s.documentKey(spec.KindEnvironment, ""), 0, func(page []*mvccpb.KeyValue) error {
			catalog.putAll(page)
			return nil
		})
		if err != nil {
			return 0, backoff.Permanent(err)
		}

		for name, environment := range catalog.environments {
			if environment.Unfinished {
				return 0, fmt.Errorf("an apply has written only a part of its changes to environment %q; "+
					"wait for it to end or, if it was cut short, run it again", name)
			}
		}

		return revision, nil
	})
}

func (s *Store) backup(ctx context.Context) (*Backup, error) {
	revision, err := s.betweenApplies(ctx)
	if err != nil {
		return nil, err
	}

	backup, catalog, folder := &Backup{TakenAt: time.Now().UTC()}, s.NewCatalog(), s.prefix+documentsFolder

	_, err = leader.List(ctx, s.client, folder, revision, func(page []*mvccpb.KeyValue) error {
		catalog.putAll(page)

		for _, kv := range page {
			if kind, _ := s.parseDocumentKey(string(kv.Key)); kind != "" {
				backup.entries = append(backup.entries, entry{Document: strings.TrimPrefix(string(kv.Key), folder), Value: kv.Value})
			}
		}

		return nil
	})
	if err := errors.Join(err, catalog.Err()); err != nil {
		return nil, err
	}

	// A slip in the prefix must not replace a good backup with an empty one.
	if catalog.Serial() == 0 {
		return nil, errors.New("there is no fleet under this prefix")
	}

	backup.Revision, backup.format, backup.serial = revision, max(catalog.header.Format, writtenFormat), catalog.Serial()
	backup.Documents, backup.Pipelines = len(backup.entries), catalog.count()

	var budget replayBudget

	_, err = leader.List(ctx, s.client, s.stateKey(""), revision, func(page []*mvccpb.KeyValue) error {
		return backup.addStates(catalog, page, &budget)
	})

	return backup, err
}

// addStates leaves out the states of deleted pipelines that are yet to be swept.
func (b *Backup) addStates(catalog *Catalog, page []*mvccpb.KeyValue, budget *replayBudget) error {
	for _, kv := range page {
		id := ID(strings.TrimPrefix(string(kv.Key), catalog.store.stateKey("")))
		if !catalog.Has(id) {
			continue
		}

		stored := decodeStored(id, kv)
		if stored.Err != nil {
			return stored.Err
		}

		record, desired := kv.Value, catalog.desiredWithin(id, budget)
		if desired.Err == nil && !desired.standIn && stored.runsUnder(&desired) && stored.Stall == "" && !stored.Released && !stored.Finished {
			group, _ := budget.replay(id, &desired, stored.Resume(&desired), stored.Pace.Due(b.TakenAt))
			stored.Save(group)

			// If the quiet rounds have outgrown what a restore could write, it runs them again.
			if replayed := stored.Encode(); len(replayed) <= max(maxBytes, len(record)) {
				record = replayed
			}
		}

		b.entries = append(b.entries, entry{State: id, Record: record})
	}

	return nil
}
