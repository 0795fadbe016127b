package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/metrics/internal/cardinality"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// A Label is one label, or several that save only together.
type Label struct {
	Names []string `json:"names"`

	// Values counts a single label's distinct values, and Series those that carry any of the Names.
	Values int `json:"values,omitempty"`
	Series int `json:"series"`

	// SeriesSaved is how many series go if the Names are aggregated away in every metric.
	SeriesSaved int `json:"seriesSaved"`

	// Structural marks le and quantile, which cannot be added across.
	Structural bool `json:"structural,omitempty"`
}

// String lists the names, such as "pod + uid".
func (l Label) String() string {
	return strings.Join(l.Names, " + ")
}

func labelsOf(table *cardinality.Table) []Label {
	sets := slices.DeleteFunc(table.Groups(), func(group []string) bool { return slices.ContainsFunc(group, queries.Structural) })
	for _, name := range table.Labels() {
		sets = append(sets, []string{name})
	}

	found := make([]Label, len(sets))
	for i, names := range sets {
		found[i] = Label{
			Names:       names,
			Series:      table.Carrying(names...),
			SeriesSaved: table.Saved(names...),
			Structural:  slices.ContainsFunc(names, queries.Structural),
		}
		if len(names) == 1 {
			found[i].Values = len(table.Values(names[0]))
		}
	}

	slices.SortFunc(found, func(a, b Label) int {
		return cmp.Or(cmp.Compare(b.SeriesSaved, a.SeriesSaved), cmp.Compare(b.Values, a.Values), slices.Compare(a.Names, b.Names))
	})

	return found
}
