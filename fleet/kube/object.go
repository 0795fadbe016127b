package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/watchbill/watchbill/fleet/kube/internal/status"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/input"
)

func kinds() []spec.Kind {
	return []spec.Kind{spec.KindRuleset, spec.KindEnvironment, spec.KindPipeline, spec.KindPipelineSet}
}

// An object is a custom resource of any kind. It stays untyped
// until package spec has checked it, because a typed cache fails as a whole on
// one object that does not decode.
type object struct{ *unstructured.Unstructured }

func newObject(kind spec.Kind) object {
	o := object{&unstructured.Unstructured{}}
	o.SetAPIVersion(spec.APIVersion)
	o.SetKind(string(kind))

	return o
}

func (o object) key() key { return key{spec.Kind(o.GetKind()), o.GetName()} }

// environment returns the one that a Pipeline object names, or "".
func (o object) environment() string {
	name, _, _ := unstructured.NestedString(o.Object, "spec", "environment")

	return name
}

// A version tells one spec of an object from any other. The start of its deletion counts as a generation.
type version struct {
	uid        types.UID
	generation int64
}

func versionOf(o metav1.Object) version { return version{o.GetUID(), o.GetGeneration()} }

// parse checks the object as if it came from a file. Its annotations, which
// hold kubectl's copy of it, stay behind.
func (o object) parse() (*spec.Documents, error) {
	annotations := map[string]string{namespaceAnnotation: o.GetNamespace(), nameAnnotation: o.GetName()}
	if o.latency() == spec.NominalLatency {
		annotations[latencyAnnotation] = string(spec.NominalLatency)
	}

	text, err := json.Marshal(struct {
		spec.Header

		Spec any `json:"spec"`
	}{
		Header: spec.Header{
			APIVersion: spec.APIVersion,
			Kind:       spec.Kind(o.GetKind()),
			Metadata:   spec.Metadata{Name: o.GetName(), Labels: o.GetLabels(), Annotations: annotations},
		},
		Spec: o.Object["spec"],
	})
	if err != nil {
		return nil, err
	}

	return spec.Parse(o.GetName(), text)
}

// cause leaves out a fault's file and line, which an object does not have.
func cause(err error) string {
	if fault, ok := errors.AsType[*input.Error](err); ok {
		return fault.Err.Error()
	}

	return err.Error()
}

// readStatus fills in as much of the object's status as decodes. The next write repairs the rest.
func (o object) readStatus(into status.Status) {
	if reported, ok := o.Object["status"].(map[string]any); ok {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(reported, into)
	}
}

// status returns what the status of every kind has.
func (o object) status() (common status.Common) {
	o.readStatus(&common)

	return common
}

// setStatus reports whether the status differs from the one that it replaces.
func (o object) setStatus(s status.Status) (changed bool, err error) {
	before, err := json.Marshal(o.Object["status"])
	if err != nil {
		return false, err
	}

	if o.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(s); err != nil {
		return false, fmt.Errorf("encode the status: %w", err)
	}

	after, err := json.Marshal(o.Object["status"])

	return !bytes.Equal(before, after), err
}
