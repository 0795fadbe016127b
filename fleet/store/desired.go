package store

import (
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// noRuleset is the serial of a ruleset that is missing.
const noRuleset Serial = -1

// A Version names the documents that a pipeline or an environment runs under.
type Version struct {
	// Generation is that of its own document, or of its set's.
	Generation int64
	// Serial is that of the last change to another document that it depends on. For a pipeline that is its ruleset: 0 if it
	// is built in, and -1 if it is missing. For an environment, they are its members' documents and their rulesets.
	Serial Serial
	// Canary is a hash of the share and both rulesets for a member of a set with a canary, and otherwise 0.
	Canary int64
	// Documents is the number of those other documents for an environment, and otherwise 0. It falls when one goes.
	Documents int64
}

// Desired is what the documents ask of a group.
type Desired struct {
	Version Version
	// Environment is nil for a lone pipeline.
	Environment *spec.Environment
	// Members are in the order in which they step.
	Members []DesiredMember
	// Err says why the group cannot run, and reason is that of its condition.
	Err    error
	reason string

	// unfinished says that the documents are in the middle of an apply.
	unfinished bool
	// standIn says that a member's Ruleset is not its own. It serves to look at a state, and must run no round.
	standIn bool
}

// Interval returns the time between the group's rounds. One that cannot run may have none, and then gets the default.
func (d *Desired) Interval() time.Duration {
	if len(d.Members) == 0 || d.Members[0].Document == nil {
		return time.Duration(spec.DefaultPipelineSpec().Interval)
	}

	return time.Duration(d.Members[0].Document.Spec.Interval)
}

// A DesiredMember is what the documents ask of one pipeline.
type DesiredMember struct {
	ID      ID
	Version Version
	// Document is as it runs. It is the caller's own copy, but shares its maps and slices with the catalog.
	// Both it and Ruleset may be nil if the group has an Err.
	Document *spec.Pipeline
	Ruleset  *controller.Ruleset

	rulesetName string
	// canary is nil unless the pipeline is a member of a set with a canary.
	canary *CanaryMember
}

// Version returns the version of [Catalog.Desired], or that of one of its members, at far less cost.
func (c *Catalog) Version(id ID) Version {
	if stored := c.pipelines[id.Name()]; stored != nil {
		return c.version(&stored.Document.Header, stored.Document.Spec.Ruleset)
	}
	if environment, ok := id.environment(); ok {
		return c.environmentVersion(environment)
	}
	set, index := c.setOf(id.Name())

	version := c.version(&set.Document.Header, set.Document.MemberRuleset(index))
	version.Canary = c.canaryVersion(&set.Document.Spec)

	return version
}

func (c *Catalog) version(header *spec.Header, ruleset string) Version {
	return Version{Generation: header.Metadata.Generation, Serial: c.rulesetSerial(ruleset)}
}

func (c *Catalog) rulesetSerial(name string) Serial {
	if stored := c.ruleset(name); stored != nil {
		return stored.Serial
	}

	return noRuleset
}

func (c *Catalog) environmentVersion(name string) (version Version) {
	if stored := c.environments[name]; stored != nil {
		version.Generation = stored.Document.Metadata.Generation
	}

	dependOn := func(serial Serial) {
		if serial > 0 {
			version.Serial, version.Documents = max(version.Serial, serial), version.Documents+1
		}
	}

	for part := range c.parts[name] {
		if part.kind == spec.KindPipeline {
			dependOn(c.pipelines[part.name].Serial)
		} else {
			dependOn(c.sets[part.name].Serial)
		}

		for _, ruleset := range c.rulesetsOf(part) {
			dependOn(c.rulesetSerial(ruleset))
		}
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

// rulesetOf returns the name of the ruleset of a pipeline that the catalog has.
func (c *Catalog) rulesetOf(id ID) string {
	if stored := c.pipelines[id.Name()]; stored != nil {
		return stored.Document.Spec.Ruleset
	}
	set, index := c.setOf(id.Name())

	return set.Document.MemberRuleset(index)
}

// RulesetsOf yields the name and serial of each ruleset that a group needs, perhaps more than once.
func (c *Catalog) RulesetsOf(group ID) iter.Seq2[string, Serial] {
	return func(yield func(string, Serial) bool) {
		for _, id := range c.membersOf(group) {
			if name := c.rulesetOf(id); !yield(name, c.rulesetSerial(name)) {
				return
			}
		}
	}
}

// Unfinished reports whether a group is an environment that is in the middle of an apply. Nodes must not take up its documents then.
func (c *Catalog) Unfinished(group ID) bool {
	name, ok := group.environment()

	return ok && c.AwaitsApply(name)
}

// AwaitsApply is [Catalog.Unfinished] for an environment's name.
func (c *Catalog) AwaitsApply(environment string) bool {
	return c.environments[environment] != nil && c.environments[environment].Unfinished
}

// Desired returns what is asked of a group that the catalog has.
func (c *Catalog) Desired(group ID) Desired {
	return c.desiredWithin(group, nil)
}

// desiredOutline is Desired without the documents and rulesets, at far less cost.
func (c *Catalog) desiredOutline(group ID) Desired {
	ids := c.membersOf(group)
	desired := Desired{Version: c.Version(group), Members: make([]DesiredMember, len(ids)), unfinished: c.Unfinished(group)}

	for i, id := range ids {
		version := desired.Version
		if id != group {
			version = c.Version(id)
		}

		desired.Members[i] = DesiredMember{ID: id, Version: version, rulesetName: c.rulesetOf(id), canary: c.canaryOf(id, version)}
	}

	return desired
}

// desiredWithin is Desired for a reading command. A built-in ruleset stands in for one that it has no time to compile.
// A nil budget has no limit.
func (c *Catalog) desiredWithin(group ID, budget *replayBudget) Desired {
	desired := c.desiredOutline(group)

	if err := c.addDocuments(group, &desired); err != nil {
		desired.Err, desired.reason = err, reasonEnvironment

		return desired
	}

	for i := range desired.Members {
		member := &desired.Members[i]

		stored := c.ruleset(member.rulesetName)
		if budget != nil && !budget.mayCompile(stored) {
			stored, desired.standIn = c.store.builtins()[spec.BuiltinNames()[0]], true
		}

		if member.Ruleset, desired.Err = compileNamed(member.rulesetName, stored); desired.Err == nil {
			continue
		}

		desired.reason = reasonRuleset
		if desired.Environment != nil {
			desired.Err = fmt.Errorf("pipeline %q stalls its environment: %w", member.ID.Name(), desired.Err)
		}

		break
	}

	return desired
}

// addDocuments fills in the environment and the members' documents. It fails only for documents that apply would have refused.
func (c *Catalog) addDocuments(group ID, desired *Desired) error {
	name, ok := group.environment()
	if !ok {
		desired.Members[0].Document = new(c.document(group))

		return nil
	}

	if stored := c.environments[name]; stored != nil {
		desired.Environment = &stored.Document
	}

	checked, err := c.group(name, spec.Documents{})
	if checked == nil {
		return err
	}

	documents := checked.Members()
	for i := range documents {
		desired.Members[i].Document = &documents[i]
	}

	return nil
}

func compileNamed(name string, stored *ruleset) (*controller.Ruleset, error) {
	if stored == nil {
		return nil, fmt.Errorf("ruleset %q is missing; apply it, or name another", name)
	}

	compiled, err := stored.compile()
	if err != nil {
		return nil, fmt.Errorf("ruleset %q does not compile: %w", name, err)
	}

	return compiled, nil
}
