package pipeline

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A Measurement is what monitoring recorded at the end of one round. These
// values and the signals can be late or missing. A controller always knows the rest.
type Measurement struct {
	Latency   int64 `json:"latency,omitempty"`
	Queue     int64 `json:"queue,omitempty"`
	Arrivals  int64 `json:"arrivals,omitempty"`
	Processed int64 `json:"processed,omitempty"`
	Dropped   int64 `json:"dropped,omitempty"`
	// Ready is the number of workers that shared the processed items.
	Ready int64 `json:"ready,omitempty"`
	// Target is zero outside an environment.
	Target Target `json:"target,omitzero"`
}

// measure fills m in place, since a copy would have to wait for the stores that made it.
func (p *Pipeline) measure(m *Measurement) {
	w := &p.world
	m.Latency, m.Queue, m.Ready = w.Latency, w.Queue, w.Workers-w.Starting
	m.Arrivals, m.Processed, m.Dropped = w.Arrivals, w.Processed, w.Dropped

	if p.environment != nil {
		m.Target = p.environment.Target
	}
}

// connections returns those of a round's target. A lone pipeline has its target to itself.
func (p *Pipeline) connections(target *Target, processed, ready int64) int64 {
	if p.environment == nil {
		return ready * bit(processed > 0)
	}

	return target.Connections
}

// utilization returns the share, from 0 to 1, of the ready workers' capacity that a round used.
func utilization(processed, ready, perWorker int64) float64 {
	if processed == 0 {
		return 0
	}

	return min(1, float64(processed)/float64(capacity(ready, perWorker)))
}

// flowFields has a bit for each field that tells what happened in a round. Unlike latency and queue, they have no initial value.
const flowFields = 1<<spec.FieldArrivals | 1<<spec.FieldProcessed | 1<<spec.FieldUtilization | 1<<spec.FieldDropped |
	1<<spec.FieldTargetLoad | 1<<spec.FieldTargetConnections

func isFlow(field int) bool { return uint64(flowFields)>>uint(field)&1 != 0 }

// measuredFields has a bit for each field that can be late or missing.
const measuredFields = 1<<spec.FieldLatency | 1<<spec.FieldQueue | flowFields | (1<<spec.MaxSignals-1)<<spec.FieldSignal1

// commonFields has a bit for each of the fields to which many rulesets keep.
const commonFields = 1<<spec.FieldStatus | 1<<spec.FieldTargetState | 1<<spec.FieldWorkers | 1<<spec.FieldLatency |
	1<<spec.FieldSpecWorkers | 1<<spec.FieldSpecLatencyLimit

// computedFields has a bit for each field that is never simply a number of the world.
const computedFields = 1<<spec.FieldUtilization | (1<<spec.FieldCount - 1<<spec.FieldSignal1)

func namedFields(ruleset *controller.Ruleset) (fields uint64) {
	for field := range spec.FieldCount {
		if ruleset.Names(field) {
			fields |= 1 << field
		}
	}

	return fields
}

// Gauges is Get for all the fields at once, which makes a resource a [controller.Panel].
func (r *resource) Gauges(into []int64) bool {
	p, w, g := r.pipeline, r.World, (*[spec.FieldSignal1]int64)(into)
	if p.round < w.OutageUntil {
		return false
	}

	g[spec.FieldStatus], g[spec.FieldTargetState], g[spec.FieldWorkers] = bit(w.Running), bit(!w.TargetClosed), w.Asked()
	g[spec.FieldLatency], g[spec.FieldSpecWorkers], g[spec.FieldSpecLatencyLimit] = w.Latency, p.specWorkers, p.latencyLimit

	if p.named&^commonFields == 0 && p.realism == nil {
		return true
	}

	if p.round == 0 || p.realism != nil && !p.realism.hasMeasured(p) {
		return false
	}

	g[spec.FieldReady], g[spec.FieldQueue] = w.Workers-w.Starting, w.Queue
	g[spec.FieldArrivals], g[spec.FieldProcessed], g[spec.FieldDropped] = w.Arrivals, w.Processed, w.Dropped
	g[spec.FieldVersion], g[spec.FieldSpecVersion] = w.Version, r.spec.Version
	g[spec.FieldMigration], g[spec.FieldBackupAge] = w.Migration.gauge(), w.Backup.age(p.round)

	if x := p.realism; x != nil && x.delay > 0 {
		m := &x.measured[x.oldest]
		g[spec.FieldLatency], g[spec.FieldQueue] = m.Latency, m.Queue
		g[spec.FieldArrivals], g[spec.FieldProcessed], g[spec.FieldDropped] = m.Arrivals, m.Processed, m.Dropped
	}

	for rest := p.indirect; rest != 0; rest &= rest - 1 {
		field := bits.TrailingZeros64(rest)

		value := r.Get(field)
		if value.Type() == 0 {
			return false
		}

		into[field] = value.Int() // which for a double is its bits
	}

	return true
}

func bit(b bool) int64 {
	if b {
		return 1
	}

	return 0
}

// Get returns a field as the controller sees it: the zero Value if it is missing.
func (r *resource) Get(field int) controller.Value {
	p := r.pipeline

	switch {
	case uint64(measuredFields)>>uint(field)&1 == 0:
		return r.truth(field)
	case p.round < r.OutageUntil:
		return controller.Value{}
	case p.realism == nil && p.round == 0 && isFlow(field):
		return controller.Value{}
	case p.realism == nil:
		return r.truth(field)
	case spec.IsSignal(field):
		return p.realism.readSignal(p, field-spec.FieldSignal1)
	default:
		return p.realism.readMeasurement(r, field)
	}
}

