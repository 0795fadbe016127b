// Package chance is the only source of randomness in a pipeline: a hash of seed,
// name, purpose and round. No draw depends on another, so the order of rounds
// and the node that runs them never change a result.
//
// A successor replays stored pipelines, so these numbers must never change.
package chance

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// A Purpose keeps the draws for different things apart.
type Purpose uint64

// The purposes. Incident is the first of a run, one for each entry in a list of incidents.
const (
	Arrivals Purpose = iota + 1
	MaintenanceShift
	Noise
	Migration
	TraceShift
	TracePercent
	Incident Purpose = 1 << 16
)

// Dice are one pipeline's source of chance.
type Dice uint64

// New returns the dice for a seed and a pipeline's name.
func New(seed int64, name string) Dice {
	return Dice(mix(xxhash.Sum64String(name) ^ mix(uint64(seed))))
}

// Between draws a whole number from low to high, both included.
func (d Dice) Between(purpose Purpose, round, low, high int64) int64 {
	offset, _ := bits.Mul64(mix(mix(uint64(d)+uint64(purpose))^uint64(round)), uint64(high-low+1))

	return low + int64(offset)
}

// mix is one step of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb

	return x ^ x>>31
}
