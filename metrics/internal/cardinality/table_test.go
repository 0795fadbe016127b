package cardinality

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
)

func TestSavedEqualsCountingWhatIsLeft(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "b", "c", "d"}

	for range 50 {
		table, all := NewTable(), map[string]labels.Labels{}

		for range 1 + random.IntN(200) {
			builder := labels.NewBuilder(labels.FromStrings("__name__", fmt.Sprint("m", random.IntN(3))))
			for _, name := range names {
				builder.Set(name, []string{"", "1", "2", "a"}[random.IntN(4)])
			}

			series := builder.Labels()
			if _, known := all[series.String()]; table.Add(series) == known {
				t.Fatalf("Add(%s) is wrong about its being new", series)
			}
			all[series.String()] = series
		}

		from := random.IntN(len(names))
		off := names[from : from+1+random.IntN(len(names)-from)]

		left := map[string]bool{}
		for _, series := range all {
			left[labels.NewBuilder(series).Del(off...).Labels().String()] = true
		}

		if got, want := table.Saved(off...), len(all)-len(left); got != want {
			t.Fatalf("%v saves %d, want %d", off, got, want)
		}

		if metric := table.Metrics()[0]; all[metric.Series(metric.Len()-1).String()].IsEmpty() {
			t.Fatalf("%s was never added", metric.Series(metric.Len()-1))
		}
	}
}

func TestGroups(t *testing.T) {
	for _, pods := range []int{10, pairedSeries} {
		table := NewTable()

		for pod := range pods {
			for _, phase := range []string{"up", "down"} {
				table.Add(labels.FromStrings("__name__", "phase", "phase", phase, "cluster", "only",
					"pod", fmt.Sprint("p", pod), "uid", fmt.Sprint("u", pod), "ip", fmt.Sprint("i", pod)))
			}
		}

		if got := fmt.Sprint(table.Groups()); got != "[[ip pod uid]]" || table.Saved("pod", "uid") != 0 || table.Saved("ip", "pod", "uid") != 2*pods-2 {
			t.Errorf("%d pods: the groups are %s", pods, got)
		}
	}
}
