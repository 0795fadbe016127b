package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// prepareWrite comes before the catalog's first write. It refuses while a restore is unfinished, or if the
// write would raise the format above what a member reads.
func (c *Catalog) prepareWrite(ctx context.Context) (err error) {
	if c.restoring {
		return fmt.Errorf("a restore into %s is unfinished; wait for it to end or, if it failed, restore again", c.store.prefix)
	}

	if c.header.Format < writtenFormat {
		c.noneJoined, err = c.store.checkMembers(ctx, writtenFormat)
	}

	return err
}

// nextSerial returns the serial of a change made on top of the catalog.
func (c *Catalog) nextSerial() Serial {
	return max(c.header.Serial, Serial(c.revision)) + 1
}

// write does operations under the next serial, unless the documents have changed since the catalog was read.
// A restore changes them with no header, so its marker must be absent too.
func (c *Catalog) write(ctx context.Context, operations ...clientv3.Op) error {
	next, key := header{Format: max(c.header.Format, writtenFormat), Serial: c.nextSerial()}, c.store.headerKey()

	value, err := json.Marshal(next)
	if err != nil {
		return err
	}

	unchanged := []clientv3.Cmp{
		clientv3.Compare(clientv3.ModRevision(key), "=", c.headerRevision),
		clientv3.Compare(clientv3.ModRevision(c.store.restoringKey()), "=", 0),
	}
	if next.Format > c.header.Format {
		unchanged = append(unchanged, c.noneJoined...)
	}

	response, err := c.store.transact(ctx, unchanged, append(operations, clientv3.OpPut(key, string(value)))...)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("write the documents: etcd did not answer, and may yet store the change; try again: %w", err)
	case err != nil:
		return fmt.Errorf("write the documents: %w", err)
	case !response.Succeeded:
		return errRaced
	}

	c.header, c.headerRevision, c.revision = next, response.Header.Revision, response.Header.Revision

	return nil
}

// writeEdits writes edits in order, in as few transactions as it can, and returns how many are done.
func (c *Catalog) writeEdits(ctx context.Context, edits []edit) (done int, err error) {
	var puts []clientv3.Op
	bytes := 0

	for i, edit := range edits {
		if edit.encode == nil {
			continue
		}

		if len(puts) == maxOperations-1 || bytes+edit.bytes > maxBytes {
			if err := c.write(ctx, puts...); err != nil {
				return done, err
			}
			done, puts, bytes = i, nil, 0
		}

		value, err := edit.encode(c.nextSerial())
		if err != nil {
			return done, err
		}
		puts, bytes = append(puts, clientv3.OpPut(edit.key, string(value))), bytes+edit.bytes
	}

	if len(puts) > 0 {
		if err := c.write(ctx, puts...); err != nil {
			return done, err
		}
	}

	return len(edits), nil
}
