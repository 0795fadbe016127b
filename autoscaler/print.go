package autoscaler

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/stream"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

// Print returns the autoscalers as YAML documents with comments: each as a ruleset and, if
// withPipelines, as pipelines with a made-up load too. Warn is told what is assumed or left out.
func (m *Manifests) Print(syncPeriod time.Duration, withPipelines bool, warn func(string)) ([]byte, error) {
	if err := m.Err(); err != nil {
		return nil, err
	}

	for _, refused := range m.Refused {
		warn("skipped " + refused.Error())
	}

	var documents [][]byte

	for i, name := range rulesetNames(m.Autoscalers) {
		t := convert(m.Autoscalers[i], name, syncPeriod)

		for _, assumed := range t.assumed {
			warn(name + ": " + assumed)
		}

		ruleset, err := t.YAML()
		if err != nil {
			return nil, err
		}

		documents = append(documents, ruleset)

		if !withPipelines {
			continue
		}

		if example, err := t.exampleYAML(); err != nil {
			warn("no pipelines for " + err.Error())
		} else {
			documents = append(documents, example)
		}
	}

	return bytes.Join(documents, []byte("---\n")), nil
}

func (t *Translation) exampleYAML() ([]byte, error) {
	set, description, err := t.example()
	if err != nil {
		return nil, err
	}

	return document(set, []string{"A made-up load to start from: " + description + "."}, func(*yaml.Node) {})
}

// YAML returns the ruleset as a document with comments.
func (t *Translation) YAML() ([]byte, error) {
	a := t.a
	heading := append([]string{
		fmt.Sprintf("%s %s (%s:%d), which scales %s %s.", a.Kind, a.ID(), a.File, a.Line, a.Workload.Kind, a.Workload.Name),
		fmt.Sprintf("A worker is a replica and a round is a sync, so run it with simulation.roundLength: %s.",
			spec.Duration(t.options.syncPeriod())),
	}, t.units...)

	for _, trap := range a.Traps(t.options.syncPeriod()) {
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

// document writes doc under a heading of comments, once annotate has had its spec.
func document[T spec.Ruleset | spec.PipelineSet](doc T, heading []string, annotate func(spec *yaml.Node)) ([]byte, error) {
	var plain bytes.Buffer
	if err := stream.YAML(&plain, doc); err != nil {
		return nil, fmt.Errorf("encode the document: %w", err)
	}

	var tree yaml.Node
	if err := yaml.Unmarshal(plain.Bytes(), &tree); err != nil {
		return nil, fmt.Errorf("read the document back: %w", err)
	}

	annotate(yamlfile.Child(tree.Content[0], "spec"))

	var text bytes.Buffer

	for _, sentence := range heading {
		fmt.Fprintln(&text, cmp.Or(wrap(sentence), "#"))
	}

	if err := yamlfile.Write(&text, &tree); err != nil {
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
