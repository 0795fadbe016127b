package store

import (
	"maps"
	"slices"
	"time"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// checkWindows refuses rounds so short that a ruleset's windows would outgrow a record. It looks at the
// documents and at the stored sets. A stored Pipeline whose ruleset gets such windows stalls, with the same message.
func (c *Catalog) checkWindows(documents *spec.Documents) error {
	windowed := c.windowedRulesets(documents)

	check := func(h *spec.Header, ruleset string, simulation *spec.Simulation) error {
		if compiled := windowed[ruleset]; compiled != nil {
			if err := compiled.CheckRoundLength(time.Duration(simulation.RoundSeconds()) * time.Second); err != nil {
				return refusef("%s %q under ruleset %q: %w", h.Kind, h.Metadata.Name, ruleset, err)
			}
		}

		return nil
	}

	for i := range documents.Pipelines {
		p := &documents.Pipelines[i]
		if err := check(&p.Header, p.Spec.Ruleset, &p.Spec.Simulation); err != nil {
			return err
		}
	}

	sets := make(map[string]*spec.PipelineSet, len(c.sets))
	for name, stored := range c.sets {
		sets[name] = &stored.Document
	}
	for i := range documents.Sets {
		sets[documents.Sets[i].Metadata.Name] = &documents.Sets[i]
	}

	for _, name := range slices.Sorted(maps.Keys(sets)) {
		set := sets[name]

		for _, ruleset := range set.Rulesets() {
			if err := check(&set.Header, ruleset, &set.Spec.Template.Spec.Simulation); err != nil {
				return err
			}
		}
	}

	return nil
}

// windowedRulesets compiles the rulesets that will have windows once the documents are applied.
// Stored ones are left out unless the documents name them, which keeps an apply of one pipeline cheap.
func (c *Catalog) windowedRulesets(documents *spec.Documents) map[string]*controller.Ruleset {
	wanted := map[string]*spec.Ruleset{}
	want := func(names ...string) {
		for _, name := range names {
			if stored := c.rulesets[name]; stored != nil {
				wanted[name] = &stored.Document
			}
		}
	}

	for i := range documents.Pipelines {
		want(documents.Pipelines[i].Spec.Ruleset)
	}
	for i := range documents.Sets {
		want(documents.Sets[i].Rulesets()...)
	}
	for i := range documents.Rulesets {
		wanted[documents.Rulesets[i].Metadata.Name] = &documents.Rulesets[i]
	}

	windowed := map[string]*controller.Ruleset{}
	for name, ruleset := range wanted {
		if len(ruleset.Spec.Windows) > 0 {
			windowed[name], _ = ruleset.Compile() // one that does not compile stalls its pipelines
		}
	}

	return windowed
}
