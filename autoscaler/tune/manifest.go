package tune

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A manifestSpace is the settings of an HPA or a ScaledObject.
//
// A history does not show every risk, so some settings are never tried: fewer than 2 replicas, which would not
// outlive the loss of a pod, a scale-down window under a minute, and a lower maximum, unless today's lets the
// replicas exceed a shared target's connections. A higher maximum must be asked for.
type manifestSpace struct {
	today *autoscaler.Autoscaler
	sync  time.Duration
	// bounds has one for each metric.
	bounds []bounds
	// peakNeed is the most replicas that the demand needs.
	peakNeed int64
	// connections is a pipeline's share of its target's, or 0 if they have no limit.
	connections int64
	translate   func(*autoscaler.Autoscaler, *backtest.Case) (*controller.Ruleset, error)

	dims []dimension
	// setters has, for each dimension, what gives an autoscaler one of its levels.
	setters []func(a *autoscaler.Autoscaler, level int)
}

// bounds are what is known of one pod under a metric. An amount that is not known is 0.
type bounds struct {
	// judged says that time short would show a target that is too high.
	judged bool
	// capacity is the most that it can serve, and ceiling the most that it can show.
	capacity, ceiling float64
}

func manifestSettings() []string { return []string{"target", "min", "windows", "policies", "max"} }

// with gives the space the dimensions that are varied.
func (s *manifestSpace) with(varied []string) *manifestSpace {
	for i, b := range s.bounds {
		if isVaried(varied, "target") && b.judged {
			s.addTarget(i)
		}
	}

	if isVaried(varied, "max") {
		s.addMax(slices.Contains(varied, "max"))
	}

	if isVaried(varied, "min") {
		s.addMin()
	}

	// To scale up later saves only where the recorded bursts happened to be brief. But it can calm a queue.
	upWindows := []time.Duration{0}
	upPolicies := [][]autoscaler.Policy{
		autoscaler.DefaultBehavior().Up.Policies, podsOrPercent(8, 200, 15*time.Second), podsOrPercent(16, 400, 15*time.Second),
	}

	if s.today.QueueIndex() >= 0 {
		upWindows = append(upWindows, 15, 30, 60, 120)
		upPolicies = slices.Insert(upPolicies, 0, podsOrPercent(2, 25, time.Minute), podsOrPercent(4, 50, time.Minute))
	}

	if isVaried(varied, "windows") {
		s.addWindow(up, upWindows...)
		s.addWindow(down, 60, 90, 120, 180, 240, 300, 450, 600, 900, 1200, 1800, 3600)
	}

	if isVaried(varied, "policies") {
		asked := slices.Contains(varied, "policies")

		s.addPolicies(up, asked, upPolicies...)
		s.addPolicies(down, asked, percent(5, time.Minute), percent(10, time.Minute), percent(25, time.Minute), percent(50, time.Minute),
			autoscaler.DefaultBehavior().Down.Policies)
	}

	// Having a behavior at all changes the controller's algorithm.
	if s.today.Behavior == nil && (isVaried(varied, "windows") || isVaried(varied, "policies")) {
		s.add(dimension{levels: 2}, func(a *autoscaler.Autoscaler, _ int) { up(a) })
	}

	return s
}

// add leaves out a setting that has no other level. Set is called only for a level that is not today's.
func (s *manifestSpace) add(d dimension, set func(a *autoscaler.Autoscaler, level int)) {
	if d.levels > 1 {
		s.dims, s.setters = append(s.dims, d), append(s.setters, set)
	}
}

func (s *manifestSpace) addTarget(metric int) {
	const (
		leastPercent, mostPercent = 10, 95
		times                     = 4 // today's target, either way
	)

	m := &s.today.Metrics[metric]

	values := spread(m.Target/times, m.Target*times, 80, 2)
	if m.TargetType == autoscaler.Utilization {
		values = nil
		for _, percent := range integers(leastPercent, max(mostPercent, int64(m.Target))) {
			values = append(values, float64(percent))
		}
	}

	// The controller counts in thousandths, and memory in whole mebibytes reads best.
	grain := 0.001
	if m.IsResource(autoscaler.Memory) && m.TargetType != autoscaler.Utilization {
		grain = 1 << 20
	} else if m.HasWholeTarget() {
		grain = 1
	}

	for i, value := range values {
		values[i] = max(1, math.Round(value/grain)) / (1 / grain)
	}

	// Within the tolerance nothing changes, so a target that full pods do not pass could leave them full for good.
	values = slices.DeleteFunc(values, func(target float64) bool {
		other := *m
		other.Target = target

		return !s.passes(&other, s.bounds[metric].ceiling) || target > m.Target && !s.passes(&other, s.bounds[metric].capacity)
	})

	d, values := dimensionOf(values, m.Target)
	d.isHeadroom = true
	s.add(d, func(a *autoscaler.Autoscaler, level int) { a.Metrics[metric].Target = values[level] })
}

// passes reports whether pods that are held at an amount of a metric make the autoscaler scale up. Nothing holds them at 0.
func (s *manifestSpace) passes(m *autoscaler.Metric, amount float64) bool {
	return amount == 0 || s.today.CanScaleUp(m, backtest.Throttled*amount)
}

// leastSafe is the fewest replicas that outlive the loss of a pod.
const leastSafe = 2

