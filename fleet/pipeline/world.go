package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// maxItems bounds every count of items, so that no sum computed from them can wrap.
const maxItems = math.MaxInt64 / 256

// noLimit stands for a limit that a document leaves out.
const noLimit = math.MaxInt64

var errOverflow = errors.New("the number of items would overflow; lower the arrivals or the rounds")

// A World is the true state of a pipeline and its target, whether or not a controller reads it.
type World struct {
	Running bool `json:"running,omitempty"`
	// Hung is true from a hang until a restart.
	Hung bool `json:"hung,omitempty"`
	// Workers are those that the pipeline holds, and pays for.
	Workers int64 `json:"workers,omitempty"`
	// Pending is how many more it has asked for, which its environment's quota has not granted.
	Pending int64 `json:"pending,omitempty"`
	// Starting is how many of the workers are not yet ready.
	Starting int64 `json:"starting,omitempty"`
	Queue    int64 `json:"queue,omitempty"`
	// Latency is in seconds.
	Latency int64 `json:"latency,omitempty"`

	// TargetClosed is true while the target is in maintenance.
	TargetClosed bool `json:"targetClosed,omitempty"`
	// ClosedUntil is the first round after the maintenance that incidents began.
	ClosedUntil int64 `json:"closedUntil,omitempty"`
	// OutageUntil is the first round after the metric outage that incidents began.
	OutageUntil int64 `json:"outageUntil,omitempty"`

	// Arrivals, Processed and Dropped are the items of the last round.
	Arrivals  int64 `json:"arrivals,omitempty"`
	Processed int64 `json:"processed,omitempty"`
	Dropped   int64 `json:"dropped,omitempty"`
	// Carry is the fraction of an item that a trace of rates has brought so far, in parts that depend on its per.
	Carry int64 `json:"carry,omitempty"`
	// Delivered is the number of items that the target holds.
	Delivered int64 `json:"delivered,omitempty"`

	// Version is the version installed.
	Version   int64     `json:"version"`
	Migration Migration `json:"migration,omitzero"`
	Backup    Backup    `json:"backup,omitzero"`
	// RolledBack is the version that the last restore went back from, until another migration starts.
	RolledBack int64 `json:"rolledBack,omitempty"`
}

// Ready returns the number of workers that have finished starting.
func (w World) Ready() int64 { return w.Workers - w.Starting }

// Asked returns the number of workers that the pipeline asks for, which rules read as pipeline.workers.
func (w *World) Asked() int64 { return w.Workers + w.Pending }

func newWorld(s *spec.PipelineSpec) World {
	initial := s.Simulation.Initial
	world := World{Queue: initial.Queue, Latency: initial.Latency.Seconds(), Version: cmp.Or(initial.Version, s.Version)}

	if initial.Workers != nil {
		world.Running, world.Workers = true, *initial.Workers
	}

	return world
}

// A resource is a pipeline's world in the course of one round, as a controller sees it.
type resource struct {
	*World

	pipeline *Pipeline
	spec     *spec.PipelineSpec
	outcome  *Outcome

	// arrival is that of this round.
	arrival

	// changed says that an incident or an action has touched the world. The fields below hold only then.
	changed bool
	// before is the world as the last round left it.
	before World
	// stillStarting is how many of the starting workers were added in earlier rounds.
	stillStarting int64
}

// change must come before every change to the world that a failed round would have to undo.
func (r *resource) change() {
	if !r.changed {
		r.changed, r.before, r.stillStarting = true, *r.World, r.Starting
	}
}

func (r *resource) Do(action int, args []controller.Value) error {
	r.change()

	// The move is filled in place, since a copy would have to wait for the stores that made it.
	r.outcome.Moves = append(r.outcome.Moves, Move{})
	move := &r.outcome.Moves[len(r.outcome.Moves)-1]
	move.Action, move.WorkersBefore, move.WasRunning, move.WasHung = action, r.Asked(), r.Running, r.Hung

	err := r.perform(action, args)

	move.WorkersAfter = r.Asked()
	r.outcome.Totals.count(action)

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

		r.resize(workers)
	case spec.ActionRestart:
		r.resize(0)
		r.resize(r.spec.Workers)
		r.Hung = false
		r.Queue += r.spec.Simulation.RestartPenalty
	case spec.ActionBackup:
		return r.backUp()
	case spec.ActionMigrate:
		return r.migrate()
	case spec.ActionRestore:
		return r.restore()
	}

	return nil
}

// receive puts a round's items on the queue.
func (w *World) receive(a arrival) { w.Arrivals, w.Carry, w.Queue = a.items, a.carry, w.Queue+a.items }

// offer returns what the pipeline would process alone, out of a queue that has the round's arrivals.
func (p *Pipeline) offer(queue int64) int64 {
	if w := &p.world; w.Running && !w.Hung && !w.TargetClosed && w.Migration.To == 0 {
		return min(queue, capacity(w.Workers-w.Starting, p.perWorker))
	}

	return 0
}

// advance takes the processed items off the queue, which has the round's arrivals.
func (p *Pipeline) advance(processed int64) {
	w := &p.world
	queue := w.Queue - processed
	dropped := max(0, queue-p.queueLimit)

	w.Processed, w.Dropped, w.Queue, w.Latency = processed, dropped, queue-dropped, 0
	w.Delivered = p.deliveredAfter(processed)

	x := p.realism

	if x != nil && x.waits {
		w.Latency = x.waiting.advance(p)
	} else if w.Queue > 0 {
		w.Latency = p.nominalLatency(w.Queue)
	}

	if x != nil && x.delay > 0 && !p.abandoned {
		x.record(p)
	}

	if w.Migration.To != 0 {
		w.advanceMigration()
	}
}

// deliveredAfter returns what the target will hold. A service with a queue limit may
// see large numbers for ever, and only a restore needs this count, since its backup.
func (p *Pipeline) deliveredAfter(processed int64) int64 {
	delivered := p.world.Delivered + processed
	if delivered > maxItems/8 && p.queueLimit != noLimit && p.world.Backup.Version == 0 {
		return maxItems / 8
	}

	return delivered
}

// nominalLatency is the queue ÷ the nominal arrivals × the round length, rounded half up. A division takes as long as a tenth of
// a round, so for 32 bits it multiplies by the reciprocal, which is exact
// (Lemire, Kaser and Kurz, "Faster Remainder by Direct Computation").
func (p *Pipeline) nominalLatency(queue int64) int64 {
	arrivals := p.arrivals

	doubled := uint64(2*queue*p.roundLength + arrivals)
	if (doubled|uint64(queue))>>32 != 0 {
		return scaleRounded(queue, p.roundLength, arrivals)
	}

	latency, _ := bits.Mul64(doubled, p.reciprocal)

	return int64(latency)
}

// capacity returns how many items the workers can clear in a round, up to the greatest int64.
func capacity(workers, perWorker int64) int64 {
	high, low := bits.Mul64(uint64(workers), uint64(perWorker))
	if high != 0 || low > math.MaxInt64 {
		return math.MaxInt64
	}

	return int64(low)
}

// scaleRounded returns n × numerator ÷ denominator, rounded half up, and at most the greatest int64.
func scaleRounded(n, numerator, denominator int64) int64 {
	high, low := bits.Mul64(uint64(n), uint64(numerator))
	if high >= uint64(denominator) {
		return math.MaxInt64
	}

	quotient, remainder := bits.Div64(high, low, uint64(denominator))
	if quotient >= math.MaxInt64 {
		return math.MaxInt64
	}

	if 2*remainder >= uint64(denominator) {
		quotient++
	}

	return int64(quotient)
}
