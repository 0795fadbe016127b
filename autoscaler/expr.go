package autoscaler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/internal/hint"
)

// A term is a part of a formula, translated from the language of expr into that of rulesets.
type term struct {
	// text is a double or a condition, and needs no parentheses around it. It is missing where expr would fail, or give nil.
	text        string
	isCondition bool
	// isNil is true while the term is nil. It is empty if that cannot be.
	isNil string
	// mayFail marks a term in which a nil can be used as a number.
	mayFail bool
	// mayBeNaN marks one that divides by what can be 0. CEL refuses to order a NaN, and expr does not.
	mayBeNaN bool
}

// triggerTerm takes a total in thousandths.
func triggerTerm(total, isNil string) term {
	return term{text: "(double(" + total + ") * 0.001)", isNil: isNil, mayFail: isNil != ""}
}

// longestTerm lets a ruleset's expression hold a formula twice.
const longestTerm = 1900

const formulaParts = "a formula may have + - * /, comparisons, and, or, not, ?:, ??, min, max, abs, ceil, floor, round and float"

// translateFormula takes the term for each trigger's name.
func translateFormula(formula string, triggers map[string]term) (term, error) {
	tree, err := parser.Parse(formula)
	if err != nil {
		return term{}, fmt.Errorf("%q cannot be parsed: %s", formula, firstLine(err))
	}

	t := &formulaTranslator{triggers: triggers}
	result := t.number(tree.Node)

	return result, t.err
}

// firstLine leaves out the drawing of the place that expr adds to an error.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")

	return line
}

// A formulaTranslator keeps its first error, and goes on with empty terms.
type formulaTranslator struct {
	triggers map[string]term
	err      error
}

func (t *formulaTranslator) fail(err error) term {
	t.err = cmp.Or(t.err, err)

	return term{}
}

func (t *formulaTranslator) refuse(what string) term {
	return t.fail(fmt.Errorf("%s is not modelled; %s", what, formulaParts))
}

func (t *formulaTranslator) number(node ast.Node) term {
	result := t.term(node)
	if result.isCondition {
		return t.fail(fmt.Errorf("%q is true or false where a number is needed", node))
	}

	return result
}

func (t *formulaTranslator) condition(node ast.Node) term {
	result := t.term(node)
	if !result.isCondition {
		return t.fail(fmt.Errorf("%q is a number where true or false is needed", node))
	}

	return result
}

// join returns the term that a format makes of its parts.
func (t *formulaTranslator) join(isCondition bool, format string, parts ...term) term {
	result, texts := term{isCondition: isCondition}, make([]any, len(parts))

	for i, part := range parts {
		texts[i] = part.text
		result.mayFail, result.mayBeNaN = result.mayFail || part.mayFail, result.mayBeNaN || part.mayBeNaN && !part.isCondition
	}

	result.text = fmt.Sprintf(format, texts...)
	if len(result.text) > longestTerm {
		return t.fail(errors.New("it is too long to be modelled; move a part of it into a trigger's query"))
	}

	return result
}

func (t *formulaTranslator) term(node ast.Node) term {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		trigger, found := t.triggers[n.Value]
		if !found {
			return t.fail(fmt.Errorf("%q is not the name of a trigger other than cpu and memory%s",
				n.Value, hint.For(n.Value, slices.Sorted(maps.Keys(t.triggers)))))
		}

		return trigger
	case *ast.IntegerNode:
		return term{text: strconv.Itoa(n.Value) + ".0"}
	case *ast.FloatNode:
		return term{text: controller.Double(n.Value).String()}
	case *ast.BoolNode:
		return term{text: strconv.FormatBool(n.Value), isCondition: true}
	case *ast.UnaryNode:
		return t.unary(n)
	case *ast.BinaryNode:
		return t.binary(n)
	case *ast.ConditionalNode:
		return t.choose(t.condition(n.Cond), t.term(n.Exp1), t.term(n.Exp2))
	case *ast.BuiltinNode:
		return t.call(n)
	default:
		return t.refuse(strconv.Quote(node.String()))
	}
}

func (t *formulaTranslator) unary(n *ast.UnaryNode) term {
	switch n.Operator {
	case "-":
		return t.join(false, "(-%s)", t.number(n.Node))
	case "+":
		return t.join(false, "%s", t.number(n.Node))
	default:
		return t.join(true, "(!%s)", t.condition(n.Node))
	}
}

