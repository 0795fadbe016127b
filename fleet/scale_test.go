package fleet_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/watchbill/watchbill/fleet"
	"github.com/watchbill/watchbill/fleet/placement"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/internal/poll"
)

const (
	// etcdChild, in the environment, makes the test binary an etcd that keeps so much history.
	etcdChild = "WATCHBILL_TEST_SERVE_ETCD"

	shippedCompaction time.Duration = 0
	// noCompaction is for races, in which the slower side would pay for compacting what both have written.
	noCompaction time.Duration = -1
)

// serveEtcd prints its endpoint, and runs until its standard input ends.
func serveEtcd() {
	retention, err := time.ParseDuration(os.Getenv(etcdChild))
	if err != nil {
		log.Fatal(err)
	}

	server, err := embedded.Start(context.Background(), embedded.Config{Retention: retention})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	fmt.Println(server.Endpoints()[0])
	_, _ = io.Copy(io.Discard, os.Stdin) // any end will do
}

// startEtcdApart runs etcd in a process of its own, so that this one's memory, goroutines and GOGC are the nodes'.
func startEtcdApart(b *testing.B, retention time.Duration) (endpoints []string) {
	child := exec.Command(os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), etcdChild+"="+retention.String(), "GOGC=100"), os.Stderr

	input, err := child.StdinPipe()
	check(b, err)
	output, err := child.StdoutPipe()
	check(b, err)
	check(b, child.Start())

	b.Cleanup(func() {
		input.Close()
		check(b, child.Wait())
	})

	endpoint, err := bufio.NewReader(output).ReadString('\n')
	check(b, err)

	return []string{strings.TrimSpace(endpoint)}
}

// liveHeap collects twice, since the first collection only moves what the pools hold.
func liveHeap() float64 {
	runtime.GC()
	runtime.GC()

	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)

	return float64(stats.HeapAlloc)
}

// BenchmarkGrowth shows how time, memory and goroutines go with the size of a fleet of three nodes.
func BenchmarkGrowth(b *testing.B) {
	for _, count := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			f := fleetOn(b, startEtcdApart(b, shippedCompaction), store.DefaultPrefix)
			f.add(placement.NodeName(0), placement.NodeName(1), placement.NodeName(2))
			f.apply(setOf(0, actingSpec))
			f.settle(0)
			empty, times, rounds := liveHeap(), race{}, 0

			times.time("elect", func() {
				f.apply(setOf(count, actingSpec))
				f.settle(count)
			})

			for b.Loop() {
				rounds++
				times.time("round", func() { f.runTo(rounds, count) })
			}

			b.ReportMetric((liveHeap()-empty)/float64(count), "heap-B/pipeline")
			b.ReportMetric(float64(runtime.NumGoroutine()), "goroutines")

			times.time("takeover", func() {
				f.crash(f.Working()[0])
				f.settle(count)
			})
			times.report(b, "")
		})
	}
}

// BenchmarkScale runs 100,000 pipelines that all act in every round on three nodes, by the wall clock and
// with the default lease, while each node is scraped. An iteration is one interval of 15 s.
func BenchmarkScale(b *testing.B) {
	const count = 100_000

	f := fleetOn(b, startEtcdApart(b, shippedCompaction), store.DefaultPrefix)
	empty := liveHeap()

	var urls []string
	for i := range 3 {
		config := f.NodeConfig(placement.NodeName(i))
		config.Lockstep, config.LeaseTTL = time.Time{}, fleet.DefaultLeaseTTL

		server := httptest.NewServer(f.addWith(config).Handler())
		b.Cleanup(server.Close)
		urls = append(urls, server.URL+"/metrics")
	}

	poll.Until(b, "the nodes have met", func() bool { return f.Working()[0].Progress().Members == 3 })
	f.apply(setOf(count, actingSpec))

	var worstLag time.Duration
	var timeline []string
	started := time.Now()

	for b.Loop() {
		lag, scrape := f.watchInterval(started.Add(time.Duration(len(timeline))*interval), urls)
		worstLag = max(worstLag, lag)

		status, err := f.Client.Status(b.Context(), f.endpoints[0])
		check(b, err)
		timeline = append(timeline, fmt.Sprintf("%d MB, lag %.1f s, scrape %.1f s;", status.DbSize/1e6, lag.Seconds(), scrape.Seconds()))
	}

	resident, _ := sumOver(f.Nodes[:1], "process_resident_memory_bytes")
	terms, _ := sumOver(f.Working(), "watchbill_node_terms_total")

	b.Log("etcd's size, the worst lag and the slowest scrape, by interval:", timeline)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(worstLag.Seconds(), "worst-lag-s")
	b.ReportMetric(float64(f.commits())/count, "commits/pipeline")
	b.ReportMetric(float64(terms)/count, "terms/pipeline")
	b.ReportMetric((liveHeap()-empty)/count, "heap-B/pipeline")
	b.ReportMetric(float64(resident)/count, "resident-B/pipeline")
	b.ReportMetric(float64(runtime.NumGoroutine()), "goroutines")
}

// watchInterval samples the lag for one interval, in which it scrapes the nodes at even distances as
// Prometheus would. It returns the worst lag and the slowest scrape.
func (f *testFleet) watchInterval(start time.Time, urls []string) (lag, scrape time.Duration) {
	var scraper sync.WaitGroup
	scraper.Go(func() {
		for i, url := range urls {
			time.Sleep(time.Until(start.Add(time.Duration(i) * interval / time.Duration(len(urls)))))

			began := time.Now()
			if err := fetch(url); err != nil {
				f.t.Error(err)
			}
			scrape = max(scrape, time.Since(began))
		}
	})

	for time.Since(start) < interval-100*time.Millisecond {
		time.Sleep(50 * time.Millisecond)
		for _, node := range f.Working() {
			lag = max(lag, node.Lag())
		}
	}
	scraper.Wait()

	return lag, scrape
}

func fetch(url string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	_, err = io.Copy(io.Discard, response.Body)

	return err
}
