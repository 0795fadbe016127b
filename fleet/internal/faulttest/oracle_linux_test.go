package faulttest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

// An oracle holds every commit of an environment to an unbroken run in memory. A study cannot do that where the documents change,
// since the results depend on the round in which a node took up each change. The oracle takes no node's word for that round.
// It keeps every run that explains all the commits so far, and at least one must remain.
type oracle struct {
	// stored holds the documents as JSON, by their key within the documents' folder.
	stored map[string]json.RawMessage
	// editions and runs are by the environment's name. Editions are oldest first.
	editions map[string][]*edition
	runs     map[string][]run
}

// An edition is an environment with its members, as one transaction left them. No workload changes a ruleset.
type edition struct {
	environment *spec.Environment
	members     []pipeline.Member
	// since is the first edition from which each member has been there without a break.
	since map[string]int
	// text tells it from the edition before.
	text string
}

// A run is a group under an edition. Before the first it has no group, and the edition is -1.
type run struct {
	group   *pipeline.Group
	edition int
}

// take follows the documents. A nil value is a deletion. The header comes last in each transaction.
func (o *oracle) take(key string, value []byte) error {
	if o.stored == nil {
		o.stored, o.editions, o.runs = map[string]json.RawMessage{}, map[string][]*edition{}, map[string][]run{}
	}

	var envelope struct{ Document json.RawMessage }

	switch {
	case key == "header":
		return o.addEditions()
	case json.Unmarshal(value, &envelope) == nil:
		o.stored[key] = envelope.Document
	default:
		delete(o.stored, key)
	}

	return nil
}

func decodeFolder[D any](stored map[string]json.RawMessage, folder string, into *[]D) (err error) {
	for key, value := range stored {
		if strings.HasPrefix(key, folder) {
			var document D

			err = errors.Join(err, json.Unmarshal(value, &document))
			*into = append(*into, document)
		}
	}

	return err
}

func (o *oracle) addEditions() error {
	docs, rulesets := spec.Documents{Rulesets: spec.BuiltinRulesets()}, pipeline.Rulesets{}
	if err := decodeFolder(o.stored, "environments/", &docs.Environments); err != nil || len(docs.Environments) == 0 {
		return err
	}

	err := errors.Join(decodeFolder(o.stored, "rulesets/", &docs.Rulesets),
		decodeFolder(o.stored, "sets/", &docs.Sets), decodeFolder(o.stored, "pipelines/", &docs.Pipelines))

	for _, ruleset := range docs.Rulesets {
		compiled, failure := ruleset.Compile()
		rulesets[ruleset.Metadata.Name], err = compiled, errors.Join(err, failure)
	}

	groups, failure := docs.Groups()

	for _, group := range groups {
		earlier := o.editions[group.Name()]
		next := &edition{environment: group.Environment, members: rulesets.Members(group), since: map[string]int{}}

		text, failure := json.Marshal([]any{group.Environment, group.Members()})
		next.text, err = string(text), errors.Join(err, failure)

		if len(earlier) > 0 && earlier[len(earlier)-1].text == next.text {
			continue
		}

		for _, member := range next.members {
			name := member.Document.Metadata.Name
			next.since[name] = len(earlier)

			if len(earlier) > 0 {
				if since, found := earlier[len(earlier)-1].since[name]; found {
					next.since[name] = since
				}
			}
		}

		o.editions[group.Name()] = append(earlier, next)
	}

	return errors.Join(err, failure)
}

// check fails unless some run explains one more commit. A node commits in the turn in which it takes up
// changes, so between two commits it did that in at most one round, though perhaps for several editions in turn.
func (o *oracle) check(environment string, record *store.Record) error {
	editions, runs, explaining := o.editions[environment], o.runs[environment], map[string]run{}
	if runs == nil {
		runs = []run{{edition: -1}}
	}

	finish := func(r run) {
		if ahead := r.stepTo(record.Round()); ahead.explains(record) {
			explaining[ahead.key()] = ahead
		}
	}

	var branch func(from run)

	seen := map[string]bool{}
	branch = func(from run) {
		for next := from.edition + 1; next < len(editions) && !editions[next].newerThan(record); next++ {
			r := from.under(editions, next)

			if key := r.key(); !seen[key] {
				seen[key] = true

				finish(r)
				branch(r)
			}
		}
	}

	for _, r := range runs {
		finish(r)
		branch(r)

		for r.edition+1 < len(editions) && r.group != nil && r.group.Round() < record.Round() && !r.group.Done() {
			r = r.stepTo(r.group.Round() + 1)
			branch(r)
		}
	}

	if len(explaining) == 0 {
		return fmt.Errorf("stands at round %d where no run in memory does, in whichever rounds its documents changed", record.Round())
	}

	o.runs[environment] = slices.Collect(maps.Values(explaining))

	return nil
}

// newerThan reports whether the edition has a later generation of any document that the record has.
func (e *edition) newerThan(record *store.Record) bool {
	observed := map[string]int64{}
	for _, member := range record.Members {
		observed[member.ID.Name()] = member.Observed.Generation
	}

	return e.environment.Metadata.Generation > record.Observed.Generation || slices.ContainsFunc(e.members, func(m pipeline.Member) bool {
		generation, found := observed[m.Document.Metadata.Name]

		return found && m.Document.Metadata.Generation > generation
	})
}

// under returns the run after it has taken up a later edition.
func (r run) under(editions []*edition, next int) run {
	var shared pipeline.Shared

	members, saved := slices.Clone(editions[next].members), map[string]*pipeline.Snapshot{}

	if r.group != nil {
		shared = r.group.Shared()

		for i := range r.group.Len() {
			saved[r.group.Member(i).Document().Metadata.Name] = new(r.group.Member(i).Save())
		}
	}

	for i, member := range members {
		if name := member.Document.Metadata.Name; editions[next].since[name] <= r.edition {
			members[i].Saved = saved[name]
		}
	}

	return run{pipeline.ResumeGroup(editions[next].environment, shared, members...), next}
}

// stepTo returns a copy of the run, at a later round or at its last.
func (r run) stepTo(round int64) run {
	if r.group == nil {
		return r
	}

	var outcome pipeline.Outcome

	for r.group = r.group.Clone(); r.group.Round() < round && !r.group.Done(); {
		if err := r.group.Step(&outcome, nil); err != nil {
			return run{edition: -1} // no workload has a rule that fails
		}
	}

	return r
}

func (r run) explains(record *store.Record) bool {
	g := r.group
	if g == nil || g.Shared() != *record.Shared || g.Len() != len(record.Members) || g.Environment().Metadata.Generation != record.Observed.Generation {
		return false
	}

	for i, stored := range record.Members {
		p := g.Member(i)
		same := p.Document().Metadata.Name == stored.ID.Name() && p.Document().Metadata.Generation == stored.Observed.Generation

		if !same || p.World() != stored.World || p.Totals() != stored.Totals {
			return false
		}
	}

	return true
}

// key is the same for runs that will go on alike.
func (r run) key() string {
	key := fmt.Append(nil, r.edition)
	for i := range r.group.Len() {
		key = fmt.Append(key, r.group.Member(i).Save())
	}

	return string(key)
}
