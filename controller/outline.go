package controller

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/watchbill/watchbill/internal/hint"
)

// Limits on a ruleset. They bound the time of a round and the size of its stored state.
const (
	maxRules           = 500
	maxCells           = 100
	maxParams          = 100
	maxValues          = 200
	maxWindows         = 32
	maxStringBytes     = 256
	maxExpressionRunes = 4096
	maxExpressionCost  = 10_000
)

// A DefinitionError is a fault in a [Definition].
type DefinitionError struct {
	// Path leads to the fault by JSON keys and list indexes, such as rules, 2, when.
	Path []string
	Err  error
}

func (e *DefinitionError) Error() string { return e.Err.Error() }

func (e *DefinitionError) Unwrap() error { return e.Err }

// fault places err in a definition. An err that has a place keeps it: it is the fault of a value
// or window that was compiled because this expression named it.
func fault(err error, list string, index int, keys ...string) error {
	if placed, ok := errors.AsType[*DefinitionError](err); ok {
		return placed
	}

	return &DefinitionError{Path: append([]string{list, strconv.Itoa(index)}, keys...), Err: err}
}

// checkOutline checks all that needs no schema: counts, names and literals.
func checkOutline(def Definition) error {
	if len(def.Rules) > maxRules {
		return fault(fmt.Errorf("%d rules are past the limit of %d", len(def.Rules), maxRules), "rules", maxRules)
	}

	err := cmp.Or(
		checkList(def.Params, "params", "param", maxParams, func(p Param) (string, error) { return p.Name, p.check() }),
		checkList(def.Memory, "memory", "memory cell", maxCells, func(c Cell) (string, error) { return c.Name, c.check() }),
		checkList(def.Values, "values", "value", maxValues, func(v NamedValue) (string, error) { return v.Name, v.check() }),
		checkList(def.Windows, "windows", "window", maxWindows, func(w Window) (string, error) { return w.Name, w.check() }),
	)
	if err != nil {
		return err
	}

	for i, r := range def.Rules {
		if r.Name == "" || len(r.Name) > maxStringBytes {
			return fault(fmt.Errorf("rule number %d needs a name, of up to %d bytes", i+1, maxStringBytes), "rules", i, "name")
		}

		if slices.ContainsFunc(def.Rules[:i], func(other Rule) bool { return other.Name == r.Name }) {
			return fault(fmt.Errorf("rule %q: duplicate name; each rule needs its own", r.Name), "rules", i, "name")
		}
	}

	return nil
}

// checkList checks the length of a list and the names in it. check returns an item's name and its other faults.
func checkList[T any](items []T, key, noun string, limit int, check func(T) (string, error)) error {
	if len(items) > limit {
		return fault(fmt.Errorf("%d %ss are past the limit of %d", len(items), noun, limit), key, limit)
	}

	if len(items) == 0 {
		return nil
	}

	identifier := regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	seen := make(map[string]bool, len(items))

	for i, item := range items {
		name, err := check(item)

		switch {
		case !identifier.MatchString(name) || len(name) > 63:
			err = errors.New("a name is up to 63 letters, digits and _, and starts with a letter")
		case seen[name]:
			err = fmt.Errorf("duplicate name; each %s needs its own", noun)
		}

		if err != nil {
			return fault(fmt.Errorf("%s %q: %w", noun, name, err), key, i, "name")
		}

		seen[name] = true
	}

	return nil
}

func (n TypeName) check() error {
	if n != "" && n.resolve() == 0 {
		return fmt.Errorf("unknown type %q%s", n, hint.For(string(n), n.Choices()))
	}

	return nil
}

func (c Cell) kind() Type { return cmp.Or(c.Type.resolve(), c.Initial.kind) }

func (c Cell) check() error {
	if c.Initial.kind == 0 {
		return errors.New("initial is missing; it gives the cell its type, as in initial: 0")
	}

	return cmp.Or(c.Type.check(), checkLiteral("initial", c.Initial, c.kind()))
}

func checkLiteral(key string, value Value, want Type) error {
	if value.as(want).kind != want {
		return fmt.Errorf("%s is %s, but %s is needed", key, value, describeType(want))
	}

	return value.checkStorable()
}

func (v NamedValue) check() error {
	if v.Value == "" {
		return errors.New("value is missing; give the expression that the name stands for")
	}

	return nil
}

func (w Window) check() error {
	switch {
	case w.Seconds == "":
		return errors.New("seconds is missing; give the window's length, as in seconds: 300")
	case w.When != "" && w.Of == "":
		return errors.New("when says in which rounds of makes an entry, and there is no of")
	case w.Type != "" && !isNumber(w.Type.resolve()):
		return fmt.Errorf("type is %s, but a window holds numbers: int or double", w.Type)
	default:
		return nil
	}
}
