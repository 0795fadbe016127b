package spec

import "sort"

// DocumentOf returns the header of the Pipeline or set that the member at an index comes from.
func (g *Group) DocumentOf(member int) *Header {
	after := sort.Search(len(g.parts), func(i int) bool { return g.parts[i].first > member })

	return g.parts[after-1].header
}
