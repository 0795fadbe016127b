// Package autoscaler reads HorizontalPodAutoscalers and KEDA ScaledObjects,
// translates each into an ordinary ruleset, and writes changed settings back
// into its manifest.
//
// It never decides a replica count itself: the translated ruleset is the only
// model, and the tests hold it to the real kube-controller-manager. A manifest
// that uses something the ruleset cannot state is refused by name.
package autoscaler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/watchbill/watchbill/internal/input"
)

// The defaults of kube-controller-manager's flags.
const (
	DefaultSyncPeriod = 15 * time.Second
	DefaultDownWindow = 5 * time.Minute
	DefaultTolerance  = 0.1
)

// IsSyncPeriod reports whether d can be the time between syncs, which is whole seconds from 1s to 1h.
func IsSyncPeriod(d time.Duration) bool {
	return d >= time.Second && d <= time.Hour && d%time.Second == 0
}

// A Kind is a kind of manifest.
type Kind string

// The kinds that are modelled.
const (
	KindHPA          Kind = "HorizontalPodAutoscaler"
	KindScaledObject Kind = "ScaledObject"
)

// An Autoscaler is a manifest with its defaults filled in. A search may change
// Min, Max, Behavior and each metric's Target on a [Autoscaler.Clone].
type Autoscaler struct {
	Kind Kind
	// Namespace is empty if the manifest gives none.
	Name, Namespace string
	// File and Line are where the manifest starts.
	File string
	Line int

	Workload Workload
	// Min is 0 for a workload that scales to zero.
	Min, Max int64
	// Behavior is nil for a manifest without one, which runs the controller's older algorithm.
	Behavior *Behavior
	// Metrics has at least one entry. Cron triggers measure nothing, and are not among them: see [Autoscaler.OnlyCron].
	Metrics []Metric
	// KEDA is nil for an HPA.
	KEDA *KEDA
	// MadeBy names the ScaledObject that KEDA made this HPA from, if it did.
	MadeBy string
}

// A Workload is what an autoscaler scales.
type Workload struct {
	Kind, Name string
	// Replicas and Containers come from the workload's own manifest, and are zero if that was not read.
	Replicas   int64
	Containers []Container
	// KeepsReady says that its rollouts take no ready pod away before a new one is ready.
	KeepsReady bool `json:"-"`
	// File is where that manifest is.
	File string `json:"-"`
}

// A Container is one that runs for the whole life of a pod.
type Container struct {
	Name             string
	Requests, Limits Resources
	// Use is zero unless a history has shown it.
	Use CPUUse `json:",omitzero"`
	// PodRequests and PodLimits are those of the pod as a whole, if it has `resources` of its own. All its containers have the same.
	PodRequests, PodLimits Resources `json:",omitzero"`
}

// Resources are in cores and bytes. Zero is an amount that is not set.
type Resources struct{ CPU, Memory float64 }

// A Behavior limits how replicas change.
type Behavior struct{ Up, Down Rules }

// Rules are one direction of a [Behavior].
type Rules struct {
	// Window is the stabilization window, in whole seconds.
	Window   time.Duration
	Select   Select
	Policies []Policy
	// Tolerance is how far the ratio of metric to target may be from 1 with no change.
	Tolerance float64
}

// A Select says which of several policies applies.
type Select string

// The values of selectPolicy.
const (
	SelectMax      Select = "Max"
	SelectMin      Select = "Min"
	SelectDisabled Select = "Disabled"
)

// A Policy allows a change of Value pods or percent per Period, which is in whole seconds.
type Policy struct {
	Type   PolicyType
	Value  int64
	Period time.Duration
}

// A PolicyType is the unit of a policy's value.
type PolicyType string

// The types of policy.
const (
	PodsPolicy    PolicyType = "Pods"
	PercentPolicy PolicyType = "Percent"
)

// DefaultBehavior returns what `behavior: {}` stands for.
func DefaultBehavior() *Behavior {
	const period = 15 * time.Second

	return &Behavior{
		Up: Rules{
			Select: SelectMax, Tolerance: DefaultTolerance,
			Policies: []Policy{{PodsPolicy, 4, period}, {PercentPolicy, 100, period}},
		},
		Down: Rules{
			Window: DefaultDownWindow, Select: SelectMax, Tolerance: DefaultTolerance,
			Policies: []Policy{{PercentPolicy, 100, period}},
		},
	}
}

// A MetricKind says where the controller gets a metric.
type MetricKind string

// The kinds of metric. A ContainerResource metric is a Resource with a Container.
const (
	Resource MetricKind = "Resource"
	Pods     MetricKind = "Pods"
	Object   MetricKind = "Object"
	External MetricKind = "External"
)

// The names of the Resource metrics.
const (
	CPU    = "cpu"
	Memory = "memory"
)

// A TargetType says what a metric's target is compared with.
type TargetType string

// The types of target.
const (
	Utilization  TargetType = "Utilization"
	AverageValue TargetType = "AverageValue"
	Value        TargetType = "Value"
)

