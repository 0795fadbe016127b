package reduce_test

import (
	"strings"
	"testing"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/reduce"
)

func TestReductionShowsOneServicesBills(t *testing.T) {
	page := reduce.Reduction{Result: &reduce.Result{Recommended: "thin", Lossless: "thin", Chosen: "thin", Options: []reduce.Option{
		{Name: "full", Bills: []cost.Bill{{Service: "Flat", USD: 19}, {Service: "Metered", USD: 21}}},
		{Name: "thin", Bills: []cost.Bill{{Service: "Flat", USD: 19}, {Service: "Metered", USD: 12}}},
	}}}.Page()

	if !strings.Contains(page.Answer[0], "at Metered goes from $21.00 to $12.00") {
		t.Error(page.Answer[0])
	}
}
