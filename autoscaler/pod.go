package autoscaler

import (
	"fmt"
	"math"

	"github.com/watchbill/watchbill/controller"
)

// writeCeiling keeps saturated pods from showing demand that they cannot serve.
func (w *writer) writeCeiling(r *reading, input Input, first bool) {
	var ceiling float64

	switch {
	case first && r.PerPod() && w.options.Ceiling > 0:
		ceiling = w.options.Ceiling
	case r.IsResource(CPU):
		ceiling = r.Limit(w.a.Workload.Containers)
	}

	if ceiling > 0 {
		param := w.param(r.name+"Ceiling", fmt.Sprintf("The most that one pod can use, in %s.", unitOf(r.Metric)),
			controller.Int(int64(math.Ceil(ceiling*input.Scale-1e-6))))
		r.total = w.value(r.name+"Usage", "Saturated pods hide the rest of the demand.", "",
			"math.least(%s, pipeline.ready * %s)", r.total, param)
	}
}
