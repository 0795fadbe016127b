package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
)

// prepareWrite comes before the catalog's first write, which needs a format. It refuses while a restore is
// unfinished, or if the write would raise the format above what a member reads.
func (c *Catalog) prepareWrite(ctx context.Context, format int) (err error) {
	if c.restoring {
		return fmt.Errorf("a restore into %s is unfinished; wait for it to end or, if it failed, restore again", c.store.prefix)
	}

	c.raiseTo = format
	if c.header.Format < format {
		c.noneJoined, err = c.store.checkMembers(ctx, format)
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
	next, key := header{Format: max(c.header.Format, c.raiseTo), Serial: c.nextSerial()}, c.store.headerKey()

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

// write stores the edits, and returns how many are done.
//
// Half of a change to an environment could be inconsistent, or let some members start before the others. So if there
// are several transactions, the environments are marked as unfinished before any of their members is written, and until all are.
func (p *proposal) write(ctx context.Context) (done int, err error) {
	count, bytes := 0, 0
	for _, edit := range p.edits {
		if edit.encode != nil {
			count, bytes = count+1, bytes+edit.bytes
		}
	}

	several := count >= maxOperations || bytes > maxBytes

	var marks, ends []edit

	for _, name := range p.environments {
		stored := p.before.environments[name]

		next := p.after.environments[name]
		if next == nil || !several && (stored == nil || !stored.Unfinished) {
			continue
		}

		ends = append(ends, p.mark(next, false))
		if next == stored {
			marks = append(marks, p.mark(next, true))
		} else {
			next.Unfinished = true
		}
	}

	done, err = p.before.writeEdits(ctx, slices.Concat(marks, p.edits))
	if err == nil {
		_, err = p.before.writeEdits(ctx, ends)
	}

	return max(0, done-len(marks)), err
}

// mark returns the edit that stores an environment as it will be by then, marked as unfinished or not.
func (p *proposal) mark(environment *envelope[spec.Environment], unfinished bool) edit {
	value, _ := json.Marshal(environment) // it has been encoded before

	return edit{
		key:   p.before.store.documentKey(spec.KindEnvironment, environment.Document.Metadata.Name),
		bytes: len(value),
		encode: func(Serial) ([]byte, error) {
			marked := *environment
			marked.Unfinished = unfinished

			return json.Marshal(marked)
		},
	}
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
