package faulttest

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A node is a running watchbill node.
type node struct {
	*process

	address string
	// counted is the least that the process has counted for each pipeline, going by the scrapes so far.
	counted map[string]work
	last    map[string]work
}

// work is what a pipeline has done, or what a node says that it has.
type work struct{ rounds, actions int64 }

func (w work) plus(other work) work { return work{w.rounds + other.rounds, w.actions + other.actions} }

func (w work) minus(other work) work { return work{w.rounds - other.rounds, w.actions - other.actions} }

func (w work) exceeds(other work) bool { return w.rounds > other.rounds || w.actions > other.actions }

// An exposition is one scrape.
type exposition struct {
	// health holds the series that have no pipeline label.
	health map[string]float64
	// pipelines has every pipeline with any series.
	pipelines map[string]work
}

func (n *node) get(path string) (*http.Response, error) {
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

	return client.Get("http://" + n.address + path)
}

// statusOf returns zero if the node does not answer.
func (n *node) statusOf(path string) int {
	response, err := n.get(path)
	if err != nil {
		return 0
	}
	defer response.Body.Close()

	return response.StatusCode
}

func (n *node) read(path string) exposition {
	n.t.Helper()

	response, err := n.get(path)
	must(n.t, err)

	defer response.Body.Close()

	scraped, lines := exposition{map[string]float64{}, map[string]work{}}, bufio.NewScanner(response.Body)
	for lines.Scan() {
		must(n.t, scraped.add(lines.Text()))
	}

	must(n.t, lines.Err())

	return scraped
}

// scrape reads all the series, and keeps count of what the node has exported.
func (n *node) scrape() exposition {
	n.t.Helper()

	scraped := n.read("/metrics")

	for name, now := range scraped.pipelines {
		if before := n.last[name]; !before.exceeds(now) {
			now = now.minus(before)
		}

		n.counted[name] = n.counted[name].plus(now)
	}

	n.last = scraped.pipelines

	return scraped
}

func (e exposition) add(line string) error {
	if !strings.HasPrefix(line, "watchbill_") {
		return nil
	}

	series, number, _ := strings.Cut(line, " ")

	_, name, ofPipeline := strings.Cut(series, `pipeline="`)
	if !ofPipeline {
		e.health[series], _ = strconv.ParseFloat(number, 64)

		return nil
	}

	value, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return fmt.Errorf("read the series %s: %w", line, err)
	}

	var adds work

	switch metric, _, _ := strings.Cut(series, "{"); metric {
	case "watchbill_rounds_total":
		adds.rounds = int64(value)
	case "watchbill_actions_total":
		adds.actions = int64(value)
	}

	name, _, _ = strings.Cut(name, `"`)
	e.pipelines[name] = e.pipelines[name].plus(adds)

	return nil
}

// crash is kill -9, after a last look at what the node has counted.
func (n *node) crash() {
	n.t.Helper()
	n.scrape()
	n.kill()
}

// stop is SIGTERM, after the same.
func (n *node) stop() {
	n.t.Helper()
	n.scrape()
	n.terminate()
}

// gauge returns one of the node's own series, which it can tell quickly at any size.
func (n *node) gauge(name string) float64 {
	n.t.Helper()

	return n.read("/metrics?pipelines=false").health[name]
}

// scrapeToNowhere asks for all the series, compressed, as Prometheus does.
func (n *node) scrapeToNowhere() {
	n.t.Helper()

	request, err := http.NewRequestWithContext(n.t.Context(), http.MethodGet, "http://"+n.address+"/metrics", nil)
	must(n.t, err)
	request.Header.Set("Accept-Encoding", "gzip")

	response, err := http.DefaultClient.Do(request)
	must(n.t, err)

	defer response.Body.Close()

	_, err = io.Copy(io.Discard, response.Body)
	must(n.t, err)
}
