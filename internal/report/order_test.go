package report_test

import (
	"cmp"
	"reflect"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/report"
)

func TestCellsCompareAsNumbersAndAsNaturalNames(t *testing.T) {
	var names []report.Cell
	for name := range strings.SplitSeq(",9,10,a,a-0,a-2,a-2b,a-009,a-10,a-10-1,a-10-02,a-99999999999999999999,a0,ab,b", ",") {
		names = append(names, report.Text(name))
	}

	for _, ascending := range [][]report.Cell{
		names,
		{report.Count(-3), report.Decimal(0.25, 2), report.Count(999), report.Count(1000)},
		{report.Text("15s").Worth(15), report.Text("1m").Worth(60)},
	} {
		for i, a := range ascending {
			for j, b := range ascending {
				if got := a.Compare(b); got != cmp.Compare(i, j) {
					t.Errorf("%q against %q gives %d", a, b, got)
				}
			}
		}
	}
}

func TestAPackedRowComesBackWhole(t *testing.T) {
	row := []report.Cell{report.Text(""), report.Count(0), report.Text(strings.Repeat("é", 200)), report.Decimal(-0.125, 2), report.Bytes(1e9)}

	if got := report.Pack(row).Cells(); !reflect.DeepEqual(got, row) {
		t.Errorf("got %v, want %v", got, row)
	}
}
