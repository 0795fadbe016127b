package controller_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/controller"
)

// parse reads a definition as JSON, with ' for ".
func parse(t *testing.T, text string) (def definition) {
	t.Helper()

	if err := json.Unmarshal([]byte(strings.ReplaceAll(text, "'", `"`)), &def); err != nil {
		t.Fatal(err)
	}

	return def
}

func (r *rig) derived() values {
	derived := values{}
	for i, name := range r.ruleset.Derived() {
		derived[name] = r.Derived(i)
	}

	return derived
}

func TestASettingChangesAParamWithinItsRange(t *testing.T) {
	def := parse(t, `{'params': [{'name': 'gain', 'default': 2, 'min': 0.5, 'max': 4}, {'name': 'extra', 'default': 1}],
		'rules': [{'name': 'r', 'when': true, 'do': 'put(int(10.0 * params.gain) + params.extra)'}]}`)
	original := newRig(t, def)

	for text, want := range map[string]string{
		"gain=3":         "",
		"params.gain= 3": "",
		"gain=4.5":       `param "gain": the value is 4.5, which is above the max of 4`,
		"gain=0.1":       "below the min of 0.5",
		"gain=high":      "a double is needed",
		"extra=0.5":      "for fractions, give the param type: double",
		"gian=3":         "did you mean gain?",
	} {
		setting, err := controller.ParseSetting(text)
		if err != nil {
			t.Fatal(err)
		}

		changed, errOfDefinition := def.With(setting)
		ruleset, errOfRuleset := original.ruleset.With(setting)

		if want != "" {
			for _, err := range []error{errOfDefinition, errOfRuleset} {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("%s: error is %v, want %q", text, err, want)
				}
			}

			continue
		}

		for _, r := range []*rig{newRig(t, changed), {ruleset: ruleset, state: ruleset.Resume(controller.Snapshot{})}} {
			r.step(t)
			expect(t, text, r.puts, []int64{31})
		}
	}

	original.step(t)
	expect(t, "the original's puts", original.puts, []int64{21})
}

func TestValuesAreComputedOnceInAnOrderThatWorks(t *testing.T) {
	r := newRig(t, parse(t, `{
		'values': [{'name': 'twice', 'value': '2 * values.next'}, {'name': 'next', 'value': 'box.a + 1'},
			{'name': 'never', 'when': 'box.a < 0', 'value': 1}],
		'rules': [{'name': 'first', 'when': '!has(values.never)', 'do': 'put(values.twice)'},
			{'name': 'second', 'when': true, 'do': 'put(values.twice)'}]}`))
	r.a = 4
	r.step(t)

	expect(t, "puts", r.puts, []int64{10, 10})
	expect(t, "derived", r.derived(), values{"values.twice": controller.Int(10), "values.next": controller.Int(5), "values.never": {}})
}

func TestWhatNeedsAMissingFieldDoesNotHappen(t *testing.T) {
	r := newRig(t, parse(t, `{
		'memory': [{'name': 'last', 'initial': 0, 'update': 'box.b'},
			{'name': 'rounds', 'initial': 0, 'update': 'memory.rounds + 1'}, {'name': 'copy', 'initial': 0}],
		'windows': [{'name': 'w', 'seconds': 600, 'of': 'box.b'}],
		'rules': [
			{'name': 'above', 'when': 'box.b > 0', 'do': 'put(1)'},
			{'name': 'not-above', 'when': '!(box.b > 0)', 'do': 'put(2)'},
			{'name': 'argument', 'when': true, 'do': 'put(box.b)'},
			{'name': 'settled', 'when': 'box.b > 0 || memory.rounds > 0', 'do': 'put(3)', 'set': {'copy': 'box.b + memory.rounds'}},
			{'name': 'blind', 'when': '!has(box.b)', 'do': 'put(windows.w.count)'}]}`))

	r.b = 50
	r.step(t)
	expect(t, "puts with the field", r.puts, []int64{1, 50, 3})

	r.puts, r.blind = nil, true
	r.step(t)
	expect(t, "puts without it", r.puts, []int64{3, 1})
	expect(t, "memory", r.memory(), values{"last": controller.Int(50), "rounds": controller.Int(2), "copy": controller.Int(51)})
	expect(t, "the value as last read", r.state.LastRead(0), controller.Value{})
}

