package fleet_test

import (
	"os"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/store"
)

// BenchmarkEnvironment times a round of the most members under an HPA, with waiting time and late metrics, beside
// one of as many lone pipelines. Some member acts in every round, so each is committed.
func BenchmarkEnvironment(b *testing.B) {
	ruleset, err := os.ReadFile("testdata/hpa.yaml")
	check(b, err)

	endless := strings.Replace(hpaMember, "rounds: 150,", "", 1)
	endpoints := startEtcdApart(b, shippedCompaction)
	together, lone := fleetOn(b, endpoints, "/together/"), fleetOn(b, endpoints, "/lone/")
	together.apply(string(ruleset), environmentOf(hpaLimits), setOf(store.MaxMembers, endless))
	lone.apply(string(ruleset), setOf(store.MaxMembers, strings.Replace(endless, member+",", "", 1)))

	times, rounds := race{}, 40 // by then the windows are full

	for _, f := range []*testFleet{together, lone} {
		f.add("a")
		f.runTo(rounds, store.MaxMembers)
	}

	for b.Loop() {
		rounds++
		times.time("environment", func() { together.runTo(rounds, store.MaxMembers) })
		times.time("lone", func() { lone.runTo(rounds, store.MaxMembers) })
	}

	state, err := together.Client.Get(b.Context(), together.Prefix+"_state/", clientv3.WithPrefix())
	check(b, err)

	times.report(b, "")
	b.ReportMetric(float64(len(state.Kvs[0].Value)), "record-B")
}
