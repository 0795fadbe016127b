package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/leader"
)

func formatUnder(t *testing.T, client *clientv3.Client, prefix string) (format int) {
	t.Helper()

	response, err := client.Get(t.Context(), prefix+"_documents/header")
	check(t, err)
	_, err = fmt.Sscanf(string(response.Kvs[0].Value), `{"format":%d`, &format)
	check(t, err)

	return format
}

// joinAsFirstRelease becomes a member as a node of the first release does, without naming a format.
func joinAsFirstRelease(t *testing.T, client *clientv3.Client, prefix string) *leader.Member {
	t.Helper()

	member, err := leader.Join(t.Context(), client, leader.Config{Prefix: prefix + "_leader/", Name: "old-node", TTL: time.Hour})
	check(t, err)
	t.Cleanup(func() { _ = member.Leave(t.Context()) })

	return member
}

func simulated(keys string) string {
	return document("Pipeline", "p", "{ruleset: five, simulation: {"+keys+"}}")
}

func TestOnlyADocumentThatNeedsItRaisesTheFormat(t *testing.T) {
	s := newStore(t)
	rules := func(keys, when string) string {
		return document("Ruleset", "r", fmt.Sprintf("{rules: [{name: r, when: %q, hold: true}], %s}", when, keys))
	}
	set := func(keys string) string {
		return document("PipelineSet", "s", "{count: 1, template: {spec: {ruleset: five, simulation: {load: {trace: {values: [1]}}}}}, "+keys+"}")
	}

	for text, want := range map[string]int{
		simulated(""): 1,
		simulated("roundLength: 1m, startup: 0s, latency: nominal, metricDelay: 0s"): 1,
		document("Pipeline", "p", "{ruleset: five, workerPrice: 0.1}"):               1,
		set(""): 1,
		rules("memory: [{name: x, initial: 0.0, update: memory.x + 0.5}]", "memory.x > 1.0"): 1,

		simulated("roundLength: 15s"):                                            2,
		simulated("startup: 1s"):                                                 2,
		simulated("initial: {workers: 0}"):                                       2,
		simulated("latency: wait"):                                               2,
		simulated("queueLimit: 0"):                                               2,
		simulated("metricDelay: 1s"):                                             2,
		simulated("currentArrivals: true"):                                       2,
		simulated("signals: [{values: [1]}]"):                                    2,
		simulated("incidents: [{kind: metricOutage, at: 1}]"):                    2,
		simulated("load: {trace: {values: [1], per: 1s}}"):                       2,
		simulated("load: {trace: {values: [1], shift: 1}}"):                      2,
		simulated("load: {trace: {values: [1], percent: 50}}"):                   2,
		simulated("load: {trace: {values: [1], missing: [{from: 0, to: 0}]}}"):   2,
		document("Pipeline", "p", "{ruleset: five, export: [pipeline.queue]}"):   2,
		set("canary: {ruleset: six, percent: 1}"):                                2,
		set("vary: {traceShift: {min: 0, max: 1}}"):                              2,
		set("vary: {tracePercent: {min: 1, max: 2}}"):                            2,
		rules("", "pipeline.ready > 0"):                                          2,
		rules("reads: [{field: pipeline.dropped, every: 2}]", "true"):            2,
		rules("", "has(pipeline.queue)"):                                         2,
		rules("", "time.now > 0"):                                                2,
		rules("params: [{name: x, default: 1}]", "true"):                         2,
		rules("windows: [{name: w, seconds: 60, of: 1}]", "true"):                2,
		rules("memory: [{name: x, initial: 0, update: memory.x + 0.5}]", "true"): 2,
	} {
		prefix := fmt.Sprintf("/%d/", s.revision())

		own, err := store.New(s.client, prefix)
		check(t, err)

		fleet := testStore{Store: own, t: t, client: s.client}
		fleet.apply(text)
		fleet.apply(pipelineOf("plain", "six")) // and the format never falls

		if got := formatUnder(t, s.client, prefix); got != want {
			t.Errorf("format %d, want %d, after %s", got, want, text)
		}
	}
}

