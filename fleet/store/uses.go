package store

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/fleet/spec"
)

// A reference names a document.
type reference struct {
	kind spec.Kind
	name string
}

func referenceTo(header spec.Header) reference { return reference{header.Kind, header.Metadata.Name} }

func (r reference) String() string { return fmt.Sprintf("%s %q", r.kind, r.name) }

// headers returns those of the stored documents: sets, Pipelines, environments and then rulesets, each by name.
func (c *Catalog) headers() (all []spec.Header) {
	for _, set := range c.Sets() {
		all = append(all, set.Header)
	}
	for _, pipeline := range c.Pipelines() {
		all = append(all, pipeline.Header)
	}
	for _, environment := range c.Environments() {
		all = append(all, environment.Header)
	}
	for _, ruleset := range c.Rulesets() {
		if c.HasRuleset(ruleset.Metadata.Name) {
			all = append(all, ruleset.Header)
		}
	}

	return all
}

// rulesetsOf returns those that a Pipeline or set of the catalog names.
func (c *Catalog) rulesetsOf(document reference) []string {
	if document.kind == spec.KindPipelineSet {
		return c.sets[document.name].Document.Rulesets()
	}

	return []string{c.pipelines[document.name].Document.Spec.Ruleset}
}

// uses returns the documents that one cannot do without: its rulesets, its environment, and what it feeds.
func (c *Catalog) uses(document reference) []reference {
	s := c.specOf(document)
	if s == nil {
		return nil
	}

	var used []reference
	for _, ruleset := range c.rulesetsOf(document) {
		used = append(used, reference{spec.KindRuleset, ruleset})
	}

	if s.Environment != "" {
		used = append(used, reference{spec.KindEnvironment, s.Environment})
	}

	// A set with no members feeds nothing, and its feeds has not been checked.
	if s.Feeds == "" || document.kind == spec.KindPipelineSet && c.sets[document.name].Document.Spec.Count == 0 {
		return used
	}

	setName, _, _ := spec.SplitMemberName(s.Feeds)
	for _, fed := range []reference{{spec.KindPipeline, s.Feeds}, {spec.KindPipelineSet, s.Feeds}, {spec.KindPipelineSet, setName}} {
		if c.environmentOf(fed) == s.Environment {
			return append(used, fed)
		}
	}

	return used
}

// checkUnused refuses the deletion of a document that another uses. The catalog must hold all that might.
func (c *Catalog) checkUnused(document reference) error {
	var first string
	users := 0

	for _, header := range c.headers() {
		if user := referenceTo(header); slices.Contains(c.uses(user), document) {
			first = cmp.Or(first, user.String())
			users++
		}
	}

	if users == 0 {
		return nil
	}
	if users > 1 {
		first += fmt.Sprintf(" and %d more", users-1)
	}

	switch document.kind {
	case spec.KindRuleset:
		return fmt.Errorf("%s is %w by %s; delete what uses it, or give that another ruleset", document, ErrInUse, first)
	case spec.KindEnvironment:
		return fmt.Errorf("%s is %w by %s; delete its members first, or take them out of it", document, ErrInUse, first)
	default:
		return fmt.Errorf("%s is %w: it is fed by %s; delete what feeds it first, or change its spec.feeds", document, ErrInUse, first)
	}
}

// prunable returns the unwanted documents that no remaining one uses. Each comes after all
// that use it, so that the fleet is consistent after each transaction.
func (c *Catalog) prunable(unwanted func(spec.Header) bool) (headers []spec.Header) {
	all, users, waiting := c.headers(), map[reference]int{}, map[reference]spec.Header{}

	for _, header := range all {
		for _, used := range c.uses(referenceTo(header)) {
			users[used]++
		}
	}

	for _, header := range all {
		switch {
		case !unwanted(header):
		case users[referenceTo(header)] == 0:
			headers = append(headers, header)
		default:
			waiting[referenceTo(header)] = header
		}
	}

	for i := 0; i < len(headers); i++ {
		for _, used := range c.uses(referenceTo(headers[i])) {
			users[used]--
			if header, found := waiting[used]; found && users[used] == 0 {
				headers = append(headers, header)
			}
		}
	}

	return headers
}
