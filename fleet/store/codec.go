package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
)

// These save growing the buffers for the built-in rulesets.
const (
	typicalRecordBytes  = 384
	typicalHistoryBytes = 256
)

// A record's first byte gives its layout. Format 2 has the first two, and a later layout takes the number of its format.
const (
	// shortRecord leaves out a second part that is all zeros, which saves a plain pipeline 16 bytes per commit.
	shortRecord       = 1
	fullRecord        = 2
	environmentRecord = 3
)

var errDamaged = errors.New("the stored state is damaged; " +
	"delete that key and restart the node that leads the pipeline, which then starts afresh")

// Encode returns the record as it is stored. Equal records give equal bytes.
func (r *Record) Encode() []byte {
	if r.Shared != nil {
		return r.encodeEnvironment()
	}

	c := coder{data: append(make([]byte, 0, typicalRecordBytes), fullRecord)}
	c.standing(&r.Standing)
	c.firstPart(&r.Members[0])

	end := len(c.data)
	c.secondPart(&r.Observed, &r.Members[0].Snapshot)

	if len(bytes.TrimLeft(c.data[end:], "\x00")) == 0 {
		c.data[0] = shortRecord

		return c.data[:end]
	}

	return c.data
}

// DecodeRecord undoes [Record.Encode]. It refuses a newer format with [ErrFormat].
func DecodeRecord(data []byte) (Record, error) {
	// Text starts at a space or above, and no format will get that far.
	if len(data) == 0 || data[0] == 0 || data[0] >= ' ' {
		return Record{}, errDamaged
	}
	if data[0] > newestFormat {
		return Record{}, newerFormat(int(data[0]))
	}

	var record Record
	c := coder{data: data[1:], decoding: true}

	if data[0] == environmentRecord {
		c.expand()
		c.environment(&record)
	} else {
		record.Members = make([]Member, 1)
		c.standing(&record.Standing)
		c.firstPart(&record.Members[0])
		if data[0] != shortRecord {
			c.secondPart(&record.Observed, &record.Members[0].Snapshot)
		}
		record.Members[0].Observed = record.Observed
	}

	if c.damaged || len(c.data) > 0 || record.Pace.Interval <= 0 || record.Round() < record.Pace.Round {
		return Record{}, errDamaged
	}

	return record, nil
}

// A coder walks a record in either direction, so that the format is written down once.
// The order of the calls below is that format: a change to it is a new format.
type coder struct {
	data     []byte // what has been written, or what is left to read
	decoding bool
	damaged  bool
}

func (c *coder) standing(r *Standing) {
	c.numbers((*int64)(&r.Term), (*int64)(&r.Serial), &r.Observed.Generation, (*int64)(&r.Observed.Serial))
	c.flags(&r.Released, &r.Finished)
	c.text(&r.Stall)

	at := r.Pace.At.UnixNano()
	c.numbers(&r.Pace.Round, &at, (*int64)(&r.Pace.Interval))
	if c.decoding {
		r.Pace.At = time.Unix(0, at)
	}
}

func (c *coder) firstPart(r *Member) {
	c.progress(&r.Round, &r.Totals)
	c.world(&r.World)
	c.values(&r.Controller.Memory)
	c.values(&r.Controller.Read)
	c.changed(r)

	for i := range list(c, &r.Recent) {
		c.numbers(&r.Recent[i].Round)
		c.text(&r.Recent[i].Rule)
		c.text(&r.Recent[i].Action)
	}
}

// changed is the table of the fields that actions have changed. Its first entry has the empty name, which no field has,
// and holds the history as a text. A record of format 1 may lack that entry.
func (c *coder) changed(r *Member) {
	changed := &r.Controller.Changed

	if !c.decoding {
		history := coder{data: make([]byte, 0, typicalHistoryBytes)}
		history.history(r)

		c.length(1 + len(*changed))
		c.text(new(""))
		c.value(controller.String(string(history.data)))
		c.entries(*changed)

		return
	}

	c.values(changed)

	if entry, found := (*changed)[""]; found {
		history := coder{data: []byte(entry.Text()), decoding: true}
		history.history(r)
		c.damaged = c.damaged || history.damaged
		delete(*changed, "")
	}

	if len(*changed) == 0 {
		*changed = nil
	}
}

// history is what is good to know of a pipeline, but decides no round.
func (c *coder) history(r *Member) {
	c.text(&r.History.Ruleset)
	c.numbers(&r.Period.WorkerRounds, &r.Period.PeakQueue)

	for i := range list(c, &r.History.Earlier) {
		account := &r.History.Earlier[i]
		c.text(&account.Ruleset)
		c.progress(&account.Rounds, &account.Totals)
		c.numbers(&account.Totals.Dropped)
	}

	if length := c.length(len(r.Details)); c.decoding {
		r.Details, c.data = append(r.Details, c.data[:length]...), c.data[length:]
	} else {
		c.data = append(c.data, r.Details...)
	}
}

// progress holds the totals but for Dropped and PendingWorkerRounds.
func (c *coder) progress(rounds *int64, t *pipeline.Totals) {
	c.numbers(rounds, &t.Actions, &t.Restarts, &t.WorkerChanges, &t.PeakQueue, &t.ExceededRounds, &t.Reads)
}

