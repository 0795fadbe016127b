package gate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// An edit is a part of the documents that differs between two runs.
type edit struct {
	path          []string
	before, after *node
	// reordered says that only the order of a list's elements is meant.
	reordered bool
	// oldName is set if the part is an element that differs only in its name from one that is gone.
	oldName string
}

// editsBetween descends no further than the paths for which whole is true.
func editsBetween(path []string, before, after *node, whole func(path []string) bool) []edit {
	if bytes.Equal(before.encode(false), after.encode(false)) {
		return nil
	}

	if before.isLeaf() || after.isLeaf() || whole(path) {
		return []edit{{path: path, before: before, after: after}}
	}

	old, current := cmp.Or(before, &node{}), cmp.Or(after, &node{})
	gone := slices.DeleteFunc(slices.Clone(old.keys), func(key string) bool { return slices.Contains(current.keys, key) })
	keys := slices.Concat(current.keys, gone)

	// What was added or removed is one edit, unless it is a list of things with names.
	if (before == nil || after == nil) && (!cmp.Or(before, after).isList || keys[0] == "[0]") {
		return []edit{{path: path, before: before, after: after}}
	}

	var edits []edit
	for _, key := range keys {
		edits = append(edits, editsBetween(append(slices.Clip(path), key), old.children[key], current.children[key], whole)...)
	}

	if current.isList && keys[0] != "[0]" {
		edits = joinRenames(edits, len(path))
	}

	if current.isList && !slices.Equal(old.keysAlsoIn(current), current.keysAlsoIn(old)) {
		edits = append(edits, edit{path: path, before: before, after: after, reordered: true})
	}

	return edits
}

// joinRenames makes one edit of each removal and addition of the same element under two names, in the list at that depth.
func joinRenames(edits []edit, depth int) []edit {
	for i := 0; i < len(edits); i++ {
		if added := &edits[i]; added.before == nil && len(added.path) == depth+1 {
			j := slices.IndexFunc(edits, func(e edit) bool {
				return e.after == nil && len(e.path) == depth+1 && e.before.unnamed() == added.after.unnamed()
			})
			if j >= 0 {
				added.oldName = edits[j].path[depth]
				edits = slices.Delete(edits, j, j+1) // removals come after additions
			}
		}
	}

	return edits
}

// undo returns after with the part at the edit's path, of which rest remains to be followed, as it was in before.
func (e edit) undo(before, after *node, rest []string) *node {
	if len(rest) == 0 && !e.reordered {
		return before
	}

	if len(rest) == 1 && e.oldName != "" {
		return edit{}.undo(before, edit{}.undo(before, after, rest), []string{e.oldName})
	}

	undone := &node{children: map[string]*node{}, isList: cmp.Or(after, before).isList}
	if after != nil {
		undone.keys, undone.children = slices.Clone(after.keys), maps.Clone(after.children)
	}

	if len(rest) == 0 {
		order := before.keysAlsoIn(after)

		for i, key := range undone.keys {
			if before.has(key) {
				undone.keys[i], order = order[0], order[1:]
			}
		}

		return undone
	}

	key := rest[0]
	undone.children[key] = e.undo(before.child(key), after.child(key), rest[1:])

	switch {
	case undone.children[key] == nil:
		undone.keys = slices.DeleteFunc(undone.keys, func(k string) bool { return k == key })
	case !slices.Contains(undone.keys, key):
		// It goes back behind the nearest element that came before it and is still there.
		place := 0

		for _, earlier := range before.keys[:slices.Index(before.keys, key)] {
			place = cmp.Or(slices.Index(undone.keys, earlier)+1, place)
		}

		undone.keys = slices.Insert(undone.keys, place, key)
	}

	return undone
}

// String says what was done: "added", "4 → 6", or "when: a > 1 → a > 2".
func (e edit) String() string {
	show := func(n *node) string {
		text := "not set"
		if n != nil && json.Unmarshal(n.encode(false), &text) != nil {
			text = string(n.encode(false))
		}

		return text
	}

	switch {
	case e.reordered:
		return "reordered"
	case e.oldName != "":
		return "renamed from " + e.oldName
	case e.before == nil && (!e.after.isLeaf() || show(e.after) == ""):
		return "added"
	case e.after == nil && (!e.before.isLeaf() || show(e.before) == ""):
		return "removed"
	case e.before.isLeaf() || e.after.isLeaf():
		return contrast(show(e.before), show(e.after))
	}

	var details []string
	for _, inner := range editsBetween(nil, e.before, e.after, func([]string) bool { return false }) {
		details = append(details, Dotted(inner.path)+": "+inner.String())
	}

	return strings.Join(details, "; ")
}

// contrast writes "before → after". Of the words that both start or end with, it keeps only those next to the difference.
func contrast(before, after string) string {
	const kept = 2

	a, b := strings.Fields(before), strings.Fields(after)
	shortest, head, tail := min(len(a), len(b)), 0, 0

	for head < shortest && a[head] == b[head] {
		head++
	}

	for head+tail < shortest && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}

	if slices.Equal(a, b) {
		return strconv.Quote(before) + " → " + strconv.Quote(after)
	}

	cut := func(words []string) string {
		if tail > kept+1 {
			words = append(words[:len(words)-tail+kept], "…")
		}

		if head > kept+1 {
			words = append([]string{"…"}, words[head-kept:]...)
		}

		return strings.Join(words, " ")
	}

	return cut(a) + " → " + cut(b)
}

// Dotted writes a path as a document's errors do, such as simulation.incidents[0].at.
func Dotted(path []string) string { return strings.ReplaceAll(strings.Join(path, "."), ".[", "[") }
