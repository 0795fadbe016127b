package controller

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

// An author writes random rulesets of all that the instructions cover.
type author struct {
	*rand.Rand

	// names holds, by type, what the next expression may use.
	names map[Type][]string
	// tame keeps numbers small, so that a ruleset lasts for some rounds before it overflows.
	tame bool
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (a *author) literal(kind Type) Value {
	switch {
	case kind == BoolType:
		return Bool(a.IntN(2) == 0)
	case kind == StringType:
		return String(pick(a.Rand, "idle", "busy", "", "é", "idler"))
	case kind == IntType && (a.tame || a.IntN(2) == 0):
		return Int(pick[int64](a.Rand, 1, -1, 2, 3, -7, 60, 64))
	case kind == IntType:
		return Int(pick(a.Rand, 0, math.MinInt32, 1<<32, 1<<53+1, 3037000500, math.MaxInt64, math.MaxInt64-1, math.MinInt64, a.Int64()))
	case a.tame || a.IntN(2) == 0:
		return Double(pick(a.Rand, 1, -1, 0.1, 0.5, -2.5, 3, 60))
	default:
		return Double(pick(a.Rand, 0, math.Copysign(0, -1), 1<<53, 1<<63, -1<<63, math.MaxFloat64, -math.MaxFloat64, 5e-324))
	}
}

// expression returns CEL of one type. In a pattern, #B, #I, #D and #S stand for operands of the four types.
func (a *author) expression(kind Type, depth int) Expression {
	if depth == 0 || a.IntN(8) == 0 {
		if a.IntN(4) == 0 {
			return Expression("(" + a.literal(kind).String() + ")")
		}

		return Expression(pick(a.Rand, a.names[kind]...))
	}

	pattern := pick(a.Rand, a.patterns(kind)...)
	text := "("

	for i := 0; i < len(pattern); i++ {
		if pattern[i] != '#' {
			text += pattern[i : i+1]

			continue
		}

		i++
		text += string(a.expression(map[byte]Type{'B': BoolType, 'I': IntType, 'D': DoubleType, 'S': StringType}[pattern[i]], depth-1))
	}

	return Expression(text + ")")
}

func (a *author) patterns(kind Type) []string {
	order, arithmetic := pick(a.Rand, "<", "<=", ">", ">="), pick(a.Rand, "+", "-", "*", "/")
	compare, extreme := pick(a.Rand, order, order, "==", "!="), pick(a.Rand, "math.least", "math.greatest")
	has := "has(" + pick(a.Rand, a.names[pick(a.Rand, IntType, DoubleType, StringType)]...) + ")"

	switch kind {
	case BoolType:
		return []string{
			"#B && #B", "#B || #B", "#B && #B", "#B || #B", "!#B", "#B ? #B : #B", has, has + " && #B", "!" + has + " || #B",
			"#I " + compare + " #I", "#D " + compare + " #D", "#S " + order + " #S",
			"(#B ? #S : #S) " + compare + " box.note", "box.mode " + compare + " memory.of_string",
			"#B " + compare + " #B", "#I " + order + " #D", "#D " + order + " #I",
			`box.mode == "busy"`, `box.mode in ["idle", "busy"]`, "box.a in [1, 60]",
			"#S." + pick(a.Rand, "contains", "startsWith", "endsWith") + "(#S)",
			"math." + pick(a.Rand, "isInf", "isNaN", "isFinite") + "(#D)",
		}
	case IntType:
		return []string{
			"#I " + arithmetic + " #I", "#I " + arithmetic + " #I", "#I % #I", "-#I", "#B ? #I : #I", has + " ? #I : #I",
			"int(#D)", "size(#S)",
			extreme + "(#I, #I)", extreme + "(#I, #I, #I)", "math." + pick(a.Rand, "abs", "sign", "bitNot") + "(#I)",
			"math.bit" + pick(a.Rand, "And", "Or", "Xor", "ShiftLeft", "ShiftRight") + "(#I, #I)",
		}
	case DoubleType:
		return []string{
			"#D " + arithmetic + " #D", "#D " + arithmetic + " #D", "-#D", "#B ? #D : #D", "double(#I)", "math.sqrt(#I)",
			extreme + "(#D, #D)", extreme + "(#D, #D, #D)",
			"math." + pick(a.Rand, "abs", "sign", "ceil", "floor", "round", "trunc", "sqrt") + "(#D)",
		}
	default:
		return []string{"#B ? #S : #S"}
	}
}

func (a *author) definition() (def Definition) {
	a.names = map[Type][]string{IntType: {"time.now"}}
	kinds := []Type{BoolType, IntType, DoubleType, StringType}

	for _, field := range randomBoxSchema().Fields {
		a.names[field.Type] = append(a.names[field.Type], field.Name, field.Name)
	}

	for _, kind := range kinds {
		name := "of_" + kind.String()
		def.Params = append(def.Params, Param{Name: name, Default: a.literal(kind)})
		def.Memory = append(def.Memory, Cell{Name: name, Initial: a.literal(kind)})
		a.names[kind] = append(a.names[kind], "params."+name, "memory."+name)
	}

	sometimes := func(kind Type) Expression { return pick(a.Rand, "", a.expression(kind, 2)) }

	for i := range 2 {
		kind, name := pick(a.Rand, kinds...), fmt.Sprint("v", i)
		def.Values = append(def.Values, NamedValue{Name: name, When: sometimes(BoolType), Value: a.expression(kind, 2)})
		a.names[kind] = append(a.names[kind], "values."+name, "values."+name)
	}

	def.Windows = []Window{
		{Name: "w", Seconds: "150", Of: a.expression(DoubleType, 1), When: sometimes(BoolType), Seed: sometimes(DoubleType)},
	}
	a.names[DoubleType] = append(a.names[DoubleType], "windows.w."+pick(a.Rand, "max", "min", "mean", "sum"))

	cell := &def.Memory[a.IntN(len(kinds))]
	cell.Update = a.expression(cell.Initial.kind, 3)

	for i := range 2 {
		first, second := pick(a.Rand, kinds...), pick(a.Rand, kinds...)
		rule := Rule{Name: fmt.Sprint("r", i), When: a.expression(BoolType, 3)}
		rule.Set = map[string]Expression{"of_" + first.String(): a.expression(first, 2)}
		rule.Set["of_"+second.String()] = a.expression(second, 2)

		rule.Hold = a.IntN(4) == 0
		if !rule.Hold {
			rule.Do, rule.Record = "put("+a.expression(IntType, 2)+")", map[string]Expression{"w": a.expression(DoubleType, 1)}
		}

		def.Rules = append(def.Rules, rule)
	}

	return def
}

func randomBoxSchema() Schema {
	return Schema{
		Fields: []Field{
			{Name: "box.a", Type: IntType}, {Name: "box.b", Type: IntType},
			{Name: "box.x", Type: DoubleType}, {Name: "box.on", Type: BoolType},
			{Name: "box.mode", Type: StringType, OneOf: []string{"idle", "busy"}}, {Name: "box.note", Type: StringType},
		},
		Actions: []Action{{Name: "put", Args: []Type{IntType}, Changes: []string{"box.a"}}},
	}
}

type randomBox struct {
	fields []Value
	puts   []Value
	gauged bool
}

func (b *randomBox) Get(field int) Value { return b.fields[field] }

func (b *randomBox) Gauges(into []int64) bool {
	mode := slices.Index([]Value{String("idle"), String("busy")}, b.fields[4])
	for i, value := range b.fields {
		into[i] = value.number
	}

	into[4] = int64(mode)

	// The note is the first word of the vocabulary only when it is "idle", which its 0 then stands for.
	return b.gauged && mode >= 0 && b.fields[5] == String("idle") && !slices.Contains(b.fields, Value{})
}

func (b *randomBox) Do(_ int, args []Value) error {
	b.fields[0], b.puts = args[0], append(b.puts, args[0])

	return nil
}

// interpreted compiles def with every expression left to CEL's interpreter.
func interpreted(t *testing.T, def Definition) *Ruleset {
	t.Helper()

	c := newCompiler(def, randomBoxSchema(), nil)
	if err := c.checkAll(); err != nil {
		t.Fatal(err)
	}

	clear(c.trees)

	r, err := c.ruleset()
	if err != nil {
		t.Fatal(err)
	}

	return r
}

// interprets reports whether a round from in on can reach the interpreter when nothing fails or is missing.
func interprets(in *instruction, seen map[*instruction]bool) bool {
	if in == nil || seen[in] {
		return false
	}

	seen[in] = true

	return in.op == opInterpret || interprets(in.next, seen) || interprets(in.less, seen) || interprets(in.greater, seen)
}

// translated compiles def, all of which must have instructions.
func translated(t *testing.T, def Definition) *Ruleset {
	t.Helper()

	r, err := Compile(def, randomBoxSchema())
	if err != nil {
		t.Fatal(err)
	}

	if interprets(r.start, map[*instruction]bool{}) {
		t.Fatalf("an expression has no instructions in %+v", def)
	}

	return r
}

// A transcript is all that can be seen of one round.
type transcript struct {
	Error         string
	Fired         []int
	Puts, Derived []Value
	State         Snapshot
}

func transcribe(r *Ruleset, state *State, d *Decision, round int64, fields []Value, gauged bool) (seen transcript) {
	box := &randomBox{fields: slices.Clone(fields), gauged: gauged}

	if err := r.Plan(Clock{Round: round, Now: round * 60, Length: time.Minute}, state, box, d); err != nil {
		seen.Error = err.Error()
	} else {
		state.Commit(d)

		for i := range r.Derived() {
			seen.Derived = append(seen.Derived, d.Derived(i))
		}
	}

	seen.Fired, seen.Puts, seen.State = append([]int{}, d.Fired...), box.puts, r.Save(state)

	return seen
}

func TestTheInstructionsNeverDifferFromCEL(t *testing.T) {
	rulesets, rounds := 200, int64(40)
	if testing.Short() {
		rulesets = 40
	}

	var failed, fired, missing int

	for seed := range rulesets {
		a := &author{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), tame: seed%2 == 0}
		def := a.definition()

		settings := []Setting{{Name: "of_int", Value: a.literal(IntType)}, {Name: "of_double", Value: a.literal(DoubleType)}}

		fast, err := translated(t, def).With(settings...)
		if err != nil {
			t.Fatal(err)
		}

		if def, err = def.With(settings...); err != nil {
			t.Fatal(err)
		}

		slow := interpreted(t, def)
		fastState, slowState := fast.Resume(Snapshot{}), slow.Resume(Snapshot{})

		var fastDecision, slowDecision Decision

		for round := range rounds {
			fields := make([]Value, len(fast.schema.Fields))
			for i, field := range fast.schema.Fields {
				if round%3 != 0 || a.IntN(3) > 0 {
					fields[i] = a.literal(field.Type)
				}
			}

			if round%8 > 4 {
				fields[4], fields[5] = String(pick(a.Rand, "idle", "busy")), String("idle")
			}

			got := transcribe(fast, &fastState, &fastDecision, round, fields, true)
			want := transcribe(slow, &slowState, &slowDecision, round, fields, false)

			if !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, round %d, fields %v:\n%+v\nthe instructions give %+v\nCEL gives %+v",
					seed, round, fields, def, got, want)
			}

			failed += min(1, len(want.Error))
			fired += len(want.Fired)
			missing += int(bit(slices.Contains(want.Derived, Value{})))
		}
	}

	if least := rulesets * int(rounds) / 20; min(failed, fired, missing) < least {
		t.Errorf("%d failed rounds, %d fired rules and %d missing values: the rulesets do not try each %d times",
			failed, fired, missing, least)
	}
}
