package controller

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/watchbill/watchbill/internal/hint"
)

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

	if err := s.resolveDerived(parsed.NativeRep()); err != nil {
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

		if s.byName[unknown+".max"] != nil || s.byName[strings.TrimSuffix(unknown, path.Ext(unknown))+".max"] != nil {
			return nil, fmt.Errorf("unknown field %s; a window has max, min, mean, sum and count", unknown)
		}

		return nil, fmt.Errorf("unknown field %s%s", unknown, hint.For(unknown, s.names))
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

	err := fmt.Errorf("%q, column %d: %s", source, issue.Location.Column()+1, message)
	if strings.Contains(message, "no matching overload") && strings.Contains(message, "int") {
		return &mismatch{error: err, source: source}
	}

	return err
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
			return fmt.Errorf("%s is never %q%s", field.Name, text, hint.For(string(text), field.OneOf))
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
		return 0, nil, fmt.Errorf("unknown action %s%s", call.FunctionName(), hint.For(call.FunctionName(), names))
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
