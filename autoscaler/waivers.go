package autoscaler

import (
	"bytes"
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/report"
)

// NoteWaivers returns a file that says which gaps its settings were tuned in spite of: in a comment on
// its first line or, since JSON has no comments, in an annotation on each autoscaler and ruleset that a gap names.
func NoteWaivers(file []byte, gaps []string) ([]byte, error) {
	const comment = "# watchbill tune waived the gaps "

	return editText(file, func(text []byte, documents []*yaml.Node) ([]byte, error) {
		if json.Valid(text) {
			return annotateWaivers(text, documents, gaps)
		}

		line := comment + report.Printable(strings.Join(gaps, ", ")) + "\n"
		if bytes.Contains(text, []byte("\r\n")) {
			line = strings.Replace(line, "\n", "\r\n", 1)
		}

		return append([]byte(line), bytes.TrimPrefix(text, []byte(line))...), nil
	})
}

func annotateWaivers(text []byte, nodes []*yaml.Node, gaps []string) ([]byte, error) {
	// An edit moves what follows it.
	for i := len(nodes) - 1; i >= 0; i-- {
		doc := root(nodes[i])
		owner := Autoscaler{Name: doc.get("metadata", "name").text(), Namespace: doc.get("metadata", "namespace").text()}

		var own []string

		for _, id := range gaps {
			if kind, found := strings.CutSuffix(id, ":"+owner.ID()); found && !doc.get("spec", "template").given() {
				own = append(own, kind)
			}
		}

		if len(own) == 0 {
			continue
		}

		e := &editor{text: text, index: i, node: nodes[i]}

		at := place{path: []string{"metadata", "annotations", "watchbill.dev/waived-gaps"}}
		if err := e.set(at, scalar("!!str", strings.Join(own, ","))); err != nil {
			return nil, err
		}

		text = e.text
	}

	return text, nil
}
