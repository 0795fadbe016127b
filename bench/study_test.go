package bench_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
)

func TestWhichRulesetsRunOverWhichPipelines(t *testing.T) {
	const (
		head   = "---\n{apiVersion: watchbill.dev/v1, "
		mine   = head + "kind: Ruleset, metadata: {name: mine}, spec: {rules: []}}\n"
		five   = head + "kind: Ruleset, metadata: {name: five}, spec: {rules: []}}\n"
		single = head + "kind: Pipeline, metadata: {name: s-9}, spec: {ruleset: six}}\n"
		set    = head + "kind: PipelineSet, metadata: {name: s}, spec: {count: 4, template: {spec: {ruleset: five}}}}\n"
		orphan = head + "kind: Pipeline, metadata: {name: o}, spec: {ruleset: gone}}\n"
	)

	for _, test := range []struct {
		text    string
		options bench.Options
		want    string // each trial as name/rules/pipelines, or an error
	}{
		{"", bench.Options{}, "five/5/300 five-backoff/5/300 six/6/300"},
		{mine, bench.Options{Pipelines: 7}, "mine/0/7"},
		{mine, bench.Options{Rulesets: []string{"six", "mine"}}, "six/6/300 mine/0/300"},
		{mine + single + set, bench.Options{}, "six/6/1 five/5/4"},
		{five + set, bench.Options{}, "five/0/4"},
		{single + set, bench.Options{Rulesets: []string{"six"}, Pipelines: 9}, "six/6/10"},
		{single + set, bench.Options{Pipelines: 10}, `f:2: duplicate name: Pipeline "s-9" clashes`},
		{orphan, bench.Options{}, `f:2: Pipeline "o": unknown ruleset "gone"`},
		{orphan, bench.Options{Rulesets: []string{"six"}}, "six/6/1"},
		{set, bench.Options{Rulesets: []string{"six", "six"}}, `ruleset names "six" twice`},
	} {
		var docs *spec.Documents

		if test.text != "" {
			var err error
			if docs, err = spec.Parse("f", []byte(test.text)); err != nil {
				t.Fatal(err)
			}
		}

		study, err := bench.NewStudy(docs, test.options)
		if err != nil {
			if !strings.HasPrefix(err.Error(), test.want) {
				t.Errorf("got %v, want %s", err, test.want)
			}

			continue
		}

		var got []string

		for _, trial := range study.Trials {
			got = append(got, fmt.Sprintf("%s/%d/%d", trial.Pipeline(trial.Len()-1).Spec.Ruleset, len(trial.Ruleset().Spec.Rules), trial.Len()))
		}

		if strings.Join(got, " ") != test.want {
			t.Errorf("got %v, want %s", got, test.want)
		}
	}
}

func TestASetWithNoMembersHasNoSay(t *testing.T) {
	const set = "---\n{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: %s}, spec: {count: %d, template: {spec: {ruleset: five, simulation: {%s}}}}}\n"

	study := liveStudy(t, bench.Options{}, fmt.Sprintf(set, "long", 0, "rounds: 500")+fmt.Sprintf(set, "used", 2, "rounds: 5")+fmt.Sprintf(set, "endless", 0, ""))
	if err := study.CheckFinite(); err != nil || study.Trials[0].Rounds() != 5 {
		t.Errorf("the study has %d rounds, want 5; %v", study.Trials[0].Rounds(), err)
	}
}

func TestALoadThatAProgramMakesVaryHasWaitingTime(t *testing.T) {
	docs := &spec.Documents{Sets: []spec.PipelineSet{spec.DefaultSet()}}
	simulation := &docs.Sets[0].Spec.Template.Spec.Simulation
	simulation.Load.Wave = &spec.Wave{Percent: 50}

	study, err := bench.NewStudy(docs, bench.Options{})
	if err != nil {
		t.Fatal(err)
	}

	if got := study.Trials[0].Pipeline(0).Spec.Simulation.Latency; got != spec.WaitLatency || simulation.Latency != "" {
		t.Errorf("the study has the latency %q and the caller's documents %q, want wait and none", got, simulation.Latency)
	}
}
