package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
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
		c.noneJoined, err = c.store.checkNodeFormats(ctx, format)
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

// write stores the edits in order, in as few transactions as it can, and returns how many are done.
//
// A part of a change to an environment could be inconsistent, or let some members start before the others. So the environment
// is marked as unfinished by the first edit that bears on it or changes a ruleset, and until the last that bears on it.
// The next apply or delete of any of its documents ends a mark that is left.
func (p *proposal) write(ctx context.Context) (done int, err error) {
	last, pending := p.lastEdits(), batch{catalog: p.before}

	for _, name := range p.environments {
		var err error

		switch _, changes := last[name]; {
		case !changes && p.before.AwaitsApply(name): // this apply asks for nothing but what an earlier one has stored
			_, err = pending.add(ctx, p.before.mark(name, false))
		case changes && p.changesRulesets() && p.before.environments[name] != nil: // they come first, and its members may use them
			p.marked = name
			_, err = pending.add(ctx, p.before.mark(name, true))
		}

		if err != nil {
			return 0, err
		}
	}

	for i, next := range p.edits {
		if next.encode == nil {
			continue
		}

		together := []edit{next}
		for _, name := range p.bearsOn(next) {
			if unfinished := i < last[name]; unfinished != p.after.AwaitsApply(name) {
				together, p.marked = append(together, p.after.mark(name, unfinished)), name
			}
		}

		wrote, err := pending.add(ctx, together...)
		if wrote {
			done = i
		}
		if err != nil {
			return done, err
		}
	}

	if err := pending.flush(ctx); err != nil {
		return done, err
	}

	return len(p.edits), nil
}

// lastEdits returns the index of the last edit that bears on each environment, by its name.
func (p *proposal) lastEdits() map[string]int {
	last := map[string]int{}
	for i, edit := range p.edits {
		for _, name := range p.bearsOn(edit) {
			last[name] = i
		}
	}

	return last
}

func (p *proposal) changesRulesets() bool {
	return !maps.Equal(p.before.rulesets, p.after.rulesets)
}

// bearsOn returns the environments that an edit changes: itself, or those that it leaves and is in.
func (p *proposal) bearsOn(e edit) []string {
	if e.encode == nil {
		return nil
	}

	document := reference{e.Kind, e.Name}
	names := slices.Compact([]string{p.before.environmentOf(document), p.after.environmentOf(document)})

	return slices.DeleteFunc(names, func(name string) bool { return p.after.environments[name] == nil })
}

// mark returns the edit that stores an environment as unfinished, or as not.
func (c *Catalog) mark(name string, unfinished bool) edit {
	environment := c.environments[name]
	value, _ := json.Marshal(environment) // it has been encoded before

	return edit{
		key:   c.store.documentKey(spec.KindEnvironment, name),
		bytes: len(value),
		encode: func(Serial) ([]byte, error) {
			environment.Unfinished = unfinished

			return json.Marshal(environment)
		},
	}
}

// A batch gathers edits for one transaction after another. Of two for one key, the later counts.
type batch struct {
	catalog *Catalog
	puts    []clientv3.Op
	bytes   int
}

// add takes in edits for one transaction. If they do not fit, it first writes the earlier ones, and reports that.
func (b *batch) add(ctx context.Context, edits ...edit) (wrote bool, err error) {
	bytes := 0
	for _, edit := range edits {
		bytes += edit.bytes
	}

	if len(b.puts)+len(edits) >= maxOperations || b.bytes+bytes > maxBytes {
		if err := b.flush(ctx); err != nil {
			return false, err
		}
		wrote = true
	}

	for _, edit := range edits {
		value, err := edit.encode(b.catalog.nextSerial())
		if err != nil {
			return wrote, err
		}

		b.puts = slices.DeleteFunc(b.puts, func(put clientv3.Op) bool { return string(put.KeyBytes()) == edit.key })
		b.puts = append(b.puts, clientv3.OpPut(edit.key, string(value)))
	}
	b.bytes += bytes

	return wrote, nil
}

func (b *batch) flush(ctx context.Context) error {
	puts := b.puts
	if len(puts) == 0 {
		return nil
	}
	b.puts, b.bytes = nil, 0

	return b.catalog.write(ctx, puts...)
}
