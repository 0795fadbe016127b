package kube

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A goal is what one version of an object asks of the store, and how far that has come.
type goal struct {
	key      key
	labels   map[string]string
	deleting bool

	// Parsed holds the one document. Invalid says why there is none.
	parsed   *spec.Documents
	invalid  error
	document document
	text     string
	// mayInherit is true until an object that names no model of latency has met the store.
	mayInherit bool

	// Seen is when the syncer first saw this version, and refused is when the store last refused it.
	seen, refused time.Time
	outcome       outcome
}

func newGoal(o object, now time.Time) *goal {
	g := &goal{key: o.key(), labels: o.GetLabels(), deleting: o.GetDeletionTimestamp() != nil, seen: now}
	g.outcome.version = versionOf(o)

	if g.deleting {
		return g
	}

	g.parsed, g.invalid = o.parse()
	if g.invalid == nil {
		g.document = documentsOf(g.parsed.Rulesets, g.parsed.Sets, g.parsed.Pipelines)[g.key]
		g.text = g.document.text()
		g.mayInherit = g.document.simulation != nil && o.latency() == ""
	}

	return g
}

// isFor reports whether the object still asks for the same. A change of labels is no new generation.
func (g *goal) isFor(o object) bool {
	return g.outcome.version == versionOf(o) && maps.Equal(g.labels, o.GetLabels())
}

// decide reports whether the goal's document is to be applied. If not, it sets the outcome.
// The goals of the Rulesets must have been decided and applied, and rulesets names those in the store.
func (g *goal) decide(namespace string, stored map[key]document, rulesets []string, goals map[key]*goal) (apply bool) {
	old, found := stored[g.key]
	owner := ownerOf(old.header)

	if g.mayInherit && owner == namespace {
		g.inheritLatency(old)
	}

	g.mayInherit = false

	var blocked obstacle

	switch {
	case owner != "" && owner != namespace:
		blocked = obstacle{pipeline.Stalled, "Conflict", fmt.Sprintf(
			"namespace %s has a %s of this name in the same fleet; rename this one, or give this operator a prefix of its own", owner, g.key.kind)}
	case g.invalid != nil:
		blocked = obstacle{pipeline.Stalled, "Invalid", cause(g.invalid)}
	case found && old.text() == g.text:
	default:
		var running []string
		if owner == namespace {
			running = old.rulesets
		}

		blocked = g.checkRulesets(running, rulesets, goals)
		if blocked == (obstacle{}) {
			return true
		}
	}

	g.outcome.obstacle = blocked
	g.settle(namespace, stored)

	return false
}

// checkRulesets holds a document back until each Ruleset object that it newly names is in the store,
// so that it does not start under a built-in or older one of the same name.
func (g *goal) checkRulesets(running, rulesets []string, goals map[key]*goal) obstacle {
	for _, name := range g.document.rulesets {
		ruleset := goals[key{spec.KindRuleset, name}]

		switch {
		case ruleset == nil || slices.Contains(running, name):
		case ruleset.deleting:
			return obstacle{pipeline.Stalled, "RulesetNotReady", fmt.Sprintf("Ruleset %q is being deleted", name)}
		case ruleset.outcome.obstacle != (obstacle{}):
			in := ruleset.outcome.obstacle

			return obstacle{in.holds, "RulesetNotReady", fmt.Sprintf("Ruleset %q: %s", name, in.message)}
		case ruleset.outcome.state != present:
			return obstacle{pipeline.Reconciling, "RulesetNotReady", fmt.Sprintf("Ruleset %q is not in the store yet", name)}
		}
	}

	// The store makes this check too, but would refuse the whole batch.
	if err := g.parsed.CheckRulesets(rulesets); err != nil {
		return obstacle{pipeline.Stalled, "Refused", cause(err)}
	}

	return obstacle{}
}

// settle notes in the outcome whether the store has a document from this object.
func (g *goal) settle(namespace string, stored map[key]document) {
	g.outcome.state = absent
	if ownerOf(stored[g.key].header) == namespace {
		g.outcome.state = present
	}
}

// rulesetNames returns those that a document may name.
func rulesetNames(stored map[key]document) []string {
	names := spec.BuiltinNames()

	for k := range stored {
		if k.kind == spec.KindRuleset {
			names = append(names, k.name)
		}
	}

	return names
}
