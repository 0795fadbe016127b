package controller

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
)

// A scope checks the expressions of one ruleset, and gives a slot to each name that they use.
type scope struct {
	env    *cel.Env
	schema Schema
	names  []string // all that expressions may use
	slots  map[string]int
}

func newScope(schema Schema, memory []Cell) (*scope, error) {
	s := &scope{schema: schema, slots: make(map[string]int)}
	options := []cel.EnvOption{
		ext.Math(),
		cel.CrossTypeNumericComparisons(true),
		cel.EnableMacroCallTracking(), // an action's arguments are unparsed, macros and all
		cel.ParserExpressionSizeLimit(maxExpressionRunes),
		cel.ASTValidators(cel.ValidateRegexLiterals()),
	}

	declare := func(name string, t Type) {
		s.names = append(s.names, name)
		options = append(options, cel.Variable(name, celType(t)))
	}

	for _, field := range schema.Fields {
		declare(field.Name, field.Type)
	}

	for i, cell := range memory {
		declare(memoryQualifier+cell.Name, cell.Initial.Type())
		s.slots[memoryQualifier+cell.Name] = i
	}

	var err error
	if s.env, err = cel.NewEnv(options...); err != nil {
		return nil, fmt.Errorf("declare the schema: %w", err)
	}

	return s, nil
}

func celType(t Type) *cel.Type {
	return [...]*cel.Type{cel.NullType, cel.BoolType, cel.IntType, cel.DoubleType, cel.StringType}[t]
}

// compile checks source, which must have the type want.
func (s *scope) compile(source Expression, want Type) (*expression, error) {
	checked, err := s.check(source)
	if err != nil {
		return nil, err
	}

	if got := checked.OutputType(); !got.IsExactType(celType(want)) {
		return nil, fmt.Errorf("%q is of type %s, but %s is needed here", source, got, describeType(want))
	}

	// The cost is bounded here, once, since metering it at run time would slow every round.
	estimate, err := s.env.EstimateCost(checked, sizeBounds{})
	if err != nil {
		return nil, fmt.Errorf("estimate the cost: %w", err)
	}

	if estimate.Max > maxExpressionCost {
		return nil, fmt.Errorf("the expression may cost %d CEL operations, past the limit of %d; simplify it", estimate.Max, maxExpressionCost)
	}

	program, err := s.env.Program(checked)
	if err != nil {
		return nil, fmt.Errorf("plan %q: %w", source, err)
	}

	tree := checked.NativeRep()
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.AllMatcher()) {
		if err := s.checkComparison(node); err != nil {
			return nil, err
		}

		s.assignSlot(node)
	}

	return &expression{kind: want, program: program, slots: s.slots, shortcut: shortcuts{tree, s.slots}.build(tree.Expr())}, nil
}

func describeType(t Type) string {
	return [...]string{"", "a boolean (bool)", "an integer (int)", "a double", "a string"}[t]
}

func (s *scope) assignSlot(node ast.Expr) {
	if node.Kind() != ast.IdentKind {
		return
	}

	// The checker keeps a leading dot on a name that a macro's variable would shadow.
	name := strings.TrimPrefix(node.AsIdent(), ".")
	if _, assigned := s.slots[name]; !assigned && slices.Contains(s.names, name) {
		s.slots[name] = len(s.slots)
	}
}

func (s *scope) parse(source Expression) (*cel.Ast, error) {
	parsed, issues := s.env.Parse(string(source))
	if issues.Err() != nil {
		return nil, firstIssue(source, issues)
	}

	return parsed, nil
}

func (s *scope) check(source Expression) (*cel.Ast, error) {
	parsed, err := s.parse(source)
	if err != nil {
		return nil, err
	}

	// Checking rewrites the tree, so the unknown names are looked for first.
	unknown := s.unknownName(parsed.NativeRep())

	checked, issues := s.env.Check(parsed)
	if issues.Err() == nil {
		return checked, nil
	}

	if unknown != "" && strings.Contains(issues.Errors()[0].Message, "undeclared reference") {
		if slices.ContainsFunc(s.schema.Fields, func(f Field) bool { return slices.Contains(f.OneOf, unknown) }) {
			return nil, fmt.Errorf("unknown field %s; to mean the word, write %[1]q", unknown)
		}

		return nil, fmt.Errorf("unknown field %s%s", unknown, Hint(unknown, s.names))
	}

	return nil, firstIssue(source, issues)
}

