package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
)

// errRaced says that another writer changed the documents after they were read.
var errRaced = errors.New("the documents changed meanwhile")

// retryRaces repeats a read and write of the documents until no other writer comes between them.
func retryRaces(ctx context.Context, attempt func() error) error {
	for limit := 2 * time.Millisecond; ; limit = min(2*limit, 250*time.Millisecond) {
		if err := attempt(); !errors.Is(err, errRaced) && !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}

		select {
		case <-time.After(rand.N(limit)):
		case <-ctx.Done():
			return fmt.Errorf("wait for other writers of the documents: %w", ctx.Err())
		}
	}
}

// nextSerial returns the serial of a change made on top of the catalog.
func (c *Catalog) nextSerial() Serial {
	return max(c.header.Serial, Serial(c.revision)) + 1
}

// write does operations under the next serial, unless the documents have changed since the catalog was read.
// A restore changes them with no header, so its marker must be absent too.
func (c *Catalog) write(ctx context.Context, operations ...clientv3.Op) error {
	next, key := header{Format: max(firstFormat, c.header.Format, c.raise.format), Serial: c.nextSerial()}, c.store.headerKey()

	value, err := json.Marshal(next)
	if err != nil {
		return err
	}

	unchanged := []clientv3.Cmp{
		clientv3.Compare(clientv3.ModRevision(key), "=", c.headerRevision),
		clientv3.Compare(clientv3.ModRevision(c.store.restoringKey()), "=", 0),
	}
	if next.Format > c.header.Format {
		unchanged = append(unchanged, c.raise.conditions...)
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

// Delete removes a document. The nodes then stop its pipelines and sweep their keys.
// It works on an etcd that has reached its quota, too.
func (s *Store) Delete(ctx context.Context, kind spec.Kind, name string, options Options) error {
	if !slices.Contains([]spec.Kind{spec.KindRuleset, spec.KindPipeline, spec.KindPipelineSet}, kind) {
		return refusef("unknown kind %q", kind)
	}

	return retryRaces(ctx, func() error {
		catalog, err := s.readCatalog(ctx, []string{name})
		if err != nil {
			return err
		}
		if err := catalog.checkDelete(ctx, kind, name); err != nil || options.DryRun {
			return err
		}

		return catalog.deleteAll(ctx, []spec.Header{{Kind: kind, Metadata: spec.Metadata{Name: name}}})
	})
}

func (c *Catalog) checkDelete(ctx context.Context, kind spec.Kind, name string) error {
	stored := map[spec.Kind]bool{
		spec.KindRuleset:     c.rulesets[name] != nil,
		spec.KindPipeline:    c.pipelines[name] != nil,
		spec.KindPipelineSet: c.sets[name] != nil,
	}[kind] || c.unreadable[c.store.documentKey(kind, name)] != nil
	set, _ := c.setOf(name)

	switch {
	case c.restoring:
		return c.store.errRestoring()
	case c.header.Serial != 0 && stored && kind == spec.KindRuleset:
		return c.checkUnused(ctx, name)
	case c.header.Serial != 0 && stored:
		return nil
	case kind == spec.KindRuleset && c.store.builtins()[name] != nil:
		return fmt.Errorf("%s %q %w among the documents: it is built in, and cannot be deleted", kind, name, ErrNotFound)
	case kind == spec.KindPipeline && set != nil:
		return fmt.Errorf("%s %q %w among the documents: it is a member of PipelineSet %q; lower that set's count, or delete it",
			kind, name, ErrNotFound, set.Document.Metadata.Name)
	default:
		return fmt.Errorf("%s %q %w", kind, name, ErrNotFound)
	}
}

func (c *Catalog) checkUnused(ctx context.Context, ruleset string) error {
	if err := c.readFolder(ctx, spec.KindPipeline); err != nil {
		return err
	}

	var users []string
	for _, set := range c.Sets() {
		if slices.Contains(set.Rulesets(), ruleset) {
			users = append(users, fmt.Sprintf("%s %q", spec.KindPipelineSet, set.Metadata.Name))
		}
	}
	for _, pipeline := range c.Pipelines() {
		if pipeline.Spec.Ruleset == ruleset {
			users = append(users, fmt.Sprintf("%s %q", spec.KindPipeline, pipeline.Metadata.Name))
		}
	}

	if len(users) == 0 {
		return nil
	}
	if len(users) > 1 {
		users[0] += fmt.Sprintf(" and %d more", len(users)-1)
	}

	return fmt.Errorf("%s %q is %w by %s; delete what uses it, or give that another ruleset", spec.KindRuleset, ruleset, ErrInUse, users[0])
}
