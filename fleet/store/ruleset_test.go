package store_test

import (
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

func TestARulesetIsCompiledOncePerVersion(t *testing.T) {
	s := newStore(t)

	compiled := func() *controller.Ruleset {
		catalog := s.catalog()
		desired := catalog.Desired(slices.Collect(catalog.IDs())[0])
		check(t, desired.Err)

		return desired.Members[0].Ruleset
	}

	s.apply(document("Ruleset", "own", `{rules: [{name: first, when: "true", do: scale(1)}]}`), pipelineOf("p", "own"))

	first := weak.Make(compiled())
	if runtime.GC(); compiled() != first.Value() {
		t.Error("a second read compiled the ruleset again")
	}

	s.apply(document("Ruleset", "own", `{rules: [{name: second, when: "true", do: scale(2)}]}`))

	if name := compiled().Rules()[0].Name; name != "second" {
		t.Errorf("after a change the rule is %q, want second", name)
	}

	if runtime.GC(); first.Value() != nil {
		t.Error("the store keeps the version that was replaced")
	}

	second := weak.Make(compiled())
	check(t, s.Delete(t.Context(), spec.KindPipeline, "p", store.Options{}))
	check(t, s.Delete(t.Context(), spec.KindRuleset, "own", store.Options{}))
	s.catalog()

	if runtime.GC(); second.Value() != nil {
		t.Error("the store keeps the ruleset that was deleted")
	}
	runtime.KeepAlive(s)
}
