package store

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/leader"
)

// MaxMembers is the most members that an environment can have on a fleet, since one commit stores them all.
const MaxMembers = 1000

// maxEnvironmentBytes lets a transaction hold the largest member, with the environments that it leaves and joins.
const maxEnvironmentBytes = maxBytes / 8

// CheckEnvironmentSize refuses an environment of so many members if a fleet cannot run it.
func CheckEnvironmentSize(environment string, members int) error {
	if members <= MaxMembers {
		return nil
	}

	return refusef("environment %q would have %d members, which is past the limit of %d on a fleet; "+
		"split it, or study it with compare, which takes %d", environment, members, MaxMembers, spec.MaxMembers)
}

// Environments returns the Environment documents by name.
func (c *Catalog) Environments() []spec.Environment {
	return documentsByName(c.environments)
}

// specOf returns the spec of a Pipeline or the template of a set, or nil if the catalog has no such document.
func (c *Catalog) specOf(document reference) *spec.PipelineSpec {
	if stored := c.pipelines[document.name]; stored != nil && document.kind == spec.KindPipeline {
		return &stored.Document.Spec
	}
	if stored := c.sets[document.name]; stored != nil && document.kind == spec.KindPipelineSet {
		return &stored.Document.Spec.Template.Spec
	}

	return nil
}

// environmentOf returns the environment that a document is, or names. It is empty if there is none.
func (c *Catalog) environmentOf(document reference) string {
	if document.kind == spec.KindEnvironment {
		return document.name
	}
	if s := c.specOf(document); s != nil {
		return s.Environment
	}

	return ""
}

// enter adds a document that the catalog has to its environment's parts, if it names one.
func (c *Catalog) enter(document reference) {
	if s := c.specOf(document); s != nil && s.Environment != "" {
		if c.parts[s.Environment] == nil {
			c.parts[s.Environment] = map[reference]struct{}{}
		}
		c.parts[s.Environment][document] = struct{}{}
	}
}

// withdraw undoes enter, while the catalog still has the document.
func (c *Catalog) withdraw(document reference) {
	environment := c.environmentOf(document)

	delete(c.parts[environment], document)
	if len(c.parts[environment]) == 0 {
		delete(c.parts, environment)
	}
}

// countMembers returns how many pipelines name an environment.
func (c *Catalog) countMembers(environment string) (count int) {
	for part := range c.parts[environment] {
		if part.kind == spec.KindPipeline {
			count++
		} else {
			count += c.sets[part.name].Document.Spec.Count
		}
	}

	return count
}

// group checks an environment with its members, and returns nil if it has none. Errors give the places that from has for the documents.
func (c *Catalog) group(environment string, from spec.Documents) (*spec.Group, error) {
	if err := CheckEnvironmentSize(environment, c.countMembers(environment)); err != nil {
		return nil, err
	}

	from.Pipelines, from.Sets, from.Environments = nil, nil, nil
	if stored := c.environments[environment]; stored != nil {
		from.Environments = []spec.Environment{stored.Document}
	} else {
		from.Environments = c.Environments() // for the error to choose from
	}

	for part := range c.parts[environment] {
		if part.kind == spec.KindPipeline {
			from.Pipelines = append(from.Pipelines, c.pipelines[part.name].Document)
		} else {
			from.Sets = append(from.Sets, c.sets[part.name].Document)
		}
	}

	groups, err := from.Groups()
	if len(groups) == 0 {
		return nil, err
	}

	return groups[0], nil
}

// readMembersOf adds to the catalog the Pipelines that name some environments. It has to look through all that are stored.
func (c *Catalog) readMembersOf(ctx context.Context, environments ...string) error {
	wanted := map[string]bool{}
	for _, name := range environments {
		if name != "" && c.header.Format >= environmentsFormat {
			wanted[name] = true
		}
	}
	if len(wanted) == 0 {
		return nil
	}

	_, err := leader.List(ctx, c.store.client, c.store.documentKey(spec.KindPipeline, ""), c.revision, func(page []*mvccpb.KeyValue) error {
		for _, kv := range page {
			if !bytes.Contains(kv.Value, []byte(`"environment"`)) {
				continue
			}

			if stored, err := decodeEnvelope(kv.Value, soundPipeline); err != nil || wanted[stored.Document.Spec.Environment] {
				c.put(kv)
			}
		}

		return nil
	})
	if err != nil {
		return fmt.Errorf("read the documents: %w", err)
	}

	return nil
}

// environmentsIn returns, by name, the environments that documents are or name, and those that the stored ones of the same names are in.
func (c *Catalog) environmentsIn(documents *spec.Documents) []string {
	names := map[string]bool{}

	for _, environment := range documents.Environments {
		names[environment.Metadata.Name] = true
	}
	for _, set := range documents.Sets {
		names[c.environmentOf(referenceTo(set.Header))] = true
	}
	for _, pipeline := range documents.Pipelines {
		names[c.environmentOf(referenceTo(pipeline.Header))] = true
	}
	documents.EachSpec(func(s *spec.PipelineSpec) { names[s.Environment] = true })

	delete(names, "")

	return slices.Sorted(maps.Keys(names))
}
