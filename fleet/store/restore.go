package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/internal/setting"
)

// Restore puts a backup under a prefix that holds no documents, and every pipeline resumes where it stood.
//
// Nodes may be running: they see nothing until the header is written, which is last. If an error cuts a
// restore short, the fleet is still empty, and the next restore clears what this one left.
func (s *Store) Restore(ctx context.Context, backup *Backup) error {
	r, err := s.beginRestore(ctx, backup)
	if err == nil {
		err = r.write(ctx)
	}

	if err != nil {
		return fmt.Errorf("restore into %s: %w", s.prefix, err)
	}

	return nil
}

// restoringKey marks documents that have no header as those of a restore. Its revision is that restore's fence.
func (s *Store) restoringKey() string {
	return s.prefix + documentsFolder + "restoring"
}

// A restoration is one run of Restore.
type restoration struct {
	store  *Store
	backup *Backup
	format int
	fence  []clientv3.Cmp
	// shift lifts every serial above those that the prefix has seen. Otherwise a node that is still sweeping
	// the deleted pipelines could take the restored ones for them.
	shift Serial
	began time.Time
}

func (s *Store) beginRestore(ctx context.Context, backup *Backup) (*restoration, error) {
	found, err := s.transact(ctx, nil,
		clientv3.OpGet(s.headerKey()),
		clientv3.OpGet(s.restoringKey(), clientv3.WithCountOnly()),
		clientv3.OpGet(s.prefix+documentsFolder, clientv3.WithPrefix(), clientv3.WithCountOnly()))
	if err != nil {
		return nil, err
	}

	catalog := s.NewCatalog()
	catalog.revision = found.Header.Revision
	catalog.putAll(found.Responses[0].GetResponseRange().Kvs)

	if err := catalog.Err(); err != nil {
		return nil, err
	}

	count := func(i int) int64 { return found.Responses[i].GetResponseRange().Count }
	if unfinished := count(1) > 0; !unfinished && count(2) > count(0) {
		return nil, setting.Errorf("the prefix is not empty; delete its documents first, or choose another {prefix}")
	}

	format := max(writtenFormat, backup.format, catalog.header.Format)

	// A node that joins after this check sees the header before any document, and exits.
	if _, err := s.checkNodeFormats(ctx, format); err != nil {
		return nil, err
	}

	operations := []clientv3.Op{
		clientv3.OpPut(s.restoringKey(), ""),
		clientv3.OpDelete(s.headerKey()),
		clientv3.OpDelete(s.stateKey(""), clientv3.WithPrefix()),
	}
	for _, kind := range kinds() {
		operations = append(operations, clientv3.OpDelete(s.documentKey(kind, ""), clientv3.WithPrefix()))
	}

	r := &restoration{store: s, backup: backup, format: format, shift: catalog.nextSerial(), began: time.Now()}
	r.fence = []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(s.headerKey()), "=", catalog.headerRevision)}

	revision, err := r.commit(ctx, operations)
	r.fence = []clientv3.Cmp{
		clientv3.Compare(clientv3.ModRevision(s.headerKey()), "=", 0),
		clientv3.Compare(clientv3.ModRevision(s.restoringKey()), "=", revision),
	}

	return r, err
}

func (r *restoration) commit(ctx context.Context, operations []clientv3.Op) (revision int64, err error) {
	response, err := r.store.transact(ctx, r.fence, operations...)
	if err != nil {
		return 0, err
	}

	if !response.Succeeded {
		return 0, errors.New("another restore or an apply wrote to the prefix meanwhile")
	}

	return response.Header.Revision, nil
}

func (r *restoration) write(ctx context.Context) error {
	var batch []clientv3.Op

	bytes := 0

	for _, line := range r.backup.entries {
		key, value, err := r.convert(line)
		if err != nil {
			return err
		}

		// The last batch needs room for two more operations.
		if len(batch) == maxOperations-2 || bytes+len(key)+len(value) > maxBytes {
			if _, err := r.commit(ctx, batch); err != nil {
				return err
			}

			batch, bytes = nil, 0
		}

		batch, bytes = append(batch, clientv3.OpPut(key, string(value))), bytes+len(key)+len(value)
	}

	value, err := json.Marshal(header{Format: r.format, Serial: r.backup.serial + r.shift})
	if err != nil {
		return err
	}

	_, err = r.commit(ctx, append(batch, clientv3.OpDelete(r.store.restoringKey()), clientv3.OpPut(r.store.headerKey(), string(value))))

	return err
}

// convert returns what to store for an entry.
func (r *restoration) convert(line entry) (key string, value []byte, err error) {
	if line.Document == "" {
		record, err := DecodeRecord(line.Record)
		if err != nil {
			return "", nil, err
		}

		return r.store.stateKey(r.shifted(line.State)), r.resume(record).Encode(), nil
	}

	var stored envelope[json.RawMessage]
	if err := json.Unmarshal(line.Value, &stored); err != nil {
		return "", nil, err
	}

	stored.Serial += r.shift
	for i := range stored.Growths {
		stored.Growths[i].Incarnation += r.shift
	}

	value, err = json.Marshal(stored)

	return r.store.prefix + documentsFolder + line.Document, value, err
}

// resume makes a record one that no term of this etcd wrote, and that owes no backlog. The next round is as
// far off as it was at the backup, which keeps the fleet's rounds spread over their interval.
func (r *restoration) resume(record Record) *Record {
	wait := record.Pace.DueAt(record.Round()).Sub(r.backup.TakenAt)
	record.Pace.Round, record.Pace.At = record.Round(), r.began.Add(min(max(wait, 0), record.Pace.Interval))
	record.Term, record.Released, record.Counted = 0, true, 0

	record.Serial += r.shift
	r.shiftVersion(&record.Observed)

	for i := range record.Members {
		member := &record.Members[i]
		member.ID = r.shifted(member.ID)
		r.shiftVersion(&member.Observed)
	}

	return &record
}

func (r *restoration) shifted(id ID) ID {
	return newID(id.Name(), id.incarnation()+r.shift)
}

func (r *restoration) shiftVersion(version *Version) {
	if version.Serial > 0 {
		version.Serial += r.shift
	}
}
