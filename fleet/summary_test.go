package fleet_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/metrics"
)

// addLabelled adds two nodes that are not in lockstep. One has the default labels, and on the other pipelines share their series.
func (f *testFleet) addLabelled(now func() time.Time) {
	shared, err := metrics.ParseSelection("region,field")
	check(f.t, err)

	for name, labels := range map[string]metrics.Selection{"a": metrics.DefaultSelection(), "b": shared} {
		config := f.NodeConfig(name)
		config.Lockstep, config.Labels, config.Now = time.Time{}, labels, now
		f.addWith(config)
	}

	poll.Until(f.t, "the nodes to meet", func() bool { return f.Nodes[0].Progress().Members == 2 && f.Nodes[1].Progress().Members == 2 })
}

// scrapeReads returns the reads of each field so far, and the number of the pipelines' series.
func (f *testFleet) scrapeReads() (reads map[string]float64, series int64) {
	reads = map[string]float64{}

	for _, node := range f.Nodes {
		for line := range strings.Lines((&testNode{Node: node}).get("/metrics").Body.String()) {
			if !strings.HasPrefix(line, "watchbill_") || strings.HasPrefix(line, "watchbill_node_") || strings.HasPrefix(line, "watchbill_build_") {
				continue
			}
			series++

			if _, rest, isRead := strings.Cut(line, `field="`); isRead {
				var count float64
				_, err := fmt.Sscan(line[strings.LastIndexByte(line, ' '):], &count)
				check(f.t, err)

				field, _, _ := strings.Cut(rest, `"`)
				reads[field] += count
			}
		}
	}

	return reads, series
}

func TestASummaryHasTheSeriesAndTheReadsThatAScrapeShows(t *testing.T) {
	for _, count := range []int{40, 10_001} {
		t.Run(fmt.Sprint(count), func(t *testing.T) { summaryAgainstScrapes(t, count) })
	}
}

func summaryAgainstScrapes(t *testing.T, count int) {
	const span = 4 * time.Hour

	var elapsed atomic.Int64
	f, began := newFleet(t), time.Now()
	f.addLabelled(func() time.Time { return began.Add(time.Duration(elapsed.Load())) })

	f.apply(
		rulesetOf("sparse", "{reads: [{field: pipeline.queue, every: 4}], rules: [{name: r, when: pipeline.queue < pipeline.workers, do: start()}]}"),
		rulesetOf("bad", "{rules: [{name: bad, when: pipeline.queue >= 0, do: scale(-1)}]}"),
		setOf(count, "{ruleset: sparse, interval: 1h, export: [pipeline.arrivals]}"), environmentOf(""),
		pipelineOf("member", "{ruleset: five, interval: 30m, environment: db}"),
		pipelineOf("suspended", "{ruleset: five, interval: 2h, suspend: true}"),
		pipelineOf("blind", "{ruleset: sparse, interval: 1h, simulation: {incidents: [{kind: metricOutage, at: 0, rounds: 1000}]}}"),
		pipelineOf("finished", "{ruleset: six, interval: 1h, simulation: {rounds: 1}}"),
		pipelineOf("stalled", "{ruleset: bad, interval: 1h}"))

	// The clock stands still between the steps, so a count of rounds shows when the nodes have caught up.
	awaitRounds := func(want int) {
		poll.UntilNil(t, "the rounds", func() error {
			if rounds, _ := sumOver(f.Nodes, "watchbill_rounds_total"); rounds != int64(want) {
				return fmt.Errorf("%d of %d are done", rounds, want)
			}
			return nil
		})
	}

	awaitRounds(count + 4)
	before, _ := f.scrapeReads()
	elapsed.Store(int64(span))
	awaitRounds(count + 4 + 4*count + 8 + 2 + 4)
	want, series := f.scrapeReads()

	var total float64
	for field := range want {
		want[field] = (want[field] - before[field]) / span.Seconds()
		total += want[field]
	}

	near, noReads := cmpopts.EquateApprox(1e-8, 0), cmpopts.IgnoreMapEntries(func(_ string, reads float64) bool { return reads == 0 })

	poll.UntilNil(t, "the summary to agree", func() error {
		s, err := f.Store.QuickSummary(t.Context())
		if err != nil {
			return err
		}

		got := []any{s.Series, s.ReadsByField, s.ReadsPerSecond, s.ReadsUnknown, s.ReportAgeSeconds != nil}
		if diff := cmp.Diff([]any{&series, want, total, 0, count > 10_000}, got, near, noReads); diff != "" {
			return errors.New(diff)
		}
		return nil
	})

	// The counters that the set's members shared outlast them.
	check(t, f.Store.Delete(t.Context(), spec.KindPipelineSet, "set", store.Options{}))

	poll.UntilNil(t, "the series to follow", func() error {
		s, err := f.Store.QuickSummary(t.Context())
		if _, left := f.scrapeReads(); err != nil || left >= series || !cmp.Equal(s.Series, &left) || s.Pipelines != 5 {
			return errors.Join(err, fmt.Errorf("%d are left, and the summary is %+v", left, s))
		}
		return nil
	})
}

