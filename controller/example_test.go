package controller_test

import (
	"fmt"

	"github.com/watchbill/watchbill/controller"
)

// A tank loses 15 litres a round, and gains 40 while its valve is open.
type tank struct {
	level int64
	open  bool
}

func (t *tank) Get(field int) controller.Value {
	return []controller.Value{controller.Int(t.level), controller.Bool(t.open), controller.Int(12)}[field]
}

func (t *tank) Do(_ int, args []controller.Value) error {
	t.open = args[0] == controller.Bool(true)

	return nil
}

func (t *tank) flow() {
	t.level -= 15
	if t.open {
		t.level += 40
	}
}

// A controller knows its resource only by a schema. This one keeps a water tank filled.
func Example() {
	schema := controller.Schema{
		Fields: []controller.Field{
			{Name: "tank.level", Type: controller.IntType},
			{Name: "valve.open", Type: controller.BoolType},
			{Name: "tank.temperature", Type: controller.IntType},
		},
		Actions: []controller.Action{
			{Name: "turn", Args: []controller.Type{controller.BoolType}, Changes: []string{"valve.open"}},
		},
	}

	ruleset, err := controller.Compile(controller.Definition{Rules: []controller.Rule{
		{Name: "fill", When: "tank.level < 40 && !valve.open", Do: "turn(true)"},
		{Name: "stop", When: "tank.level > 80 && valve.open", Do: "turn(false)"},
	}}, schema)
	if err != nil {
		panic(err)
	}

	for _, field := range ruleset.Fields() {
		fmt.Println("reads", schema.Fields[field].Name)
	}

	var decision controller.Decision

	water, state := &tank{level: 60}, ruleset.Resume(controller.Snapshot{})

	for round := range int64(8) {
		if err := ruleset.Decide(round, &state, water, &decision); err != nil {
			panic(err)
		}

		for _, rule := range decision.Fired {
			fmt.Printf("round %d: %s at %d litres\n", round, ruleset.Rules()[rule].Name, water.level)
		}

		water.flow()
	}

	// Output:
	// reads tank.level
	// reads valve.open
	// round 2: fill at 30 litres
	// round 5: stop at 105 litres
}
