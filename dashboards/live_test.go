package dashboards_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/dashboards"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/internal/promtest"
)

const (
	rounds = 80
	series = perRuleset * (14 + 14 + 17)

	// rate and increase extend each series by up to half a scrape at either end,
	// and miss what it counted before its first. Here a series has only some ten scrapes.
	estimated = 0.15
	// recordedWindow is that of the recorded rates, and the whole run lies within it.
	recordedWindow = 300
)

// scrapeThroughFaults runs 80 rounds under a real Prometheus with the shipped
// rules, while one node crashes and later another joins. It returns how many
// terms began.
func scrapeThroughFaults(t *testing.T, f *liveFleet) (server *promtest.Server, terms int) {
	dir := t.TempDir()
	_, err := dashboards.Write(dir, dashboards.Options{})
	must(t, err)

	var targets []string

	for i := range 4 {
		node, err := f.NewNode(f.NodeConfig(fmt.Sprint("node-", i)))
		must(t, err)

		targets = append(targets, node.Address)
	}

	server = promtest.Start(t, promtest.ScrapeConfig(time.Second, targets...)+fmt.Sprintf("rule_files: [%q]\n", filepath.Join(dir, "*.rules.yaml")))
	scraped := len(f.Nodes)
	awaitScrapes := func() {
		server.Await(fmt.Sprintf("count(timestamp(up) > %f and up == 1) == %d", float64(time.Now().UnixMilli())/1000, scraped))
	}

	awaitScrapes()

	for _, node := range f.Nodes[:3] {
		f.Join(node)
	}

	server.Await("count(watchbill_node_members == 3) == 3")
	f.applySets()

	seen := map[string]bool{}
	runTo := func(round int) {
		must(t, f.Advance(t.Context(), f.start.Add(time.Duration(round)*roundLength)))
		awaitScrapes()

		for _, p := range f.pipelines(store.Query{}) {
			seen[fmt.Sprint(p.Metadata.Name, "/", p.Status.Term)] = true
		}
	}

	runTo(0)

	for round := 3; round < rounds; round += 4 {
		runTo(round)

		switch round {
		case 27:
			f.Nodes[0].Kill()
			must(t, f.Revoke(t.Context(), f.Nodes[0].Name))
			scraped--
			runTo(round)
		case 51:
			f.Join(f.Nodes[3])
			runTo(round)
		}
	}

	return server, len(seen)
}

func totalsOf(pipelines []store.Pipeline) (sum pipeline.Totals) {
	for _, p := range pipelines {
		sum.Add(p.Status.Totals)
	}

	return sum
}

