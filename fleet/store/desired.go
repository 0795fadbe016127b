package store

import (
	"fmt"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// noRuleset is the serial of a ruleset that is missing.
const noRuleset Serial = -1

// A Version names the documents that a pipeline runs under.
type Version struct {
	// Generation is that of the pipeline's document, or of its set's.
	Generation int64
	// Ruleset is the serial of the ruleset's last change: 0 if it is built in, and -1 if it is missing.
	Ruleset Serial
	// Canary is the same for all members of a set with a canary, and changes with its share and either ruleset. It is 0 without one.
	Canary int64
}

// Desired is what the documents ask of one pipeline.
type Desired struct {
	Version Version
	// Document is the caller's own copy, but shares its maps and slices with the catalog.
	Document *spec.Pipeline
	// Ruleset is nil if it is missing or does not compile, and Err then says which.
	Ruleset *controller.Ruleset
	Err     error

	// canary is nil unless the pipeline is a member of a set with a canary.
	canary *CanaryMember
	// standIn says that Ruleset is not the pipeline's own. It serves to look at a state, and must run no round.
	standIn bool
}

// Version returns the version of [Catalog.Desired], at far less cost.
func (c *Catalog) Version(id ID) Version {
	if stored := c.pipelines[id.Name()]; stored != nil {
		return c.version(&stored.Document.Header, stored.Document.Spec.Ruleset)
	}
	set, index := c.setOf(id.Name())

	version := c.version(&set.Document.Header, set.Document.MemberRuleset(index))
	version.Canary = c.canaryVersion(&set.Document.Spec)

	return version
}

func (c *Catalog) version(header *spec.Header, ruleset string) Version {
	version := Version{Generation: header.Metadata.Generation, Ruleset: noRuleset}
	if stored := c.ruleset(ruleset); stored != nil {
		version.Ruleset = stored.Serial
	}

	return version
}

// canaryVersion hashes all that a comparison of the set's two rulesets depends on.
// It takes their generations, which unlike serials are the same after a restore.
func (c *Catalog) canaryVersion(set *spec.PipelineSetSpec) int64 {
	if set.Canary == nil {
		return 0
	}

	text := strconv.AppendFloat(make([]byte, 0, 128), set.Canary.Percent, 'g', -1, 64)
	for _, name := range [...]string{set.Template.Spec.Ruleset, set.Canary.Ruleset} {
		text = append(append(append(text, '/'), name...), '/')
		if stored := c.ruleset(name); stored != nil {
			text = strconv.AppendInt(text, stored.Document.Metadata.Generation, 10)
		}
	}

	return int64(xxhash.Sum64(text) | 1)
}

// canaryOf returns nil unless the pipeline is a member of a set with a canary.
func (c *Catalog) canaryOf(id ID, version Version) *CanaryMember {
	if version.Canary == 0 {
		return nil
	}
	set, index := c.setOf(id.Name())

	return &CanaryMember{Set: set.Document.Metadata.Name, InCanary: set.Document.InCanary(index)}
}

// RulesetOf returns the name of the ruleset of a pipeline that the catalog has, at far less cost than [Catalog.Desired].
func (c *Catalog) RulesetOf(id ID) string {
	if stored := c.pipelines[id.Name()]; stored != nil {
		return stored.Document.Spec.Ruleset
	}
	set, index := c.setOf(id.Name())

	return set.Document.MemberRuleset(index)
}

// Desired returns what is asked of a pipeline that the catalog has.
func (c *Catalog) Desired(id ID) Desired {
	return c.desiredUnder(id, c.ruleset(c.RulesetOf(id)))
}

// desiredWithin is Desired for a reading command. A built-in ruleset stands in for one that it has no time to compile.
func (c *Catalog) desiredWithin(id ID, budget *replayBudget) Desired {
	if stored := c.ruleset(c.RulesetOf(id)); budget.mayCompile(stored) {
		return c.desiredUnder(id, stored)
	}

	desired := c.desiredUnder(id, c.store.builtins()[spec.BuiltinNames()[0]])
	desired.standIn = true

	return desired
}

func (c *Catalog) desiredUnder(id ID, stored *ruleset) Desired {
	document := c.document(id)
	desired := Desired{Version: c.Version(id), Document: &document}
	desired.canary = c.canaryOf(id, desired.Version)

	if stored == nil {
		desired.Err = fmt.Errorf("ruleset %q is missing; apply it, or name another", document.Spec.Ruleset)
		return desired
	}

	desired.Ruleset, desired.Err = stored.compile()
	if desired.Err != nil {
		desired.Err = fmt.Errorf("ruleset %q does not compile: %w", document.Spec.Ruleset, desired.Err)
	}

	return desired
}
