package controller

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// A generator writes random expressions of all that shortcuts cover.
type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) number() int64 {
	return pick(g, 0, 1, -1, 2, -7, 60, math.MaxInt32, math.MinInt32, 1<<32, math.MaxInt64, math.MaxInt64-1, math.MinInt64, int64(g.Uint64()))
}

func (g generator) integer(depth int) string {
	if depth == 0 {
		return pick(g, "memory.a", "memory.b", fmt.Sprintf("(%d)", g.number()))
	}

	left, right := g.integer(g.IntN(depth)), g.integer(g.IntN(depth))

	switch g.IntN(6) {
	case 0:
		return fmt.Sprintf("(%s ? %s : %s)", g.boolean(depth-1), left, right)
	case 1:
		return fmt.Sprintf("math.%s(%s, %s)", pick(g, "least", "greatest"), left, right)
	case 2:
		return fmt.Sprintf("(-(%s))", left)
	default:
		return fmt.Sprintf("(%s %s %s)", left, pick(g, "+", "-", "*", "/", "%"), right)
	}
}

func (g generator) boolean(depth int) string {
	if depth == 0 {
		return pick(g, "true", "false", "memory.flag", "(!memory.flag)", `(memory.word == "x")`, `(memory.word != "x")`)
	}

	if g.IntN(2) == 0 {
		return fmt.Sprintf("(%s %s %s)", g.boolean(depth-1), pick(g, "&&", "||", "==", "!=", "<"), g.boolean(depth-1))
	}

	return fmt.Sprintf("(%s %s %s)", g.integer(depth-1), pick(g, "<", "<=", ">", ">=", "==", "!="), g.integer(depth-1))
}

func testScope(tb testing.TB) *scope {
	tb.Helper()

	s, err := newScope(Schema{}, []Cell{{Name: "a", Initial: Int(0)}, {Name: "b", Initial: Int(0)}, {Name: "flag", Initial: Bool(false)}, {Name: "word", Initial: String("")}})
	if err != nil {
		tb.Fatal(err)
	}

	return s
}

func TestAShortcutNeverDiffersFromCEL(t *testing.T) {
	g, s := generator{rand.New(rand.NewPCG(1, 2))}, testScope(t)
	answered, refused := 0, 0

	for i := range 600 {
		source, kind := g.integer(3), IntType
		if i%2 == 0 {
			source, kind = g.boolean(3), BoolType
		}

		e, err := s.compile(Expression(source), kind)
		if err != nil || e.shortcut == nil {
			t.Fatalf("%s has no shortcut: %v", source, err)
		}

		for range 30 {
			frame := []Value{Int(g.number()), Int(g.number()), Bool(g.IntN(2) == 0), String(pick(g, "x", "y"))}
			want, err := e.interpret(frame)

			got, ok := e.shortcut(frame)
			if !ok {
				refused++

				continue
			}

			if answered++; err != nil || got != want.number {
				t.Fatalf("%s over %v: the shortcut gives %d, CEL gives %v, %v", source, frame, got, want, err)
			}
		}
	}

	if answered < 5000 || refused < 1000 {
		t.Errorf("%d answers and %d refusals: the expressions no longer try both", answered, refused)
	}
}

func BenchmarkExpression(b *testing.B) {
	e, err := testScope(b).compile("memory.a >= 0 && memory.b >= memory.a ? memory.b + 1 : 0", IntType)
	if err != nil {
		b.Fatal(err)
	}

	frame := []Value{Int(300), Int(360), Bool(false), String("")}

	for name, run := range map[string]func([]Value) (Value, error){"shortcut": e.eval, "interpreter": e.interpret} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := run(frame); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
