package autoscaler

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

// YAML returns the ruleset as a document with comments.
func (t *Translation) YAML() ([]byte, error) {
	a := t.a
	heading := append([]string{
		fmt.Sprintf("%s %s (%s:%d), which scales %s %s.", a.Kind, a.ID(), a.File, a.Line, a.Workload.Kind, a.Workload.Name),
		fmt.Sprintf("A worker is a replica and a round is a sync, so run it with simulation.roundLength: %s.", spec.Duration(t.options.syncPeriod())),
	}, t.units...)

	if a.KEDA != nil {
		heading = append(heading, "KEDA's part follows its source, and has not been checked against a running KEDA.")
	}

	for _, trap := range a.Traps(t.options) {
		heading = append(heading, "", "Note: "+trap)
	}

	return document(t.Ruleset, heading, func(spec *yaml.Node) {
		for list := range slices.Chunk(spec.Content, 2) {
			for _, item := range list[1].Content {
				item.HeadComment = wrap(t.comments[list[0].Value+"."+yamlfile.Child(item, "name").Value])

				if list[0].Value == "params" || list[0].Value == "windows" || list[0].Value == "memory" && yamlfile.Child(item, "update") == nil {
					item.Style = yaml.FlowStyle
				}
			}
		}
	})
}

// ExampleYAML returns [Translation.Example] as a document with comments.
func (t *Translation) ExampleYAML() ([]byte, error) {
	set, description, err := t.Example()
	if err != nil {
		return nil, err
	}

	return document(set, []string{"A made-up load to start from: " + description + "."}, func(*yaml.Node) {})
}

// document writes doc under a heading of comments, once annotate has had its spec.
func document[T spec.Ruleset | spec.PipelineSet](doc T, heading []string, annotate func(spec *yaml.Node)) ([]byte, error) {
	encoded, err := json.Marshal(doc)
	if err != nil {
		return nil, fmt.Errorf("encode the document: %w", err)
	}

	plain, err := yamlfile.FromJSON(encoded)
	if err != nil {
		return nil, err
	}

	var tree yaml.Node
	if err := yaml.Unmarshal(plain, &tree); err != nil {
		return nil, fmt.Errorf("read the document back: %w", err)
	}

	annotate(yamlfile.Child(tree.Content[0], "spec"))

	var text bytes.Buffer

	for _, sentence := range heading {
		fmt.Fprintln(&text, cmp.Or(wrap(sentence), "#"))
	}

	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)

	if err := cmp.Or(encoder.Encode(&tree), encoder.Close()); err != nil {
		return nil, fmt.Errorf("write the document: %w", err)
	}

	return text.Bytes(), nil
}

// wrap makes comment lines of text, whatever line breaks a manifest's names have put in it.
func wrap(text string) string {
	const width = 110

	var lines []string

	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }) {
		if len(lines) == 0 || len(lines[len(lines)-1])+len(word) >= width {
			lines = append(lines, "#")
		}

		lines[len(lines)-1] += " " + word
	}

	return strings.Join(lines, "\n")
}

// rulesetName keeps of name what a document's name may hold.
func rulesetName(name string) string {
	const longest = 190

	name = regexp.MustCompile(`[^A-Za-z0-9_.-]+`).ReplaceAllString(name, "-")

	return cmp.Or(strings.Trim(name[:min(len(name), longest)], "-_."), "autoscaler")
}

// Names returns a distinct ruleset name for each autoscaler. Those that share
// a name are told apart by namespace, or else by file, folder or number.
func Names(autoscalers []*Autoscaler) []string {
	groups, names := make(map[string][]int), make([]string, len(autoscalers))

	for i, a := range autoscalers {
		names[i] = rulesetName(a.Name)
		groups[names[i]] = append(groups[names[i]], i)
	}

	for name, group := range groups {
		for _, longer := range []func(*Autoscaler) string{
			func(*Autoscaler) string { return name },
			func(a *Autoscaler) string { return a.Namespace + "." + name },
			func(a *Autoscaler) string {
				return name + "." + strings.TrimSuffix(filepath.Base(a.File), filepath.Ext(a.File))
			},
			func(a *Autoscaler) string { return name + "." + filepath.Base(filepath.Dir(a.File)) },
		} {
			tried := make([]string, len(group))
			for j, i := range group {
				tried[j] = rulesetName(longer(autoscalers[i]))
			}

			if len(slices.Compact(slices.Sorted(slices.Values(tried)))) == len(group) {
				for j, i := range group {
					names[i] = tried[j]
				}

				break
			}
		}
	}

	taken := make(map[string]bool, len(names))

	for i, name := range names {
		for n := 2; taken[names[i]]; n++ {
			names[i] = fmt.Sprint(name, "-", n)
		}

		taken[names[i]] = true
	}

	return names
}
