package store_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/fleet/spec"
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