// addMax goes down to a pipeline's share of the connections, below which a maximum protects nothing more.
// If asked, it goes up to where the peak would be served at a third of the pods' capacity.
func (s *manifestSpace) addMax(asked bool) {
	low, high := s.today.Max, s.today.Max
	if s.connections > 0 {
		low = min(low, max(s.connections, s.today.Min, leastSafe))
	}

	if asked {
		high = min(max(high, 3*s.peakNeed), spec.MaxWorkers)
	}

	d, values := dimensionOf(integers(low, high), s.today.Max)
	s.add(d, func(a *autoscaler.Autoscaler, level int) { a.Max = values[level] })
}

func (s *manifestSpace) addMin() {
	low := min(s.today.Min, leastSafe)
	if keda := s.today.KEDA; keda != nil && keda.Idle != nil {
		low = max(low, *keda.Idle+1)
	}

	d, values := dimensionOf(integers(low, max(s.today.Min, min(s.peakNeed, s.today.Max))), s.today.Min)
	s.add(d, func(a *autoscaler.Autoscaler, level int) { a.Min = min(values[level], a.Max) }) // the maximum is set first
}

// A direction returns half of an autoscaler's behavior, which it adds if there is none.
type direction func(*autoscaler.Autoscaler) *autoscaler.Rules

func up(a *autoscaler.Autoscaler) *autoscaler.Rules {
	a.Behavior = a.BehaviorOrDefault()

	return &a.Behavior.Up
}

func down(a *autoscaler.Autoscaler) *autoscaler.Rules {
	a.Behavior = a.BehaviorOrDefault()

	return &a.Behavior.Down
}

func (s *manifestSpace) addWindow(rules direction, seconds ...time.Duration) {
	today := rules(s.today.Clone())
	if today.Select == autoscaler.SelectDisabled {
		return
	}

	for i := range seconds {
		seconds[i] *= time.Second
	}

	d, windows := dimensionOf(seconds, today.Window)
	s.add(d, func(a *autoscaler.Autoscaler, level int) { rules(a).Window = windows[level] })
}

// addPolicies takes lists of policies from the slowest to the fastest. A direction that is disabled stays so.
// Policies that a manifest sets may protect something else, such as a database, so they stay unless the user asked for them.
func (s *manifestSpace) addPolicies(rules direction, asked bool, lists ...[]autoscaler.Policy) {
	today := rules(s.today.Clone())
	if today.Select == autoscaler.SelectDisabled || !asked && !slices.Equal(today.Policies, rules(&autoscaler.Autoscaler{}).Policies) {
		return
	}

	level := slices.IndexFunc(lists, func(list []autoscaler.Policy) bool {
		return today.Select == autoscaler.SelectMax && slices.Equal(list, today.Policies)
	})
	if level < 0 {
		level, lists = 0, slices.Insert(lists, 0, today.Policies)
	}

	s.add(dimension{levels: len(lists), today: level}, func(a *autoscaler.Autoscaler, level int) {
		rules(a).Select, rules(a).Policies = autoscaler.SelectMax, lists[level]
	})
}

func percent(value int64, period time.Duration) []autoscaler.Policy {
	return []autoscaler.Policy{{Type: autoscaler.PercentPolicy, Value: value, Period: period}}
}

func podsOrPercent(pods, percentage int64, period time.Duration) []autoscaler.Policy {
	return append([]autoscaler.Policy{{Type: autoscaler.PodsPolicy, Value: pods, Period: period}}, percent(percentage, period)...)
}

func (s *manifestSpace) at(p point) *autoscaler.Autoscaler {
	a := s.today.Clone()

	for i, level := range p {
		if level != s.dims[i].today {
			s.setters[i](a, level)
		}
	}

	return a
}

func (s *manifestSpace) dimensions() []dimension { return s.dims }

func (s *manifestSpace) compile(p point, c *backtest.Case) (*controller.Ruleset, error) {
	return s.translate(s.at(p), c)
}

func (s *manifestSpace) recovers(p point) bool { return s.stuckMetric(s.at(p)) < 0 }

// stuckMetric returns the index of a metric whose target throttled pods cannot pass, or -1.
func (s *manifestSpace) stuckMetric(a *autoscaler.Autoscaler) int {
	for i, b := range s.bounds {
		if !s.passes(&a.Metrics[i], b.ceiling) {
			return i
		}
	}

	return -1
}

// obstacle says what keeps today's settings from holding, if the manifest shows that. It takes the most replicas that are ever needed.
func (s *manifestSpace) obstacle(peakNeed int64, options *Options) string {
	if i := s.stuckMetric(s.today); i >= 0 {
		return fmt.Sprintf("Today's %s target is so near the pods' limit that, once they are throttled, the autoscaler may never scale up.",
			s.today.Metrics[i].Name)
	}

	if partitions := s.today.Partitions(); partitions > 0 && peakNeed > partitions {
		return fmt.Sprintf("The harsh world's peak needs %d consumers, and the topic has %d partitions.", peakNeed, partitions)
	}

	if peakNeed > s.today.Max && !slices.Contains(options.Vary, "max") {
		return options.Say("The harsh world's peak needs %d replicas, and the maximum is %d. To search the maximum too, give {vary} %s.",
			peakNeed, s.today.Max, strings.Join(manifestSettings(), ","))
	}

	return ""
}

func (s *manifestSpace) traps(p point) []string { return s.at(p).Traps(s.sync) }

func (s *manifestSpace) changes(p point) []autoscaler.Change {
	return autoscaler.Changes(s.today, s.at(p))
}

func (s *manifestSpace) edit(file []byte, p point) ([]byte, error) {
	return autoscaler.Edit(file, s.today, s.at(p))
}
