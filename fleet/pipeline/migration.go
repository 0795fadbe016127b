package pipeline

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/watchbill/watchbill/fleet/internal/chance"
	"github.com/watchbill/watchbill/fleet/spec"
)

const defaultMigrationRounds = 5

// A Migration is a change of version that has begun, and has neither succeeded
// nor been undone. Nothing is processed while there is one.
type Migration struct {
	// To is the version being installed, and 0 when there is no migration.
	To int64 `json:"to"`
	// RoundsLeft counts down to the outcome.
	RoundsLeft int64 `json:"roundsLeft,omitempty"`
	// Outcome is fixed when the migration starts. A controller cannot read it.
	Outcome spec.MigrationOutcome `json:"outcome"`
	// Failed is true once the migration has failed. Only a restore ends that.
	Failed bool `json:"failed,omitempty"`
}

func (m *Migration) state() string { return [...]string{"none", "running", "failed"}[m.gauge()] }

func (m *Migration) gauge() int64 {
	if m.To == 0 {
		return 0
	}

	return 1 + bit(m.Failed)
}

// A Backup is the point to which a restore returns.
type Backup struct {
	// Version is 0 when there is no backup.
	Version   int64 `json:"version"`
	Round     int64 `json:"round"`
	Delivered int64 `json:"delivered"`
}

func (b Backup) age(round int64) int64 {
	if b.Version == 0 {
		return -1
	}

	return round - b.Round
}

func (r *resource) backUp() error {
	if r.Migration.To != 0 {
		return errors.New(`backup() would save a half-migrated pipeline; guard it with pipeline.migration == "none"`)
	}

	r.Backup = Backup{Version: r.Version, Round: r.pipeline.round, Delivered: r.Delivered}

	return nil
}

func (r *resource) migrate() error {
	if r.Migration.To != 0 {
		return fmt.Errorf(`migrate() while a migration is %s; guard it with pipeline.migration == "none"`, r.Migration.state())
	}

	plan := &r.spec.Simulation.Migration
	r.Migration = Migration{To: r.spec.Version, RoundsLeft: cmp.Or(plan.Rounds, defaultMigrationRounds), Outcome: r.drawOutcome(plan)}
	r.RolledBack = 0

	return nil
}

func (r *resource) drawOutcome(plan *spec.Migration) spec.MigrationOutcome {
	for _, entry := range plan.Schedule {
		if (entry.Version == 0 || entry.Version == r.spec.Version) && (entry.During == nil || entry.During.Contains(r.pipeline.round)) {
			return entry.Outcome
		}
	}

	// The draw goes by version, not by round, so that rulesets which migrate at
	// different moments meet the same failures and can be compared.
	switch draw := r.pipeline.dice.Between(chance.Migration, r.spec.Version, 0, 99); {
	case draw < plan.FailPercent:
		return spec.Fails
	case draw < plan.FailPercent+plan.HangPercent:
		return spec.Hangs
	default:
		return spec.Succeeds
	}
}

// restore takes the target back to the backup. What it was given since returns
// to the queue, so no item is lost and none is delivered twice.
func (r *resource) restore() error {
	if r.Backup.Version == 0 {
		return errors.New("restore() with no backup; guard it with pipeline.backupAge >= 0")
	}

	if abandoned := cmp.Or(r.Migration.To, r.Version); abandoned != r.Backup.Version {
		r.RolledBack = abandoned
	}

	r.Queue += r.Delivered - r.Backup.Delivered
	r.Delivered, r.Version, r.Migration = r.Backup.Delivered, r.Backup.Version, Migration{}

	return nil
}

func (w *World) advanceMigration() {
	m := &w.Migration
	if m.state() != "running" || m.Outcome == spec.Hangs {
		return
	}

	m.RoundsLeft--
	if m.RoundsLeft > 0 {
		return
	}

	if m.Outcome == spec.Fails {
		m.Failed = true

		return
	}

	w.Version, w.Migration = m.To, Migration{}
}
