package placement_test

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/watchbill/watchbill/fleet/placement"
)

const pipelines = 10_000

func names(count int) []string {
	var all []string
	for i := range count {
		all = append(all, placement.NodeName(i))
	}

	return all
}

func TestSharesAreEven(t *testing.T) {
	for _, nodes := range [][]string{names(2), names(3), names(5), names(10), {"twin", "twin", "twin"}} {
		table, shares := placement.New(nodes), make([]float64, len(nodes))
		for i := range pipelines {
			shares[table.Place("regions-"+strconv.Itoa(i))] += float64(len(nodes)) / pipelines
		}

		if slices.ContainsFunc(shares, func(share float64) bool { return math.Abs(share-1) > 0.1 }) {
			t.Errorf("%v get %.2f of an even share", nodes, shares)
		}
	}
}

func TestOnlyTheShareOfANodeThatLeavesMoves(t *testing.T) {
	all, rest := names(4), []string{"node-3", "node-0", "node-2"}
	before, after := placement.New(all), placement.New(rest)

	for i := range pipelines {
		name := "regions-" + strconv.Itoa(i)
		if from, to := all[before.Place(name)], rest[after.Place(name)]; from != to && from != "node-1" {
			t.Fatalf("%s moved from %s to %s", name, from, to)
		}
	}

	if got := placement.New(nil).Place("any"); got != -1 {
		t.Errorf("with no nodes the place is %d", got)
	}
}

func TestANodeThatRestartsBesideItsOldLeaseTakesNothingFromTheOthers(t *testing.T) {
	all := append(names(3), "node-1")
	before, after := placement.New(all[:3]), placement.New(all)

	for i := range pipelines {
		name := "regions-" + strconv.Itoa(i)
		if from, to := all[before.Place(name)], all[after.Place(name)]; from != to {
			t.Fatalf("%s moved from %s to %s", name, from, to)
		}
	}
}
