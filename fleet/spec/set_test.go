package spec_test

import (
	"testing"

	"github.com/watchbill/watchbill/fleet/spec"
)

func TestMembersDrawFromTheWholeRange(t *testing.T) {
	set := spec.DefaultSet()
	arrivals, shifts := map[int64]bool{}, map[int64]bool{}

	for i := range 2000 {
		member := set.Member(i)
		simulation := member.Spec.Simulation
		window := simulation.Maintenance[0]

		if simulation.Arrivals < 60 || simulation.Arrivals > 120 || window.From < 10 || window.From > 25 || window.To-window.From != 49 {
			t.Fatalf("%s has %d arrivals and window %+v", member.Metadata.Name, simulation.Arrivals, window)
		}

		if want := []string{"north", "south", "east", "west"}[i%4]; member.Metadata.Labels["region"] != want {
			t.Fatalf("%s has labels %v, want region %s", member.Metadata.Name, member.Metadata.Labels, want)
		}

		arrivals[simulation.Arrivals], shifts[window.From] = true, true
	}

	if len(arrivals) != 61 || len(shifts) != 16 {
		t.Errorf("drew %d arrivals and %d shifts, want all 61 and 16", len(arrivals), len(shifts))
	}
}

func TestAMemberDependsOnTheSeedAndNotOnTheCount(t *testing.T) {
	set, larger, reseeded := spec.DefaultSet(), spec.DefaultSet(), spec.DefaultSet()
	larger.Spec.Count, reseeded.Spec.Seed = 5000, 2
	changed := 0

	for i := range 100 {
		if d := diff(set.Member(i), larger.Member(i)); d != "" {
			t.Fatal(d)
		}

		if set.Member(i).Spec.Simulation.Arrivals != reseeded.Member(i).Spec.Simulation.Arrivals {
			changed++
		}
	}

	if changed < 90 {
		t.Errorf("another seed changed %d members of 100", changed)
	}
}

func TestSplitMemberName(t *testing.T) {
	if set, index, ok := spec.SplitMemberName("a-1-20"); set != "a-1" || index != 20 || !ok {
		t.Errorf("got %q, %d, %v", set, index, ok)
	}

	for _, name := range []string{"a", "7", "-7", "a-", "a-01", "a-+1", "a-1x"} {
		if _, _, ok := spec.SplitMemberName(name); ok {
			t.Errorf("%q passed for a member's name", name)
		}
	}
}
