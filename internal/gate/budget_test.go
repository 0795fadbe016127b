package gate

import (
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/report"
)

func testMeasures() []Measure {
	return []Measure{{Key: "series"}, {Key: "share", Unit: report.UnitPercent}, {Key: "usd", Unit: report.UnitMoney}, {Key: "usage", Under: "usd"}}
}

func TestLimitsAreHeldAsWritten(t *testing.T) {
	for _, test := range []struct {
		limit         string
		before, after Figures
		exceeded      bool
	}{
		{"series=+10%", Figures{"series": 100}, Figures{"series": 110}, false},
		{"series=+10%", Figures{"series": 100}, Figures{"series": 111}, true},
		{"Series = +0 %", Figures{"series": 100}, Figures{"series": 100}, false},
		{"series=-5%", Figures{"series": 100}, Figures{"series": 96}, true},
		{"series=+500%", Figures{"series": 0}, Figures{"series": 1}, true},
		{"series=+500%", nil, Figures{"series": 1}, true},
		{"series=120", Figures{"series": 1}, Figures{"series": 120}, false},
		{"series=1.2k", Figures{"series": 1}, Figures{"series": 1201}, true},
		{"series=1M", Figures{"series": 1}, Figures{"series": 1e6}, false},
		{"share=1%", Figures{"share": 0.5}, Figures{"share": 0.011}, true},
		{"share=+10%", Figures{"share": 0.02}, Figures{"share": 0.022}, false},
		{"usd=+5%", Figures{"usd": 19, "usage": 1}, Figures{"usd": 19, "usage": 2}, true},
		{"usd=$20", Figures{"usd": 19, "usage": 1}, Figures{"usd": 19, "usage": 60}, false},
	} {
		study := Study{Measures: testMeasures()}

		var budget Budget
		if err := budget.Add(test.limit, study.Measures); err != nil {
			t.Fatal(err)
		}

		verdicts, err := study.judge(budget, Subject{Figures: test.before}, Subject{Figures: test.after})
		if err != nil || len(verdicts) == 0 || len(pair{}.exceeded(verdicts)) > 0 != test.exceeded {
			t.Errorf("%s from %v to %v: got %+v, %v", test.limit, test.before, test.after, verdicts, err)
		}
	}
}

func TestBadLimitsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"seris=+5%": "did you mean series", "usage=+5%": "unknown figure", "series": "is not a limit", "series=+NaN%": "is not a limit",
		"series=-101%": "is not a limit", "series=1,000": "no commas", "series=1,series=2": "limited twice",
		"series=5%": "is ambiguous", "series=+5": "is ambiguous", "share=5": "more than all the time",
	} {
		if err := new(Budget).Add(text, testMeasures()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
