package bench_test

import (
	"testing"

	"github.com/watchbill/watchbill/bench"
)

func TestAVerdictGivesFiguresAsTablesDoUnlessTheyWouldLookAlike(t *testing.T) {
	for want, scores := range map[string][2]bench.Score{
		"a is better than b: less time over the latency limit (0.17% against 18.4%) and a lower worker cost " +
			"($635 against $730 per day, or $19,055 against $21,912 per month).": {
			{ExceededShare: 0.0017, WorkerUSD: 635.16, PeriodSeconds: 86400, WorkerUSDPerMonth: 19054.8},
			{ExceededShare: 0.184, WorkerUSD: 730.4, PeriodSeconds: 86400, WorkerUSDPerMonth: 21912},
		},
		"a is worse than b: the same time over the latency limit (0%) and a higher worker cost ($244 against $140 in the whole run).": {
			{WorkerUSD: 244, WorkerUSDPerMonth: 10080}, {WorkerUSD: 140, WorkerUSDPerMonth: 18000},
		},
		"a is a trade-off against b: fewer worker-hours (1,797.10 against 1,797.20), " +
			"but more time over the latency limit (50.002% against 50.001%).": {
			{ExceededShare: 0.50002, WorkerHours: 1797.1}, {ExceededShare: 0.50001, WorkerHours: 1797.2},
		},
	} {
		a, b := bench.Scored{Name: "a", Score: scores[0]}, bench.Scored{Name: "b", Score: scores[1]}
		if got := a.Verdict(b); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestTheTradeOffChartOrdersCostsAsTheStandingDoes(t *testing.T) {
	chart := bench.TradeOffChart([]bench.Scored{
		{Name: "a", Score: bench.Score{WorkerUSD: 140, WorkerUSDPerMonth: 18000}},
		{Name: "b", Score: bench.Score{WorkerUSD: 244, WorkerUSDPerMonth: 10080}},
	})

	if a, b := chart.Marks[0], chart.Marks[1]; a.X != 140 || b.X != 244 || !a.Frontier || b.Frontier {
		t.Errorf("the marks are %+v", chart.Marks)
	}
}
