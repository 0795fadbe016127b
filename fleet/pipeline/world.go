package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/internal/chance"
	"github.com/watchbill/watchbill/fleet/spec"
)

// maxReadings bounds every count of readings, so that no sum or latency computed from them can wrap.
const maxReadings = math.MaxInt64 / 256

var errOverflow = errors.New("the number of readings would overflow; lower the arrivals or the rounds")

// A World is the true state of a pipeline and its target, whether or not a controller reads it.
type World struct {
	Running bool `json:"running,omitempty"`
	// Hung is true from a hang until a restart.
	Hung    bool  `json:"hung,omitempty"`
	Workers int64 `json:"workers,omitempty"`
	Queue   int64 `json:"queue,omitempty"`
	// Latency is in seconds.
	Latency int64 `json:"latency,omitempty"`

	// TargetClosed is true while the target is in maintenance.
	TargetClosed bool `json:"targetClosed,omitempty"`
	// ClosedUntil is the first round after the maintenance that incidents began.
	ClosedUntil int64 `json:"closedUntil,omitempty"`

	// Arrivals and Processed are the readings of the last round.
	Arrivals  int64 `json:"arrivals,omitempty"`
	Processed int64 `json:"processed,omitempty"`
	// Delivered is the number of readings that the target holds.
	Delivered int64 `json:"delivered,omitempty"`

	// Version is the version installed.
	Version   int64     `json:"version"`
	Migration Migration `json:"migration,omitzero"`
	Backup    Backup    `json:"backup,omitzero"`
	// RolledBack is the version that the last restore went back from, until another migration starts.
	RolledBack int64 `json:"rolledBack,omitempty"`
}

func newWorld(s *spec.PipelineSpec) World {
	initial := s.Simulation.Initial

	return World{Queue: initial.Queue, Latency: initial.Latency.Seconds(), Version: cmp.Or(initial.Version, s.Version)}
}

// A resource is a world in the course of one round, as a controller sees it.
type resource struct {
	World

	spec   *spec.PipelineSpec
	dice   chance.Dice
	round  int64
	totals Totals
	moves  []Move
}

func (r *resource) Get(field int) controller.Value {
	switch field {
	case spec.FieldStatus:
		return either(r.Running, "running", "stopped")
	case spec.FieldWorkers:
		return controller.Int(r.Workers)
	case spec.FieldLatency:
		return controller.Int(r.Latency)
	case spec.FieldQueue:
		return controller.Int(r.Queue)
	case spec.FieldTargetState:
		return either(r.TargetClosed, "maintenance", "open")
	case spec.FieldArrivals:
		return controller.Int(r.Arrivals)
	case spec.FieldProcessed:
		return controller.Int(r.Processed)
	case spec.FieldVersion:
		return controller.Int(r.Version)
	case spec.FieldMigration:
		return controller.String(r.Migration.state())
	case spec.FieldBackupAge:
		return controller.Int(r.Backup.age(r.round))
	case spec.FieldSpecWorkers:
		return controller.Int(r.spec.Workers)
	case spec.FieldSpecLatencyLimit:
		return controller.Int(r.spec.LatencyLimit.Seconds())
	case spec.FieldSpecVersion:
		return controller.Int(r.spec.Version)
	default:
		panic(fmt.Sprintf("field %d is not in the schema", field))
	}
}

func either(condition bool, then, otherwise string) controller.Value {
	if condition {
		return controller.String(then)
	}

	return controller.String(otherwise)
}

func (r *resource) Do(action int, args []controller.Value) error {
	move := Move{Action: action, WorkersBefore: r.Workers, WasRunning: r.Running, WasHung: r.Hung}
	err := r.perform(action, args)

	move.WorkersAfter = r.Workers
	r.moves = append(r.moves, move)
	r.totals.Actions++

	return err
}

func (r *resource) perform(action int, args []controller.Value) error {
	switch action {
	case spec.ActionStart:
		r.Running = true
	case spec.ActionScale:
		workers := args[0].Int()
		if workers < 0 || workers > spec.MaxWorkers {
			return fmt.Errorf("scale(%d): workers must be from 0 to %d", workers, spec.MaxWorkers)
		}

		r.Workers = workers
		r.totals.WorkerChanges++
	case spec.ActionRestart:
		r.Workers, r.Hung = r.spec.Workers, false
		r.Queue += r.spec.Simulation.RestartPenalty
		r.totals.Restarts++
	case spec.ActionBackup:
		return r.backUp()
	case spec.ActionMigrate:
		return r.migrate()
	case spec.ActionRestore:
		return r.restore()
	}

	return nil
}

// advance lets the round's readings arrive and the workers clear what they can.
func (r *resource) advance() error {
	simulation := &r.spec.Simulation

	arrivals, ok := arrivalsIn(r.round, simulation, r.dice)
	if !ok {
		return errOverflow
	}

	var capacity int64
	if r.Running && !r.Hung && !r.TargetClosed && r.Migration.To == 0 {
		capacity = r.Workers * simulation.PerWorker
	}

	r.Arrivals, r.Processed = arrivals, min(r.Queue+arrivals, capacity)
	r.Queue += r.Arrivals - r.Processed
	r.Delivered += r.Processed

	if r.Queue > maxReadings || r.Delivered > maxReadings {
		return errOverflow
	}

	const secondsPerRound = 60

	r.Latency = (2*r.Queue*secondsPerRound + simulation.Arrivals) / (2 * simulation.Arrivals)
	r.advanceMigration()

	return nil
}
