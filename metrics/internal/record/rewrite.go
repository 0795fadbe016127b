package record

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/yamlfile"
)

const heading = Mark + "--emit, which adds to this file. `watchbill inspect --dropped` fails if anything reads what is listed.\n" +
	"# When you remove a drop rule, or never apply it, delete its metric here.\n"

var comment = regexp.MustCompile(`(?:^|\s)(#[^\r\n]*)`)

// Rewrite returns the record as the file that replaces an earlier one, which may be empty.
//
// A comment stays with its key, job or metric, and follows it to a later run. If that is gone, the comment
// goes to the end of the file. So does, as a comment, a term of a replaced run that the later run lacks.
func (r Record) Rewrite(earlier []byte) ([]byte, error) {
	earlier = bytes.ReplaceAll(earlier, []byte("\r\n"), []byte("\n"))

	for line := range bytes.Lines([]byte(heading)) {
		earlier = bytes.Replace(earlier, line, nil, 1)
	}

	before, after := &yaml.Node{}, &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{}}}
	if err := cmp.Or(yaml.Unmarshal(earlier, before), after.Content[0].Encode(r)); err != nil {
		return nil, fmt.Errorf("rewrite %s: %w", File, err)
	}

	gone := carryComments(partsOf(before, "", ""), partsOf(after, "", ""))

	out := bytes.NewBufferString(heading)
	if err := yamlfile.Write(out, after); err != nil {
		return nil, fmt.Errorf("rewrite %s: %w", File, err)
	}

	for _, p := range gone {
		for _, key := range []string{"waivers", "excluded", "cleared"} {
			if strings.HasSuffix(p.path, step(key)+step(p.Value)) {
				fmt.Fprintf(out, "# The run at %s, which a later one replaced, had in %s: %q", p.time, key, p.Value)
				fmt.Fprintln(out, strings.TrimRight(" "+p.LineComment, " "))
			}
		}
	}

	// This also saves a comment in a place where the library does not read or write one.
	for _, found := range comment.FindAllSubmatch(earlier, -1) {
		if line := fmt.Appendf(nil, "%s\n", found[1]); !bytes.Contains(out.Bytes(), line) {
			out.Write(line)
		}
	}

	return out.Bytes(), nil
}

// A part is a node of a record. Its path has keys, matches and names, and so is the same in any run. Time is that of its run.
type part struct {
	*yaml.Node

	path, time string
}

func step(name string) string { return fmt.Sprintf("/%q", name) }

// partsOf returns a node and all that it holds.
func partsOf(node *yaml.Node, path, time string) []part {
	time = cmp.Or(time, valueOf(node, "time"))
	parts := []part{{node, path, time}}

	for i, child := range node.Content {
		name := step(cmp.Or(child.Value, valueOf(child, "name"), valueOf(child, "match")))

		switch {
		case node.Kind != yaml.MappingNode:
		case i%2 == 0:
			name += ":"
		default:
			name = step(node.Content[i-1].Value)
		}

		parts = append(parts, partsOf(child, path+name, time)...)
	}

	return parts
}

func valueOf(node *yaml.Node, key string) string {
	return cmp.Or(yamlfile.Child(node, key), &yaml.Node{}).Value
}

// carryComments gives each new part the comments of an old one with its path, of the same run if there is one. It returns the other old parts.
func carryComments(from, to []part) (gone []part) {
	byPath, carried := map[string][]part{}, map[part]bool{}
	for _, p := range from {
		byPath[p.path] = append(byPath[p.path], p)
	}

	for _, p := range to {
		candidates := slices.DeleteFunc(byPath[p.path], func(old part) bool { return carried[old] })
		if byPath[p.path] = candidates; len(candidates) == 0 {
			continue
		}

		old := candidates[max(0, slices.IndexFunc(candidates, func(old part) bool { return old.time == p.time }))]
		carried[old] = true

		p.HeadComment, p.LineComment, p.FootComment = old.HeadComment, old.LineComment, old.FootComment

		// Only a list or a mapping in brackets can have a comment after it.
		if old.LineComment != "" && old.Kind != yaml.ScalarNode {
			p.Style = yaml.FlowStyle
		}
	}

	return slices.DeleteFunc(slices.Clone(from), func(old part) bool { return carried[old] })
}
