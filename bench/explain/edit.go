package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/controller"
)

// These change a copy of a definition, and leave the original as it is.

func expressionf(format string, args ...any) controller.Expression {
	return controller.Expression(fmt.Sprintf(format, args...))
}

// assign returns a copy of set with one more assignment.
func assign(set map[string]controller.Expression, cell, value string) map[string]controller.Expression {
	assigned := map[string]controller.Expression{}
	maps.Copy(assigned, set)
	assigned[cell] = controller.Expression(value)

	return assigned
}

// freeName returns name or, if that is taken, name with a number.
func freeName(name string, taken func(string) bool) string {
	free := name
	for number := 2; taken(free); number++ {
		free = fmt.Sprint(name, number)
	}

	return free
}

func insertRule(definition controller.Definition, position int, rule controller.Rule) controller.Definition {
	rule.Name = freeName(rule.Name, func(name string) bool {
		return slices.ContainsFunc(definition.Rules, func(r controller.Rule) bool { return r.Name == name })
	})
	definition.Rules = slices.Insert(slices.Clone(definition.Rules), position, rule)

	return definition
}

// addCell returns a copy of definition with one more cell, and the name that the cell got. In update, {} stands for the cell.
func addCell(definition controller.Definition, name string, initial int64, update string) (controller.Definition, string) {
	name = freeName(name, func(name string) bool {
		return slices.ContainsFunc(definition.Memory, func(c controller.Cell) bool { return c.Name == name })
	})
	definition.Memory = append(slices.Clone(definition.Memory), controller.Cell{
		Name: name, Initial: controller.Int(initial), Update: controller.Expression(strings.ReplaceAll(update, "{}", "memory."+name)),
	})

	return definition, name
}

// addStreak adds a cell that counts the rounds in a row in which condition holds.
func addStreak(definition controller.Definition, name, condition string) (controller.Definition, string) {
	return addCell(definition, name, 0, condition+" ? {} + 1 : 0")
}

// addClock adds a cell that counts the rounds since one of the rules fired.
func addClock(definition controller.Definition, name string, rules ...int) (controller.Definition, string) {
	definition, cell := addCell(definition, name, longAgo, fmt.Sprintf("math.least({} + 1, %d)", longAgo))

	definition.Rules = slices.Clone(definition.Rules)
	for _, rule := range rules {
		definition.Rules[rule].Set = assign(definition.Rules[rule].Set, cell, "0")
	}

	return definition, cell
}

func readEvery(definition controller.Definition, field string, every int64) controller.Definition {
	definition.Reads = slices.DeleteFunc(slices.Clone(definition.Reads), func(r controller.Read) bool { return r.Field == field })
	if every > 1 {
		definition.Reads = append(definition.Reads, controller.Read{Field: field, Every: every})
	}

	return definition
}
