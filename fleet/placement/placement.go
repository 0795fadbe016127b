// Package placement says on which node a pipeline belongs, by rendezvous hashing.
//
// Every node computes the same answer from the same names, in any order, and a
// node's joining or leaving moves only its own share. The hash is over names
// rather than leases, so a restarted node gets its share back, and a study can
// predict which series each node exports.
package placement

import (
	"math/bits"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// NodeName returns the name that studies give to node i, counted from 0.
func NodeName(i int) string { return "node-" + strconv.Itoa(i) }

// A Table places pipelines on a fixed list of nodes.
type Table struct{ nodes []uint64 }

// New returns the table for the nodes with these names. Nodes that share a name
// count as different ones, told apart by their order among themselves.
func New(names []string) Table {
	table, seen := Table{nodes: make([]uint64, len(names))}, make(map[string]int, len(names))

	for i, name := range names {
		table.nodes[i] = xxhash.Sum64String(name + "\x00" + strconv.Itoa(seen[name]))
		seen[name]++
	}

	return table
}

// Place returns the index of the pipeline's node, or -1 if there are no nodes.
func (t Table) Place(pipeline string) int {
	key := xxhash.Sum64String(pipeline)
	best, bestScore := -1, uint64(0)

	for i, node := range t.nodes {
		high, low := bits.Mul64(key^node, 0x9e3779b97f4a7c15)
		high, low = bits.Mul64(high^low, node|1)

		if score := high ^ low; best < 0 || score > bestScore {
			best, bestScore = i, score
		}
	}

	return best
}
