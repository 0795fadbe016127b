package kube

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/watchbill/watchbill/fleet/spec"
)

// latencyAnnotation marks a stored document whose object asks for nominal latency itself.
const latencyAnnotation = "watchbill.dev/latency"

// latency returns the model that the object names, if any.
func (o object) latency() spec.LatencyModel {
	path := []string{"spec", "simulation", "latency"}
	if o.key().kind == spec.KindPipelineSet {
		path = append([]string{"spec", "template"}, path...)
	}

	model, _, _ := unstructured.NestedString(o.Object, path...) // parse refuses a value of another type

	return spec.LatencyModel(model)
}

// inheritLatency lets an object that names no model keep the nominal latency that it has had under a varying load.
//
// Such an object is a stored document, and the operator applies it again unasked: on starting, and when it is scaled or
// labelled. So only the object's own word changes its model. A model that it had asked for ends when it stops asking.
func (g *goal) inheritLatency(old document) {
	had, has := &old.pipeline.Simulation, &g.document.pipeline.Simulation
	_, asked := old.header.Metadata.Annotations[latencyAnnotation]

	if !asked && had.Latency == spec.NominalLatency && had.Load.Varies() && has.Load.Varies() {
		has.Latency = spec.NominalLatency
		g.text = g.document.text()
	}
}