func TestTheFormatWaitsForTheLastOldNode(t *testing.T) {
	s := newStore(t)
	old := joinAsFirstRelease(t, s.client, store.DefaultPrefix)

	ledger, err := s.Join(t.Context(), leader.Config{Name: "new-node", TTL: time.Hour})
	check(t, err)
	defer func() { check(t, ledger.Leave(t.Context())) }()

	s.apply(simulated(""))
	before := s.revision()

	_, err = s.try(store.Options{}, simulated("startup: 90s"))
	if want := `Pipeline "p" uses simulation.startup, which needs storage format 2, and these nodes cannot read that: old-node; upgrade or stop them first`; !errors.Is(err, store.ErrRefused) || err.Error() != want || s.revision() != before {
		t.Errorf("got %v, and %d writes", err, s.revision()-before)
	}

	check(t, old.Leave(t.Context()))

	if _, err := s.try(store.Options{DryRun: true}, simulated("startup: 90s")); err != nil || formatUnder(t, s.client, store.DefaultPrefix) != 1 {
		t.Errorf("a dry run gave %v, or raised the format", err)
	}

	if s.apply(simulated("startup: 90s")); formatUnder(t, s.client, store.DefaultPrefix) != 2 {
		t.Error("the format did not rise")
	}
}

func TestAnOldNodeThatJoinsDuringAnApplyStopsIt(t *testing.T) {
	rig := newBackupRig(t)
	s := testStore{Store: rig.store("/fleet/"), t: t, client: rig.client}
	s.apply(simulated(""))

	joined := false
	rig.beforeRequest.Store(new(func(request any) error {
		if txn, ok := request.(*pb.TxnRequest); ok && !joined && len(txn.Success) > 0 && txn.Success[0].GetRequestPut() != nil {
			joined = true
			joinAsFirstRelease(t, rig.client, "/fleet/")
		}

		return nil
	}))

	if _, err := s.try(store.Options{}, simulated("queueLimit: 5")); !joined || !errors.Is(err, store.ErrRefused) || formatUnder(t, rig.client, "/fleet/") != 1 {
		t.Errorf("got %v", err)
	}
}

func TestABackupKeepsItsFormat(t *testing.T) {
	rig := newBackupRig(t)
	from := testStore{Store: rig.store("/from/"), t: t, client: rig.client}

	for format, keys := range []string{"", "latency: wait"} {
		var file bytes.Buffer

		from.apply(simulated(keys))
		check(t, rig.backup(from.Store).Write(&file))

		if want := fmt.Sprintf(`"format":%d`, format+1); !strings.Contains(file.String(), want) {
			t.Errorf("the backup lacks %s: %.80s", want, &file)
		}
	}

	old := joinAsFirstRelease(t, rig.client, "/into/")
	if err := rig.store("/into/").Restore(t.Context(), rig.backup(from.Store)); err == nil || !strings.Contains(err.Error(), "old-node") {
		t.Errorf("a restore beside an old node gave %v", err)
	}

	check(t, old.Leave(t.Context()))
	check(t, rig.store("/into/").Restore(t.Context(), rig.backup(from.Store)))

	if got := formatUnder(t, rig.client, "/into/"); got != 2 {
		t.Errorf("restored as format %d", got)
	}
}

func TestWhatAFleetCannotStoreIsRefusedAtOnce(t *testing.T) {
	s := newStore(t)
	day := document("Ruleset", "day", "{windows: [{name: w, seconds: 86400, of: pipeline.queue}], rules: []}")
	fast := document("PipelineSet", "fast", "{count: 1, canary: {ruleset: day, percent: 1}, template: {spec: {ruleset: six, simulation: {roundLength: 1s}}}}")
	trace := func(values int) string {
		return simulated("load: {trace: {values: [" + strings.Repeat("123456.789,", values) + "]}}")
	}

	s.apply(rulesetOf("day"), fast, trace(50_000))

	for text, want := range map[string]string{
		day:            `PipelineSet "fast" under ruleset "day": with rounds of 1s the windows could hold`,
		trace(100_000): "50,000 values always fit",
	} {
		if _, err := s.try(store.Options{}, text); !errors.Is(err, store.ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	if err := s.Delete(t.Context(), spec.KindRuleset, "day", store.Options{}); !errors.Is(err, store.ErrInUse) {
		t.Errorf("deleting a canary's ruleset gave %v", err)
	}
}
