package store

import (
	"fmt"
	"strings"

	"github.com/watchbill/watchbill/controller"
)

// sameRules reports whether the pipeline's values are known to have followed from its reads, in every round, as a replay
// would have them. Its state cannot tell that: an edit can change values, and nothing else.
func (p *player) sameRules() bool {
	member, earlier := &p.desired.Members[p.index], p.member(p.index).History.Earlier
	edits := int(member.Version.Generation - 1)

	// The history sums the rounds by ruleset. That gives their order if there is one, or if each edit added one.
	oneEach := len(earlier) == edits
	if len(earlier) > 1 && !oneEach {
		return false
	}

	// A ruleset in use cannot be deleted. One that was stored while the pipeline ran may have replaced another of its name.
	unchanged := func(name string, inUseSinceStored bool) bool {
		r := p.catalog.ruleset(name)
		if r == nil || edits > 0 && remembersSpec(r.Document.Spec) {
			return false
		}
		first := r.Document.Metadata.Generation == 1 && p.catalog.store.builtins()[name] == nil

		return r.Serial <= member.ID.incarnation() || first && inUseSinceStored
	}

	for i, account := range earlier {
		leftAtLastEdit := oneEach && i == len(earlier)-1 && p.catalog.rulesetSerial(account.Ruleset) <= p.catalog.serialOf(member.ID)
		if !unchanged(account.Ruleset, leftAtLastEdit || len(earlier) == 1 && account.Ruleset == member.rulesetName) {
			return false
		}
	}

	return unchanged(member.rulesetName, true)
}

// remembersSpec reports whether a value, window or cell may name a field of the pipeline's document, which takes no read.
func remembersSpec(ruleset controller.Definition) bool {
	text := fmt.Sprint(ruleset.Values, ruleset.Windows, ruleset.Memory)
	for _, rule := range ruleset.Rules {
		text += fmt.Sprint(rule.Set, rule.Record)
	}

	return strings.Contains(text, "spec.")
}

// serialOf returns that of the last change to the document of a pipeline that the catalog has.
func (c *Catalog) serialOf(id ID) Serial {
	if stored := c.pipelines[id.Name()]; stored != nil {
		return stored.Serial
	}
	set, _ := c.setOf(id.Name())

	return set.Serial
}
