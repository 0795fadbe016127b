package store

import (
	"math"
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// An ActionDetail is a recent action, with what led to it and what came of it.
type ActionDetail struct {
	Action

	// Read holds the ruleset's fields as the controller had last read them in that round.
	Read []FieldValue `json:"read"`
	// Changed holds what the action changed.
	Changed []ValueChange `json:"changed"`
}

// A FieldValue is one field of [spec.Schema]. Its value is nil if the measurement was missing.
type FieldValue struct {
	Field string            `json:"field"`
	Value *controller.Value `json:"value"`
}

// A ValueChange is a number of the pipeline's world, before and after an action.
type ValueChange struct {
	// Name is running or hung (0 or 1), workers, queue, backupRound, migratingTo or version. The last four
	// are taken before and after the whole round.
	Name string `json:"name"`
	From int64  `json:"from"`
	To   int64  `json:"to"`
}

// The numbers that an action can change, as they are stored.
const (
	changedRunning = iota
	changedHung
	changedWorkers
	changedQueue
	changedBackup
	changedMigration
	changedVersion
	changeKinds
)

// The types of a value that was read, as they are stored.
const (
	readMissing = iota
	readInt
	readDouble
	readChoice // an index into the field's OneOf
	readKinds
)

// A Recorder keeps the recent actions of pipelines under one ruleset. It is safe for concurrent use.
type Recorder struct {
	rules  []controller.RuleInfo
	fields []int
	schema controller.Schema
}

// NewRecorder returns the recorder of a ruleset that was compiled against [spec.Schema].
func NewRecorder(ruleset *controller.Ruleset) *Recorder {
	return &Recorder{rules: ruleset.Rules(), fields: ruleset.Fields(), schema: spec.Schema()}
}

// Remember adds the actions of the round that p has just run to the recent ones. Before is p's world before it.
func (r *Recorder) Remember(s *Logbook, before *pipeline.World, p *pipeline.Pipeline, round *pipeline.Outcome) {
	moves := round.Moves

	for _, fired := range round.Fired {
		rule := r.rules[fired]
		if rule.Action == "" {
			continue
		}

		if len(s.Recent) >= recentActions {
			s.Recent = slices.Delete(s.Recent, 0, 1)
		}
		s.Recent = slices.Grow(s.Recent, max(0, recentActions-len(s.Recent)))
		s.Recent = append(s.Recent, Action{Round: round.Round, Rule: rule.Name, Action: rule.Action})

		var scratch [64]byte
		detail := coder{data: scratch[:0]}
		r.encodeReads(&detail, p)
		encodeChanges(&detail, moves[0], before, new(p.World()))
		s.Details, moves = appendDetail(s.Details, detail.data), moves[1:]
	}
}

// appendDetail adds a text to a sequence of them, and keeps the last recentActions.
func appendDetail(details, detail []byte) []byte {
	var starts [recentActions + 1]int
	count := 0

	for c := (coder{data: details, decoding: true}); len(c.data) > 0 && !c.damaged && count < recentActions; {
		length := c.length(0)
		c.data = c.data[length:]
		count++
		starts[count] = len(details) - len(c.data)
	}

	if count == recentActions {
		details = slices.Delete(details, 0, starts[1])
	}

	c := coder{data: details}
	c.length(len(detail))

	return append(c.data, detail...)
}

// encodeReads writes the number of fields and, for each, its index × readKinds + its type, and its value.
func (r *Recorder) encodeReads(c *coder, p *pipeline.Pipeline) {
	c.length(len(r.fields))

	for i, field := range r.fields {
		value := p.LastRead(i)
		tag, number := int64(field*readKinds), value.Int()

		switch value.Type() {
		case controller.IntType, controller.BoolType:
			tag += readInt
		case controller.DoubleType:
			tag, number = tag+readDouble, int64(math.Float64bits(value.Double()))
		case controller.StringType:
			tag, number = tag+readChoice, int64(slices.Index(r.schema.Fields[field].OneOf, value.Text()))
		}

		c.numbers(&tag, &number)
	}
}

// encodeChanges writes, for each number that changed, its kind and its two values.
func encodeChanges(c *coder, move pipeline.Move, before, after *pipeline.World) {
	add := func(kind, from, to int64) {
		if from != to {
			c.numbers(&kind, &from, &to)
		}
	}

	add(changedWorkers, move.WorkersBefore, move.WorkersAfter)

	switch move.Action {
	case spec.ActionStart:
		add(changedRunning, controller.Bool(move.WasRunning).Int(), 1)
	case spec.ActionRestart:
		add(changedHung, controller.Bool(move.WasHung).Int(), 0)
		add(changedQueue, before.Queue, after.Queue)
	case spec.ActionBackup:
		add(changedBackup, before.Backup.Round, after.Backup.Round)
	case spec.ActionMigrate, spec.ActionRestore:
		add(changedMigration, before.Migration.To, after.Migration.To)
		add(changedVersion, before.Version, after.Version)
	}
}

// actionDetails returns those of the recent actions that have details, which are the last ones.
func (s *Logbook) actionDetails() []ActionDetail {
	if len(s.Details) == 0 {
		return nil
	}

	var details []ActionDetail

	fields := spec.Schema().Fields

	for c := (coder{data: s.Details, decoding: true}); len(c.data) > 0; {
		var text string
		c.text(&text)

		detail, ok := decodeDetail(&coder{data: []byte(text), decoding: true}, fields)
		if !ok || c.damaged || len(details) == len(s.Recent) {
			return nil
		}
		details = append(details, detail)
	}

	for i := range details {
		details[i].Action = s.Recent[len(s.Recent)-len(details)+i]
	}

	return details
}

// decodeDetail leaves out the fields and changes that only a later release knows.
func decodeDetail(c *coder, fields []controller.Field) (detail ActionDetail, ok bool) {
	names := [changeKinds]string{"running", "hung", "workers", "queue", "backupRound", "migratingTo", "version"}
	detail.Read, detail.Changed = []FieldValue{}, []ValueChange{}

	for range c.length(0) {
		var tag, number int64
		c.numbers(&tag, &number)

		if tag < 0 || tag/readKinds >= int64(len(fields)) {
			continue
		}

		field := fields[tag/readKinds]
		read := FieldValue{Field: field.Name}

		switch kind := tag % readKinds; {
		case kind == readInt:
			read.Value = new(controller.Int(number))
		case kind == readDouble:
			read.Value = new(controller.Double(math.Float64frombits(uint64(number))))
		case kind == readChoice && number >= 0 && number < int64(len(field.OneOf)):
			read.Value = new(controller.String(field.OneOf[number]))
		}

		detail.Read = append(detail.Read, read)
	}

	for len(c.data) > 0 && !c.damaged {
		var kind, from, to int64
		c.numbers(&kind, &from, &to)

		if kind >= 0 && kind < changeKinds {
			detail.Changed = append(detail.Changed, ValueChange{Name: names[kind], From: from, To: to})
		}
	}

	return detail, !c.damaged
}