func firstIssue(source Expression, issues *cel.Issues) error {
	issue := issues.Errors()[0]
	if issue.Location.Column() < 0 {
		return errors.New(issue.Message)
	}

	message := strings.Replace(issue.Message, " (in container '')", "", 1)
	if strings.Contains(message, "(int, double)") || strings.Contains(message, "(double, int)") {
		message += "; convert one side with double() or int()"
	}

	return fmt.Errorf("%q, column %d: %s", source, issue.Location.Column()+1, message)
}

// unknownName returns the first name in the tree that nothing declares, or "".
func (s *scope) unknownName(tree *ast.AST) string {
	root := ast.NavigateAST(tree)
	declared := append([]string{"math"}, s.names...)

	for _, loop := range ast.MatchDescendants(root, ast.KindMatcher(ast.ComprehensionKind)) {
		declared = append(declared, loop.AsComprehension().IterVar(), loop.AsComprehension().AccuVar())
	}

	for _, node := range ast.MatchDescendants(root, ast.KindMatcher(ast.IdentKind)) {
		name := node.AsIdent()

		for !slices.Contains(declared, name) {
			parent, found := node.Parent()
			if !found || parent.Kind() != ast.SelectKind {
				return name
			}

			name, node = name+"."+parent.AsSelect().FieldName(), parent
		}
	}

	return ""
}

// checkComparison refuses to compare a field with a string that it never holds,
// since such a rule would compile and then never fire.
func (s *scope) checkComparison(node ast.Expr) error {
	if node.Kind() != ast.CallKind {
		return nil
	}

	call := node.AsCall()
	if !slices.Contains([]string{operators.Equals, operators.NotEquals, operators.In}, call.FunctionName()) {
		return nil
	}

	name, other := call.Args()[0], call.Args()[1]
	if name.Kind() != ast.IdentKind {
		name, other = other, name
	}

	index := slices.IndexFunc(s.schema.Fields, func(f Field) bool { return f.Name == name.AsIdent() })
	if index < 0 || s.schema.Fields[index].OneOf == nil {
		return nil
	}

	field, literals := s.schema.Fields[index], []ast.Expr{other}
	if other.Kind() == ast.ListKind {
		literals = other.AsList().Elements()
	}

	for _, literal := range literals {
		if text, ok := literal.AsLiteral().(types.String); ok && !slices.Contains(field.OneOf, string(text)) {
			return fmt.Errorf("%s is never %q%s", field.Name, text, Hint(string(text), field.OneOf))
		}
	}

	return nil
}

// compileCall checks that source is exactly one call of an action.
func (s *scope) compileCall(source Expression) (action int, args []*expression, err error) {
	parsed, err := s.parse(source)
	if err != nil {
		return 0, nil, err
	}

	names := make([]string, len(s.schema.Actions))
	for i, action := range s.schema.Actions {
		names[i] = action.Name
	}

	tree := parsed.NativeRep()
	call := tree.Expr().AsCall()
	_, isOperator := operators.FindReverse(call.FunctionName())

	if tree.Expr().Kind() != ast.CallKind || call.IsMemberFunction() || isOperator || call.FunctionName() == operators.Conditional {
		return 0, nil, fmt.Errorf("do is %q, but must be exactly one call of an action: %s()", source, strings.Join(names, "(), "))
	}

	action = slices.Index(names, call.FunctionName())
	if action < 0 {
		return 0, nil, fmt.Errorf("unknown action %s%s", call.FunctionName(), Hint(call.FunctionName(), names))
	}

	want := s.schema.Actions[action].Args
	if len(call.Args()) != len(want) {
		return 0, nil, fmt.Errorf("%s takes %d argument(s), but %q gives %d", names[action], len(want), source, len(call.Args()))
	}

	for i, node := range call.Args() {
		text, err := cel.ExprToString(node, tree.SourceInfo())
		if err != nil {
			return 0, nil, fmt.Errorf("argument of %s: %w", names[action], err)
		}

		arg, err := s.compile(Expression(text), want[i])
		if err != nil {
			return 0, nil, fmt.Errorf("argument of %s: %w", names[action], err)
		}

		args = append(args, arg)
	}

	return action, args, nil
}

// sizeBounds tells CEL's cost estimate that no string is longer than memory may hold.
type sizeBounds struct{}

func (sizeBounds) EstimateSize(node cost.AstNode) *cost.SizeEstimate {
	if node.Type().Kind() != types.StringKind {
		return nil
	}

	return &cost.SizeEstimate{Max: maxStringBytes}
}

func (sizeBounds) EstimateCallCost(string, string, *cost.AstNode, []cost.AstNode) *cost.CallEstimate {
	return nil
}
