package autoscaler

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

// A Formula is scalingModifiers. It makes one metric of all the triggers but those on CPU and memory.
type Formula struct {
	// Text is in the language of expr. If it is empty, the metric is the only trigger's value.
	Text               string
	TargetType         TargetType
	Target, Activation float64
}

// readFormula takes the names that the formula may use.
func (a *Autoscaler) readFormula(modifiers field, names []string) {
	if !slices.ContainsFunc(modifiers.entries(), func(e yamlfile.Entry) bool { return modifiers.get(e.Key.Value).text() != "" }) {
		return
	}

	text := modifiers.get("formula")
	a.KEDA.Formula = &Formula{
		Text: strings.TrimSpace(text.text()), TargetType: choice(modifiers.get("metricType"), AverageValue, Value),
		Target: modifiers.get("target").required().number(1), Activation: modifiers.get("activationTarget").number(0),
	}

	if _, err := a.KEDA.Formula.try(names); err != nil {
		text.failf("%v", err)
	}

	for i := range a.Metrics {
		if m := &a.Metrics[i]; !m.PerPod() {
			m.TargetType = a.KEDA.Formula.TargetType
		}
	}
}

// try translates the formula for triggers with these names, at its longest.
func (f *Formula) try(names []string) (term, error) {
	if f.Text == "" {
		return term{}, nil
	}

	operands := make(map[string]term)

	for _, name := range names {
		longest := "values." + name + atPoll + "FallsBack" // of the names that the ruleset has for a trigger
		operands[name] = triggerTerm(longest, longest)
	}

	result, err := translateFormula(f.Text, operands)
	if err != nil {
		return result, err
	}

	if _, _, err := f.compile(names); err != nil {
		return result, fmt.Errorf("%q is wrong: %s", f.Text, firstLine(err))
	}

	return result, nil
}

// compile returns the formula as expr runs it, and its inputs, which are all 0.
func (f *Formula) compile(names []string) (*vm.Program, map[string]float64, error) {
	inputs := make(map[string]float64)
	for _, name := range names {
		inputs[name] = 0
	}

	program, err := expr.Compile(f.Text, expr.Env(inputs), expr.AsFloat64())

	return program, inputs, err
}

// operandNames returns the names of the triggers that a formula stands for.
func (a *Autoscaler) operandNames() (names []string) {
	for _, m := range a.Metrics {
		if !m.PerPod() && !a.OnlyCron() {
			names = append(names, m.Name)
		}
	}

	for _, c := range a.KEDA.Crons {
		names = append(names, c.metric().Name)
	}

	return names
}

func (a *Autoscaler) validateFormula() error {
	keda := a.KEDA

	if keda.Formula == nil {
		if keda.Fallback != nil && keda.Fallback.Behavior == fallbackFormula {
			return fmt.Errorf("the fallback behavior %s needs a formula in advanced.scalingModifiers", fallbackFormula)
		}

		return nil
	}

	names := a.operandNames()
	_, err := keda.Formula.try(names)

	switch target := keda.Formula.Target; {
	case !(target >= 0.001 && target <= maxTarget):
		return fmt.Errorf("the target of scalingModifiers is %v; it must be from 0.001 to %g", target, maxTarget)
	case len(names) == 0:
		return errors.New("scalingModifiers needs a trigger other than cpu and memory")
	case len(names) > 1 && keda.Formula.Text == "":
		return errors.New("scalingModifiers without a formula is modelled only for one trigger; give it a formula")
	case a.usesCache() && keda.Fallback != nil:
		return errors.New("useCachedMetrics beside both scalingModifiers and a fallback is not modelled")
	default:
		return err
	}
}

// ignoresFallback reports whether KEDA never falls back although it is told to, as beside a formula's target that is a fraction.
func (k *KEDA) ignoresFallback() bool {
	return k.Fallback != nil && k.Formula != nil && k.Formula.Target != math.Trunc(k.Formula.Target)
}

