package reduce

import (
	"strings"
	"testing"

	"github.com/watchbill/watchbill/metrics/cost"
)

func TestThePageShowsOneServicesBills(t *testing.T) {
	result := &Result{Recommended: "thin", Lossless: "thin", Chosen: "thin", Options: []Option{
		{Name: "full", Bills: []cost.Bill{{Service: "Flat", USD: 19}, {Service: "Metered", USD: 21}}},
		{Name: "thin", Bills: []cost.Bill{{Service: "Flat", USD: 19}, {Service: "Metered", USD: 12}}},
	}}
	setBills(result.Options)

	if page := result.Page(); !strings.Contains(page.Answer[0], "at Metered goes from $21.00 to $12.00") {
		t.Error(page.Answer[0])
	}
}
