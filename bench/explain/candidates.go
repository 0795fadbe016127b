package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

const (
	// slowRead is a prime, so that a slow read cannot look good by keeping step with a schedule in round numbers.
	slowRead = 7
	// mostVaried bounds the clues, rules or cells for which one kind of remedy is varied.
	mostVaried = 4
	longAgo    = 1000 // rounds; where a cell that counts them stops

	guardKind = "guard"
)

// A candidate is a change to try. It keeps every rule.
type candidate struct {
	kind, description string
	definition        controller.Definition
	// environment, unless it is nil, takes the place of the one with its name.
	environment *spec.Environment
	// neighbour, unless it is nil, takes the place of the ruleset with its name, which other members run.
	neighbour *spec.Ruleset
}

func ruleChange(kind, description string, definition controller.Definition) candidate {
	return candidate{kind: kind, description: description, definition: definition}
}

// candidates returns the changes to the ruleset that the diagnosis suggests, the simpler of a kind first.
func (d *diagnosis) candidates() []candidate {
	switch {
	case d.example.verdict == Collapses, d.example.cause == crowdedOut:
		return slices.Concat(d.guards(), d.releases(d.definition), d.backoffs(), d.cooldowns())
	case d.example.verdict.blamesLimits():
		return d.releases(d.definition)
	case d.example.verdict == Stuck:
		return slices.Concat(d.missingRules(), d.readChanges())
	default:
		return slices.Concat(d.guards(), d.backoffs(), d.cooldowns(), d.readChanges())
	}
}

func few[T any](items []T) []T { return items[:min(len(items), mostVaried)] }

// guards hold the rules to blame, and the rules after them, while a clue's condition lasts.
func (d *diagnosis) guards() []candidate {
	var candidates []candidate

	position := 0
	if blamed := d.rulesToBlame(); len(blamed) > 0 {
		position = blamed[0]
	}

	for _, clue := range few(slices.Concat(d.clues, d.ignored)) {
		name := "hold-on-" + strings.ReplaceAll(clue.Field, ".", "-")

		for _, cells := range d.resets() {
			guard := controller.Rule{Name: name, When: controller.Expression(clue.Condition), Hold: true}
			description := "hold while " + clue.Condition

			var names []string

			for _, cell := range cells {
				guard.Set = assign(guard.Set, cell.Name, cell.Initial.String())
				names = append(names, cell.Name)
			}

			if len(names) > 0 {
				description += ", resetting " + report.List(names...)
			}

			candidates = append(candidates, ruleChange(guardKind, description, insertRule(d.definition, position, guard)))
		}
	}

	return candidates
}

// slowGuard returns the guard with its field read less often, if only the guard reads it.
// Only the best guard is slowed, since a worse one may pass by the luck of when its reads fall.
func (d *diagnosis) slowGuard(guard Remedy) []candidate {
	for _, field := range guard.survey.ruleset.Fields() {
		if !slices.Contains(d.ruleset.Fields(), field) {
			definition := readEvery(guard.survey.definition, spec.Schema().Fields[field].Name, slowRead)

			return []candidate{ruleChange("slow guard", fmt.Sprintf("%s, read every %d rounds", guard.Description, slowRead), definition)}
		}
	}

	return nil
}

// resets returns the sets of cells that a guard might put back: none, each that ever changes, and all of those.
func (d *diagnosis) resets() [][]controller.Cell {
	changing := slices.DeleteFunc(slices.Clone(d.definition.Memory), func(cell controller.Cell) bool {
		return cell.Update == "" && !slices.ContainsFunc(d.definition.Rules, func(r controller.Rule) bool { return r.Set[cell.Name] != "" })
	})

	resets := append([][]controller.Cell{nil}, slices.Collect(slices.Chunk(few(changing), 1))...)
	if len(changing) > 1 {
		resets = append(resets, changing)
	}

	return resets
}

// backoffs make one of the rules to blame wait twice as long after each time that it fires, until it has been quiet for a while.
func (d *diagnosis) backoffs() []candidate {
	const first, longest = 2, 64

	var candidates []candidate

	for _, rule := range few(d.rulesToBlame()) {
		definition, since := addClock(d.definition, "sinceAttempt", rule)
		definition, wait := addCell(definition, "backoff", first, fmt.Sprintf("memory.%s > %d ? %d : {}", since, 2*longest, first))

		slowed := &definition.Rules[rule]
		slowed.When = expressionf("memory.%s >= memory.%s && (%s)", since, wait, slowed.When)
		slowed.Set = assign(slowed.Set, wait, fmt.Sprintf("math.least(2 * memory.%s, %d)", wait, longest))

		description := fmt.Sprintf("%s waits twice as long each time, up to %d rounds", slowed.Name, longest)
		candidates = append(candidates, ruleChange("backoff", description, definition))
	}

	return candidates
}

// cooldowns make one of the rules to blame wait after any of them has fired.
func (d *diagnosis) cooldowns() []candidate {
	var candidates []candidate

	blamed := d.rulesToBlame()

	for _, rounds := range []int{5, 15, 60} {
		for _, rule := range few(blamed) {
			definition, since := addClock(d.definition, "sinceChange", blamed...)

			slowed := &definition.Rules[rule]
			slowed.When = expressionf("memory.%s >= %d && (%s)", since, rounds, slowed.When)

			candidates = append(candidates, ruleChange("cooldown", fmt.Sprintf("%s waits %d rounds after a change", slowed.Name, rounds), definition))
		}
	}

	return candidates
}

// readChanges read a slow field in every round, or a measurement less often.
func (d *diagnosis) readChanges() []candidate {
	var candidates []candidate

	for _, index := range d.ruleset.Fields() {
		field := spec.Schema().Fields[index]
		slow := slices.ContainsFunc(d.definition.Reads, func(r controller.Read) bool { return r.Field == field.Name && r.Every > 1 })

		switch {
		case slow:
			description := "read " + field.Name + " in every round"
			candidates = append(candidates, ruleChange("faster reads", description, readEvery(d.definition, field.Name, 1)))
		case len(field.OneOf) == 0 && index != spec.FieldWorkers && d.example.verdict != Stuck:
			description := fmt.Sprintf("read %s every %d rounds", field.Name, slowRead)
			candidates = append(candidates, ruleChange("slower reads", description, readEvery(d.definition, field.Name, slowRead)))
		}
	}

	return candidates
}
