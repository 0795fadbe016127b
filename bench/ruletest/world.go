package ruletest

import (
	"fmt"
	"time"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A world is what a ruleset controls in a test.
type world interface {
	// play gives fields new values, runs the next round and describes it in o.
	play(inputs []given, o *observation) error
}

// An observation is what one round did, or a whole run.
type observation struct {
	ruleset  *controller.Ruleset
	round    int64
	decision *controller.Decision
	actions  []string
	// field gives the true value of a field of [spec.Schema] after the round.
	field func(int) controller.Value
	// state is the controller's after the round.
	state controller.Snapshot

	run bench.Assessment
}

func (o *observation) fired() []string {
	rules, names := o.ruleset.Rules(), make([]string, len(o.decision.Fired))
	for i, rule := range o.decision.Fired {
		names[i] = rules[rule].Name
	}

	return names
}

// A simulation is a member of a group, which makes its own inputs.
type simulation struct {
	group  *pipeline.Group
	member int

	outcome, scratch pipeline.Outcome
	saved            pipeline.Snapshot
}

func (s *simulation) play(_ []given, o *observation) error {
	// Only a preview keeps the values that a member of an environment derives.
	if err := s.group.Preview(s.member, &s.outcome); err != nil {
		return err
	}

	if err := s.group.Step(&s.scratch, nil); err != nil {
		return err
	}

	p := s.group.Member(s.member)
	p.SaveInto(&s.saved)
	o.decision, o.actions, o.field, o.state = &s.outcome.Decision, o.actions[:0], p.Field, s.saved.Controller

	for _, move := range s.outcome.Moves {
		o.actions = append(o.actions, call(move.Action, move.WorkersAfter))
	}

	return nil
}

// A script is a world that simulates nothing: a field holds its value until an input or an action changes it.
type script struct {
	fields []controller.Value
	// readyGiven says that an input has set pipeline.ready, which until then follows the workers that are not pending.
	readyGiven bool
	actions    []string
	totals     pipeline.Totals

	roundLength time.Duration
	state       controller.State
	decision    controller.Decision
}

// newScript begins as a default pipeline that runs with its workers.
func newScript(ruleset *controller.Ruleset, roundLength time.Duration, first []given) *script {
	doc := &spec.Pipeline{Spec: spec.DefaultPipelineSpec()}

	for _, in := range first {
		if in.field == spec.FieldSpecWorkers {
			doc.Spec.Workers = in.value.Int()
		}
	}

	doc.Spec.Simulation.Initial.Workers = &doc.Spec.Workers

	start, fields := pipeline.New(doc, ruleset), make([]controller.Value, len(spec.Schema().Fields))

	for field := range fields {
		if !isMeasured(field) {
			fields[field] = start.Field(field)
		}
	}

	return &script{fields: fields, roundLength: roundLength, state: ruleset.Resume(controller.Snapshot{})}
}

func (s *script) play(inputs []given, o *observation) error {
	for _, in := range inputs {
		s.fields[in.field], s.readyGiven = in.value, s.readyGiven || in.field == spec.FieldReady
	}

	s.actions = s.actions[:0]
	clock := controller.Clock{Round: o.round, Now: o.round * int64(s.roundLength/time.Second), Length: s.roundLength}

	if err := o.ruleset.Plan(clock, &s.state, s, &s.decision); err != nil {
		return fmt.Errorf("round %d: %w", o.round, err)
	}

	s.state.Commit(&s.decision)
	s.totals.Reads += int64(len(s.decision.Read))

	o.ruleset.SaveInto(&s.state, &o.state)
	o.decision, o.actions, o.field = &s.decision, s.actions, s.Get

	return nil
}

func (*script) Gauges([]int64) bool { return false }

func (s *script) Get(field int) controller.Value {
	workers := s.fields[spec.FieldWorkers].Int()
	pending := min(s.fields[spec.FieldPending].Int(), workers)

	switch {
	case field == spec.FieldPending:
		return controller.Int(pending)
	case field == spec.FieldReady && (!s.readyGiven || s.fields[field].Int() > workers-pending):
		return controller.Int(workers - pending)
	default:
		return s.fields[field]
	}
}

// Do sets the field that an action is about. No measurement follows.
func (s *script) Do(action int, args []controller.Value) error {
	switch action {
	case spec.ActionStart:
		s.fields[spec.FieldStatus] = controller.String("running")
	case spec.ActionScale:
		if workers := args[0].Int(); workers < 0 || workers > spec.MaxWorkers {
			return fmt.Errorf("scale(%d): workers must be from 0 to %d", workers, spec.MaxWorkers)
		}

		// Pending workers are the first to go, and new ones wait behind them.
		if pending := s.Get(spec.FieldPending).Int(); pending > 0 {
			s.fields[spec.FieldPending] = controller.Int(max(0, pending+args[0].Int()-s.fields[spec.FieldWorkers].Int()))
		}

		s.fields[spec.FieldWorkers] = args[0]
		s.totals.WorkerChanges++
	case spec.ActionRestart:
		s.fields[spec.FieldWorkers], s.fields[spec.FieldPending] = s.fields[spec.FieldSpecWorkers], controller.Int(0)
		s.totals.Restarts++
	case spec.ActionBackup:
		s.fields[spec.FieldBackupAge] = controller.Int(0)
	case spec.ActionMigrate:
		s.fields[spec.FieldMigration] = controller.String("running")
	case spec.ActionRestore:
		s.fields[spec.FieldMigration] = controller.String("none")
	}

	s.actions = append(s.actions, call(action, s.fields[spec.FieldWorkers].Int()))
	s.totals.Actions++

	return nil
}