// secondPart is all zeros for a pipeline with no canary, no windows and the plain simulation.
func (c *coder) secondPart(observed *Version, state *pipeline.Snapshot) {
	world, waiting := &state.World, &state.Waiting
	c.numbers(&observed.Canary, &state.Totals.Dropped, &world.Starting, &world.Dropped, &world.Carry, &world.OutageUntil)

	for i := range list(c, &state.Starting) {
		c.numbers(&state.Starting[i].Workers, &state.Starting[i].ReadyAt)
	}

	c.numbers(&waiting.Ahead, &waiting.AheadSince, &waiting.Round, &waiting.Taken, &waiting.Carry, &waiting.Generation)
	for i := range list(c, &waiting.Stretches) {
		stretch := &waiting.Stretches[i]
		c.numbers(&stretch.From, &stretch.To, &stretch.Items)
		c.flags(&stretch.Spread)
	}

	for i := range list(c, &state.Measured) {
		m := &state.Measured[i]
		c.numbers(&m.Latency, &m.Queue, &m.Arrivals, &m.Processed, &m.Dropped, &m.Ready)
	}

	c.windows(&state.Controller.Windows)
}

// windows are in the order of their names. One without entries is kept, since it has had its seed.
func (c *coder) windows(windows *map[string][]controller.Entry) {
	count := c.length(len(*windows))
	if count == 0 {
		return
	}

	names := slices.Sorted(maps.Keys(*windows))
	if c.decoding {
		names, *windows = make([]string, count), make(map[string][]controller.Entry, count)
	}

	for _, name := range names {
		entries := (*windows)[name]
		c.text(&name)
		c.windowEntries(&entries)

		if c.decoding {
			(*windows)[name] = entries
		}
	}
}

// windowEntries codes each age as the change in the step from one age to the next, which is 0 for evenly spaced entries.
func (c *coder) windowEntries(entries *[]controller.Entry) {
	var age, step int64

	for i := range list(c, entries) {
		entry := &(*entries)[i]
		change := int64(entry.Age) - age - step
		c.numbers(&change)
		step += change
		age += step

		if value := c.value(entry.Value); c.decoding {
			*entry = controller.Entry{Age: time.Duration(age), Value: value}
		}
	}
}

// list codes the length of a list, which it makes when decoding, and returns it.
func list[T any](c *coder, items *[]T) int {
	if count := c.length(len(*items)); c.decoding && count > 0 {
		*items = make([]T, count)
	}

	return len(*items)
}

func (c *coder) world(w *pipeline.World) {
	c.flags(&w.Running, &w.Hung, &w.TargetClosed, &w.Migration.Failed)
	c.numbers(&w.Workers, &w.Queue, &w.Latency, &w.ClosedUntil, &w.Arrivals, &w.Processed, &w.Delivered, &w.Version, &w.RolledBack)
	c.numbers(&w.Backup.Version, &w.Backup.Round, &w.Backup.Delivered, &w.Migration.To, &w.Migration.RoundsLeft)
	c.text((*string)(&w.Migration.Outcome))
}

// values are in the order of their names.
func (c *coder) values(values *map[string]controller.Value) {
	count := c.length(len(*values))

	if c.decoding && count > 0 {
		*values = make(map[string]controller.Value, count)
		for range count {
			var name string
			c.text(&name)
			(*values)[name] = c.value(controller.Value{})
		}

		return
	}

	c.entries(*values)
}

func (c *coder) entries(values map[string]controller.Value) {
	names := make([]string, 0, 16) // a constant size stays on the stack
	for name := range values {
		names = append(names, name)
	}
	slices.Sort(names)

	for _, name := range names {
		c.text(&name)
		c.value(values[name])
	}
}

func (c *coder) value(value controller.Value) controller.Value {
	kind, number, text := int64(value.Type()), value.Int(), value.Text()
	c.numbers(&kind)

	switch controller.Type(kind) {
	case controller.BoolType:
		c.numbers(&number)
		return controller.Bool(number != 0)
	case controller.IntType:
		c.numbers(&number)
		return controller.Int(number)
	case controller.DoubleType:
		number = int64(math.Float64bits(value.Double()))
		c.numbers(&number)
		return controller.Double(math.Float64frombits(uint64(number)))
	case controller.StringType:
		c.text(&text)
		return controller.String(text)
	default:
		c.damaged = true
		return controller.Value{}
	}
}

// numbers are signed varints.
func (c *coder) numbers(numbers ...*int64) {
	for _, number := range numbers {
		if !c.decoding {
			c.data = binary.AppendVarint(c.data, *number)
			continue
		}

		value, size := binary.Varint(c.data)
		if size <= 0 {
			c.damaged = true
			return
		}
		*number, c.data = value, c.data[size:]
	}
}

// flags share one number, the first in its lowest bit.
func (c *coder) flags(flags ...*bool) {
	var bits int64
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}

	c.numbers(&bits)

	for i := 0; c.decoding && i < len(flags); i++ {
		*flags[i] = bits&(1<<i) != 0
	}
}

// length is a count of things that take a byte or more each, so it can be checked against what is left.
func (c *coder) length(length int) int {
	number := int64(length)
	c.numbers(&number)

	if c.decoding && (number < 0 || number > int64(len(c.data))) {
		c.damaged = true
		return 0
	}

	return int(number)
}

func (c *coder) text(text *string) {
	length := c.length(len(*text))

	if c.decoding {
		*text, c.data = string(c.data[:length]), c.data[length:]
	} else {
		c.data = append(c.data, *text...)
	}
}