func (t *formulaTranslator) binary(n *ast.BinaryNode) term {
	switch n.Operator {
	case "+", "-", "*":
		return t.join(false, "(%s "+n.Operator+" %s)", t.number(n.Left), t.number(n.Right))
	case "/":
		left, right := t.number(n.Left), t.number(n.Right)
		quotient := t.join(false, "(%s / %s)", left, right)
		divisor, _ := strconv.ParseFloat(right.text, 64)
		quotient.mayBeNaN = quotient.mayBeNaN || divisor == 0

		return quotient
	case "<", "<=", ">", ">=":
		return t.order(t.number(n.Left), n.Operator, t.number(n.Right))
	case "==":
		return t.equal(t.number(n.Left), t.number(n.Right))
	case "!=":
		return t.join(true, "(!%s)", t.equal(t.number(n.Left), t.number(n.Right)))
	case "and", "&&":
		return t.logic("(%s && %s)", "(%s ? %s : false)", n)
	case "or", "||":
		return t.logic("(%s || %s)", "(%s ? true : %s)", n)
	case "??":
		left, right := t.number(n.Left), t.number(n.Right)
		if left.isNil == "" {
			return left
		}

		result := t.join(false, "(%s ? %s : %s)", term{text: left.isNil}, right, left)
		if right.isNil != "" {
			result.isNil = t.join(true, "(%s && %s)", term{text: left.isNil}, term{text: right.isNil}).text
		}

		return result
	default:
		return t.refuse("the operator " + n.Operator)
	}
}

// logic takes the strict form if the left side may fail, since CEL would let the right side decide all the same.
func (t *formulaTranslator) logic(plain, strict string, n *ast.BinaryNode) term {
	left, right := t.condition(n.Left), t.condition(n.Right)
	if left.mayFail {
		return t.join(true, strict, left, right)
	}

	return t.join(true, plain, left, right)
}

func (t *formulaTranslator) order(left term, operator string, right term) term {
	if left.mayBeNaN || right.mayBeNaN {
		return t.join(true, "(math.isNaN(math.abs(%s) + math.abs(%s)) ? false : %[1]s "+operator+" %[2]s)", left, right)
	}

	return t.join(true, "(%s "+operator+" %s)", left, right)
}

// equal takes a nil to be equal to a nil, and to no number.
func (t *formulaTranslator) equal(left, right term) term {
	if left.isNil == "" && right.isNil == "" {
		return t.join(true, "(%s == %s)", left, right)
	}

	return t.join(true, "((%[1]s ? 0.0 : %[3]s) == (%[2]s ? 0.0 : %[4]s) ? %[1]s == %[2]s : false)",
		left.nilness(), right.nilness(), left, right)
}

func (t term) nilness() term { return term{text: cmp.Or(t.isNil, "false"), isCondition: true} }

func (t *formulaTranslator) choose(condition, then, otherwise term) term {
	if then.isCondition != otherwise.isCondition {
		return t.refuse("a choice between a number and true or false")
	}

	result := t.join(then.isCondition, "(%s ? %s : %s)", condition, then, otherwise)
	if then.isNil != "" || otherwise.isNil != "" {
		result.isNil = t.join(true, "(%s ? %s : %s)", condition, then.nilness(), otherwise.nilness()).text
	}

	return result
}

func (t *formulaTranslator) call(n *ast.BuiltinNode) term {
	switch {
	case n.Name == "min" && len(n.Arguments) > 0:
		return t.extreme("math.least", ">", n.Arguments)
	case n.Name == "max" && len(n.Arguments) > 0:
		return t.extreme("math.greatest", "<", n.Arguments)
	case n.Name == "float" && len(n.Arguments) == 1:
		return t.join(false, "%s", t.number(n.Arguments[0]))
	case slices.Contains([]string{"abs", "ceil", "floor", "round"}, n.Name) && len(n.Arguments) == 1:
		return t.join(false, "math."+n.Name+"(%s)", t.number(n.Arguments[0]))
	default:
		return t.refuse(strconv.Quote(n.String()))
	}
}

// extreme is min or max, which keeps what it has unless that loses a comparison with the next argument.
func (t *formulaTranslator) extreme(function, loses string, arguments []ast.Node) term {
	result := t.join(false, "%s", t.number(arguments[0]))

	for _, argument := range arguments[1:] {
		if next := t.number(argument); result.mayBeNaN || next.mayBeNaN {
			result = t.join(false, "(%s ? %s : %s)", t.order(result, loses, next), next, result)
		} else {
			result = t.join(false, function+"(%s, %s)", result, next)
		}
	}

	return result
}
