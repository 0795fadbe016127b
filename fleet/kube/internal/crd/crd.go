// Package crd generates the CustomResourceDefinitions from the Go types of the
// documents and of their status. Its test keeps the chart's copies current.
//
// A schema holds what package spec's decoder enforces by type and tag, so that
// kubectl refuses a slip at once. What takes more than that, such as compiling a
// rule, is left to the operator.
//
// controller-gen reads only comment markers, so it would need every range, default and
// choice written a second time, with nothing to keep the two alike. Its descriptions would
// also call each key by its name in Go.
package crd

import (
	"fmt"
	"path/filepath"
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
	// specOptional says that a file may leave the spec out.
	specOptional bool
}

func kinds() []kind {
	const wide = 1 // the priority of a column that only -o wide shows

	defaults := spec.DefaultPipelineSpec()

	return []kind{{
		name:     spec.KindRuleset,
		document: spec.Ruleset{},
		status:   status.Ruleset{},
	}, {
		name:         spec.KindEnvironment,
		document:     spec.Environment{},
		status:       status.Environment{},
		specOptional: true,
		columns: []column{
			{Name: "Members", Type: "integer", JSONPath: ".status.members"},
			{Name: "Quota", Type: "integer", JSONPath: ".spec.workerQuota"},
			{Name: "Workers", Type: "integer", JSONPath: ".status.workers"},
			{Name: "Pending", Type: "integer", JSONPath: ".status.pending"},
			{Name: "Load%", Type: "integer", JSONPath: ".status.loadPercent"},
			{Name: "Leader", Type: "string", JSONPath: ".status.leader", Priority: wide},
			{Name: "Round", Type: "integer", JSONPath: ".status.round"},
		},
	}, {
		name:     spec.KindPipeline,
		document: spec.Pipeline{Spec: defaults},
		status:   status.Pipeline{},
		columns: []column{
			{Name: "Ruleset", Type: "string", JSONPath: ".spec.ruleset"},
			{Name: "Environment", Type: "string", JSONPath: ".spec.environment", Priority: wide},
			{Name: "Leader", Type: "string", JSONPath: ".status.leader"},
			{Name: "Round", Type: "integer", JSONPath: ".status.round"},
		},
	}, {
		name:     spec.KindPipelineSet,
		document: spec.PipelineSet{Spec: spec.PipelineSetSpec{Template: spec.Template{Spec: defaults}}},
		status:   status.Set{},
		columns: []column{
			{Name: "Ruleset", Type: "string", JSONPath: ".spec.template.spec.ruleset"},
			{Name: "Environment", Type: "string", JSONPath: ".spec.template.spec.environment", Priority: wide},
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
	docs := comments{}

	for _, folder := range []string{"controller", "fleet/spec", "fleet/pipeline", "fleet/kube/internal/status"} {
		if err := docs.read(filepath.Join(root, folder)); err != nil {
			return nil, fmt.Errorf("read the comments of %s: %w", folder, err)
		}
	}

	files := make(map[string][]byte)

	for _, k := range kinds() {
		definition := k.definition(docs)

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

func (k kind) definition(docs comments) apiextensions.CustomResourceDefinitionSpec {
	const ready = `.status.conditions[?(@.type=="Ready")]`

	group, version, _ := strings.Cut(spec.APIVersion, "/")
	singular := strings.ToLower(string(k.name))

	described := func(value any) schema {
		s := docs.schema(reflect.ValueOf(value), "")
		s.Description = docs[reflect.TypeOf(value).String()]

		return s
	}

	root := described(k.document)
	root.Properties["apiVersion"] = schema{Type: "string"}
	root.Properties["kind"] = schema{Type: "string"}
	root.Properties["metadata"] = schema{Type: "object"}
	root.Properties["status"] = described(k.status)

	if k.specOptional {
		empty := root.Properties["spec"]
		empty.Default = literal(struct{}{})
		root.Properties["spec"] = empty
	} else {
		root.Required = []string{"spec"}
	}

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
