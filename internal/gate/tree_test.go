package gate

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func nothingIsWhole([]string) bool { return false }

func TestEditsSayWhatWasDone(t *testing.T) {
	for _, test := range []struct{ before, after, want string }{
		{`{"a": 1.0, "b": "\u003c", "c": []}`, `{"b": "<", "a": 1}`, ""},
		{`{"a": 9007199254740992}`, `{"a": 9007199254740993}`, "a: 9007199254740992 → 9007199254740993"},
		{`{"a": {"b": "x"}}`, `{"a": {"c": [1, 2]}}`, "a.c: not set → [1,2]|a.b: x → not set"},
		{`{"a": "up && hot && workers < 8"}`, `{"a": "up && hot && workers < 12"}`, "a: … workers < 8 → … workers < 12"},
		{`{"a": "1 < x && y && z"}`, `{"a": "2 < x && y && z"}`, "a: 1 < x … → 2 < x …"},
		{`{"rules": [{"name": "x"}]}`, `{"rules": null}`, "rules.x: removed"},
		{`{}`, `{"rules": [{"name": "x"}, {"name": "y"}]}`, "rules.x: added|rules.y: added"},
		{`{"rules": [{"name": "x"}, {"name": "y"}]}`, `{"rules": [{"name": "y"}]}`, "rules.x: removed"},
		{`{"rules": [{"name": "x", "do": 1}, {"name": "y", "do": 2}]}`, `{"rules": [{"name": "z", "do": 2}]}`, "rules.z: renamed from y|rules.x: removed"},
		{`{"rules": [{"name": "x"}, {"name": "y"}]}`, `{"rules": [{"name": "y"}, {"name": "x"}]}`, "rules: reordered"},
		{`{"windows": [{"to": 1}, {"to": 2}]}`, `{"windows": [{"to": 1}, {"to": 3}]}`, "windows[1].to: 2 → 3"},
	} {
		var got []string
		for _, e := range editsBetween(nil, parse([]byte(test.before)), parse([]byte(test.after)), nothingIsWhole) {
			got = append(got, Dotted(e.path)+": "+e.String())
		}

		if strings.Join(got, "|") != test.want {
			t.Errorf("from %s to %s: got %q, want %q", test.before, test.after, got, test.want)
		}
	}
}

func TestUndoingEveryEditGivesTheBaseline(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))

	revision := func() *node {
		var rules, windows []string

		for _, name := range random.Perm(5)[:1+random.IntN(5)] {
			rules = append(rules, fmt.Sprintf(`{"name": "r%d", "when": %d}`, name, random.IntN(2)))
		}

		for range 1 + random.IntN(3) {
			windows = append(windows, fmt.Sprintf(`{"to": %d}`, random.IntN(2)))
		}

		return parse(fmt.Appendf(nil, `{"rules": [%s], "windows": [%s]}`, strings.Join(rules, ","), strings.Join(windows, ",")))
	}

	for range 500 {
		before, after := revision(), revision()
		undone := after

		for _, e := range editsBetween(nil, before, after, nothingIsWhole) {
			undone = e.undo(before, undone, e.path)
		}

		if got, want := undone.encode(false), before.encode(false); string(got) != string(want) {
			t.Fatalf("undoing %s gave\n%s, want\n%s", after.encode(false), got, want)
		}
	}
}
