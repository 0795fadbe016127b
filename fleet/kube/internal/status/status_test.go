package status_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/fleet/kube/internal/status"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
)

func TestASetIsAsFarFromReadyAsItsWorstMember(t *testing.T) {
	members := []struct {
		status store.Status
		want   []pipeline.Condition // of the set, once it has this member too
	}{{
		store.Status{Round: 9, Leader: "a", Totals: pipeline.Totals{Reads: 27, PeakQueue: 50}, Conditions: pipeline.NewConditions(pipeline.Ready, "Running", "well")},
		pipeline.NewConditions(pipeline.Ready, "MembersReady", "1 of 1 members are ready"),
	}, {
		store.Status{Round: 4, Totals: pipeline.Totals{Reads: 12, PeakQueue: 70}, Conditions: pipeline.NewConditions(pipeline.Reconciling, "NoLeader", "waits")},
		pipeline.NewConditions(pipeline.Reconciling, "NoLeader", "1 of 2 members are ready; set-1: waits"),
	}, {
		store.Status{Round: 6, Leader: "a", Conditions: pipeline.NewConditions(pipeline.Stalled, "RoundFailed", "divides by zero")},
		pipeline.NewConditions(pipeline.Stalled, "RoundFailed", "1 of 3 members are ready; set-2: divides by zero"),
	}, {
		store.Status{Round: 5, Conditions: pipeline.NewConditions(pipeline.Reconciling, "NoLeader", "waits")},
		pipeline.NewConditions(pipeline.Stalled, "RoundFailed", "1 of 4 members are ready; set-2: divides by zero"),
	}}

	var summary status.Summary

	for i, member := range members {
		summary.Add(fmt.Sprint("set-", i), &member.status)

		if diff := cmp.Diff(member.want, summary.Conditions()); diff != "" {
			t.Errorf("with %d members:\n%s", i+1, diff)
		}
	}

	want := status.Set{Count: 4, Led: 2, Ready: 1, Stalled: 1, Round: 4, Totals: pipeline.Totals{Reads: 39, PeakQueue: 70}}
	if diff := cmp.Diff(want, summary.Set); diff != "" {
		t.Error(diff)
	}
}