func TestADoubleSurvivesBeingRewrittenAsAnInteger(t *testing.T) {
	// kubectl has made 0 of 0.0 and 1 of 1.0, and Helm 2e+06 of 2000000.
	r := newRig(t, parse(t, `{
		'params': [{'name': 'weight', 'default': 1}, {'name': 'large', 'default': 2e+06}],
		'memory': [
			{'name': 'mean', 'initial': 0, 'update': '0.5 * memory.mean + params.weight * double(box.b) / double(memory.count)'},
			{'name': 'count', 'initial': 2, 'update': 'memory.count + params.large'},
			{'name': 'reset', 'initial': 3, 'type': 'double'}],
		'rules': [{'name': 'r', 'when': true, 'set': {'reset': 0}}]}`))
	r.b = 3
	r.step(t)

	expect(t, "memory", r.memory(),
		values{"mean": controller.Double(1.5), "count": controller.Int(2_000_002), "reset": controller.Double(0)})
}

func TestAValueThatIsABareDoubleSurvivesBeingRewritten(t *testing.T) {
	r := newRig(t, parse(t, `{
		'values': [{'name': 'factor', 'value': 2}],
		'memory': [{'name': 'm', 'initial': 0.5, 'update': 'memory.m * values.factor + 0.25'}]}`))
	r.step(t)

	expect(t, "memory", r.memory(), values{"m": controller.Double(1.25)})
}

func TestATypeErrorIsReportedWhereTheAuthorMadeIt(t *testing.T) {
	_, err := controller.Compile(parse(t, `{
		'memory': [{'name': 'rewritten', 'initial': 0, 'update': 'memory.rewritten + 0.5'}],
		'rules': [{'name': 'mistaken', 'when': 'box.b * 1.5 > 2.0', 'hold': true}]}`), boxSchema())

	if err == nil || !strings.Contains(err.Error(), `rule "mistaken"`) {
		t.Errorf("got %v", err)
	}
}

func TestAnErrorInTheParamsFailsOnlyTheRoundsThatMeetIt(t *testing.T) {
	r := newRig(t, parse(t, `{'params': [{'name': 'parts', 'default': 0}],
		'rules': [{'name': 'r', 'when': 'box.b > 0', 'do': 'put(int(double(12 / params.parts)))'}]}`))
	broken := r.ruleset
	r.step(t)

	mended, err := broken.With(controller.Setting{Name: "parts", Value: controller.Int(4)})
	if err != nil {
		t.Fatal(err)
	}

	r.ruleset, r.state, r.b = mended, mended.Resume(controller.Snapshot{}), 1
	r.step(t)
	expect(t, "puts", r.puts, []int64{3})

	r.ruleset, r.state = broken, broken.Resume(controller.Snapshot{})
	if err := r.try(); err == nil || !strings.Contains(err.Error(), "division by zero") {
		t.Errorf("error is %v, want a division by zero", err)
	}
}

func TestOfAnErrorAndAMissingValueTheFirstCounts(t *testing.T) {
	for when, fails := range map[string]bool{
		"double(1 / params.zero) < double(box.b)": true,
		"double(box.b) < double(1 / params.zero)": false,
		"1 / box.a < box.b":                       true,
		"box.b < 1 / box.a":                       false,
	} {
		r := newRig(t, parse(t, `{'params': [{'name': 'zero', 'default': 0}], 'rules': [{'name': 'r', 'hold': true, 'when': '`+when+`'}]}`))
		r.blind = true

		expect(t, when, r.try() != nil, fails)
	}
}

func TestADeepNestOfMissingSidesIsSettledAndStaysSmall(t *testing.T) {
	const depth = 25

	nest := strings.Repeat("(box.b > 0 && ", depth) + "box.a > 0" + strings.Repeat(" && false ? true : false)", depth)
	r := newRig(t, definition{Rules: rules{{Name: "r", When: controller.Expression("!" + nest), Do: "put(1)"}}})
	r.blind = true
	r.step(t)

	expect(t, "puts", r.puts, []int64{1})

	if cost := r.ruleset.Cost(); cost > 100*depth {
		t.Errorf("a round costs %d instructions", cost)
	}
}

