package store_test

import (
	"slices"
	"testing"

	"github.com/watchbill/watchbill/controller"
)

func TestARulesetIsCompiledOncePerVersion(t *testing.T) {
	s := newStore(t)

	compiled := func() *controller.Ruleset {
		catalog := s.catalog()
		desired := catalog.Desired(slices.Collect(catalog.IDs())[0])
		check(t, desired.Err)

		return desired.Ruleset
	}

	s.apply(document("Ruleset", "own", `{rules: [{name: first, when: "true", do: scale(1)}]}`), pipelineOf("p", "own"))

	first := compiled()
	if compiled() != first {
		t.Error("a second read compiled the ruleset again")
	}

	s.apply(document("Ruleset", "own", `{rules: [{name: second, when: "true", do: scale(2)}]}`))

	if name := compiled().Rules()[0].Name; name != "second" {
		t.Errorf("after a change the rule is %q, want second", name)
	}
}
