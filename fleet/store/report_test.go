package store_test

import (
	"testing"
	"time"

	"github.com/watchbill/watchbill/leader"
)

func TestAQuickSummaryReadsEveryPipelineOnlyWithoutNodes(t *testing.T) {
	const count = 10_001

	s := newStore(t)
	s.apply(setOf("large", count))

	summary, err := s.QuickSummary(t.Context())
	check(t, err)

	if summary.ReportAgeSeconds != nil || len(summary.Rulesets) != 1 || summary.Leaderless != count {
		t.Errorf("without nodes: %+v", summary)
	}

	ledger, err := s.Join(t.Context(), leader.Config{Name: "yet-to-report", TTL: time.Hour})
	check(t, err)
	defer func() { check(t, ledger.Leave(t.Context())) }()

	summary, err = s.QuickSummary(t.Context())
	check(t, err)

	if summary.ReportAgeSeconds == nil || summary.Leaderless != count || len(summary.Nodes) != 1 {
		t.Errorf("before the first report: %+v", summary)
	}
}
