package faulttest

import (
	"errors"
	"path"
	"testing"
)

// This is TestRequestsHeldPastTheTTL with the comparisons stripped from what was held,
// and the last write too: the witness, whose lease is gone.
func TestTheCheckerFailsWithTheFenceOff(t *testing.T) {
	for folder, guarantees := range map[string][]error{
		stateFolder:     {errTermFell, errOutsideTerm, errCountedTwice, errTotals},
		electionsFolder: {errHolder},
	} {
		t.Run(path.Base(folder), func(t *testing.T) {
			f := newFleet(t)
			held, _, _ := f.holdRequests(folder)

			successor := f.start("successor")
			f.settle(successor)
			f.awaitProgress()
			f.verify(successor)

			for _, request := range held {
				request.Compare, request.Success = nil, request.Success[:len(request.Success)-1]
				_, err := request.deliver()
				must(t, err)
			}

			found := errors.Join(f.gather(f.workload.document(), []*node{successor}).breaches()...)
			for _, guarantee := range guarantees {
				if !errors.Is(found, guarantee) {
					t.Errorf("the checker missed a breach of %q; it found:\n%v", guarantee, found)
				}
			}
		})
	}
}

func TestTheCheckerFailsOnWrongSeries(t *testing.T) {
	f := newFleet(t)
	only := f.start("only")
	f.begin(smallWorkload(), only)
	f.verify(only)

	for name, test := range map[string]struct {
		doctor func(evidence)
		want   error
	}{
		"a second exporter":      {func(e evidence) { e.exported["load-0"] = append(e.exported["load-0"], export{node: "other"}) }, errHolder},
		"a series left behind":   {func(e evidence) { e.exported["gone"] = []export{{node: "only"}} }, errHolder},
		"an action twice":        {func(e evidence) { e.exported["load-0"][0].work.actions++ }, errCountedTwice},
		"a round twice":          {func(e evidence) { e.exported["load-0"][0].work.rounds++ }, errCountedTwice},
		"a round on another too": {func(e evidence) { e.counted["load-0"] = e.counted["load-0"].plus(work{rounds: 1}) }, errCountedTwice},
		"a wrong total":          {func(e evidence) { e.shown[0].Status.Totals.Reads++ }, errTotals},
	} {
		evidence := f.gather(f.workload.document(), []*node{only})
		test.doctor(evidence)

		if found := errors.Join(evidence.breaches()...); !errors.Is(found, test.want) {
			t.Errorf("with %s the checker found %v, want a breach of %q", name, found, test.want)
		}
	}
}
