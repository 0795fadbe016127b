package faulttest

import (
	"fmt"
	"testing"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/promtest"
)

const scrapeInterval = 250 * time.Millisecond

func byPipeline(vector model.Vector) map[string]float64 {
	values := map[string]float64{}
	for _, sample := range vector {
		values[string(sample.Metric["pipeline"])] = float64(sample.Value)
	}

	return values
}

// awaitScrapes waits until Prometheus has scraped a node so many more times.
func awaitScrapes(prometheus *promtest.Server, n *node, count int) {
	scrapes := fmt.Sprintf("sum_over_time(up{instance=%q}[1h])", n.address)
	prometheus.Await(fmt.Sprintf("%s > %v", scrapes, prometheus.Await(scrapes)[0].Value+model.SampleValue(count)))
}

func TestPrometheusAgreesWithGetThroughAFailover(t *testing.T) {
	promtest.Prometheus(t) // before anything else runs, as it may have to be built

	f := newFleet(t)
	a, b, victim := f.start("a"), f.start("b"), f.start("victim", usualLease)
	prometheus := promtest.Start(t, promtest.ScrapeConfig(scrapeInterval, a.address, b.address, victim.address))
	prometheus.Await("sum(watchbill_node_ready) == 3")

	f.begin(smallWorkload(), a, b, victim)
	seen := victim.scrape().pipelines
	awaitScrapes(prometheus, victim, 1)
	victim.crash()

	f.settle(a, b)
	f.awaitProgress()
	f.verify(a, b)
	awaitScrapes(prometheus, a, 1)
	awaitScrapes(prometheus, b, 1)

	// Each node has led a pipeline at most once, so its greatest value is all that it counted.
	total := func(metric string) map[string]float64 {
		return byPipeline(prometheus.Query("sum by (pipeline) (max_over_time(" + metric + "[1h]))"))
	}
	rounds, actions, reads, careers := total("watchbill_rounds_total"), total("watchbill_actions_total"), total("watchbill_reads_total"), f.record().current()

	for _, p := range f.get() {
		name, totals := p.Metadata.Name, p.Status.Totals
		missing := work{p.Status.Round, totals.Actions}.minus(work{int64(rounds[name]), int64(actions[name])})

		// What can be missing lies between a scrape of the victim and the first commit of its successor.
		var around work
		if last, moved := seen[name]; moved {
			around = workOf(careers[name].first).minus(last)
		}

		if missing.exceeds(around) || (work{}).exceeds(missing) || totals.Reads-int64(reads[name]) != 3*missing.rounds {
			t.Errorf("Prometheus lacks %+v of %s and has %v of its %d reads; %+v lay around the failover", missing, name, reads[name], totals.Reads, around)
		}
	}

	// It has marked the victim's series stale, so each pipeline is there once.
	prometheus.Await("count(watchbill_rounds_total) == 30 and count(count by (pipeline) (watchbill_rounds_total)) == 30")
}

func TestIncreaseAsAPipelineMovesAndComesBack(t *testing.T) {
	promtest.Prometheus(t)

	f := newFleet(t)
	home, address := f.start("home"), reserveAddress(t)
	prometheus := promtest.Start(t, promtest.ScrapeConfig(scrapeInterval, home.address, address))
	awaitScrapes(prometheus, home, 1)

	applied := time.Now()

	f.begin(smallWorkload(), home)
	awaitScrapes(prometheus, home, 16)

	moved := time.Now()
	away := f.adopt("away", address, f.command("node", "--name", "away", "--web.listen-address", address, longLease))
	f.settle(home, away)
	awaitScrapes(prometheus, away, 16)
	away.stop()
	f.settle(home)
	awaitScrapes(prometheus, home, 8)

	// At no time has a pipeline gained more reads than were due, give or take what increase() extrapolates.
	// Counting its time away on both nodes would add a third. A busy machine can only lower the curve.
	const increase = "sum by (pipeline) (increase(watchbill_reads_total[1h]))"

	curve, _, _, err := prometheus.API.QueryRange(t.Context(), "max("+increase+")", v1.Range{Start: moved, End: time.Now(), Step: scrapeInterval})
	must(t, err)

	for _, point := range curve.(model.Matrix)[0].Values {
		due := 3 * (1 + float64(point.Timestamp.Time().Sub(applied)/f.workload.interval))
		if float64(point.Value) > 1.15*due {
			t.Errorf("%v after the move a pipeline has gained %v reads, of %v due", point.Timestamp.Time().Sub(moved), point.Value, due)
		}
	}

	f.verify(home)
	awaitScrapes(prometheus, home, 1)

	gained := byPipeline(prometheus.Query(increase))
	for _, p := range f.get() {
		if ratio := gained[p.Metadata.Name] / float64(p.Status.Totals.Reads); ratio < 0.5 || ratio > 1.15 {
			t.Errorf("%s has gained %v reads in Prometheus, and made %d", p.Metadata.Name, gained[p.Metadata.Name], p.Status.Totals.Reads)
		}
	}
}
