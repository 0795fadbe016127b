package podtest

import (
	"slices"
	"testing"
	"time"
)

// settled returns pods that have long been ready, each at a percentage of its request.
func settled(count int, percent float64) []podView {
	return slices.Repeat([]podView{{
		ready: true, measured: true, started: -time.Hour, readySince: -time.Hour, window: 15 * time.Second,
		cpu: usage{int64(10 * percent), 1000}, memory: usage{1, 100},
	}}, count)
}

// The first group of rows is behaviour that was seen on kube-controller-manager 1.34.3, and the second follows from its source.
func TestTheAutoscalerActsAsKubernetesDoes(t *testing.T) {
	// needs gives each sync a load that takes so many pods at the target.
	needs := func(pods ...int) func(sync, current int) []podView {
		return func(sync, _ int) []podView { return settled(1, 50*float64(pods[min(sync, len(pods)-1)])) }
	}
	always := func(groups ...[]podView) func(int, int) []podView {
		return func(int, int) []podView { return slices.Concat(groups...) }
	}
	changed := func(pods []podView, change func(*podView)) []podView {
		for i := range pods {
			change(&pods[i])
		}

		return pods
	}
	pending := func(p *podView) { p.pending, p.ready, p.measured = true, false, false }
	missing := func(p *podView) { p.measured = false }
	justReady := func(p *podView) { p.started, p.readySince = -time.Minute, -10*time.Second }
	failing := func(sync, current int) []podView {
		if sync < 20 {
			return nil
		}

		return settled(current, 5)
	}

	const atOnce = "{scaleDown: {stabilizationWindowSeconds: 0}}"

	for _, test := range []struct {
		name, behavior string
		start          int
		pods           func(sync, current int) []podView
		want           []int
	}{
		{"no behavior doubles", "", 1, needs(100), []int{4, 8, 16, 32, 64, 100}},
		{"one sample keeps doubling", "", 2, needs(40, 2), slices.Concat([]int{4, 8, 16, 32}, slices.Repeat([]int{40}, 16), []int{2})},
		{"pending pods count as idle", "", 4, always(settled(2, 100), changed(settled(2, 0), pending)), []int{4, 4}},
		{"failures empty the window", "", 10, failing, append(slices.Repeat([]int{10}, 20), 1)},
		{"10% of 50", "{scaleUp: {policies: [{type: Percent, value: 10, periodSeconds: 60}]}}", 50, needs(100), []int{56, 56, 56, 56, 62}},
		{
			"80% of 10", "{scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Percent, value: 80, periodSeconds: 60}]}}",
			10, always(settled(10, 1)), []int{1},
		},
		{
			"changes are overwritten",
			"{scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 15}]}, " +
				"scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 1, periodSeconds: 600}]}}",
			10, needs(30, 30, 30, 2), []int{12, 14, 16, 13},
		},
		{"above the maximum", "", 150, always(), []int{100}},

		{"an empty behavior adds 4 pods or doubles", "{}", 1, needs(100), []int{5, 10, 20}},
		{"with a behavior, one sample scales once", "{}", 2, needs(40, 2), append(slices.Repeat([]int{6}, 20), 2)},
		{"the first count is in the window", "", 10, needs(2), append(slices.Repeat([]int{10}, 20), 2)},
		{"the tolerance includes its upper end, in whole percent", "", 10, always(settled(10, 55.9)), []int{10}},
		{"above the tolerance", "", 10, always(settled(10, 56)), []int{12}},
		{"the tolerance includes its lower end", atOnce, 10, always(settled(10, 45)), []int{10}},
		{"below the tolerance", atOnce, 10, always(settled(10, 44)), []int{9}},
		{"a tolerance of its own", "{scaleUp: {tolerance: 0.01}}", 10, always(settled(10, 52)), []int{11}},
		{"the up window takes its lowest", "{scaleUp: {stabilizationWindowSeconds: 30}}", 4, needs(8, 6, 8), []int{4, 4, 6, 8}},
		{"the least of the policies", "{scaleUp: {selectPolicy: Min}}", 2, needs(100), []int{4, 8, 12}},
		{"a disabled direction", "{scaleUp: {selectPolicy: Disabled}}", 2, needs(100), []int{2}},
		{"missing pods count as full on the way down", atOnce, 10, always(settled(8, 10), changed(settled(2, 0), missing)), []int{6}},
		{"missing pods count as idle on the way up", "", 10, always(settled(5, 90), changed(settled(5, 0), missing)), []int{10}},
		{"unready pods stay out on the way down", atOnce, 10, always(settled(8, 25), changed(settled(2, 0), pending)), []int{4}},
		{"a sample from before readiness is set aside", "", 4, always(settled(2, 50), changed(settled(2, 200), justReady)), []int{4}},
	} {
		var a autoscaler
		if err := a.apply(Workload{Min: 1, Max: 100, CPUTarget: 50, Behavior: test.behavior}.Manifests()); err != nil {
			t.Fatalf("%s: %v", test.name, err)
		}

		var got []int

		for sync, current := 0, test.start; sync < len(test.want); sync++ {
			current = a.sync(time.Duration(sync)*syncPeriod, current, test.pods(sync, current))
			got = append(got, current)
		}

		if !slices.Equal(got, test.want) {
			t.Errorf("%s: the replicas are %v, want %v", test.name, got, test.want)
		}
	}
}
