// Package top keeps the first few of many items, in memory that does not grow with them.
package top

import "slices"

// Keep adds an item to a sorted list, if it is among the first so many.
func Keep[T any](list []T, most int, item T, compare func(a, b T) int) []T {
	if len(list) == most && compare(item, list[most-1]) >= 0 {
		return list
	}

	place, _ := slices.BinarySearchFunc(list, item, compare)

	return slices.Insert(list[:min(len(list), most-1)], place, item)
}
