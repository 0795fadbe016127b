package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/watchbill/watchbill/fleet/kube/internal/status"
	"github.com/watchbill/watchbill/fleet/spec"
)

const (
	// finalizer keeps an object until its document has left the store.
	finalizer = "watchbill.dev/cleanup"
	// ownerAnnotation, on a stored document, names the namespace that it came from.
	ownerAnnotation = "watchbill.dev/namespace"
)

// An object is a custom resource of any of the three kinds. It stays untyped
// until package spec has checked it, because a typed cache fails as a whole on
// one object that does not decode.
type object struct{ *unstructured.Unstructured }

func newObject(kind spec.Kind) object {
	o := object{&unstructured.Unstructured{}}
	o.SetAPIVersion(spec.APIVersion)
	o.SetKind(string(kind))

	return o
}

// document checks the object as if it came from a file. Its annotations, which
// hold kubectl's copy of it, stay behind.
func (o object) document() (*spec.Documents, error) {
	text, err := json.Marshal(struct {
		spec.Header

		Spec any `json:"spec"`
	}{
		Header: spec.Header{
			APIVersion: spec.APIVersion,
			Kind:       spec.Kind(o.GetKind()),
			Metadata: spec.Metadata{
				Name:        o.GetName(),
				Labels:      o.GetLabels(),
				Annotations: map[string]string{ownerAnnotation: o.GetNamespace()},
			},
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
	if fault, ok := errors.AsType[*spec.Error](err); ok {
		return fault.Err.Error()
	}

	return err.Error()
}

// ruleset returns the name of the ruleset that the object runs under, if it is a Pipeline or a set.
func (o object) ruleset() string {
	path := []string{"spec", "ruleset"}
	if o.GetKind() == string(spec.KindPipelineSet) {
		path = []string{"spec", "template", "spec", "ruleset"}
	}

	name, _, _ := unstructured.NestedString(o.Object, path...)

	return name
}

// readStatus fills in as much of the object's status as decodes. The next write mends the rest.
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