func TestDashboardsOnALiveFleet(t *testing.T) {
	promtest.Prometheus(t) // a first build takes minutes, which must not count as part of the run

	f, boards := newLiveFleet(t), decoded(t)
	server, terms := scrapeThroughFaults(t, f)

	open := func(t *testing.T, uid string, chosen map[string]string) *viewer {
		return view(t, server, boards[uid], f.start, chosen)
	}

	t.Run("read cost", func(t *testing.T) {
		checkReadCost(open(t, "watchbill-read-cost", nil), totalsOf(f.pipelines(store.Query{})))

		filtered := open(t, "watchbill-read-cost", map[string]string{"job": "watchbill", "ruleset": "six", "series_price": "10"})
		filtered.shows("Series", "series", perRuleset*17, 0)
		filtered.shows("Monthly bill by series", "bill", 60*perRuleset*17*10/1000.0, estimated)
	})

	t.Run("rulesets", func(t *testing.T) {
		for ruleset, seriesEach := range map[string]float64{"five": 14, "five-backoff": 14, "six": 17} {
			checkRuleset(open(t, "watchbill-rulesets", nil), ruleset, seriesEach, totalsOf(f.pipelines(store.Query{Set: ruleset})))
		}
	})

	t.Run("fleet health", func(t *testing.T) {
		v := open(t, "watchbill-fleet-health", nil)
		v.shows("Nodes ready", "nodes", 3, 0)
		v.shows("Pipelines led", "pipelines", fleetSize, 0)
		v.shows("Leaderless", "pipelines", 0, 0)
		v.shows("Stalled", "pipelines", 0, 0)
		v.shows("Leader changes", "terms", float64(terms), estimated)

		v = open(t, "watchbill-fleet-health", map[string]string{"ruleset": "retired"})
		if got := v.run(v.query("Pipelines led"), false); len(got) > 0 {
			t.Errorf("a ruleset that has no pipelines leads %v", got)
		}
	})

	t.Run("a pipeline that moved", func(t *testing.T) {
		name := string(server.Await(`topk(1, count by (pipeline) (last_over_time(watchbill_rounds_total{ruleset="five"}[1h])) > 1)`)[0].Metric["pipeline"])
		totals := totalsOf(f.pipelines(store.Query{Name: name}))

		v := open(t, "watchbill-pipeline", map[string]string{"find": name})
		v.shows("Rounds", "rounds", rounds, 2*estimated)
		v.shows("Reads", "reads", float64(totals.Reads), 2*estimated)
		v.shows("Actions", "actions", float64(totals.Actions), 2*estimated)
	})

	t.Run("no count ever doubled", func(t *testing.T) {
		for uid, panel := range map[string]struct {
			title, legend string
			most          float64
		}{
			"watchbill-read-cost":    {"Series", "series", series},
			"watchbill-fleet-health": {"Pipelines led", "pipelines", fleetSize},
		} {
			v := open(t, uid, nil)
			if got := slices.Max(v.run(v.query(panel.title), true)[panel.legend]); got != panel.most {
				t.Errorf("%s peaked at %g, want %g", panel.title, got, panel.most)
			}
		}
	})

	t.Run("a canary", func(t *testing.T) {
		v := open(t, "watchbill-rulesets", nil)
		if got := v.run(v.query("Members"), true); len(got) > 0 {
			t.Errorf("before any canary, the members are %v", got)
		}

		f.startCanary()
		must(t, f.Advance(t.Context(), f.Now.Add(roundLength)))

		members := map[string]float64{}
		for _, p := range f.pipelines(store.Query{Set: "six"}) {
			members[p.Spec.Ruleset]++
		}

		v.shows("Members", "six: five", members["five"], 0)
		v.shows("Members", "six: six", members["six"], 0)
	})

	t.Run("an environment", func(t *testing.T) {
		f.addEnvironment()

		for range 2 {
			must(t, f.Advance(t.Context(), f.Now.Add(roundLength)))
		}

		v := open(t, "watchbill-rulesets", nil)
		v.shows("Pending workers", "six", 6, 0)
		v.shows("Free workers", "six", 0, 0)
		v.shows("Target load", "six", 50, 0)
		v.shows("Target connections", "six", 10, 0)

		if got := v.run(v.query("Free workers"), true)["five"]; len(got) > 0 {
			t.Errorf("the canary has no quota, and its free workers are %v", got)
		}

		v = open(t, "watchbill-pipeline", map[string]string{"find": "writers-0"})
		v.shows("Pending and free workers", "pending", 1, 0)
		v.shows("Target connections", "connections", 10, 0)

		must(t, f.Advance(t.Context(), f.Now.Add(roundLength))) // so that their counters rise between two scrapes
	})

	t.Run("every query returns data", func(t *testing.T) {
		for uid, board := range boards {
			v := open(t, uid, map[string]string{"find": "writers-.*"}) // only they have every gauge

			for _, panel := range panelsOf(board) {
				for _, query := range queriesOf(panel) {
					if strings.Contains(query.Expr, "set_ruleset:watchbill_rounds:rate5m") {
						v.run(query, *query.Range) // the canary is too young for rates, whose values TestRules checks

						continue
					}

					poll.UntilNil(t, "the panel to show the value", func() error {
						return lacking(len(v.run(query, *query.Range)) == 0, fmt.Sprintf("%s: %s has no data from %s", uid, *panel.Title, query.Expr))
					})
				}
			}
		}
	})
}

func checkReadCost(v *viewer, totals pipeline.Totals) {
	const samplesPerSecond = series // at a scrape a second

	v.shows("Reads per second", "reads", float64(totals.Reads)/recordedWindow, estimated)
	v.shows("Reads per action", "reads", float64(totals.Reads)/float64(totals.Actions), estimated)
	v.shows("Series", "series", series, 0)
	v.shows("Samples per second", "samples", samplesPerSecond, estimated)
	v.shows("Disk at $retention_days days", "disk", samplesPerSecond*(15*24*time.Hour).Seconds()*0.85, estimated)
	v.shows("Monthly bill by series", "bill", 60*samplesPerSecond*6.5/1000, estimated) // as watchbill cost meters it
	v.shows("Monthly bill by samples", "bill", samplesPerSecond*(30*24*time.Hour).Seconds()*0.06/1e6, estimated)
}

func checkRuleset(v *viewer, ruleset string, seriesEach float64, totals pipeline.Totals) {
	const allRounds = perRuleset * rounds

	v.shows("Pipelines", ruleset, perRuleset, 0)
	v.shows("Series per pipeline", ruleset, seriesEach, 0)
	v.shows("Reads per pipeline and round", ruleset, float64(totals.Reads)/allRounds, 0.02)
	v.shows("Time over the limit", ruleset, float64(totals.ExceededRounds)/allRounds, estimated)
	v.shows("Restarts per 100 rounds", ruleset, 100*float64(totals.Restarts)/allRounds, estimated)
}
