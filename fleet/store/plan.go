package store

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/watchbill/watchbill/fleet/spec"
)

// A Plan is what applying documents would do.
type Plan struct {
	// Items are in the order of [Store.Apply]'s result.
	Items     []Difference `json:"items"`
	Pipelines Impact       `json:"pipelines"`
	Warnings  []string     `json:"warnings,omitempty"`
}

// A Difference is what would become of one document.
type Difference struct {
	Applied

	// Fields are given for a document that is [Configured].
	Fields []FieldChange `json:"fields,omitempty"`
}

// A FieldChange is one value that differs, defaults included. From or To is nil where the field is absent.
type FieldChange struct {
	// Path reads as spec.rules[add-worker].when. An entry of a list goes by its name, or else by its index.
	Path string          `json:"path"`
	From json.RawMessage `json:"from,omitempty"`
	To   json.RawMessage `json:"to,omitempty"`
}

// Impact counts the pipelines that a change bears on.
type Impact struct {
	Created int `json:"created"`
	// Moved go on under a ruleset of another name.
	Moved int `json:"moved"`
	// Deleted lose all their state, as their set shrinks.
	Deleted int `json:"deleted"`
	// Afresh lose all their state and start again, as their environment changes.
	Afresh int `json:"afresh,omitempty"`
	// LoseMemory go on, but without the cells and windows in LostMemory, which are gone or have another type.
	LoseMemory int      `json:"loseMemory"`
	LostMemory []string `json:"lostMemory,omitempty"`
}

// Changed returns how many documents would be written.
func (p *Plan) Changed() (count int) {
	for _, item := range p.Items {
		if item.Change != Unchanged {
			count++
		}
	}

	return count
}

// Plan makes the checks of [Store.Apply], writes nothing, and tells what would change.
func (s *Store) Plan(ctx context.Context, documents *spec.Documents) (*Plan, error) {
	return retryRaces(ctx, func() (*Plan, error) {
		p, err := s.propose(ctx, documents)
		if err != nil {
			return nil, err
		}

		// A change of a ruleset reaches Pipelines that are not among the documents.
		if p.changesRulesets() {
			if err := p.before.readFolder(ctx, spec.KindPipeline); err != nil {
				return nil, err
			}
			if p, err = newProposal(p.before, documents); err != nil {
				return nil, err
			}
		}

		plan := &Plan{Items: make([]Difference, len(p.edits))}
		for i, edit := range p.edits {
			plan.Items[i].Applied = edit.Applied
			if edit.fields != nil {
				plan.Items[i].Fields = edit.fields()
			}
		}

		if plan.Changed() > 0 {
			plan.Pipelines, plan.Warnings = impactOf(p.before, p.after), slices.Concat(p.lateWarnings(ctx), p.writeWarnings(ctx))
		}

		for _, name := range p.environments {
			if p.before.AwaitsApply(name) {
				plan.Warnings = append(plan.Warnings, fmt.Sprintf("an earlier apply to environment %q is unfinished; "+
					"this one ends it, and the nodes then take up what is stored", name))
			}
		}

		return plan, ctx.Err()
	})
}

// splitEnvironments returns, by name, those that the proposal changes, with their members or rulesets, and the others.
func (p *proposal) splitEnvironments() (changed, others []string) {
	edited := p.lastEdits()

	for _, name := range slices.Sorted(maps.Keys(p.after.environments)) {
		_, changes := edited[name]

		for part := range p.after.parts[name] {
			for _, ruleset := range p.after.rulesetsOf(part) {
				changes = changes || p.before.rulesets[ruleset] != p.after.rulesets[ruleset]
			}
		}

		if changes {
			changed = append(changed, name)
		} else {
			others = append(others, name)
		}
	}

	return changed, others
}

// lastCommit returns that of an environment, or nothing if it cannot be read: it serves only for warnings.
func (c *Catalog) lastCommit(ctx context.Context, id ID) Stored {
	found, err := c.store.getAll(ctx, []string{c.store.stateKey(id)}, 0)
	if err != nil {
		return Stored{}
	}

	return decodeStored(id, found[0])
}