func (f *Formula) metric() Metric {
	return Metric{Kind: External, Name: "formula", TargetType: f.TargetType, Target: f.Target}
}

// FormulaValues returns the formula's value at each step of its metrics' values, while no cron trigger is active.
// It is 0 where the HPA would take it for that.
func (a *Autoscaler) FormulaValues(metrics [][]float64) []float64 {
	if a.KEDA.Formula.Text == "" {
		return slices.Clone(metrics[max(0, slices.IndexFunc(a.Metrics, func(m Metric) bool { return !m.PerPod() }))])
	}

	// Validate has accepted the formula, so it is arithmetic that cannot fail.
	program, inputs, _ := a.KEDA.Formula.compile(a.operandNames())
	values := make([]float64, len(metrics[0]))

	var machine vm.VM

	for step := range values {
		for i, m := range a.Metrics {
			if !m.PerPod() {
				inputs[m.Name] = metrics[i][step]
			}
		}

		result, _ := machine.Run(program, inputs)
		if value, _ := result.(float64); value > 0 && !math.IsInf(value, 0) {
			values[step] = min(value, maxTarget)
		}
	}

	return values
}

// writeFormula returns the one trigger that the formula makes of them all.
func (w *writer) writeFormula(name string, triggers []trigger) trigger {
	formula := w.a.KEDA.Formula
	r := reading{Metric: new(formula.metric()), name: name}
	w.writeTarget(&r, Input{Scale: 1000})

	var polled, synced []reading
	for _, t := range triggers {
		polled, synced = append(polled, t.polled), append(synced, t.synced)
	}

	composite := trigger{synced: w.writeComposite(r, synced)}
	composite.polled = composite.synced

	if !slices.Equal(polled, synced) {
		r.name += atPoll
		composite.polled = w.writeComposite(r, polled)
	}

	activation := w.param(name+"Activation", "The formula is active above this value.", controller.Double(formula.Activation))
	composite.active = "!values.triggerFails && " + above(composite.polled.total, activation)

	return composite
}

// writeComposite gives r the formula's value of what the triggers answer.
func (w *writer) writeComposite(r reading, answers []reading) reading {
	keda := w.a.KEDA
	usesNil := keda.Fallback != nil && keda.Fallback.Behavior == fallbackFormula

	var answered, fallsBack []string

	operands := make(map[string]term)

	for _, answer := range answers {
		isNil := ""
		if usesNil {
			isNil = answer.fallsBack
		}

		operands[answer.Name] = triggerTerm(answer.total, isNil)
		answered = append(answered, answer.answers())

		if answer.fallsBack != "" {
			fallsBack = append(fallsBack, answer.fallsBack)
		}
	}

	result := operands[answers[0].Name]
	if keda.Formula.Text != "" {
		result, _ = translateFormula(keda.Formula.Text, operands)
	}

	comment := fmt.Sprintf("The formula: %s. It fails if any trigger does. "+
		"A result that is negative, or no number after a division by zero, acts as 0.", cmp.Or(keda.Formula.Text, answers[0].Name))
	r.total = w.value(r.name+"Result", comment, strings.Join(answered, " &&\n"),
		"math.isFinite(%s)\n? int(math.least(math.greatest(%[1]s, 0.0), %.1f) * 1000.0) : 0", result.text, float64(maxTarget))

	switch {
	case len(fallsBack) == 0:
	case !usesNil:
		r.fallsBack = w.value(r.name+"FallsBack", "", "", "%s", strings.Join(fallsBack, " || "))
		w.writeMadeUpValue(&r)
	case result.isNil != "" && strings.Contains(keda.Formula.Text, "??"):
		r.fallsBack = w.value(r.name+"FallsBack", "", "", "%s && %s", strings.Join(answered, " && "), result.isNil)
		w.writeMadeUpValue(&r)
	}

	return r
}