// truth returns a field's present value, or the zero Value for a signal.
func (r *resource) truth(field int) controller.Value {
	switch field {
	case spec.FieldStatus:
		return either(r.Running, "running", "stopped")
	case spec.FieldWorkers:
		return controller.Int(r.Asked())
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
		return controller.Int(r.Backup.age(r.pipeline.round))
	case spec.FieldSpecWorkers:
		return controller.Int(r.spec.Workers)
	case spec.FieldSpecLatencyLimit:
		return controller.Int(r.pipeline.latencyLimit)
	case spec.FieldSpecVersion:
		return controller.Int(r.spec.Version)
	case spec.FieldReady:
		return controller.Int(r.Workers - r.Starting)
	case spec.FieldUtilization:
		last := r.lastRound()

		return controller.Double(utilization(last.Processed, last.Workers-last.Starting, r.pipeline.perWorker))
	case spec.FieldDropped:
		return controller.Int(r.Dropped)
	case spec.FieldPending:
		return controller.Int(r.Pending)
	case spec.FieldFreeWorkers:
		return controller.Int(r.pipeline.environment.freeWorkers())
	case spec.FieldTargetLoad:
		return controller.Double(r.pipeline.environment.target().Load)
	case spec.FieldTargetConnections:
		last, target := r.lastRound(), r.pipeline.environment.target()

		return controller.Int(r.pipeline.connections(&target, last.Processed, last.Workers-last.Starting))
	}

	if !spec.IsSignal(field) {
		panic(fmt.Sprintf("field %d is not in the schema", field))
	}

	return controller.Value{}
}

// lastRound returns the world as the last round left it, since that round's items belong to that round's workers.
func (r *resource) lastRound() *World {
	if r.changed {
		return &r.before
	}

	return r.World
}

func either(condition bool, then, otherwise string) controller.Value {
	if condition {
		return controller.String(then)
	}

	return controller.String(otherwise)
}

func (x *realism) readSignal(p *Pipeline, i int) controller.Value {
	signals, round := p.doc.Spec.Simulation.Signals, p.round-x.delay
	if i >= len(signals) || round < 0 || x.signalGaps[i].isMissing(&signals[i], round) {
		return controller.Value{}
	}

	return controller.Int(p.signal(i, round))
}

// hasMeasured reports whether every measurement has been taken for the round that a controller sees, and was recorded.
func (x *realism) hasMeasured(p *Pipeline) bool {
	measuredIn := p.round - x.delay - 1

	return measuredIn >= max(0, x.measuredFrom) && (!x.hasGaps || !x.inGap(&p.doc.Spec.Simulation, measuredIn))
}

// inGap reports whether the trace lacks a round. Current arrivals are read a round sooner than other measurements, and so is a gap in them.
func (x *realism) inGap(s *spec.Simulation, measuredIn int64) bool {
	return x.loadGaps.isMissing(s.Load.Trace, measuredIn+bit(s.CurrentArrivals))
}

func (x *realism) readMeasurement(r *resource, field int) controller.Value {
	simulation := &r.spec.Simulation

	// A round's measurements are read in the next.
	measuredIn := r.pipeline.round - x.delay - 1
	if x.inGap(simulation, measuredIn) {
		return controller.Value{}
	}

	current := field == spec.FieldArrivals && simulation.CurrentArrivals
	if current {
		measuredIn++
	}

	switch {
	case measuredIn < x.measuredFrom, measuredIn < 0 && isFlow(field):
		return controller.Value{}
	case current && x.delay == 0:
		return controller.Int(r.items)
	case current:
		return controller.Int(x.measured[(x.oldest+1)%len(x.measured)].Arrivals)
	case x.delay == 0:
		return r.truth(field)
	default:
		return x.measured[x.oldest].field(field, r.pipeline)
	}
}

func (m *Measurement) field(field int, p *Pipeline) controller.Value {
	switch field {
	case spec.FieldLatency:
		return controller.Int(m.Latency)
	case spec.FieldQueue:
		return controller.Int(m.Queue)
	case spec.FieldArrivals:
		return controller.Int(m.Arrivals)
	case spec.FieldProcessed:
		return controller.Int(m.Processed)
	case spec.FieldDropped:
		return controller.Int(m.Dropped)
	case spec.FieldTargetLoad:
		return controller.Double(m.Target.Load)
	case spec.FieldTargetConnections:
		return controller.Int(p.connections(&m.Target, m.Processed, m.Ready))
	default:
		return controller.Double(utilization(m.Processed, m.Ready, p.perWorker))
	}
}

// resumeMeasured fills the ring from its end. The initial state stands for all the time before round 0.
// Later, a longer delay than before leaves the start of the ring blank.
func (x *realism) resumeMeasured(p *Pipeline, saved []Measurement) {
	x.measuredFrom = p.round - x.delay - 1
	if x.delay == 0 {
		return
	}

	var last Measurement

	p.measure(&last)

	x.measured = slices.Repeat([]Measurement{last}, int(x.delay+1))
	if p.round == 0 {
		return
	}

	saved = saved[max(0, len(saved)-len(x.measured)):]
	copy(x.measured[len(x.measured)-len(saved):], saved)

	x.measuredFrom = p.round - int64(max(1, len(saved))) // the world itself holds the last round's
}