func TestASummaryNamesThePipelinesThatNeedALookWorstFirst(t *testing.T) {
	f := newFleet(t)
	f.addLabelled(nil)

	hourly := func(name, ruleset, more string) string {
		return pipelineOf(name, fmt.Sprintf("{ruleset: %s, interval: 1h, %s}", ruleset, more))
	}

	documents := []string{
		rulesetOf("idle", "{rules: [{name: r, when: pipeline.queue < 0, do: start()}]}"),
		rulesetOf("greedy", "{rules: [{name: r, when: 'true', do: scale(9)}]}"),
		rulesetOf("bad", "{rules: [{name: bad, when: 'true', do: scale(-1)}]}"), environmentOf("workerQuota: 5"),
		hourly("stalled", "bad", ""),
		hourly("hung", "idle", "simulation: {initial: {workers: 1, queue: 9000}, incidents: [{kind: hang, at: 0}]}"),
		hourly("dropping", "idle", "simulation: {queueLimit: 10, initial: {queue: 0}}"),
		hourly("waiting", "greedy", "environment: db, simulation: {initial: {workers: 1, queue: 0}}"),
		hourly("fine", "idle", "simulation: {initial: {workers: 50, queue: 0}}"),
		hourly("finished", "idle", "simulation: {rounds: 1, initial: {queue: 99000}}"),
	}
	for i := range 12 {
		documents = append(documents, hourly(fmt.Sprint("late-", i), "idle", fmt.Sprintf("simulation: {initial: {queue: %d}}", 9000+100*i)))
	}
	f.apply(documents...)

	want := []string{
		"Stalled 1 [stalled]", "Hung 1 [hung]", "Dropping 1 [dropping]",
		"OverLimit 12 [late-11 late-10 late-9 late-8 late-7 late-6 late-5 late-4 late-3 late-2]",
		"WaitingForQuota 1 [waiting]", "others [fine finished]", "db 1 waiting",
	}

	names := func(glances []store.Glance) (names []string) {
		for _, g := range glances {
			names = append(names, g.Name)
		}
		return names
	}

	poll.UntilNil(t, "the first rounds", func() error {
		s, err := f.Store.Summary(t.Context())
		if err != nil {
			return err
		}

		var got []string
		for _, attention := range s.Attention {
			got = append(got, fmt.Sprintf("%s %d %s", attention.Reason, attention.Pipelines, names(attention.Worst)))
		}

		db := s.Environments[0].Status
		if got = append(got, fmt.Sprint("others ", names(s.ClosestToLimit)), fmt.Sprint("db ", db.NeedALook, " ", db.Worst)); !slices.Equal(got, want) {
			return errors.New(cmp.Diff(want, got))
		}
		return nil
	})
}
