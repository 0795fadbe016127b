package autoscaler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// Options are what a translation needs and a manifest does not say.
type Options struct {
	// SyncPeriod is the length of the rounds that the ruleset will run in, since
	// one round is one sync. Zero is [DefaultSyncPeriod].
	SyncPeriod time.Duration
	// Pods has one for each metric, or none. With none, no pod is idle, and the sum of its CPU limits is its ceiling.
	Pods []PodUse
	// MetricDelay is that of the pipelines that the ruleset will run over. Pods' samples then date from other replicas.
	MetricDelay time.Duration
	// NoLimits leaves out the value that [Limits] reads, which no decision needs.
	NoLimits bool
	// WholeItems makes an item of the pipeline's queue one unit of a backlog, and not a thousandth.
	WholeItems bool
	// WasActive begins a ScaledObject in the middle of its life, just after an active poll.
	// Otherwise it is new, and goes to zero with no cooldown if its triggers are not active.
	WasActive bool
	// MissingFails takes a missing measurement for a failed query. Otherwise it is an empty result, which some triggers count as 0.
	MissingFails bool
	// AllAreWorkers makes every replica a worker of the pipeline. Otherwise a Kafka consumer without a partition is none.
	AllAreWorkers bool
	// Start is when round 0 begins, and Length how long the rounds go on. Cron triggers need them.
	// Left out, round 0 begins a made-up year that repeats.
	Start  time.Time
	Length time.Duration
}

func (o *Options) syncPeriod() time.Duration { return cmp.Or(o.SyncPeriod, DefaultSyncPeriod) }

// request returns what one pod requests of m. If the workload's containers are not known, that is 1 core or 1 GiB.
func (a *Autoscaler) request(m *Metric) float64 {
	if len(a.Workload.Containers) > 0 {
		return m.Request(a.Workload.Containers)
	}

	return m.Request([]Container{{Name: m.Container, Requests: Resources{CPU: 1, Memory: 1 << 30}}})
}

// A Translation is an autoscaler as a ruleset.
type Translation struct {
	Ruleset spec.Ruleset
	// Inputs says how a pipeline carries each of the autoscaler's metrics, in their order.
	Inputs []Input

	a       *Autoscaler
	options Options
	// units has a sentence for each field that carries a metric, and assumed one for each request that was assumed.
	units, assumed []string
	comments       map[string]string // by list and name, as values.wish
}

// SyncPeriod returns the length of the rounds that the ruleset is for.
func (t *Translation) SyncPeriod() time.Duration { return t.options.syncPeriod() }

// An Input is the field of a pipeline that carries a metric: its total over all pods.
//
// The first Backlog metric is the pipeline's queue, and the arrivals are then the
// items that join it in a round. With no such metric, the arrivals are the first
// metric. Every other metric is a signal, except an Inflow beside a backlog.
type Input struct {
	// Field is an index into the fields of [spec.Schema].
	Field int
	// Signal is the field's number among the pipeline's signals, from 1, and 0 if it is not one.
	Signal int
	// Scale is the field's value for one unit of the metric: 1000, but 1/1024 for memory, which is carried in KiB.
	Scale float64
}

// Translate returns the ruleset that decides as a does, with one sync per round. It needs an autoscaler that
// was loaded, or that has passed [Autoscaler.Validate].
func Translate(a *Autoscaler, options Options) *Translation {
	w := &writer{Translation: &Translation{Inputs: a.inputs(options), a: a, options: options, comments: make(map[string]string)}}
	w.Ruleset.Header = spec.Header{APIVersion: spec.APIVersion, Kind: spec.KindRuleset, Metadata: spec.Metadata{Name: rulesetName(a.Name)}}

	w.write()

	return w.Translation
}

func (a *Autoscaler) inputs(options Options) []Input {
	inputs, queue, signals := make([]Input, len(a.Metrics)), a.QueueIndex(), 0

	for i, m := range a.Metrics {
		input := Input{Field: spec.FieldArrivals, Scale: 1000}

		switch {
		case i == queue:
			input.Field = spec.FieldQueue
		case queue < 0 && i == 0, queue >= 0 && m.Inflow:
		default:
			input.Field, input.Signal = spec.FieldSignal1+signals, signals+1
			signals++
		}

		if m.IsResource(Memory) {
			input.Scale = 1.0 / 1024
		} else if queue >= 0 && input.Signal == 0 && options.WholeItems {
			input.Scale = 1
		}

		inputs[i] = input
	}

	return inputs
}

