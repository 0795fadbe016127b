package autoscaler_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/expr-lang/expr"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomNumber(random *rand.Rand, depth int) string {
	if depth == 0 {
		return pick(random, "a", "b", "a", "b", "(a ?? b)", "0", "3", "2.5", "1e-7")
	}

	x, y := randomNumber(random, depth-1), randomNumber(random, random.IntN(depth))

	switch random.IntN(5) {
	case 0:
		return fmt.Sprintf("%s(%s, %s)", pick(random, "min", "max"), x, y)
	case 1:
		return fmt.Sprintf("%s(%s)", pick(random, "-", "abs", "ceil", "floor", "round", "float"), x)
	case 2:
		return fmt.Sprintf("(%s ? %s : %s)", randomCondition(random, depth-1), x, y)
	default:
		return fmt.Sprintf("(%s %s %s)", x, pick(random, "+", "-", "*", "/", "/"), y)
	}
}

func randomCondition(random *rand.Rand, depth int) string {
	comparison := fmt.Sprintf("%s %s %s", randomNumber(random, depth), pick(random, "<", "<=", ">", ">=", "==", "!="), randomNumber(random, 0))

	return pick(random, comparison, "not ("+comparison+")", comparison+" or b > 2", comparison+" && b > 2")
}

// evaluated returns, in thousandths, what expr itself makes of a formula, or -1 if it gives no number.
func evaluated(formula string, a, b float64) int64 {
	triggers := map[string]any{"a": a, "b": b}
	if a == gap {
		triggers["a"] = nil
	}

	result, err := expr.Eval("float("+formula+")", triggers)

	switch value, _ := result.(float64); {
	case err != nil:
		return -1
	case value > 0 && !math.IsInf(value, 0):
		return int64(min(value, 1e12) * 1000)
	default:
		return 0
	}
}

func TestAFormulaGivesWhatExprDoes(t *testing.T) {
	random, as, bs := rand.New(rand.NewPCG(1, 2)), []float64{0, 0, 3, 3, 40.5, 1, gap, gap}, []float64{0, 3, 0, 3, 2, 7, 0, 5}

	for range 80 {
		formula := randomNumber(random, 1+random.IntN(2))
		manifest := scaledObject(named("ab", nullFails), nilAfterOneFailure, modifiers(formula, "target: '1'"), "minReplicaCount: 1")
		ruleset := compile(t, manifest, autoscaler.Options{})

		doc := replay{replicas: 1, values: as}.document()
		doc.Spec.Simulation.Signals = []spec.Trace{*replay{values: bs}.document().Spec.Simulation.Load.Trace}

		var outcome pipeline.Outcome

		p, index := pipeline.New(doc, ruleset), slices.Index(ruleset.Derived(), "values.formulaResult")
		judged := parse(t, manifest).FormulaValues([][]float64{as, bs})

		for i, a := range as {
			must(t, p.Step(&outcome))

			got, want := int64(-1), evaluated(formula, a, bs[i])
			if result := outcome.Derived(index); result.Type() != 0 {
				got = result.Int()
			}

			if got != want || a != gap && int64(judged[i]*1000) != want {
				t.Errorf("%s with a = %v and b = %v: the ruleset has %d and the demand is %v; expr has %d", formula, a, bs[i], got, judged[i], want)
			}
		}
	}
}
