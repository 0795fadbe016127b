package faulttest

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// A workload is a set of pipelines that act every few rounds, with quiet rounds between.
type workload struct {
	count    int
	interval time.Duration
	ruleset  string
	// canaryPercent of the members run the ruleset's twin.
	canaryPercent int
	// rounds is zero until the test is over, so that no fault can come too late.
	rounds int64

	sharing
}

func (w workload) document() string {
	rounds := ""
	if w.rounds > 0 {
		rounds = fmt.Sprint("rounds: ", w.rounds)
	}

	canary := ""
	if w.canaryPercent > 0 {
		canary = fmt.Sprintf("canary: {ruleset: twin, percent: %d}", w.canaryPercent)
	}

	ruleset := cmp.Or(w.ruleset, "five")

	return fmt.Sprintf(`
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata: {name: load}
spec:
  count: %d
  seed: 1
  %s
  vary: {arrivals: {min: 60, max: 120}, maintenanceShift: {min: 0, max: 15}}
  template:
    spec:
      ruleset: %s
      interval: %dms
      latencyLimit: 240s
      simulation:
        maintenance: [{from: 2, to: 9, every: 20}]
        %s
`, w.count, canary, ruleset, w.interval.Milliseconds(), rounds) + w.documents(w.interval, rounds, canary, ruleset)
}

func (w workload) pipelines() int { return w.count + w.sharing.pipelines() }

func smallWorkload() workload { return workload{count: 30, interval: 100 * time.Millisecond} }

// changingEnvironment is the one whose members and limits change, so that no study can give its totals. See oracle.
const changingEnvironment = "changing"

// sharing is the part of a workload that is in environments. Each has a quota that runs out, a target
// that is overloaded, and a member that is fed. The zero sharing has none.
type sharing struct {
	// steady is the number of writers in an environment that stays as it is, but for its pace and the canary.
	steady int
	// These are of the changing environment. Early and late count the members before and after the one that they feed.
	early, late     int
	quota, arrivals int
	// greedyPercent of the late members run five in place of six.
	greedyPercent int
}

func smallSharing() sharing { return sharing{steady: 4, early: 5, late: 5, quota: 56, arrivals: 80} }

func (s sharing) pipelines() int {
	count := 0
	if s.steady > 0 {
		count += s.steady + 1
	}

	if s.quota > 0 {
		count += s.early + s.late + 1
	}

	return count
}

// documents returns the environments' documents. The clock and the canary are those of the workload.
func (s sharing) documents(interval time.Duration, rounds, canary, ruleset string) string {
	var text strings.Builder

	add := func(kind, name, spec string) {
		fmt.Fprintf(&text, "---\n{apiVersion: watchbill.dev/v1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
	}
	member := func(environment, keys, simulation string) string {
		return fmt.Sprintf("environment: %s, interval: %dms, latencyLimit: 240s, %s, simulation: {%s, %s}",
			environment, interval.Milliseconds(), keys, simulation, rounds)
	}
	set := func(name string, count int, template, canary string) {
		add("PipelineSet", name, fmt.Sprintf("count: %d, seed: 1, template: {spec: {%s}}, %s", count, template, canary))
	}

	const (
		maintenance = "maintenance: [{from: 2, to: 9, every: 20}]"
		fed         = "arrivals: 0, perWorker: 200, startup: 2m, metricDelay: 2m"
	)

	if s.steady > 0 {
		add("Environment", "steady", fmt.Sprintf("workerQuota: %d, capacity: %d, connections: %d, %s", 5*s.steady+4, 300*s.steady, 4*s.steady, maintenance))
		set("writers", s.steady, member("steady", "feeds: archive, ruleset: "+ruleset, "load: {noisePercent: 30}"), canary)
		add("Pipeline", "archive", member("steady", "ruleset: six", fed))
	}

	if s.quota > 0 {
		const keys = "feeds: funnel, ruleset: six"

		add("Environment", changingEnvironment, fmt.Sprintf("workerQuota: %d, capacity: 3000, connections: 40, %s", s.quota, maintenance))
		set("early", s.early, member(changingEnvironment, keys, "initial: {workers: 3}, startup: 1m"), "")
		add("Pipeline", "funnel", member(changingEnvironment, "ruleset: five-backoff", fed))
		set("late", s.late, member(changingEnvironment, keys, fmt.Sprint("latency: wait, arrivals: ", s.arrivals)),
			fmt.Sprintf("canary: {ruleset: five, percent: %d}", s.greedyPercent))
	}

	return text.String()
}
