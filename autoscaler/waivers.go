package autoscaler

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

const (
	waiverComment    = "# watchbill tune waived the gaps "
	waiverAnnotation = "watchbill.dev/waived-gaps"
)

// NoteWaivers returns a file that says which gaps its settings were tuned in spite of: in a comment on its first line or,
// since JSON has no comments, in annotations. Waived has the gaps of each object that was tuned, which replace its earlier ones.
func NoteWaivers(file []byte, waived map[string][]string) ([]byte, error) {
	return editText(file, func(text []byte, documents []*yaml.Node) ([]byte, error) {
		if json.Valid(text) {
			return annotateWaivers(text, documents, waived)
		}

		var ids []string

		if earlier := regexp.MustCompile(`\A` + waiverComment + `([^\r\n]*)\r?\n?`).FindSubmatch(text); earlier != nil {
			text, ids = text[len(earlier[0]):], slices.DeleteFunc(strings.Split(string(earlier[1]), ", "), func(id string) bool {
				_, owner, _ := strings.Cut(id, ":")
				_, isTuned := waived[owner]

				return isTuned
			})
		}

		for owner, kinds := range waived {
			for _, kind := range kinds {
				ids = append(ids, report.Printable(kind+":"+owner))
			}
		}

		if len(ids) == 0 {
			return text, nil
		}

		slices.Sort(ids)
		lineEnd := cmp.Or(string(regexp.MustCompile(`\r\n?|\n`).Find(text)), "\n")

		return append([]byte(waiverComment+strings.Join(ids, ", ")+lineEnd), text...), nil
	})
}

func annotateWaivers(text []byte, nodes []*yaml.Node, waived map[string][]string) ([]byte, error) {
	// An edit moves what follows it.
	for i, node := range slices.Backward(nodes) {
		doc := root(node)
		owner := Autoscaler{Name: doc.get("metadata", "name").text(), Namespace: doc.get("metadata", "namespace").text()}
		e, at := &editor{text: text, index: i, node: node}, place{path: []string{"metadata", "annotations", waiverAnnotation}}

		kinds, isNamed := waived[owner.ID()]
		isTuned := isNamed && slices.Contains([]Kind{KindHPA, KindScaledObject, Kind(spec.KindRuleset)}, Kind(doc.get("kind").text()))

		if isTuned && (len(kinds) > 0 || e.get(at).given()) {
			if err := e.set(at, scalar("!!str", strings.Join(kinds, ","))); err != nil {
				return nil, err
			}
		}

		text = e.text
	}

	return text, nil
}
