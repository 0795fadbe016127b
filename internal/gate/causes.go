package gate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/report"
)

// A Cause is an edit to the documents, or a part of the result that changed.
type Cause struct {
	// Kind is a word such as "rule", "setting", "metric" or "label".
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Change string `json:"change"`
	// Effect is what it adds to each figure. It is nil if that could not be measured, as for an edit that others need.
	Effect Figures `json:"effect"`
}

// causesOf ranks what changed one subject of all.
func (s *Study) causesOf(p pair, trials []trial, all []Subject) []Cause {
	causes := []Cause{}

	if p.before.Figures == nil || p.after.Figures == nil {
		return causes
	}

	var idle []Cause

	for _, t := range trials {
		if t.without != nil {
			without := t.pairs[slices.IndexFunc(t.pairs, func(other pair) bool { return other.after.Name == p.after.Name })].before

			t.cause.Effect = Figures{}

			if without.Figures != nil {
				t.cause.Effect = difference(without.Figures, p.after.Figures)
				maps.DeleteFunc(t.cause.Effect, func(key string, _ float64) bool { return !(pair{without, p.after}).knows(key) })
			}
		}

		if t.without != nil && len(t.cause.Effect) == 0 {
			idle = append(idle, t.cause)
		} else if t.without != nil || s.statusOf(p) != Unchanged {
			causes = append(causes, t.cause)
		}
	}

	// An edit with no effect here may be another subject's. It is of interest where it cannot be, or nothing else explains a change.
	if len(all) == 1 || len(causes) == 0 && s.statusOf(p) != Unchanged {
		causes = append(causes, idle...)
	}

	causes = append(causes, s.changedParts(p)...)
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(s.weight(b, p), s.weight(a, p)) })

	return causes
}

// weight adds up the share of each leading figure that the cause moves. Causes of unknown effect come before those of none.
func (s *Study) weight(cause Cause, p pair) float64 {
	if cause.Effect == nil {
		return math.SmallestNonzeroFloat64
	}

	const minor = 1e-6 // the weight of the other figures, which only break ties

	var weight float64

	for _, m := range s.Measures {
		if effect := cause.Effect[m.Key]; effect != 0 {
			share := math.Abs(effect) / max(p.before.Figures[m.Key], p.after.Figures[m.Key], math.Abs(effect))
			if !m.Lead {
				share *= minor
			}

			weight += share
		}
	}

	return weight
}

// difference leaves out the figures that are equal.
func difference(before, after Figures) Figures {
	changed := Figures{}

	for _, figures := range []Figures{before, after} {
		for key := range figures {
			if after[key] != before[key] {
				changed[key] = after[key] - before[key]
			}
		}
	}

	return changed
}

func (s *Study) changedParts(p pair) []Cause {
	type identity struct{ kind, name string }

	index := func(parts []Part) map[identity]*Part {
		byIdentity := map[identity]*Part{}
		for i, part := range parts {
			byIdentity[identity{part.Kind, part.Name}] = &parts[i]
		}

		return byIdentity
	}

	var causes []Cause

	before, after := index(p.before.Parts), index(p.after.Parts)

	for _, part := range p.after.Parts {
		old := before[identity{part.Kind, part.Name}]
		if old == nil {
			causes = append(causes, Cause{Kind: part.Kind, Name: part.Name, Change: "added", Effect: difference(nil, part.Figures)})

			continue
		}

		cause := Cause{Kind: part.Kind, Name: part.Name, Change: part.changeFrom(old), Effect: difference(old.Figures, part.Figures)}
		if cause.Change != "" || part.Values == 0 && s.matters(cause.Effect, p) {
			causes = append(causes, cause)
		}
	}

	for _, part := range p.before.Parts {
		if after[identity{part.Kind, part.Name}] == nil {
			causes = append(causes, Cause{Kind: part.Kind, Name: part.Name, Change: "removed", Effect: difference(part.Figures, nil)})
		}
	}

	return causes
}

// matters passes over small changes in a part's bytes, which are estimated, and move with the part's share of the index.
func (s *Study) matters(effect Figures, p pair) bool {
	const leastShare = 0.01

	return slices.ContainsFunc(s.Measures, func(m Measure) bool {
		return effect[m.Key] != 0 && (m.Unit != report.UnitBytes || math.Abs(effect[m.Key]) >= leastShare*p.after.Figures[m.Key])
	})
}

func (p Part) changeFrom(old *Part) string {
	var phrases []string

	labels := func(verb string, of, beyond []string) {
		for _, label := range of {
			if !slices.Contains(beyond, label) {
				phrases = append(phrases, verb+" the label "+label)
			}
		}
	}

	labels("gained", p.Labels, old.Labels)
	labels("lost", old.Labels, p.Labels)

	if p.Values != old.Values {
		phrases = append(phrases, fmt.Sprintf("%s → %s values", report.Count(old.Values), report.Count(p.Values)))
	}

	return strings.Join(phrases, ", ")
}
