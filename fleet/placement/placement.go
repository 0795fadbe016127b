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
type Table struct{ nodes []node }

// A node is the hash of its name, and one that also tells it from others of that name.
type node struct{ name, own uint64 }

// New returns the table for the nodes with these names. Nodes of one name split
// that name's share, by their order among themselves. So a node that restarts
// before its old lease has run out takes nothing from the others.
func New(names []string) Table {
	table, seen := Table{nodes: make([]node, len(names))}, make(map[string]int, len(names))

	for i, name := range names {
		seen[name]++
		table.nodes[i] = node{name: hash(name, 0), own: hash(name, seen[name])}
	}

	return table
}

// Place returns the index of the pipeline's node, or -1 if there are no nodes.
func (t Table) Place(pipeline string) int {
	key := xxhash.Sum64String(pipeline)
	best, bestScore := -1, uint64(0)

	for i, node := range t.nodes {
		next := score(key, node.name)
		if best < 0 || next > bestScore || next == bestScore && score(key, node.own) > score(key, t.nodes[best].own) {
			best, bestScore = i, next
		}
	}

	return best
}

func hash(name string, ordinal int) uint64 {
	return xxhash.Sum64String(name + "\x00" + strconv.Itoa(ordinal))
}

func score(key, node uint64) uint64 {
	high, low := bits.Mul64(key^node, 0x9e3779b97f4a7c15)
	high, low = bits.Mul64(high^low, node|1)

	return high ^ low
}
