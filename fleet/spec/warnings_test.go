package spec_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatWillNotHaveItsEffectIsReported(t *testing.T) {
	const set = `{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: s},
		spec: {count: 3, template: {spec: {ruleset: five, simulation: {%s}}}, %s}}`

	for _, test := range []struct{ simulation, keys, want string }{
		{"", "canary: {ruleset: six, percent: 0}", ""},
		{"", "canary: {ruleset: six, percent: 0.1}", "0.1% of 3 members is none of them"},
		{"", "canary: {ruleset: six, percent: 70}", ""},
		{"load: {wave: {percent: 10}}, initial: {queue: 0}", "", "set initial.latency to 0s"},
		{"roundLength: 1h, incidents: [{kind: crash, perDay: 24}]", "", ""},
		{"roundLength: 1h, incidents: [{kind: crash, perDay: 25}]", "", "24 times per day"},
		{"latency: wait, load: {trace: {values: [1]}}", "vary: {arrivals: {min: 1, max: 9}}", "changes no member's load"},
		{"latency: wait, load: {trace: {values: [1], nominal: 1}}", "vary: {arrivals: {min: 1, max: 9}}", ""},
		{"latency: wait, load: {trace: {values: [1]}}", "vary: {tracePercent: {min: 40, max: 200}}", "1 of 1 values are lost as 0"},
		{"latency: wait, load: {trace: {values: [1], per: 1m}}", "vary: {tracePercent: {min: 40, max: 200}}", ""},
	} {
		got := strings.Join(parse(t, fmt.Sprintf(set, test.simulation, test.keys)).Warnings(), "\n")
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s %s: the warnings are %q, want %q", test.simulation, test.keys, got, test.want)
		}
	}
}
