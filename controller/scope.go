package controller

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/parser"
)

const (
	memoryQualifier  = "memory."
	paramsQualifier  = "params."
	valuesQualifier  = "values."
	windowsQualifier = "windows."

	// hasFunction is what has(NAME) becomes. Source text cannot spell it.
	hasFunction = "@has"
)

// A slot is an index into a frame. A field's slot is its index in the schema.
type slot = uint32

// A symbol is a name that expressions may use, and the slot that holds its value.
type symbol struct {
	name  string
	slot  slot
	kind  Type
	oneOf []string
	// named is whether some expression uses the symbol.
	named bool
	// resolve compiles the value or window behind the symbol, which gives it its kind.
	resolve func() error
}

// A scope checks the expressions of one ruleset.
type scope struct {
	env     *cel.Env
	schema  Schema
	names   []string // all that expressions may use
	symbols []*symbol
	byName  map[string]*symbol
	// slots is the number of slots that are taken.
	slots slot
	// trees holds each expression as checked, for the generator. A ruleset does not keep them.
	trees map[*expression]*ast.AST
}

// add gives a name the next slot. If the schema has that name already, the field keeps it.
func (s *scope) add(name string, kind Type) *symbol {
	added := &symbol{name: name, slot: s.slots, kind: kind}
	s.symbols = append(s.symbols, added)
	s.slots++

	if s.byName[name] == nil {
		s.byName[name] = added
		s.names = append(s.names, name)
	}

	return added
}

// open declares the symbols whose kinds are known. The others follow through declare.
func (s *scope) open() (err error) {
	isPresent := func(value ref.Val) ref.Val { return types.Bool(!types.IsError(value)) }

	s.env, err = cel.NewEnv(append(s.variables(s.symbols),
		ext.Math(),
		cel.CrossTypeNumericComparisons(true),
		cel.EnableMacroCallTracking(), // an action's arguments are unparsed, macros and all
		cel.ParserExpressionSizeLimit(maxExpressionRunes),
		cel.ASTValidators(cel.ValidateRegexLiterals()),
		cel.Macros(cel.GlobalMacro("has", 1, s.expandHas)),
		cel.Function(hasFunction,
			cel.Overload("has_name", []*cel.Type{cel.DynType}, cel.BoolType, cel.OverloadIsNonStrict(), cel.UnaryBinding(isPresent))),
	)...)
	if err != nil {
		return fmt.Errorf("declare the schema: %w", err)
	}

	return nil
}

func (s *scope) declare(symbols ...*symbol) (err error) {
	if s.env, err = s.env.Extend(s.variables(symbols)...); err != nil {
		return fmt.Errorf("declare %s: %w", symbols[0].name, err)
	}

	return nil
}

func (s *scope) variables(symbols []*symbol) (options []cel.EnvOption) {
	for _, symbol := range symbols {
		if symbol.kind != 0 && s.byName[symbol.name] == symbol {
			options = append(options, cel.Variable(symbol.name, celType(symbol.kind)))
		}
	}

	return options
}

// expandHas lets has() ask about a symbol, and leaves it as CEL has it for the keys of a map.
func (s *scope) expandHas(factory cel.MacroExprFactory, target ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
	if s.lookUp(args[0]) == nil {
		return parser.MakeHas(factory, target, args)
	}

	return factory.NewCall(hasFunction, args[0]), nil
}

// lookUp returns the symbol that node spells, or nil.
func (s *scope) lookUp(node ast.Expr) *symbol {
	name := ""
	for ; node.Kind() == ast.SelectKind; node = node.AsSelect().Operand() {
		name = "." + node.AsSelect().FieldName() + name
	}

	// The checker keeps a leading dot on a name that a macro's variable would shadow.
	return s.byName[strings.TrimPrefix(node.AsIdent(), ".")+name]
}

// resolveDerived compiles the values and windows that a parsed tree names.
func (s *scope) resolveDerived(tree *ast.AST) error {
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.SelectKind)) {
		if symbol := s.lookUp(node); symbol != nil && symbol.kind == 0 {
			if err := symbol.resolve(); err != nil {
				return err
			}
		}
	}

	return nil
}

func celType(t Type) *cel.Type {
	return [...]*cel.Type{cel.NullType, cel.BoolType, cel.IntType, cel.DoubleType, cel.StringType}[t]
}

// typeOf returns the zero Type for one that no [Value] can have.
func typeOf(t *cel.Type) Type {
	return Type(slices.Index([]types.Kind{types.BoolKind, types.IntKind, types.DoubleKind, types.StringKind}, t.Kind()) + 1)
}

// compile checks source, which must have the type want, or any type of a [Value] if want is zero.
func (s *scope) compile(source Expression, want Type) (*expression, error) {
	// kubectl rewrites a bare 0.0 as 0.
	if _, err := strconv.ParseInt(string(source), 10, 64); err == nil && want == DoubleType {
		source += ".0"
	}

	checked, err := s.check(source)
	if err != nil {
		return nil, err
	}

	e := &expression{kind: typeOf(checked.OutputType())}
	if e.kind == 0 || want != 0 && e.kind != want {
		err := fmt.Errorf("%q is of type %s, but %s is needed here", source, checked.OutputType(), describeType(want))
		if isNumber(want) && isNumber(e.kind) {
			err = &mismatch{error: err, source: source}
		}

		return nil, err
	}

	// The cost is bounded here, once, since metering it at run time would slow every round.
	estimate, err := s.env.EstimateCost(checked, sizeBounds{})
	if err != nil {
		return nil, fmt.Errorf("estimate the cost: %w", err)
	}

	if estimate.Max > maxExpressionCost {
		return nil, fmt.Errorf("the expression may cost %d CEL operations, past the limit of %d; simplify it", estimate.Max, maxExpressionCost)
	}

	e.cost = int64(estimate.Max)

	if e.program, err = s.env.Program(checked); err != nil {
		return nil, fmt.Errorf("plan %q: %w", source, err)
	}

	tree := checked.NativeRep()
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.AllMatcher()) {
		if err := s.checkComparison(node); err != nil {
			return nil, err
		}

		if symbol := s.lookUp(node); symbol != nil && node.Kind() == ast.IdentKind {
			symbol.named = true
			e.names = append(e.names, symbol)
		}
	}

	s.trees[e] = tree

	return e, nil
}

// optional is compile for an expression that may be left out, which gives nil.
func (s *scope) optional(source Expression, want Type) (*expression, error) {
	if source == "" {
		return nil, nil
	}

	return s.compile(source, want)
}

func isNumber(t Type) bool { return t == IntType || t == DoubleType }

func describeType(t Type) string {
	return [...]string{"a bool, int, double or string", "a boolean (bool)", "an integer (int)", "a double", "a string"}[t]
}

// A mismatch is a type error that may come from a literal written as the other type of number.
type mismatch struct {
	error

	source Expression
	// cell is the memory cell that source is assigned to, if any.
	cell string
}

// assignedTo notes the cell in err, if it is a mismatch in the expression assigned to that cell.
func assignedTo(cell string, source Expression, err error) error {
	if m, ok := errors.AsType[*mismatch](err); ok && m.source == source {
		m.cell = memoryQualifier + cell
	}

	return err
}
