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
	// simulation points into it, and is nil for a ruleset.
	simulation *spec.Simulation
}

// documentsOf indexes documents of the three kinds.
func documentsOf(rulesets []spec.Ruleset, sets []spec.PipelineSet, pipelines []spec.Pipeline) map[key]document {
	all := make(map[key]document, len(rulesets)+len(sets)+len(pipelines))

	for i, r := range rulesets {
		all[keyOf(r.Header)] = document{r.Header, nil, &rulesets[i].Spec, nil}
	}

	for i, s := range sets {
		all[keyOf(s.Header)] = document{s.Header, s.Rulesets(), &sets[i].Spec, &sets[i].Spec.Template.Spec.Simulation}
	}

	for i, p := range pipelines {
		all[keyOf(p.Header)] = document{p.Header, []string{p.Spec.Ruleset}, &pipelines[i].Spec, &pipelines[i].Spec.Simulation}
	}

	return all
}

// storedIn returns a catalog's documents. The built-in rulesets are among them, with no owner.
func storedIn(catalog *store.Catalog) map[key]document {
	return documentsOf(catalog.Rulesets(), catalog.Sets(), catalog.Pipelines())
}

// text is equal for two documents if applying one over the other would change nothing.
func (d document) text() string {
	d.header.Metadata.Generation = 0

	// Every document was decoded from JSON, so it can be encoded.
	text, _ := json.Marshal([]any{d.header, d.spec})

	return string(text)
}