// A writer builds a translation. Its methods add the parts in the order in which a reader should meet them.
type writer struct {
	*Translation

	// floor is the expression for the HPA's minimum, which under KEDA is at least 1.
	floor string
	// ready is the expression for the ready replicas.
	ready string
	// partitions is the expression for the most replicas that can work. It is empty if all do.
	partitions string
}

func (w *writer) write() {
	w.floor = "params.minReplicas"
	if w.a.KEDA != nil {
		w.floor = "math.greatest(params.minReplicas, 1)"
	}

	w.rangedParam("minReplicas", "", controller.Int(w.a.Min), controller.Int(min(w.a.Min, 1)), controller.Int(w.a.Max))
	w.param("maxReplicas", "", controller.Int(w.a.Max))

	idle := w.writeIdleConsumers()
	w.ready = "pipeline.ready"

	if idle != "" {
		w.ready = "(pipeline.ready" + idle + ")"
	}

	w.value("current", "The replicas before this sync. A pipeline that has not started yet gets spec.workers.", "",
		`pipeline.workers == 0 && pipeline.status == "stopped" ? spec.workers : pipeline.workers%s`, idle)
	w.scale("The workload itself, which is not the autoscaler's doing.",
		controller.Rule{Name: "deploy", When: expression("pipeline.workers != %s", w.working("values.current"))}, "values.current")
	w.rule("", controller.Rule{Name: "start", When: `pipeline.status == "stopped"`, Do: "start()"})

	metrics := w.writeReadings()

	if w.a.KEDA != nil {
		metrics = w.writeKEDA(metrics)
	}

	w.writeProposal(metrics)

	if w.a.Behavior == nil {
		w.writeOlderAlgorithm()
	} else {
		w.writeBehavior()
	}

	if !w.options.NoLimits {
		w.writeLimit(metrics)
	}

	w.writeIdleCount()
}

func (w *writer) comment(list, name, text string) {
	if text != "" {
		w.comments[list+"."+name] = text
	}
}

// param adds a param unless it is there already, and returns its name in expressions.
func (w *writer) param(name, comment string, value controller.Value) string {
	return w.rangedParam(name, comment, value, controller.Value{}, controller.Value{})
}

// rangedParam adds a param that is worth searching, from low to high.
func (w *writer) rangedParam(name, comment string, value, low, high controller.Value) string {
	params := &w.Ruleset.Spec.Params

	if !slices.ContainsFunc(*params, func(p controller.Param) bool { return p.Name == name }) {
		param := controller.Param{Name: name, Default: value, Min: low, Max: high}
		if value.Type() == controller.DoubleType {
			param.Type = "double" // kubectl would turn 10.0 into 10
		}

		*params = append(*params, param)
		w.comment("params", name, comment)
	}

	return "params." + name
}

func (w *writer) secondsParam(name, comment string, d time.Duration) string {
	return w.param(name, comment, controller.Int(int64(d/time.Second)))
}

// value adds a named value, and returns its name in expressions.
func (w *writer) value(name, comment, when, format string, args ...any) string {
	value := controller.NamedValue{Name: name, When: controller.Expression(when), Value: expression(format, args...)}
	w.Ruleset.Spec.Values = append(w.Ruleset.Spec.Values, value)
	w.comment("values", name, comment)

	return "values." + name
}

func (w *writer) cell(name, comment string, initial int64, update controller.Expression) string {
	w.Ruleset.Spec.Memory = append(w.Ruleset.Spec.Memory, controller.Cell{Name: name, Initial: controller.Int(initial), Update: update})
	w.comment("memory", name, comment)

	return "memory." + name
}

func (w *writer) window(comment string, window controller.Window) string {
	w.Ruleset.Spec.Windows = append(w.Ruleset.Spec.Windows, window)
	w.comment("windows", window.Name, comment)

	return "windows." + window.Name
}

func (w *writer) rule(comment string, rule controller.Rule) {
	w.Ruleset.Spec.Rules = append(w.Ruleset.Spec.Rules, rule)
	w.comment("rules", rule.Name, comment)
}

// scale adds a rule that sets the replicas.
func (w *writer) scale(comment string, rule controller.Rule, replicas string) {
	rule.Do = expression("scale(%s)", w.working(replicas))

	if w.partitions != "" {
		set := map[string]controller.Expression{idleCell: controller.Expression(w.beyondPartitions(replicas))}
		maps.Copy(set, rule.Set)
		rule.Set = set
	}

	w.rule(comment, rule)
}

func expression(format string, args ...any) controller.Expression {
	return controller.Expression(fmt.Sprintf(format, args...))
}