// The model keeps every entry with its time, and goes through them all in every round.
func TestAWindowEqualsAListOfAllItsEntries(t *testing.T) {
	type entry struct{ at, value int64 }

	def := parse(t, `{'params': [{'name': 'length', 'default': 0}],
		'windows': [{'name': 'w', 'seconds': 'params.length', 'of': 'box.b', 'when': 'box.b % 5 != 0', 'seed': 99}],
		'values': [{'name': 'max', 'value': 'windows.w.max'}, {'name': 'min', 'value': 'windows.w.min'},
			{'name': 'mean', 'value': 'windows.w.mean'},
			{'name': 'sum', 'value': 'windows.w.sum'}, {'name': 'count', 'value': 'windows.w.count'}],
		'rules': [{'name': 'r', 'when': 'box.b % 7 == 0', 'record': {'w': 'time.now - box.b'}}]}`)
	base := newRig(t, def).ruleset

	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 2))
		length, roundLength := []int64{0, 15, 16, 60, 300}[seed%5], []int64{1, 15, 60}[seed%3]

		ruleset, err := base.With(controller.Setting{Name: "length", Value: controller.Int(length)})
		if err != nil {
			t.Fatal(err)
		}

		r, entries := &rig{ruleset: ruleset, state: ruleset.Resume(controller.Snapshot{})}, []entry{{0, 99}}[:min(1, length)]

		for round := range int64(120) {
			now := round * roundLength
			entries = slices.DeleteFunc(entries, func(e entry) bool { return now-e.at >= length })

			r.b = random.Int64N(30) - round
			if r.b%5 != 0 {
				entries = append(entries, entry{now, r.b})
			}

			clock := controller.Clock{Round: round, Now: now, Length: time.Duration(roundLength) * time.Second}
			if err := ruleset.Plan(clock, &r.state, &r.box, &r.Decision); err != nil {
				t.Fatal(err)
			}

			r.state.Commit(&r.Decision)

			if random.IntN(10) == 0 {
				r.state = ruleset.Resume(ruleset.Save(&r.state))
			}

			var held []int64
			for _, e := range entries {
				held = append(held, e.value)
			}

			for i, want := range statisticsOf(held) {
				if got := r.Derived(i); got != want {
					t.Fatalf("seed %d, round %d: %s is %s, want %s of %v", seed, round, ruleset.Derived()[i], got, want, held)
				}
			}

			if r.b%7 == 0 {
				entries = append(entries, entry{now, now - r.b})
			}
		}
	}
}

// statisticsOf returns the max, min, mean, sum and count.
func statisticsOf(numbers []int64) []controller.Value {
	var sum int64
	for _, n := range numbers {
		sum += n
	}

	statistics := []controller.Value{{}, {}, {}, controller.Int(sum), controller.Int(int64(len(numbers)))}
	if len(numbers) > 0 {
		statistics[0], statistics[1] = controller.Int(slices.Max(numbers)), controller.Int(slices.Min(numbers))
		statistics[2] = controller.Double(float64(sum) / float64(len(numbers)))
	}

	return statistics
}

func TestAWindowOfDoublesDoesNotDependOnWhenItWasSaved(t *testing.T) {
	def := parse(t, `{'windows': [{'name': 'w', 'seconds': 600, 'of': '0.1 * double(box.b)'}],
		'values': [{'name': 'spread', 'value': 'windows.w.max - windows.w.min + windows.w.mean'}]}`)
	steady, moved := newRig(t, def), newRig(t, def)

	for round := range int64(100) {
		steady.b, moved.b = round*round%97, round*round%97
		moved.state = moved.ruleset.Resume(moved.ruleset.Save(&moved.state))

		steady.step(t)
		moved.step(t)
		expect(t, "statistics", moved.derived(), steady.derived())
	}
}

func TestWindowsRefuseRoundsThatWouldOverfillThem(t *testing.T) {
	r := newRig(t, parse(t, `{'windows': [{'name': 'day', 'seconds': 86400, 'of': 'box.a'}]}`))

	if err := r.ruleset.CheckRoundLength(5 * time.Second); err != nil {
		t.Error(err)
	}

	err := r.ruleset.Plan(controller.Clock{Length: time.Second}, &r.state, &r.box, &r.Decision)
	if err == nil || !strings.Contains(err.Error(), "86400 entries, past the limit of 20000") {
		t.Errorf("error is %v, want the limit", err)
	}
}
