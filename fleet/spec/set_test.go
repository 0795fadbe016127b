package spec_test

import (
	"math"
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

func TestACanaryIsAStableShareOfEachLabel(t *testing.T) {
	set := spec.DefaultSet()
	set.Spec.Count = 1000
	before := map[int]bool{}

	for _, percent := range []float64{0, 0.5, 10, 33, 100} {
		set.Spec.Canary = &spec.Canary{Ruleset: "new", Percent: percent}
		byRegion := map[string]float64{"north": 0, "south": 0, "east": 0, "west": 0}

		for i := range set.Spec.Count {
			member := set.Member(i)
			if member.Spec.Ruleset == "new" {
				before[i] = true
				byRegion[member.Metadata.Labels["region"]]++
			} else if before[i] {
				t.Fatalf("member %d left the canary as it grew to %g%%", i, percent)
			}
		}

		for region, count := range byRegion {
			if math.Abs(count-2.5*percent) > 3 || percent == 0 && count > 0 || percent == 100 && count < 250 {
				t.Errorf("a canary of %g%% has %g of the 250 members in %s", percent, count, region)
			}
		}
	}
}

func TestMembersReplayOneTraceAtTheirOwnShiftAndSize(t *testing.T) {
	set := parse(t, header("PipelineSet", "s")+`  count: 100
  vary: {traceShift: {min: 0, max: 2}, tracePercent: {min: 99, max: 100}}
  template: {spec: {ruleset: five, simulation: {load: {trace: {values: [1, 2, 3], shift: 10}}}}}`).Sets[0]
	template, drawn := set.Spec.Template.Spec.Simulation.Load.Trace, map[[2]int64]bool{}

	for i := range set.Spec.Count {
		trace := set.Member(i).Spec.Simulation.Load.Trace
		drawn[[2]int64{trace.Shift, trace.Percent}] = true

		if &trace.Values[0] != &template.Values[0] {
			t.Fatal("a member has a copy of the values")
		}
	}

	if d := diff(map[[2]int64]bool{{10, 99}: true, {11, 99}: true, {12, 99}: true, {10, 100}: true, {11, 100}: true, {12, 100}: true}, drawn); d != "" {
		t.Error(d)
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
