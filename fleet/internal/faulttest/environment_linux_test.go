package faulttest

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/store"
)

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

func TestTheCheckerFailsOnAWrongRoundOfAnEnvironment(t *testing.T) {
	f := newFleet(t)
	only := f.start("only")

	w := workload{count: 1, interval: 20 * time.Millisecond, sharing: smallSharing()}
	f.begin(w, only)

	w.early, w.late, w.quota = 3, 7, 45
	f.begin(w, only)
	f.verify(only)

	kv := f.etcd.do(clientv3.OpGet(f.prefix+stateFolder+"environment:"+changingEnvironment, clientv3.WithPrefix())).Get().Kvs[0]

	for name, doctor := range map[string]func(*store.Record){
		"nothing":            func(*store.Record) {},
		"an item too many":   func(r *store.Record) { r.Members[2].World.Queue++ },
		"a grant too many":   func(r *store.Record) { r.Members[0].World.Workers++ },
		"a lost member":      func(r *store.Record) { r.Members = r.Members[1:] },
		"a wrong overload":   func(r *store.Record) { r.Shared.OverloadedRounds-- },
		"an earlier version": func(r *store.Record) { r.Observed.Generation-- },
	} {
		record, err := store.DecodeRecord(kv.Value)
		must(t, err)

		if record.Shared.OverloadedRounds == 0 || record.Members[3].World.Delivered == 0 {
			t.Fatalf("the target was never overloaded, or nothing was fed: %+v", record)
		}

		doctor(&record)
		f.history.broken = nil
		f.etcd.do(clientv3.OpPut(string(kv.Key), string(record.Encode())))

		if found := errors.Join(f.record().broken...); errors.Is(found, errTotals) == (name == "nothing") {
			t.Errorf("with %s the checker found %v", name, found)
		}
	}
}

func TestAnEnvironmentOfAThousandMembersMovesWhole(t *testing.T) {
	f := newFleet(t)
	nodes := map[string]*node{"a": f.start("a", usualLease), "b": f.start("b", usualLease)}

	w := workload{count: 1, interval: 200 * time.Millisecond, sharing: sharing{steady: store.MaxMembers - 1}}
	holder := f.begin(w, nodes["a"], nodes["b"])["archive"].Leader

	nodes[holder].crash()
	delete(nodes, holder)

	for _, survivor := range nodes {
		f.settle(survivor)
		f.awaitProgress()
		f.verify(survivor)
	}
}
