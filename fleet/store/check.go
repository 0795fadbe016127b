package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
)

// A refusal is ErrRefused, in the words of its cause.
type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{ErrRefused, r.error} }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// checkRoom refuses a fleet that is too large, or that has lost its header.
func (p *proposal) checkRoom(ctx context.Context) error {
	before := p.before

	stored, err := before.countStored(ctx)
	if err != nil {
		return err
	}

	if before.header.Serial == 0 && stored+len(before.sets)+len(before.rulesets)+len(before.environments) > 0 {
		return fmt.Errorf("key %s is gone, so the documents beside it count for nothing; delete the prefix with etcdctl, then restore or apply",
			before.store.headerKey())
	}

	if total := stored - len(before.pipelines) + p.after.count(); total > maxPipelines {
		return refusef("the fleet would have %d pipelines, which is past the limit of %d; put some under another prefix", total, maxPipelines)
	}

	return nil
}

// countStored returns the number of Pipeline documents in etcd.
func (c *Catalog) countStored(ctx context.Context) (int, error) {
	response, err := c.store.do(ctx, clientv3.OpGet(c.store.documentKey(spec.KindPipeline, ""),
		clientv3.WithPrefix(), clientv3.WithCountOnly(), clientv3.WithRev(c.revision)))
	if err != nil {
		return 0, fmt.Errorf("count the pipelines: %w", err)
	}

	return int(response.Get().Count), nil
}

// checkNames refuses a Pipeline and a set's member of the same name, whichever of them is new.
func (p *proposal) checkNames(ctx context.Context) error {
	s, names := p.before.store, slices.Sorted(maps.Keys(p.after.pipelines))

	for _, set := range p.after.Sets() {
		if old := p.before.sets[set.Metadata.Name]; old != nil && old.Document.Spec.Count >= set.Spec.Count {
			continue
		}

		stored, err := s.listNames(ctx, s.documentKey(spec.KindPipeline, ""), set.Metadata.Name+"-", p.before.revision)
		if err != nil {
			return err
		}
		names = append(names, stored...)
	}

	for _, name := range names {
		if set, _ := p.after.setOf(name); set != nil {
			return refusef("name clash: Pipeline %q and a member of PipelineSet %q would have the same name; rename or delete one",
				name, set.Document.Metadata.Name)
		}
	}

	return nil
}

// checkWindows refuses rounds so short that a ruleset's windows would outgrow a record. It looks at the Pipelines being
// applied and at the sets. A stored Pipeline whose ruleset gets such windows stalls, with the same message.
func (p *proposal) checkWindows() error {
	for _, document := range p.after.Pipelines() {
		if err := p.after.checkRoundLength(&document.Header, document.Spec.Ruleset, &document.Spec.Simulation); err != nil {
			return err
		}
	}

	for _, set := range p.after.Sets() {
		for _, ruleset := range set.Rulesets() {
			// To compile only for what changes keeps an apply of one pipeline cheap.
			if name := set.Metadata.Name; p.before.sets[name] == p.after.sets[name] && p.before.ruleset(ruleset) == p.after.ruleset(ruleset) {
				continue
			}

			if err := p.after.checkRoundLength(&set.Header, ruleset, &set.Spec.Template.Spec.Simulation); err != nil {
				return err
			}
		}
	}

	return nil
}

func (c *Catalog) checkRoundLength(h *spec.Header, ruleset string, simulation *spec.Simulation) error {
	stored := c.ruleset(ruleset)
	if stored == nil || len(stored.Document.Spec.Windows) == 0 {
		return nil
	}

	compiled, _ := stored.compile()
	if compiled == nil {
		return nil // it stalls its pipelines
	}

	if err := compiled.CheckRoundLength(time.Duration(simulation.RoundSeconds()) * time.Second); err != nil {
		return refusef("%s %q under ruleset %q: %w", h.Kind, h.Metadata.Name, ruleset, err)
	}

	return nil
}
