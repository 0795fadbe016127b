package tune

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/controller"
)

// A manifestSpace is the settings of an HPA or a ScaledObject.
//
// A history does not show every risk, so some settings are never tried: fewer than 2 replicas, which
// would not outlive the loss of a pod, a scale-down window under a minute, and a higher maximum.
type manifestSpace struct {
	model    *backtest.Model
	expected *backtest.Case
	today    *autoscaler.Autoscaler

	dims []dimension
	// setters has, for each dimension, what gives an autoscaler one of its levels.
	setters []func(a *autoscaler.Autoscaler, level int)
}

func newManifestSpace(model *backtest.Model, varied []string) (*manifestSpace, error) {
	if err := checkVaried(varied, []string{"target", "min", "windows", "policies"}); err != nil {
		return nil, err
	}

	expected, err := model.Case(0, model.Expected())
	if err != nil {
		return nil, err
	}

	s := &manifestSpace{model: model, expected: expected, today: model.Autoscalers[0]}

	for i := range s.today.Metrics {
		if isVaried(varied, "target") && model.Judges(i) {
			s.addTarget(i)
		}
	}

	if isVaried(varied, "min") {
		s.addMin()
	}

	if isVaried(varied, "windows") {
		s.addWindow(up, 0, 15, 30, 60, 120)
		s.addWindow(down, 60, 90, 120, 180, 240, 300, 450, 600, 900, 1200, 1800, 3600)
	}

	if isVaried(varied, "policies") {
		s.addPolicies(up, podsOrPercent(2, 25, time.Minute), podsOrPercent(4, 50, time.Minute), autoscaler.DefaultBehavior().Up.Policies,
			podsOrPercent(8, 200, 15*time.Second), podsOrPercent(16, 400, 15*time.Second))
		s.addPolicies(down, percent(5, time.Minute), percent(10, time.Minute), percent(25, time.Minute), percent(50, time.Minute),
			autoscaler.DefaultBehavior().Down.Policies)
	}

	// Having a behavior at all changes the controller's algorithm.
	if s.today.Behavior == nil && (isVaried(varied, "windows") || isVaried(varied, "policies")) {
		s.add(dimension{levels: 2}, func(a *autoscaler.Autoscaler, _ int) { up(a) })
	}

	return s, nil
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

	d, values := dimensionOf(values, m.Target)
	s.add(d, func(a *autoscaler.Autoscaler, level int) { a.Metrics[metric].Target = values[level] })
}

func (s *manifestSpace) addMin() {
	const leastSafe = 2

	low := min(s.today.Min, leastSafe)
	if keda := s.today.KEDA; keda != nil && keda.Idle != nil {
		low = max(low, *keda.Idle+1)
	}

	d, values := dimensionOf(integers(low, max(s.today.Min, min(s.expected.PeakNeed(tuningRounds(s.model.Rounds())), s.today.Max))), s.today.Min)
	s.add(d, func(a *autoscaler.Autoscaler, level int) { a.Min = values[level] })
}

// A direction returns half of an autoscaler's behavior, which it adds if there is none.
type direction func(*autoscaler.Autoscaler) *autoscaler.Rules

func up(a *autoscaler.Autoscaler) *autoscaler.Rules {
	a.Behavior = cmp.Or(a.Behavior, autoscaler.DefaultBehavior())

	return &a.Behavior.Up
}

func down(a *autoscaler.Autoscaler) *autoscaler.Rules {
	a.Behavior = cmp.Or(a.Behavior, autoscaler.DefaultBehavior())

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
func (s *manifestSpace) addPolicies(rules direction, lists ...[]autoscaler.Policy) {
	today := rules(s.today.Clone())
	if today.Select == autoscaler.SelectDisabled {
		return
	}

	level := slices.IndexFunc(lists, func(list []autoscaler.Policy) bool {
		return today.Select == autoscaler.SelectMax && slices.Equal(list, today.Policies)
	})
	if level < 0 {
		level, lists = 0, slices.Insert(lists, 0, today.Policies)
	}

	s.add(dimension{len(lists), level}, func(a *autoscaler.Autoscaler, level int) {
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

func (s *manifestSpace) compile(p point) (*controller.Ruleset, error) {
	return s.expected.Compile(s.at(p))
}

func (s *manifestSpace) changes(p point) []autoscaler.Change {
	return autoscaler.Changes(s.today, s.at(p))
}

func (s *manifestSpace) edit(file []byte, p point) ([]byte, error) {
	return autoscaler.Edit(file, s.today, s.at(p))
}