// A Metric is an HPA's metric or a ScaledObject's trigger.
type Metric struct {
	Kind MetricKind
	// Name is the metric's. For a trigger other than cpu and memory it is the trigger's name, or else its type.
	Name string
	// Container, if given, is the only one that a Resource metric measures.
	Container string
	// Selector is the metric's label selector as PromQL matchers, without braces.
	Selector string
	// Object is what an Object metric describes, as Kind/name.
	Object string

	TargetType TargetType
	// Target is a whole percentage for Utilization. Otherwise it is in the metric's
	// own unit, cores and bytes for resources, and counts to the thousandth.
	Target float64

	// Backlog marks the length of a queue that the workload drains. A trigger's
	// type decides it where it can, and otherwise the words in the name or query do.
	Backlog bool
	// Inflow marks the rate per second at which items join that queue.
	Inflow bool
	// Partitions is the number of those of the Kafka topic whose lag the metric is, or 0 if that is not known.
	Partitions int64 `json:",omitzero"`
	// Trigger is nil in an HPA.
	Trigger *Trigger
}

// ID returns namespace/name, or the name alone if there is no namespace.
func (a *Autoscaler) ID() string {
	if a.Namespace == "" {
		return a.Name
	}

	return a.Namespace + "/" + a.Name
}

// WorkloadKey is the same for all the autoscalers that scale one workload.
func (a *Autoscaler) WorkloadKey() [3]string {
	return [3]string{a.Namespace, a.Workload.Kind, a.Workload.Name}
}

// BehaviorOrDefault returns the behavior or, for a manifest without one, the default, which has its tolerance and its scale-down window.
func (a *Autoscaler) BehaviorOrDefault() *Behavior { return cmp.Or(a.Behavior, DefaultBehavior()) }

// Clone returns a copy whose metrics and behavior can be changed. It shares its triggers, KEDA's settings and its containers with a.
func (a *Autoscaler) Clone() *Autoscaler {
	c := *a
	c.Metrics = slices.Clone(a.Metrics)

	if a.Behavior != nil {
		c.Behavior = new(*a.Behavior)
		c.Behavior.Up.Policies = slices.Clone(a.Behavior.Up.Policies)
		c.Behavior.Down.Policies = slices.Clone(a.Behavior.Down.Policies)
	}

	return &c
}

// Blame returns err with the autoscaler's name, and the place where its manifest starts.
func (a *Autoscaler) Blame(err error) error { return a.errorAt(a.Line, err) }

func (a *Autoscaler) errorAt(line int, err error) error {
	return &input.Error{File: a.File, Line: line, Err: fmt.Errorf("%s %q: %w", a.Kind, a.ID(), err)}
}

// QueueIndex returns the index of the metric that is the backlog of a queue which the replicas drain, or -1.
func (a *Autoscaler) QueueIndex() int {
	return slices.IndexFunc(a.Metrics, func(m Metric) bool { return m.Backlog && !m.PerPod() })
}

// LoadIndex returns the index of the metric that a pipeline's own load stands for.
func (a *Autoscaler) LoadIndex() int { return max(0, a.QueueIndex()) }

// LoadMetric returns the metric at [Autoscaler.LoadIndex].
func (a *Autoscaler) LoadMetric() *Metric { return &a.Metrics[a.LoadIndex()] }

// IsResource reports whether the metric is the pods' use of [CPU], or of [Memory].
func (m *Metric) IsResource(name string) bool { return m.Kind == Resource && m.Name == name }

// PerPod reports whether each pod has its own sample of the metric.
func (m *Metric) PerPod() bool { return m.Kind == Resource || m.Kind == Pods }

// Request returns what one pod with these containers requests of a Resource metric, as the HPA counts it.
// It is 0 if a measured container has no request, unless the pod has requests of its own.
func (m *Metric) Request(containers []Container) float64 {
	sum, complete := m.total(containers, func(c Container) Resources { return c.Requests })

	switch {
	case m.Container == "" && len(containers) > 0 && containers[0].PodRequests != Resources{}:
		return cmp.Or(m.amount(containers[0].PodRequests), sum)
	case complete:
		return sum
	default:
		return 0
	}
}

// Limit returns the most of a Resource metric that one pod with these containers can use, or 0 if there is no limit.
func (m *Metric) Limit(containers []Container) float64 {
	if len(containers) == 0 {
		return 0
	}

	sum, complete := m.total(containers, func(c Container) Resources { return c.Limits })

	pod := m.amount(containers[0].PodLimits)
	if complete && (pod == 0 || sum < pod) {
		return sum
	}

	return pod
}

// total also reports whether every measured container has an amount.
func (m *Metric) total(containers []Container, of func(Container) Resources) (sum float64, complete bool) {
	complete = true

	for _, c := range containers {
		if m.Container == "" || c.Name == m.Container {
			sum, complete = sum+m.amount(of(c)), complete && m.amount(of(c)) > 0
		}
	}

	return sum, complete
}

func (m *Metric) amount(r Resources) float64 {
	if m.Name == Memory {
		return r.Memory
	}

	return r.CPU
}
