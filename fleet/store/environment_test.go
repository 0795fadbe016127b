package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/leader"
)

func environmentOf(name, limits string) string { return document("Environment", name, "{"+limits+"}") }

func memberOf(name, keys string) string {
	return document("Pipeline", name, "{ruleset: six, environment: db, "+keys+"}")
}

func membersOf(name string, count int, keys string) string {
	return document("PipelineSet", name, fmt.Sprintf("{count: %d, template: {spec: {ruleset: six, environment: db, %s}}}", count, keys))
}

func parse(t *testing.T, documents ...string) *spec.Documents {
	t.Helper()

	parsed, err := spec.Parse("test.yaml", []byte(strings.Join(documents, "\n---\n")))
	check(t, err)

	return parsed
}

func TestAnApplyIsCheckedAgainstTheStoredMembers(t *testing.T) {
	s := newStore(t)
	s.apply(environmentOf("db", "workerQuota: 9"), memberOf("first", "feeds: rest-2"), membersOf("rest", 999, ""))
	before := s.catalog().Serial()

	for text, want := range map[string]string{
		document("Pipeline", "p", "{ruleset: six, environment: dv}"): `test.yaml:1: Pipeline "p": unknown environment "dv"; did you mean db?`,
		memberOf("one-more", ""):                                     `"db" would have 1001 members, which is past the limit of 1000 on a fleet`,
		membersOf("rest", 999, "interval: 1s"):                       `its interval is 1s, but that of Pipeline "first" is 15s`,
		membersOf("rest", 2, ""):                                     `Pipeline "first": it feeds "rest-2", which is no pipeline or set`,
		membersOf("rest", 3, "feeds: first"):                         "comes back to it",
		setOf("rest", 999):                                           `Pipeline "first": it feeds "rest-2", but environment "db" has no other`,
	} {
		if _, err := s.try(store.Options{}, text); !errors.Is(err, store.ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	if s.catalog().Serial() != before {
		t.Error("a refused apply wrote")
	}

	got := s.apply(memberOf("first", "interval: 1s"), membersOf("rest", 2, "interval: 1s"), environmentOf("db", "workerQuota: 9"))
	if want := "[{Environment db unchanged 1} {PipelineSet rest configured 2} {Pipeline first configured 2}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatMembersNeedCannotBeDeleted(t *testing.T) {
	s := newStore(t)
	s.apply(environmentOf("db", ""), memberOf("a", ""), memberOf("z", "feeds: m-0"), membersOf("m", 2, "feeds: a"))

	for _, test := range []struct {
		kind       spec.Kind
		name, want string
	}{
		{spec.KindEnvironment, "db", `Environment "db" is in use by PipelineSet "m" and 2 more; delete its members first`},
		{spec.KindPipeline, "a", `Pipeline "a" is in use: it is fed by PipelineSet "m";`},
		{spec.KindPipelineSet, "m", `PipelineSet "m" is in use: it is fed by Pipeline "z";`},
	} {
		err := s.Delete(t.Context(), test.kind, test.name, store.Options{})
		if !errors.Is(err, store.ErrInUse) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}

	prune := func(keep string) (names []string) {
		deleted, err := s.Prune(t.Context(), func(h spec.Header) bool { return h.Metadata.Name != keep })
		check(t, err)

		for _, header := range deleted {
			names = append(names, header.Metadata.Name)
		}

		return names
	}

	if got := prune("z"); got != nil {
		t.Errorf("pruned %v, which z needs", got)
	}
	if got := prune(""); !slices.Equal(got, []string{"z", "m", "a", "db"}) {
		t.Errorf("pruned in the order %v", got)
	}
}

func TestAPipelineThatChangesItsEnvironmentStartsAfresh(t *testing.T) {
	s := newStore(t)
	s.apply(environmentOf("db", ""), pipelineOf("p", "six"), membersOf("set", 3, ""), memberOf("stays", ""))
	before := slices.Collect(s.catalog().IDs())

	changes := []string{memberOf("p", ""), setOf("set", 4), memberOf("stays", "workers: 7")}
	plan, err := s.Plan(t.Context(), parse(t, changes...))
	check(t, err)

	if got := plan.Pipelines; got.Afresh != 4 || got.Created != 1 || got.Moved != 0 {
		t.Errorf("the impact is %+v", got)
	}

	s.apply(changes...)
	catalog := s.catalog()

	for _, id := range before {
		if catalog.Dead(id) == (id.Name() == "stays") {
			t.Errorf("%s: dead is %t", id, catalog.Dead(id))
		}
	}
}

func TestOnlyWhatFormat2CannotHoldRaisesTheFormat(t *testing.T) {
	for name, text := range map[string]string{
		"environment": environmentOf("db", ""),
		"ruleset":     document("Ruleset", "r", "{rules: [{name: r, when: target.load > 1.0, do: restart()}]}"),
		"export":      document("PipelineSet", "s", "{count: 1, template: {spec: {ruleset: six, export: [pipeline.pending]}}}"),
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			old := joinWithFormat1(t, s.client, store.DefaultPrefix)
			s.put("_leader/formats/"+old.ID().String(), "2")

			s.apply(rulesetOf("own"), document("Pipeline", "p", "{ruleset: own, export: [pipeline.signal4]}"))

			const want = "the fleet needs storage format 3, and these nodes cannot read that: old-node; stop them first"
			if _, err := s.try(store.Options{}, text); err == nil || err.Error() != want || formatUnder(t, s.client, store.DefaultPrefix) != 2 {
				t.Errorf("beside a node of format 2, got %v", err)
			}

			check(t, old.Leave(t.Context()))
			s.apply(text)
			s.apply(pipelineOf("p", "six"))

			if got := formatUnder(t, s.client, store.DefaultPrefix); got != 3 {
				t.Errorf("the format is %d", got)
			}
		})
	}
}

func TestABackupKeepsEnvironmentsAndTheirFormat(t *testing.T) {
	rig := newBackupRig(t)
	from, into := testStore{Store: rig.store("/from/"), t: t}, testStore{Store: rig.store("/into/"), t: t}
	from.apply(environmentOf("db", "capacity: 70"), memberOf("fed", "simulation: {arrivals: 0}"))

	var file bytes.Buffer
	check(t, rig.backup(from.Store).Write(&file))
	backup, err := store.ReadBackup(&file)
	check(t, err)
	check(t, into.Restore(t.Context(), backup))

	if got := into.catalog().Environments(); len(got) != 1 || got[0].Spec.Capacity != 70 || formatUnder(t, rig.client, "/into/") != 3 {
		t.Errorf("restored %+v", got)
	}
}

func TestAnUpdateTouchesAnEnvironmentOnce(t *testing.T) {
	s := newStore(t)
	s.apply(environmentOf("db", ""), memberOf("a", ""), memberOf("b", ""), membersOf("c", 2, ""))

	stored, err := s.client.Get(t.Context(), store.DefaultPrefix+"_documents/", clientv3.WithPrefix())
	check(t, err)

	var update leader.Update
	for _, kv := range stored.Kvs {
		update.Events = append(update.Events, &clientv3.Event{Kv: kv})
	}

	var touched []string
	s.catalog().Update(update, func(id store.ID) { touched = append(touched, id.Name()) })

	if !slices.Equal(touched, []string{"environment:db"}) {
		t.Errorf("touched %v", touched)
	}
}
