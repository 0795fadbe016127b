package metrics

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Label is one label of a series.
type Label struct{ Name, Value string }

// A Selection is the labels that the series of pipelines carry. A label left out
// is aggregated away: counters by sum, gauges by max. The zero Selection has no labels.
//
// With [LabelRound], every round adds a full set of series that hold that round's
// counts and values and stay exported, as the children of a client library's vector do.
type Selection struct {
	names []string
	own   []ownLabel
}

// An ownLabel is a label from the pipelines' documents, and its name in Prometheus.
type ownLabel struct{ key, exported string }

// BuiltinLabels returns the labels that can be selected beside the pipelines' own.
func BuiltinLabels() []string {
	return []string{LabelPipeline, LabelRuleset, LabelField, LabelRule, LabelAction, LabelRound}
}

// DefaultSelection returns every built-in label but [LabelRound].
func DefaultSelection() Selection {
	return Selection{names: []string{LabelPipeline, LabelRuleset, LabelField, LabelRule, LabelAction}}
}

// ParseSelection reads a list of labels with commas between; "" and "none" are the empty list.
// A name that is not built in is taken for one of the pipelines' own. Where
// Prometheus allows no such name, "_" stands for each foreign character.
func ParseSelection(list string) (Selection, error) {
	var s Selection

	taken := map[string]string{"instance": "the scrape", "job": "the scrape"}

	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if name == "" || list == "none" || s.Has(name) {
			continue
		}

		exported := ExportedName(name)
		if strings.HasPrefix(exported, "__") {
			return Selection{}, fmt.Errorf("label %q would start with __, which Prometheus keeps for itself", name)
		}

		if other, clash := taken[exported]; clash {
			return Selection{}, fmt.Errorf("label %q would be exported as %s, which %s gives already; leave it out", name, exported, other)
		}

		taken[exported] = fmt.Sprintf("label %q", name)
		s.names = append(s.names, name)

		if !slices.Contains(BuiltinLabels(), name) {
			s.own = append(s.own, ownLabel{key: name, exported: exported})
		}
	}

	return s, nil
}

// ExportedName returns the name that a selected label has in Prometheus: "_" stands
// for each character that a label name cannot hold, and comes before a leading digit.
func ExportedName(label string) string {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}

		return '_'
	}, label)

	if name != "" && name[0] <= '9' {
		return "_" + name
	}

	return name
}

// Has reports whether the label is selected.
func (s Selection) Has(name string) bool { return slices.Contains(s.names, name) }

// Without returns the selection less one label, which it need not have.
func (s Selection) Without(label string) Selection {
	return Selection{
		names: slices.DeleteFunc(slices.Clone(s.names), func(name string) bool { return name == label }),
		own:   slices.DeleteFunc(slices.Clone(s.own), func(own ownLabel) bool { return own.key == label }),
	}
}

// Names returns the labels in the order given.
func (s Selection) Names() []string { return append([]string{}, s.names...) }

// String returns what [ParseSelection] reads back.
func (s Selection) String() string { return cmp.Or(strings.Join(s.names, ","), "none") }
