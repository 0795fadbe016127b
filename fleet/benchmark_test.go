package fleet_test

import (
	"flag"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/leader"
)

var benchmarkPipelines = flag.Int("pipelines", 10_000, "the size of the fleets that race the stock recipe")

const (
	// actingSpec makes five act in every round for ever: the target never opens, and the limit is already passed.
	actingSpec = "{ruleset: five, latencyLimit: 60s, simulation: {initial: {latency: 61s}, incidents: [{kind: maintenance, at: 0, rounds: 1000000}]}}"
)

// A race holds the times of the stock recipe and of ours, taken in turns in one run.
type race map[string][]time.Duration

func (r race) time(side string, do func()) {
	runtime.GC()

	started := time.Now()
	do()
	r[side] = append(r[side], time.Since(started))
}

// report gives each side's median, and how many times the stock recipe's speed that is.
func (r race) report(b *testing.B, prefix string) {
	median := func(side string) float64 {
		return slices.Sorted(slices.Values(r[side]))[len(r[side])/2].Seconds()
	}

	b.ReportMetric(0, "ns/op")
	for side := range r {
		b.ReportMetric(1000*median(side), prefix+side+"-ms")
		if side != "stock" && r["stock"] != nil {
			b.ReportMetric(median("stock")/median(side), prefix+side+"-times")
		}
	}
}

func (f *testFleet) joinBare(name string) *store.Ledger {
	own, err := store.New(connect(f.t, f.endpoints), f.Prefix)
	check(f.t, err)

	member, err := own.Join(f.t.Context(), leader.Config{Name: name, TTL: 5 * time.Minute})
	check(f.t, err)
	f.t.Cleanup(member.Abandon)

	return member
}

func (f *testFleet) elections() (elections []string) {
	catalog, err := f.Store.Catalog(f.t.Context())
	check(f.t, err)

	for id := range catalog.IDs() {
		elections = append(elections, string(id))
	}

	return elections
}

func claimAll(t testing.TB, member *store.Ledger, elections []string) {
	if won, err := member.Claim(t.Context(), elections); won != len(elections) {
		t.Fatalf("won %d of %d: %v", won, len(elections), err)
	}
}

func hear(t testing.TB, member *store.Ledger, elections int) {
	for heard := 0; heard < elections; heard += len(member.Changes().Elections) {
		select {
		case <-member.Changed():
		case <-member.Done():
			t.Fatal(member.Err())
		}
	}
}

// BenchmarkElections times electing all, and taking all over from the end of the holder's lease. The side
// "leader" does what the stock recipe does: it wins the elections. The side "node" also reads each
// pipeline's state and readies it to run.
func BenchmarkElections(b *testing.B) {
	elect, takeOver := race{}, race{}

	for b.Loop() {
		endpoints := startEtcdApart(b, noCompaction)

		stock := newStockFleet(b, endpoints, "/stock/")
		elect.time("stock", func() { stock.elect(*benchmarkPipelines) })
		stock.standBy()
		takeOver.time("stock", stock.takeOver)
		stock.close()

		raceLeader(fleetOn(b, endpoints, "/leader/"), elect, takeOver)
		raceNode(fleetOn(b, endpoints, "/node/"), elect, takeOver)
	}

	elect.report(b, "elect-")
	takeOver.report(b, "takeover-")
}

func raceLeader(f *testFleet, elect, takeOver race) {
	f.apply(setOf(*benchmarkPipelines, actingSpec))
	elections, first, standby := f.elections(), f.joinBare("first"), f.joinBare("standby")

	elect.time("leader", func() { claimAll(f.t, first, elections) })
	hear(f.t, standby, len(elections))

	takeOver.time("leader", func() {
		check(f.t, first.Leave(f.t.Context()))
		for len(standby.Members()) > 1 {
			<-standby.Changed()
		}
		claimAll(f.t, standby, elections)
	})
	standby.Abandon()
}

func raceNode(f *testFleet, elect, takeOver race) {
	f.apply(setOf(*benchmarkPipelines, actingSpec))

	elect.time("node", func() {
		f.add("first")
		f.settle(*benchmarkPipelines)
	})
	f.runTo(6, *benchmarkPipelines)
	check(f.t, f.Working()[0].Stop())

	// Placement would give a live node only half, so a bare member holds them all in its stead.
	doomed := f.joinBare("doomed")
	claimAll(f.t, doomed, f.elections())
	standby := f.add("standby")
	poll.Until(f.t, "the standby is idle", func() bool {
		progress, err := standby.Advance(f.t.Context(), f.Now)
		return err == nil && progress.Ready
	})

	takeOver.time("node", func() {
		check(f.t, doomed.Leave(f.t.Context()))
		f.settle(*benchmarkPipelines)
	})
	standby.Kill()
}

// rivals starts the stock recipe and two nodes on the same etcd, with the same pipelines.
func rivals(b *testing.B, pipelineSpec string) (*stockFleet, *testFleet) {
	endpoints := startEtcdApart(b, noCompaction)

	f := fleetOn(b, endpoints, store.DefaultPrefix)
	set := &f.apply(setOf(*benchmarkPipelines, pipelineSpec)).Sets[0]
	f.add("a", "b")
	f.settle(*benchmarkPipelines)

	stock := newStockFleet(b, endpoints, "/stock/")
	b.Cleanup(stock.close)
	stock.load(set)
	stock.elect(*benchmarkPipelines)
	stock.standBy()

	return stock, f
}

func (f *testFleet) commits() (commits int64) {
	for _, node := range f.Nodes {
		commits += node.Commits()
	}

	return commits
}

// BenchmarkActingRound times a round in which every pipeline acts.
func BenchmarkActingRound(b *testing.B) {
	stock, f := rivals(b, actingSpec)
	times, rounds := race{}, 0

	for b.Loop() {
		rounds++
		times.time("stock", stock.round)
		times.time("node", func() { f.runTo(rounds, *benchmarkPipelines) })
	}

	if commits := f.commits(); commits != int64(rounds**benchmarkPipelines) {
		b.Fatalf("%d commits in %d rounds: not every pipeline acted", commits, rounds)
	}
	times.report(b, "")
}

// BenchmarkEightyRounds times the whole run of a set like examples/regions.yaml, a round at a time. The stock
// recipe skips the same quiet rounds as the nodes, except under every-round.
func BenchmarkEightyRounds(b *testing.B) {
	for _, baseline := range []string{"same-commits", "every-round"} {
		for _, ruleset := range []string{"five", "six"} {
			b.Run(baseline+"/"+ruleset, func(b *testing.B) { raceEightyRounds(b, ruleset, baseline == "every-round") })
		}
	}
}

func raceEightyRounds(b *testing.B, ruleset string, commitsQuietRounds bool) {
	times := race{}

	for b.Loop() {
		stock, f := rivals(b, referenceSpec(ruleset, 80))
		stock.commitsQuietRounds = commitsQuietRounds

		times.time("node", func() { f.runTo(80, *benchmarkPipelines) })
		times.time("stock", func() {
			for range 80 {
				stock.round()
			}
		})

		if got, want := f.totals(), stock.totals(); got != want {
			b.Fatalf("the nodes got %+v, and the stock recipe %+v", got, want)
		}
		if !commitsQuietRounds && f.commits() != stock.commits.Load() {
			b.Fatalf("the nodes committed %d times, and the stock recipe %d", f.commits(), stock.commits.Load())
		}

		b.ReportMetric(float64(f.commits()), "node-commits")
		b.ReportMetric(float64(stock.commits.Load()), "stock-commits")
	}

	times.report(b, "")
}
