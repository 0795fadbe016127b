// Package growthtest measures how the cost of a task grows with its input.
package growthtest

import (
	"runtime"
	"testing"
	"time"
)

// Tenfold runs a task at its usual size and at ten times that, in turn. It reports the time and the allocated
// memory of each, and the ratio of the times, which is about 10 for linear growth. Prepare is not measured.
func Tenfold(b *testing.B, usual int, prepare func(size int) (task func() error)) {
	b.Helper()

	var (
		tasks     = [2]func() error{prepare(usual), prepare(10 * usual)}
		took      [2]time.Duration
		allocated [2]uint64
	)

	for b.Loop() {
		for i, task := range tasks {
			var before, after runtime.MemStats

			runtime.GC()
			runtime.ReadMemStats(&before)

			start := time.Now()
			if err := task(); err != nil {
				b.Fatal(err)
			}

			took[i] += time.Since(start)

			runtime.ReadMemStats(&after)
			allocated[i] += after.TotalAlloc - before.TotalAlloc
		}
	}

	for i, size := range []string{"usual", "tenfold"} {
		b.ReportMetric(took[i].Seconds()/float64(b.N), size+"-s")
		b.ReportMetric(float64(allocated[i])/1e6/float64(b.N), size+"-MB-allocated")
	}

	b.ReportMetric(float64(took[1])/float64(took[0]), "times")
}
