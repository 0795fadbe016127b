package kube

import (
	"cmp"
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
		g.document = documentsOf(g.parsed)[g.key]
		g.text = g.document.text()
		g.mayInherit = g.document.pipeline != nil && o.latency() == ""
	}

	return g
}

// isFor reports whether the object still asks for the same. A change of labels is no new generation.
func (g *goal) isFor(o object) bool {
	return g.outcome.version == versionOf(o) && maps.Equal(g.labels, o.GetLabels())
}

// decide reports whether the goal's document is to be applied. If not, it sets the outcome.
// The goals of the Rulesets and Environments must have been decided and applied, and rulesets names those in the store.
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
		var running []key
		if owner == namespace {
			running = old.needs()
		}

		blocked = cmp.Or(g.awaitObjects(running, goals), g.checkNames(stored, rulesets))
		if blocked == (obstacle{}) {
			return true
		}
	}

	g.outcome.obstacle = blocked
	g.settle(namespace, stored)

	return false
}

// awaitObjects holds a document back until each Ruleset or Environment object that it newly names
// is in the store, so that it does not start with a built-in or older one of the same name.
func (g *goal) awaitObjects(running []key, goals map[key]*goal) obstacle {
	for _, k := range g.document.needs() {
		needed, reason := goals[k], string(k.kind)+"NotReady"

		switch {
		case needed == nil || slices.Contains(running, k):
		case needed.deleting:
			return obstacle{pipeline.Stalled, reason, fmt.Sprintf("%s %q is being deleted", k.kind, k.name)}
		case needed.outcome.obstacle != (obstacle{}):
			in := needed.outcome.obstacle

			return obstacle{in.holds, reason, fmt.Sprintf("%s %q: %s", k.kind, k.name, in.message)}
		case needed.outcome.state != present:
			return obstacle{pipeline.Reconciling, reason, fmt.Sprintf("%s %q is not in the store yet", k.kind, k.name)}
		}
	}

	return obstacle{}
}

// checkNames looks for the document's rulesets and environment. The store does so too, but would refuse the whole batch.
func (g *goal) checkNames(stored map[key]document, rulesets []string) obstacle {
	if err := g.parsed.CheckRulesets(rulesets); err != nil {
		return obstacle{pipeline.Stalled, "Refused", cause(err)}
	}

	name := g.document.environment()
	if _, found := stored[key{spec.KindEnvironment, name}]; name != "" && !found {
		return obstacle{pipeline.Stalled, "EnvironmentNotReady", fmt.Sprintf("there is no Environment %q; create it, or correct the name", name)}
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