// lateWarnings tells of pipelines that would join an environment with no round left to run.
func (p *proposal) lateWarnings(ctx context.Context) (warnings []string) {
	for _, name := range p.environments {
		after := p.after.membersOf(p.after.environmentID(name))
		stays := func(id ID) bool { return p.before.environmentOf(p.before.sourceOf(id.Name())) == name }

		joins := slices.IndexFunc(after, func(id ID) bool { return !stays(id) })
		if joins < 0 || !slices.ContainsFunc(after, stays) {
			continue
		}

		stored := p.before.lastCommit(ctx, p.before.environmentID(name))
		if rounds := p.after.document(after[joins]).Spec.Simulation.Rounds; rounds > 0 && stored.Round() >= rounds {
			warnings = append(warnings, fmt.Sprintf("environment %q has done its %d rounds, so new members such as %q would run none; %s",
				name, rounds, after[joins].Name(), adviceIfFinished))
		}
	}

	return warnings
}

// fields holds a document's values as JSON, by path.
type fields map[string]json.RawMessage

func fieldsOf[D any](document D) fields {
	text, _ := readableJSON(document) // newEdit has encoded it

	found := fields{}
	found.add("", text)
	delete(found, ".metadata.generation")

	return found
}

// readableJSON leaves the < and & of an expression as they are.
func readableJSON[V any](value V) ([]byte, error) {
	var text bytes.Buffer

	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)

	return bytes.TrimSpace(text.Bytes()), err
}

// add takes a value apart, down to its scalars and lists of scalars.
func (f fields) add(path string, value json.RawMessage) {
	var object map[string]json.RawMessage
	var list []map[string]json.RawMessage

	switch {
	case json.Unmarshal(value, &object) == nil:
		f.addObject(path, object)
	case json.Unmarshal(value, &list) == nil:
		var names []json.RawMessage

		for i, entry := range list {
			key := strconv.Itoa(i)
			if json.Unmarshal(entry["name"], &key) == nil {
				names = append(names, entry["name"])
				delete(entry, "name")
			}
			f.addObject(path+"["+key+"]", entry)
		}

		// The order of rules matters too.
		if len(names) > 0 {
			f[path+"[*].name"], _ = readableJSON(names)
		}
	default:
		f[path] = value
	}
}

func (f fields) addObject(path string, object map[string]json.RawMessage) {
	for key, value := range object {
		f.add(path+"."+key, value)
	}
}

func changedFields(before, after fields) (changes []FieldChange) {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)

	for _, path := range slices.Compact(paths) {
		if !bytes.Equal(before[path], after[path]) {
			changes = append(changes, FieldChange{Path: path[1:], From: before[path], To: after[path]})
		}
	}

	return changes
}

func impactOf(before, after *Catalog) (impact Impact) {
	type move struct{ from, to string }
	kept := map[move]int{}

	for name, next := range after.pipelines {
		switch old := before.pipelines[name]; {
		case old == nil:
			impact.Created++
		case old.Document.Spec.Environment != next.Document.Spec.Environment:
			impact.Afresh++
		default:
			kept[move{old.Document.Spec.Ruleset, next.Document.Spec.Ruleset}]++
		}
	}

	for name, next := range after.sets {
		old := new(spec.PipelineSet)
		if stored := before.sets[name]; stored != nil {
			old = &stored.Document
		}

		growth := next.Document.Spec.Count - old.Spec.Count
		impact.Created, impact.Deleted = impact.Created+max(0, growth), impact.Deleted+max(0, -growth)

		remaining := min(old.Spec.Count, next.Document.Spec.Count)
		if old.Spec.Template.Spec.Environment != next.Document.Spec.Template.Spec.Environment {
			impact.Afresh += remaining
			continue
		}

		for i := range remaining {
			kept[move{old.MemberRuleset(i), next.Document.MemberRuleset(i)}]++
		}
	}

	for move, count := range kept {
		if move.from != move.to {
			impact.Moved += count
		}

		if lost := lostMemory(before.ruleset(move.from), after.ruleset(move.to)); len(lost) > 0 {
			impact.LoseMemory, impact.LostMemory = impact.LoseMemory+count, append(impact.LostMemory, lost...)
		}
	}

	slices.Sort(impact.LostMemory)
	impact.LostMemory = slices.Compact(impact.LostMemory)

	return impact
}

// lostMemory names what a controller keeps under one ruleset and cannot carry over to another.
func lostMemory(from, to *ruleset) (lost []string) {
	if from == nil || to == nil || from == to {
		return nil
	}

	old, errOld := from.compile()
	next, errNext := to.compile()
	if errOld != nil || errNext != nil {
		return nil // a pipeline with no ruleset to run keeps its state as it is
	}

	return old.Lost(next)
}
