package kube

import (
	"encoding/json"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

// These annotations, on a stored document, name the object that it came from.
const (
	namespaceAnnotation = "watchbill.dev/namespace"
	nameAnnotation      = "watchbill.dev/name"
)

// A key names an object, and its document.
type key struct {
	kind spec.Kind
	name string
}

func keyOf(header spec.Header) key { return key{header.Kind, header.Metadata.Name} }

// ownerOf returns the namespace whose operator wrote a document, or "" if none did.
//
// A copy that a user stored under another name has the annotations too, and is the user's.
// A document in format 1 may have only the namespace.
func ownerOf(header spec.Header) string {
	annotations := header.Metadata.Annotations
	if name, ok := annotations[nameAnnotation]; ok && name != header.Metadata.Name {
		return ""
	}

	return annotations[namespaceAnnotation]
}

// A document is one of any kind, reduced to what the operator decides by.
type document struct {
	header spec.Header
	// rulesets are the ones that it runs under.
	rulesets []string
	// spec points to the spec of its kind.
	spec any
	// pipeline points into it: to a Pipeline's spec or a set's template. It is nil for the other kinds.
	pipeline *spec.PipelineSpec
}

// documentsOf indexes documents of every kind.
func documentsOf(docs *spec.Documents) map[key]document {
	all := make(map[key]document, len(docs.Rulesets)+len(docs.Environments)+len(docs.Sets)+len(docs.Pipelines))

	for i, r := range docs.Rulesets {
		all[keyOf(r.Header)] = document{r.Header, nil, &docs.Rulesets[i].Spec, nil}
	}

	for i, e := range docs.Environments {
		all[keyOf(e.Header)] = document{e.Header, nil, &docs.Environments[i].Spec, nil}
	}

	for i, s := range docs.Sets {
		all[keyOf(s.Header)] = document{s.Header, s.Rulesets(), &docs.Sets[i].Spec, &docs.Sets[i].Spec.Template.Spec}
	}

	for i, p := range docs.Pipelines {
		all[keyOf(p.Header)] = document{p.Header, []string{p.Spec.Ruleset}, &docs.Pipelines[i].Spec, &docs.Pipelines[i].Spec}
	}

	return all
}

// storedIn returns a catalog's documents. The built-in rulesets are among them, with no owner.
func storedIn(catalog *store.Catalog) map[key]document {
	return documentsOf(&spec.Documents{
		Rulesets: catalog.Rulesets(), Environments: catalog.Environments(), Sets: catalog.Sets(), Pipelines: catalog.Pipelines(),
	})
}

// environment returns the one that the document is a member of, or "".
func (d document) environment() string {
	if d.pipeline == nil {
		return ""
	}

	return d.pipeline.Environment
}

// needs returns the documents that it names, and that must be stored before it.
func (d document) needs() (keys []key) {
	for _, name := range d.rulesets {
		keys = append(keys, key{spec.KindRuleset, name})
	}

	if name := d.environment(); name != "" {
		keys = append(keys, key{spec.KindEnvironment, name})
	}

	return keys
}

// text is equal for two documents if applying one over the other would change nothing.
func (d document) text() string {
	d.header.Metadata.Generation = 0

	// Every document was decoded from JSON, so it can be encoded.
	text, _ := json.Marshal([]any{d.header, d.spec})

	return string(text)
}
