package fleet_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
)

func TestTheNodesReportsAddUpToTheExactSummary(t *testing.T) {
	const count = 10_001

	f := newFleet(t)
	for _, name := range []string{"a", "b"} {
		config := f.NodeConfig(name)
		config.Lockstep = time.Time{}
		f.addWith(config)
	}
	poll.Until(t, "the nodes to meet", func() bool { return f.Nodes[0].Progress().Members == 2 && f.Nodes[1].Progress().Members == 2 })

	f.apply(strings.Replace(setOf(count, referenceSpec("five", 3, "interval: 1ms")), "seed: 1", "canary: {ruleset: six, percent: 10}", 1),
		rulesetOf("bad", "{rules: [{name: bad, when: 'true', do: scale(-1)}]}"), pipelineOf("bad", "{ruleset: bad}"))

	// Only 126 of the members are written.
	half := []string{environmentOf("")}
	for i := range 200 {
		half = append(half, pipelineOf(fmt.Sprintf("p%03d", i), "{ruleset: six, environment: db}"))
	}
	f.applyInPart(half...)

	var quick *store.Summary
	poll.UntilNil(t, "the reports to cover all rounds", func() (err error) {
		if quick, err = f.Store.QuickSummary(t.Context()); err != nil || quick.Rounds != 3*count || quick.Leaderless > 0 || quick.Stalled != 1+126 {
			return errors.Join(err, fmt.Errorf("they have %+v", quick))
		}
		return nil
	})

	exact, err := f.Store.Summary(t.Context())
	check(t, err)

	if quick.ReportAgeSeconds == nil || len(exact.Canaries) != 1 || exact.Stalled != 1+126 {
		t.Errorf("the reports give %+v, and the pipelines %+v", quick, exact)
	}

	ignored := cmp.Options{
		cmpopts.IgnoreFields(store.Summary{}, "Etcd", "ReportAgeSeconds", "Series"), cmpopts.IgnoreFields(store.Node{}, "Series"),
		cmpopts.IgnoreFields(store.EnvironmentStatus{}, "ByRuleset"), cmpopts.IgnoreFields(store.Environment{}, "Environment"),
	}
	if diff := cmp.Diff(exact, quick, ignored); diff != "" {
		t.Errorf("-exact +reports:\n%s", diff)
	}
}

func TestRecentActionsKeepTheirDetailsThroughACrash(t *testing.T) {
	f := newFleet(t)
	f.apply(rulesetOf("r", "{rules: [{name: grow, when: pipeline.queue >= 0, do: scale(pipeline.workers + 1)}]}"), pipelineOf("p", "{ruleset: r}"))
	first := f.add("a")
	f.runTo(4, 1)
	f.crash(first.Node)
	f.add("b")
	f.runTo(7, 1)

	var got []string
	for p, err := range f.Store.Pipelines(t.Context(), store.Query{Name: "p", Now: f.Now}) {
		check(t, err)

		for _, detail := range p.Status.ActionDetails {
			got = append(got, fmt.Sprint(detail.Round, detail.Read, detail.Changed))
		}
	}

	// The pipeline is never started, so its queue of 400 grows by 80 per round.
	var want []string
	for round := 2; round < 7; round++ {
		want = append(want, fmt.Sprintf("%d [{pipeline.workers %[1]d} {pipeline.queue %d}] [{workers %[1]d %[3]d}]", round, 400+80*round, round+1))
	}

	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
