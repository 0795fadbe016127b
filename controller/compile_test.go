package controller_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/controller"
)

func TestCompileRefuses(t *testing.T) {
	counter := controller.Cell{Name: "count", Initial: controller.Int(0)}
	one := func(rule controller.Rule) definition {
		rule.Name = "r"

		return definition{Memory: cells{counter}, Rules: rules{rule}}
	}
	when := func(source string) definition {
		return one(controller.Rule{When: controller.Expression(source), Hold: true})
	}
	do := func(source controller.Expression) definition { return one(controller.Rule{When: "true", Do: source}) }

	const ten = "[0,1,2,3,4,5,6,7,8,9]"

	for _, test := range []struct {
		def           definition
		path, message string
	}{
		{when("box.mdoe == 1"), "rules.0.when", `rule "r": unknown field box.mdoe; did you mean box.mode?`},
		{when("bax.mode == 1"), "rules.0.when", "did you mean box.mode?"},
		{when("count > 1"), "rules.0.when", "did you mean memory.count?"},
		{when("box.mode == idle"), "rules.0.when", `to mean the word, write "idle"`},
		{when("box.a > spec.goal * 1.5"), "rules.0.when", "convert one side with double() or int()"},
		{when("box.a + 1"), "rules.0.when", "is of type int, but a boolean"},
		{when("dyn(box.a)"), "rules.0.when", "is of type dyn"},
		{when("box.a >"), "rules.0.when", "column 8: Syntax error"},
		{when(`box.a == "x"`), "rules.0.when", "no matching overload"},
		{when(`box.mode == "bussy"`), "rules.0.when", `box.mode is never "bussy"; did you mean busy?`},
		{when(`box.mode in ["idle", "off"]`), "rules.0.when", `never "off"; choose from idle, busy`},
		{when(fmt.Sprintf("%s.all(a, %[1]s.all(b, %[1]s.all(c, %[1]s.all(d, a+b+c+d >= 0))))", ten)), "rules.0.when", "past the limit of 10000"},
		{when(strings.Repeat("true && ", 600) + "true"), "rules.0.when", "limit"},
		{when(""), "rules.0.when", "when is missing"},
		{do("putt(1)"), "rules.0.do", "unknown action putt; did you mean put?"},
		{do("put"), "rules.0.do", "exactly one call"},
		{do("put(1) && put(2)"), "rules.0.do", "exactly one call"},
		{do("true ? put(1) : put(2)"), "rules.0.do", "exactly one call"},
		{do("put(put(1))"), "rules.0.do", "undeclared reference to 'put'"},
		{do("put()"), "rules.0.do", "takes 1 argument"},
		{do("put(1.5)"), "rules.0.do", "is of type double, but an integer"},
		{one(controller.Rule{When: "true"}), "rules.0", "does nothing"},
		{one(controller.Rule{When: "true", Do: "put(1)", Hold: true}), "rules.0.hold", "either acts or holds"},
		{one(controller.Rule{When: "true", Set: set{"cuont": "1"}}), "rules.0.set.cuont", "did you mean count?"},
		{one(controller.Rule{When: "true", Set: set{"count": "true"}}), "rules.0.set.count", "is of type bool"},
		{definition{Rules: rules{{Name: "a"}, {Name: "a"}}}, "rules.1.name", "duplicate name"},
		{definition{Rules: rules{{}}}, "rules.0.name", "needs a name"},
		{definition{Rules: make(rules, 501)}, "rules.500", "limit of 500"},
		{definition{Memory: make(cells, 101)}, "memory.100", "limit of 100"},
		{definition{Memory: cells{counter, counter}}, "memory.1.name", "duplicate name"},
		{definition{Memory: cells{{Name: "a-b", Initial: controller.Int(0)}}}, "memory.0.name", "letters, digits and _"},
		{definition{Memory: cells{{Name: "a"}}}, "memory.0.name", "initial is missing"},
		{definition{Memory: cells{{Name: "a", Initial: controller.Int(0), Update: "0.5"}}}, "memory.0.update", "is of type double"},
		{parse(t, `{'params': [{'name': 'p'}]}`), "params.0.name", "default is missing"},
		{parse(t, `{'params': [{'name': 'p', 'default': 1, 'min': 2}]}`), "params.0.name", "below the min of 2"},
		{parse(t, `{'params': [{'name': 'p', 'default': 'x', 'max': 2}]}`), "params.0.name", "only a number can have a max"},
		{parse(t, `{'values': [{'name': 'a', 'value': 'values.b'}, {'name': 'b', 'value': 'values.a'}]}`), "values.1.value", "values.a needs values.b needs values.a"},
		{parse(t, `{'values': [{'name': 'a', 'value': '[1]'}]}`), "values.0.value", "is of type list"},
		{parse(t, `{'windows': [{'name': 'w', 'of': 1}]}`), "windows.0.name", "seconds is missing"},
		{parse(t, `{'windows': [{'name': 'w', 'seconds': '5m', 'of': 1}]}`), "windows.0.seconds", "a number of seconds, such as 300"},
		{parse(t, `{'windows': [{'name': 'w', 'seconds': 'box.a', 'of': 1}]}`), "windows.0.seconds", "only on params"},
		{parse(t, `{'windows': [{'name': 'w', 'seconds': -1, 'of': 1}]}`), "windows.0.seconds", "from 0 to the limit"},
		{parse(t, `{'windows': [{'name': 'w', 'seconds': 1, 'of': 'box.mode'}]}`), "windows.0.of", "a number is needed"},
		{parse(t, `{'windows': [{'name': 'w', 'seconds': 1}]}`), "windows.0.name", "nothing makes an entry"},
		{parse(t, `{'windows': [{'name': 'w', 'seconds': 1, 'of': 1}], 'values': [{'name': 'v', 'value': 'windows.w.avg'}]}`), "values.0.value", "a window has max, min, mean, sum and count"},
		{one(controller.Rule{When: "true", Record: set{"w": "1"}}), "rules.0.record.w", "unknown window"},
		{when("has(box.mdoe)"), "rules.0.when", "did you mean box.mode?"},
		{definition{Reads: []controller.Read{{Field: "spec.goal", Every: 2}}}, "reads.0.field", "not a field that is read"},
		{definition{Reads: []controller.Read{{Field: "box.a"}}}, "reads.0.every", "1 round or more"},
		{definition{Reads: []controller.Read{{Field: "box.a", Every: 2}, {Field: "box.a", Every: 3}}}, "reads.1.field", "duplicate"},
	} {
		_, err := controller.Compile(test.def, boxSchema())

		fault, ok := errors.AsType[*controller.DefinitionError](err)
		if !ok || strings.Join(fault.Path, ".") != test.path || !strings.Contains(err.Error(), test.message) {
			t.Errorf("got %#v: %.300v\nwant %q at %s", fault, err, test.message, test.path)
		}
	}
}

func TestAnExpressionInJSONIsTextABareLiteralOrLeftOut(t *testing.T) {
	var rule controller.Rule
	if err := json.Unmarshal([]byte(`{"when": true, "do": null, "set": {"a": 2.0, "b": "box.a"}}`), &rule); err != nil {
		t.Fatal(err)
	}

	expect(t, "rule", rule, controller.Rule{When: "true", Set: set{"a": "2.0", "b": "box.a"}})
}
