package gap_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/gap"
)

func TestAWaiverNamesOneGapOrAWholeKind(t *testing.T) {
	own := gap.List{{ID: "short"}, {ID: "symptom"}}
	gaps := slices.Concat(own.About("shop/web"), own.About("shop/api"))

	gaps.Waive("short")
	gaps.Waive("symptom:shop/web")

	if err := gaps.Err(); len(gaps.Waived()) != 3 || err == nil || !strings.Contains(err.Error(), "1 gap is open: symptom:shop/api;") {
		t.Errorf("%q are waived, and the error is %v", gaps.Waived(), err)
	}

	gaps.Waive("symptom")

	if err := gaps.Err(); err != nil || len(own.Open()) != 2 {
		t.Errorf("the error is %v, and of the original %q are open", err, own.Open())
	}
}

func TestAMistypedWaiverIsRefused(t *testing.T) {
	kinds := []string{"short", "symptom"}

	if err := gap.CheckWaivers([]string{"short", "symptom:shop/web"}, kinds); err != nil {
		t.Error(err)
	}

	if err := gap.CheckWaivers([]string{"symptoms"}, kinds); err == nil || !strings.Contains(err.Error(), "did you mean symptom") {
		t.Errorf("the error is %v", err)
	}
}
