// Package spec defines the documents that users write (Ruleset, Pipeline, PipelineSet
// and Environment), reads them from YAML or JSON, and holds the schema that rules
// are checked against.
//
// A document that [Load] or [Parse] returns is valid and has its defaults
// filled in. Anything else is refused with an error that gives file, line and cause.
//
// Beside json, two struct tags bind the decoder: range gives a number's bounds,
// and required marks a key that may not be left out.
package spec

import (
	"time"

	"github.com/watchbill/watchbill/controller"
)

// APIVersion is the apiVersion of every document.
const APIVersion = "watchbill.dev/v1"

// A Kind is a type of document.
type Kind string

// The kinds of document.
const (
	KindRuleset     Kind = "Ruleset"
	KindPipeline    Kind = "Pipeline"
	KindPipelineSet Kind = "PipelineSet"
	KindEnvironment Kind = "Environment"
)

// Limits that callers who resize or override documents must keep too.
const (
	// MaxPipelines is the greatest count of a set.
	MaxPipelines = 10_000_000
	// MaxRounds is the greatest number of rounds that a document may name.
	MaxRounds = 1_000_000_000
	// MaxWorkers is the most workers that a pipeline can have.
	MaxWorkers = 1_000_000
)

// A Header is what every document starts with.
type Header struct {
	APIVersion string   `json:"apiVersion" required:"true"`
	Kind       Kind     `json:"kind" required:"true"`
	Metadata   Metadata `json:"metadata" required:"true"`
}

// Metadata identifies a document.
type Metadata struct {
	// Name is unique among the documents of its kind.
	Name string `json:"name" required:"true"`
	// Labels select pipelines, and can become labels of their series.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are kept and have no effect.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Namespace matters to Kubernetes only. Reading a document drops it.
	Namespace string `json:"namespace,omitempty"`
	// Generation counts a stored document's changes. The store sets it, and reading a document drops it.
	Generation int64 `json:"generation,omitempty"`
}

// A Ruleset is an operator's knowledge, as code.
type Ruleset struct {
	Header

	Spec controller.Definition `json:"spec" required:"true"`
}

// Compile checks the ruleset against [Schema].
func (r *Ruleset) Compile() (*controller.Ruleset, error) {
	return controller.Compile(r.Spec, Schema())
}

// A Pipeline is one simulated pipeline and the state desired of it.
type Pipeline struct {
	Header

	Spec PipelineSpec `json:"spec" required:"true"`
}

// A PipelineSpec is a pipeline's desired state, and the world that it runs in.
type PipelineSpec struct {
	// Ruleset names the ruleset that the pipeline's controller applies.
	Ruleset string `json:"ruleset" required:"true"`
	// Interval is the wall-clock time between rounds.
	Interval Duration `json:"interval"`
	// Workers is the desired number of workers.
	Workers int64 `json:"workers" range:"0,1000000"`
	// WorkerPrice is what one worker costs per hour of model time, in USD.
	WorkerPrice float64 `json:"workerPrice,omitempty" range:"0,1000000"`
	// LatencyLimit is the latency, in whole seconds, above which a round is exceeded.
	LatencyLimit Duration `json:"latencyLimit"`
	// Version is the desired version of the pipeline's software.
	Version int64 `json:"version" range:"1,1000000000"`
	// Suspend stops memory updates and rules. Reads and the world go on.
	Suspend bool `json:"suspend,omitempty"`
	// Export lists fields whose gauges are exported even if no rule reads them, such as pipeline.latency. They cost no read.
	Export []ExportedField `json:"export,omitempty"`
	// Environment names the Environment that the pipeline is a member of.
	Environment string `json:"environment,omitempty"`
	// Feeds names a pipeline or set of the same environment, at which all that this one processes arrives in the next round.
	Feeds string `json:"feeds,omitempty"`
	// Simulation describes the world.
	Simulation Simulation `json:"simulation"`
}

// DefaultPipelineSpec returns the values that a document's spec starts from.
func DefaultPipelineSpec() PipelineSpec {
	return PipelineSpec{
		Interval:     Duration(15 * time.Second),
		Workers:      4,
		LatencyLimit: Duration(960 * time.Second),
		Version:      1,
		Simulation: Simulation{
			Initial:        Initial{Queue: 400, Latency: Duration(300 * time.Second)},
			Arrivals:       80,
			PerWorker:      40,
			RestartPenalty: 40,
		},
	}
}
