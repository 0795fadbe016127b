package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// addDerived adds the symbols of the values and windows. Each is compiled when an expression
// first names it, so they may be written in any order, and are computed in one that works.
func (c *compiler) addDerived() {
	for i, written := range c.def.Values {
		symbol := c.add(valuesQualifier+written.Name, 0)
		symbol.named = true
		symbol.resolve = c.guard(symbol.name, func() error { return c.compileValue(i, symbol) })
	}

	c.out.windows = make([]window, len(c.def.Windows))
	suffixes := [statistics]string{statMax: ".max", statMin: ".min", statMean: ".mean", statSum: ".sum", statCount: ".count"}

	for i, written := range c.def.Windows {
		w := &c.out.windows[i]
		w.name, w.index, w.slot = written.Name, slot(i), c.slots
		resolve := c.guard(windowsQualifier+w.name, func() error { return c.compileWindow(w, written) })

		for statistic, suffix := range suffixes {
			w.statistics[statistic] = c.add(windowsQualifier+w.name+suffix, 0)
			w.statistics[statistic].resolve = resolve
		}

		c.slots += summarySlots - statistics
	}
}

// guard makes compile refuse a name that needs itself.
func (c *compiler) guard(name string, compile func() error) func() error {
	return func() error {
		if start := slices.Index(c.resolving, name); start >= 0 {
			return fmt.Errorf("%s needs itself (%s needs %[1]s); keep the last round's result in a memory cell",
				name, strings.Join(c.resolving[start:], " needs "))
		}

		c.resolving = append(c.resolving, name)
		defer func() { c.resolving = c.resolving[:len(c.resolving)-1] }()

		return compile()
	}
}

// compileDerived compiles the values and windows that no memory update has named.
func (c *compiler) compileDerived() error {
	for _, symbol := range c.symbols[int(c.out.timeSlot)+timeSlots:] {
		if symbol.kind == 0 {
			if err := symbol.resolve(); err != nil {
				return err
			}
		}
	}

	return nil
}

func (c *compiler) compileValue(i int, target *symbol) error {
	written := c.def.Values[i]
	owner := fmt.Sprintf("value %q", written.Name)

	when, err := c.optional(written.When, BoolType)
	if err != nil {
		return fault(fmt.Errorf("%s: when: %w", owner, err), "values", i, "when")
	}

	var kind Type
	if slices.Contains(c.retyped, target.name) {
		kind = DoubleType
	}

	value, err := c.compile(written.Value, kind)
	if err != nil {
		return fault(fmt.Errorf("%s: %w", owner, err), "values", i, "value")
	}

	own(owner, when, value)
	c.steps = append(c.steps, step{target: target, when: when, value: value})
	target.kind = value.kind

	return c.declare(target)
}

func (c *compiler) compileWindow(w *window, written Window) (err error) {
	owner := fmt.Sprintf("window %q", w.name)
	faultIn := func(key string, err error) error {
		return fault(fmt.Errorf("%s: %s: %w", owner, key, err), "windows", int(w.index), key)
	}

	if w.seconds, err = c.compileNumber(written.Seconds, 0); err != nil {
		if _, notDuration := time.ParseDuration(string(written.Seconds)); notDuration == nil {
			err = fmt.Errorf("%s has a unit; write a number of seconds, such as 300", written.Seconds)
		}

		return faultIn("seconds", err)
	}

	for _, symbol := range w.seconds.names {
		if !c.out.isParam(symbol) {
			return faultIn("seconds", fmt.Errorf("the length can depend only on params, and %s is not one", symbol.name))
		}
	}

	if w.when, err = c.optional(written.When, BoolType); err != nil {
		return faultIn("when", err)
	}

	w.kind = written.Type.resolve()

	if w.of, err = c.compileNumber(written.Of, w.kind); err != nil {
		return faultIn("of", err)
	} else if w.of != nil {
		w.kind, w.writers = w.of.kind, 1
	}

	if w.seed, err = c.compileNumber(written.Seed, w.kind); err != nil {
		return faultIn("seed", err)
	} else if w.seed != nil {
		w.kind = w.seed.kind
	}

	w.kind = cmp.Or(w.kind, IntType)
	own(owner, w.when, w.of, w.seed)
	c.steps = append(c.steps, step{window: w})

	kinds := [statistics]Type{statMax: w.kind, statMin: w.kind, statMean: DoubleType, statSum: w.kind, statCount: IntType}
	for statistic, kind := range kinds {
		w.statistics[statistic].kind = kind
	}

	return c.declare(w.statistics[:]...)
}

// compileNumber is optional for an integer or a double.
func (c *compiler) compileNumber(source Expression, want Type) (*expression, error) {
	e, err := c.optional(source, want)
	if e != nil && !isNumber(e.kind) {
		return nil, fmt.Errorf("%q is of type %s, but a number is needed here", source, e.kind)
	}

	return e, err
}

func (c *compiler) compileRecord(name string, source Expression) (assignment, error) {
	index, err := find("window", name, c.def.Windows, func(w Window) string { return w.Name })
	if err != nil {
		return assignment{}, fmt.Errorf("record: %w", err)
	}

	w := &c.out.windows[index]
	w.writers++

	value, err := c.compile(source, w.kind)
	if err != nil {
		return assignment{}, fmt.Errorf("record %s: %w", name, err)
	}

	return assignment{target: w.index, value: value}, nil
}
