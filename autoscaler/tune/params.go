package tune

import (
	"errors"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/setting"
)

// A paramSpace is the params of a ruleset: the numbers that have a min and a max, and the bools that the user names.
type paramSpace struct {
	name  string
	today *controller.Ruleset

	dims []dimension
	// levels has each dimension's settings.
	levels [][]controller.Setting
}

func newParamSpace(doc *spec.Ruleset, varied []string) (*paramSpace, error) {
	ruleset, err := doc.Compile()
	if err != nil {
		return nil, err
	}

	s := &paramSpace{name: doc.Metadata.Name, today: ruleset}
	if err := s.addAll(ruleset.Params(), varied); err != nil {
		return nil, fmt.Errorf("ruleset %q: %w", s.name, err)
	}

	return s, nil
}

func (s *paramSpace) addAll(params []controller.Param, varied []string) error {
	if len(params) == 0 {
		return errors.New("it has no params; declare the numbers to search under params, each with a min and a max")
	}

	names := make([]string, len(params))
	for i, param := range params {
		names[i] = param.Name
	}

	if err := checkVaried(varied, names); err != nil {
		return err
	}

	for _, param := range params {
		named, ranged := slices.Contains(varied, param.Name), param.Min.Type() != 0 && param.Max.Type() != 0

		switch kind := param.Default.Type(); {
		case named && kind == controller.BoolType:
			today := param.Default == controller.Bool(true)
			addParam(s, param.Name, controller.Bool, dimension{levels: 2}, []bool{today, !today})
		case named && !ranged:
			return setting.Errorf("{vary}: the param %s has no range to search; give it a min and a max", param.Name)
		case !ranged || !isVaried(varied, param.Name):
		case kind == controller.IntType:
			d, values := dimensionOf(integers(param.Min.Int(), param.Max.Int()), param.Default.Int())
			addParam(s, param.Name, controller.Int, d, values)
		default:
			d, values := dimensionOf(spread(param.Min.Double(), param.Max.Double(), 101, 3), param.Default.Double())
			addParam(s, param.Name, controller.Double, d, values)
		}
	}

	if len(s.dims) == 0 {
		return errors.New("none of its params has a range to search; give them a min and a max")
	}

	return nil
}

// addParam leaves out a param that has no other level.
func addParam[T any](s *paramSpace, name string, valueOf func(T) controller.Value, d dimension, values []T) {
	if d.levels < 2 {
		return
	}

	settings := make([]controller.Setting, len(values))
	for i, value := range values {
		settings[i] = controller.Setting{Name: name, Value: valueOf(value)}
	}

	s.dims, s.levels = append(s.dims, d), append(s.levels, settings)
}

// at returns the settings that differ from today's.
func (s *paramSpace) at(p point) (settings []controller.Setting) {
	for i, level := range p {
		if level != s.dims[i].today {
			settings = append(settings, s.levels[i][level])
		}
	}

	return settings
}

func (s *paramSpace) dimensions() []dimension { return s.dims }

func (s *paramSpace) compile(p point, _ *backtest.Case) (*controller.Ruleset, error) {
	return s.today.With(s.at(p)...)
}

func (s *paramSpace) recovers(point) bool { return true }

func (s *paramSpace) traps(point) []string { return nil }

func (s *paramSpace) changes(p point) (changes []autoscaler.Change) {
	for i, level := range p {
		if from, to := s.levels[i][s.dims[i].today], s.levels[i][level]; from != to {
			changes = append(changes, autoscaler.Change{Setting: to.Name, From: from.Value.String(), To: to.Value.String()})
		}
	}

	return changes
}

func (s *paramSpace) edit(file []byte, p point) ([]byte, error) {
	return autoscaler.EditParams(file, s.name, s.at(p))
}
