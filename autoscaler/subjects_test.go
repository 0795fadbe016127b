package autoscaler_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/bench/ruletest"
	"github.com/watchbill/watchbill/internal/growthtest"
)

// testsOfOneHPA returns a function that loads and runs tests, each with its own maxReplicas, and fails unless all pass.
func testsOfOneHPA(t testing.TB, count int) func() error {
	t.Helper()

	name := filepath.Join(t.TempDir(), "hpa.yaml")
	must(t, os.WriteFile(name, []byte(hpa("maxReplicas: 5", tenPerReplica)), 0o600))

	tests := fmt.Appendf(nil, "files: [%q]\ntests:\n", name)
	for most := 3; most < 3+count; most++ {
		tests = fmt.Appendf(tests, "- {name: t%d, params: {maxReplicas: %[1]d}, "+
			"rounds: [{input: {pipeline.workers: %d, load: 1000000}, expect: {workers: %[1]d}}]}\n", most, most-1)
	}

	return func() error {
		suite, err := ruletest.Load(strings.NewReader(string(tests)), []string{"-"}, regexp.MustCompile(""), autoscaler.ReadSubjects)
		if err != nil {
			return err
		}

		report, err := suite.Run(t.Context())
		if err != nil {
			return err
		}

		return report.Err()
	}
}

func TestEachTestOfAnHPAHasItsOwnParams(t *testing.T) {
	must(t, testsOfOneHPA(t, 5)())
}

// BenchmarkGrowthOfTests loads and runs 100 and 1,000 tests of one HPA.
func BenchmarkGrowthOfTests(b *testing.B) {
	growthtest.Tenfold(b, 100, func(count int) func() error { return testsOfOneHPA(b, count) })
}
