// Package sample chooses a few of many things to stand for all of them. The same input always gives the same choice.
package sample

import "slices"

// Spaced returns count evenly spaced indexes below size, in rising order, or all of them if size is no greater.
// Each is the middle of one of count equal intervals.
func Spaced(size, count int) []int {
	indexes := make([]int, min(size, count))
	for i := range indexes {
		indexes[i] = (2*i + 1) * size / (2 * len(indexes))
	}

	return indexes
}

// Stratified returns count indexes below size, or all of them if size is no greater.
//
// It draws 32 candidates per index wanted, sorts them by key, and takes evenly spaced
// ones. Where the key predicts what is measured, that leaves far less to chance than a plain draw.
func Stratified[K any](size, count int, key func(i int) K, compare func(a, b K) int) []int {
	if count >= size {
		return Spaced(size, size)
	}

	candidates := Candidates(size, count, key, compare)

	chosen := Spaced(len(candidates), count)
	for i, at := range chosen {
		chosen[i] = candidates[at]
	}

	return chosen
}

// Candidates returns the indexes from which [Stratified] chooses count, sorted by key.
func Candidates[K any](size, count int, key func(i int) K, compare func(a, b K) int) []int {
	const candidatesEach = 32

	type candidate struct {
		index int
		key   K
	}

	candidates := make([]candidate, min(size, count*candidatesEach))

	for i := range candidates {
		// One random draw per interval, since even steps could coincide with a period in the input.
		from, to := i*size/len(candidates), (i+1)*size/len(candidates)
		index := from + int(Hash(uint64(i))%uint64(to-from))
		candidates[i] = candidate{index: index, key: key(index)}
	}

	slices.SortStableFunc(candidates, func(a, b candidate) int { return compare(a.key, b.key) })

	indexes := make([]int, len(candidates))
	for i, c := range candidates {
		indexes[i] = c.index
	}

	return indexes
}

// Hash returns a fixed number that looks random. It is the finaliser of SplitMix64.
func Hash(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb

	return x ^ x>>31
}
