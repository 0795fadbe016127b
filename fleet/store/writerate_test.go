package store_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

// A record under the ruleset bulky has 100 cells of 250 bytes, so about 26 kB, and is committed in every round.
func TestPlanWarnsOfWhatTheQuotaCannotHoldAndNamesItsSource(t *testing.T) {
	cells := make([]string, 100)
	for i := range cells {
		cells[i] = fmt.Sprintf("{name: c%d, initial: %s}", i, strings.Repeat("x", 250))
	}
	bulky := document("Ruleset", "bulky", "{memory: ["+strings.Join(cells, ",")+"], rules: [{name: act, when: true, do: scale(1)}]}")

	for name, test := range map[string]struct {
		count          int
		interval, want string
	}{
		"3,000 commits per second": {300, "100ms", `^the pipelines would write about 7[78]\.\d MB per second.* 2147 MB within 28 s.* from PipelineSet "heavy";`},
		"100,000 records":          {100_000, "1h", `^the pipelines' state would take about 26\d\d MB.* from PipelineSet "heavy";`},
		"20 commits per second":    {300, "15s", `^$`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			s.apply(bulky, document("PipelineSet", "heavy", fmt.Sprintf("{count: %d, template: {spec: {ruleset: bulky, interval: %s}}}", test.count, test.interval)))

			light, err := spec.Parse("test.yaml", []byte(setOf("light", 10)))
			check(t, err)

			plan, err := s.Plan(t.Context(), light)
			check(t, err)

			if got := strings.Join(plan.Warnings, "\n"); !regexp.MustCompile(test.want).MatchString(got) {
				t.Errorf("the warnings are %q, want %s", got, test.want)
			}
		})
	}
}

// A record of 100 kB that is committed 500 times a second writes 50 MB in each.
func TestPlanCountsAnEnvironmentThatItLeavesAloneByItsLastCommit(t *testing.T) {
	s := newStore(t)
	s.apply(environmentOf("db", ""), memberOf("only", ""))

	record := store.Record{State: store.State{Shared: &pipeline.Shared{Round: 10}, Members: make([]store.Member, 1)}}
	record.Pace.Interval, record.Members[0].Totals.Actions, record.Members[0].Details = 2*time.Millisecond, 10, make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(record.Members[0].Details)

	for id := range s.catalog().EnvironmentIDs() {
		s.put("_state/"+string(id), string(record.Encode()))
	}

	plan, err := s.Plan(t.Context(), parse(t, setOf("light", 1)))
	check(t, err)

	if got := strings.Join(plan.Warnings, "\n"); !regexp.MustCompile(`about 50\.\d MB per second.* from Environment "db"`).MatchString(got) {
		t.Errorf("the warnings are %q", got)
	}
}
