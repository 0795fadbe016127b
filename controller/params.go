package controller

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Setting gives a param another value.
type Setting struct {
	Name  string
	Value Value
}

// ParseSetting reads NAME=VALUE. A value that is not a number, true, false or a quoted string is a string as it stands.
func ParseSetting(text string) (Setting, error) {
	name, literal, _ := strings.Cut(text, "=")
	name, literal = strings.TrimPrefix(strings.TrimSpace(name), paramsQualifier), strings.TrimSpace(literal)

	if name == "" || literal == "" {
		return Setting{}, fmt.Errorf("%q is not NAME=VALUE", text)
	}

	setting := Setting{Name: name}
	if setting.Value.UnmarshalJSON([]byte(literal)) != nil || setting.Value.kind == 0 {
		setting.Value = String(literal)
	}

	return setting, nil
}

// String returns NAME=VALUE, as [ParseSetting] reads it.
func (s Setting) String() string { return s.Name + "=" + s.Value.String() }

// With returns d with the settings as the defaults of its params. It refuses
// an unknown name, another type, and a value outside min and max.
func (d Definition) With(settings ...Setting) (Definition, error) {
	params, err := applySettings(d.Params, settings)
	if err != nil {
		return Definition{}, err
	}

	d.Params = params

	return d, nil
}

// With returns the ruleset that [Definition.With] would compile to. It compiles
// no expression again, so a search can afford one for each of its candidates.
func (r *Ruleset) With(settings ...Setting) (*Ruleset, error) {
	params, err := applySettings(r.params, settings)
	if err != nil {
		return nil, err
	}

	return r.withParams(params)
}

// Params returns the params. Each has its Type, and its default and bounds are of that type.
func (r *Ruleset) Params() []Param { return slices.Clone(r.params) }

func applySettings(params []Param, settings []Setting) ([]Param, error) {
	params = slices.Clone(params)

	for _, setting := range settings {
		if len(params) == 0 {
			return nil, fmt.Errorf("unknown param %q; the ruleset has no params", setting.Name)
		}

		index, err := find("param", setting.Name, params, func(p Param) string { return p.Name })
		if err != nil {
			return nil, err
		}

		p := &params[index]
		if err := p.admit("the value", setting.Value); err != nil {
			return nil, fmt.Errorf("param %q: %w", p.Name, err)
		}

		p.Default = setting.Value.as(p.kind())
	}

	return params, nil
}

func (p Param) kind() Type {
	isDouble := func(bound Value) bool { return bound.kind == DoubleType && !mayBeRewritten(bound) }

	if p.Type == "" && p.Default.kind == IntType && (isDouble(p.Min) || isDouble(p.Max)) {
		return DoubleType
	}

	return cmp.Or(p.Type.resolve(), p.Default.kind)
}

// typed returns p with all its literals of one type.
func (p Param) typed(kind Type) Param {
	return Param{Name: p.Name, Type: TypeName(kind.String()), Default: p.Default.as(kind), Min: p.Min.as(kind), Max: p.Max.as(kind)}
}

func (p Param) check() error {
	if p.Default.kind == 0 {
		return errors.New("default is missing; give the value that applies unless one is set")
	}

	checkBound := func(key string, bound Value) error {
		switch {
		case bound.kind == 0:
			return nil
		case !isNumber(p.kind()):
			return fmt.Errorf("only a number can have a %s, and this is %s", key, describeType(p.kind()))
		default:
			return checkLiteral(key, bound, p.kind())
		}
	}

	return cmp.Or(p.Type.check(), checkBound("min", p.Min), checkBound("max", p.Max), p.admit("default", p.Default))
}

// admit checks that value, which a message calls key, could be the param's.
func (p Param) admit(key string, value Value) error {
	kind := p.kind()

	if err := checkLiteral(key, value, kind); err != nil {
		if kind == IntType && value.kind == DoubleType {
			return fmt.Errorf("%w; for fractions, give the param type: double", err)
		}

		return err
	}

	switch number := value.as(kind).number; {
	case p.Min.kind != 0 && less(kind, number, p.Min.as(kind).number):
		return fmt.Errorf("%s is %s, which is below the min of %s", key, value, p.Min)
	case p.Max.kind != 0 && less(kind, p.Max.as(kind).number, number):
		return fmt.Errorf("%s is %s, which is above the max of %s", key, value, p.Max)
	default:
		return nil
	}
}
