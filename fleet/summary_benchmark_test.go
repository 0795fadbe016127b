package fleet_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/watchbill/watchbill/fleet/store"
)

// asSetAndAsDocuments returns the two ways to write so many pipelines, which have the same names in both.
func asSetAndAsDocuments(count int, spec string) map[string][]string {
	separate := make([]string, count)
	for i := range separate {
		separate[i] = pipelineOf(fmt.Sprint("set-", i), spec)
	}

	return map[string][]string{"set": {setOf(count, spec)}, "documents": separate}
}

// BenchmarkSummary times a summary of the largest fleet that is read whole. The fleet is an hour old, so its pipelines
// have 60 quiet rounds to replay on average.
func BenchmarkSummary(b *testing.B) {
	const count, quiet = 10_000, "{ruleset: six}"

	for name, documents := range asSetAndAsDocuments(count, quiet) {
		b.Run(name, func(b *testing.B) {
			f := fleetOn(b, startEtcdApart(b, shippedCompaction), store.DefaultPrefix)
			config := f.NodeConfig("only")
			config.Lockstep = time.Now().Add(-time.Hour)
			f.start, f.Now = config.Lockstep, config.Lockstep.Add(-interval)

			f.addWith(config)
			f.apply(documents...)
			f.runTo(int(time.Hour/interval), count)
			b.ReportAllocs()

			for b.Loop() {
				_, err := f.Store.QuickSummary(b.Context())
				check(b, err)
			}
		})
	}
}
