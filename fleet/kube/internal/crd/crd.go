// Package crd generates the CustomResourceDefinitions from the Go types of the
// documents and of their status. Its test keeps the chart's copies current.
//
// A schema holds what package spec's decoder enforces by type and tag, so that
// kubectl refuses a slip at once. What takes more than that, such as compiling a
// rule, is left to the operator.
package crd

import (
	"fmt"
	"reflect"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/watchbill/watchbill/fleet/kube/internal/status"
	"github.com/watchbill/watchbill/fleet/spec"
)

type column = apiextensions.CustomResourceColumnDefinition

type kind struct {
	name     spec.Kind
	document any // holds the defaults
	status   any
	columns  []column
	scale    *apiextensions.CustomResourceSubresourceScale
}

func kinds() []kind {
	defaults := spec.DefaultPipelineSpec()

	return []kind{{
		name:     spec.KindRuleset,
		document: spec.Ruleset{},
		status:   status.Ruleset{},
	}, {
		name:     spec.KindPipeline,
		document: spec.Pipeline{Spec: defaults},
		status:   status.Pipeline{},
		columns: []column{
			{Name: "Ruleset", Type: "string", JSONPath: ".spec.ruleset"},
			{Name: "Leader", Type: "string", JSONPath: ".status.leader"},
			{Name: "Round", Type: "integer", JSONPath: ".status.round"},
		},
	}, {
		name:     spec.KindPipelineSet,
		document: spec.PipelineSet{Spec: spec.PipelineSetSpec{Template: spec.Template{Spec: defaults}}},
		status:   status.Set{},
		columns: []column{
			{Name: "Ruleset", Type: "string", JSONPath: ".spec.template.spec.ruleset"},
			{Name: "Count", Type: "integer", JSONPath: ".spec.count"},
			{Name: "Led", Type: "integer", JSONPath: ".status.led"},
			{Name: "Round", Type: "integer", JSONPath: ".status.round"},
		},
		scale: &apiextensions.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.count", StatusReplicasPath: ".status.count"},
	}}
}

// Generate returns each CRD as YAML, by file name. It takes descriptions from
// the doc comments in the source under root, the module's folder.
func Generate(root string) (map[string][]byte, error) {
	files := make(map[string][]byte)
	g := &generator{comments: newComments(root)}

	for _, k := range kinds() {
		definition := k.definition(g)
		if g.err != nil {
			return nil, fmt.Errorf("generate the CRD of %s: %w", k.name, g.err)
		}

		// The API's own type would add an empty status.
		text, err := yaml.Marshal(map[string]any{
			"apiVersion": apiextensions.SchemeGroupVersion.String(),
			"kind":       "CustomResourceDefinition",
			"metadata":   map[string]string{"name": definition.Names.Plural + "." + definition.Group},
			"spec":       definition,
		})
		if err != nil {
			return nil, fmt.Errorf("encode the CRD of %s: %w", k.name, err)
		}

		files[definition.Names.Plural+".yaml"] = append([]byte("# Code generated from the Go types by make generate. DO NOT EDIT.\n"), text...)
	}

	return files, nil
}

func (k kind) definition(g *generator) apiextensions.CustomResourceDefinitionSpec {
	const ready = `.status.conditions[?(@.type=="Ready")]`

	group, version, _ := strings.Cut(spec.APIVersion, "/")
	singular := strings.ToLower(string(k.name))

	root := g.schema(reflect.ValueOf(k.document), "")
	root.Description = g.describe(reflect.TypeOf(k.document), "")
	root.Required = []string{"spec"}
	root.Properties["apiVersion"], root.Properties["kind"], root.Properties["metadata"] = schema{Type: "string"}, schema{Type: "string"}, schema{Type: "object"}

	reported := g.schema(reflect.ValueOf(k.status), "")
	reported.Description = g.describe(reflect.TypeOf(k.status), "")
	root.Properties["status"] = reported

	return apiextensions.CustomResourceDefinitionSpec{
		Group: group,
		Scope: apiextensions.NamespaceScoped,
		Names: apiextensions.CustomResourceDefinitionNames{
			Kind:       string(k.name),
			Singular:   singular,
			Plural:     singular + "s",
			Categories: []string{"watchbill"},
		},
		Versions: []apiextensions.CustomResourceDefinitionVersion{{
			Name:         version,
			Served:       true,
			Storage:      true,
			Schema:       &apiextensions.CustomResourceValidation{OpenAPIV3Schema: &root},
			Subresources: &apiextensions.CustomResourceSubresources{Status: &apiextensions.CustomResourceSubresourceStatus{}, Scale: k.scale},
			AdditionalPrinterColumns: append(k.columns,
				column{Name: "Ready", Type: "string", JSONPath: ready + ".status"},
				column{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
				column{Name: "Status", Type: "string", JSONPath: ready + ".message"},
			),
		}},
	}
}
