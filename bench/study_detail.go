package bench

import (
	"slices"
	"strings"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/setting"
)

// maxGroups is the most groups that a result is broken down into.
const maxGroups = 1000

// Detail is what a comparison collects for people, beyond the sums by which rulesets are judged. Each part takes time.
type Detail struct {
	// Spread fills in each result's [Spread].
	Spread bool
	// Charts follows the fleet and its environments over time, for the charts of its page. It implies Spread.
	Charts bool
	// By are the pipelines' own labels by whose values each result is broken down. Any imply Spread.
	By []string
}

// SetDetail says what [Compare] and [Run] are to collect. Any error is a fault in the labels.
func (s *Study) SetDetail(detail Detail) error {
	var known []string
	for _, trial := range s.Trials {
		known = append(known, trial.OwnLabels()...)
	}

	known = slices.Compact(slices.Sorted(slices.Values(known)))

	for i, name := range detail.By {
		switch {
		case len(known) == 0:
			return setting.Errorf("{by}: no pipeline has a label; give them metadata.labels, or give their set a spread")
		case !slices.Contains(known, name):
			return setting.Errorf("{by}: no pipeline has the label %q%s", name, hint.For(name, known))
		case slices.Contains(detail.By[:i], name):
			return setting.Errorf("{by} names %q twice", name)
		}
	}

	if len(detail.By) > 0 && s.hasTooManyGroups(detail.By) {
		return setting.Errorf("{by} %s makes more than the limit of %d groups; choose fewer labels, or one with fewer values",
			strings.Join(detail.By, ","), maxGroups)
	}

	s.detail = detail
	s.detail.Spread = detail.Spread || detail.Charts || len(detail.By) > 0

	return nil
}

func (s *Study) hasTooManyGroups(by []string) bool {
	groups := map[groupKey]bool{}

	for _, trial := range s.Trials {
		for i := range trial.docs.Pipelines {
			groups[keyOf(&trial.docs.Pipelines[i], by)] = true
		}

		for _, set := range trial.docs.Sets {
			// Each label's values are dealt out in turn, so the members' labels repeat.
			cycle := 1
			for _, name := range by {
				cycle = min(cycle*max(1, len(set.Spec.Spread[name])), set.Spec.Count)
			}

			for i := 0; i < cycle && len(groups) <= maxGroups; i++ {
				groups[keyOf(new(set.Member(i)), by)] = true
			}
		}
	}

	return len(groups) > maxGroups
}

// A groupKey holds a pipeline's values of some labels, and sorts as they do.
type groupKey string

func keyOf(doc *spec.Pipeline, by []string) groupKey {
	const separator = "\x00\x00" // which no value holds, once its own zeros are escaped

	values := make([]string, len(by))
	for i, name := range by {
		values[i] = strings.ReplaceAll(doc.Metadata.Labels[name], "\x00", "\x00\x01")
	}

	return groupKey(strings.Join(values, separator))
}
