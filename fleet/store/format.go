package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
)

const (
	// writtenFormat is the format to which every writer raises a fleet. A fleet's format never falls.
	writtenFormat = 2
	// environmentsFormat is needed only by a fleet that has stored an environment, or a document that names one of its fields.
	environmentsFormat = 3
	// newestFormat is the newest that this release reads.
	newestFormat = 3
)

// formatsFolder holds, for each member, the newest format that it reads. A member without a key reads only format 1.
const formatsFolder = leaderFolder + "formats/"

func newerFormat(found int) error {
	return fmt.Errorf("%w: the data has format %d, and this release reads up to format %d; upgrade watchbill", ErrFormat, found, newestFormat)
}

// RaiseFormat raises the header of a fleet in an older format, and refuses while a member cannot read the result.
//
// A node calls it before it runs any pipeline of the catalog. A node that reads only the older format then never gets
// a record that it would misread: it waits until it has read the documents as far as the record's serial, and exits at the header.
// So a node that loses the race to raise it must join again: its catalog is from before the header that protects its records.
func (c *Catalog) RaiseFormat(ctx context.Context) error {
	if c.header.Serial == 0 || c.header.Format >= writtenFormat {
		return nil
	}

	if err := c.prepareWrite(ctx, writtenFormat); err != nil {
		return err
	}

	return c.write(ctx)
}

// format returns the oldest format that can hold what the proposal writes.
func (p *proposal) format() int {
	if p.before.header.Format >= environmentsFormat || len(p.after.environments) > 0 {
		return environmentsFormat
	}

	for _, edit := range p.edits {
		if edit.Change != Unchanged && p.after.fieldsNamed(reference{edit.Kind, edit.Name})>>spec.FieldPending != 0 {
			return environmentsFormat
		}
	}

	return writtenFormat
}

// fieldsNamed returns the fields that a ruleset names, or that a Pipeline or set exports.
func (c *Catalog) fieldsNamed(document reference) (fields spec.FieldSet) {
	if s := c.specOf(document); s != nil {
		return s.Exported()
	}

	compiled, _ := c.rulesets[document.name].compile()
	for i := 0; compiled != nil && i < spec.FieldCount; i++ {
		if compiled.Names(i) {
			fields |= 1 << i
		}
	}

	return fields
}

// checkNodeFormats refuses while a member cannot read a format. It returns the condition that none has joined since.
func (s *Store) checkNodeFormats(ctx context.Context, format int) ([]clientv3.Cmp, error) {
	// A node that is joining names its format just after it has become a member.
	const patience = 3 * time.Second

	revision, err := retryFor(ctx, patience, func() (int64, error) {
		members, formats, revision, err := s.readNodes(ctx, formatsFolder)
		if err != nil {
			return 0, backoff.Permanent(fmt.Errorf("read the members' formats: %w", err))
		}

		var behind []string
		for i, member := range members {
			if reads, _ := strconv.Atoi(string(formats[i].GetValue())); reads < format {
				behind = append(behind, member.Name)
			}
		}

		if len(behind) > 0 {
			return 0, refusef("the fleet needs storage format %d, and these nodes cannot read that: %s; stop them first",
				format, strings.Join(behind, ", "))
		}

		return revision, nil
	})

	joined := clientv3.CreateRevision(s.prefix + leaderFolder + "members/").WithPrefix()

	return []clientv3.Cmp{clientv3.Compare(joined, "<", revision+1)}, err
}
