package store_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/leader"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func check(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

type testStore struct {
	*store.Store

	t      *testing.T
	client *clientv3.Client
}

func newStore(t *testing.T) testStore {
	t.Parallel()

	server, err := embedded.Start(t.Context(), embedded.Config{NoFsync: true, Retention: -1})
	check(t, err)
	t.Cleanup(func() { server.Close() })

	client, err := clientv3.New(clientv3.Config{Endpoints: server.Endpoints(), Logger: zap.NewNop()})
	check(t, err)
	t.Cleanup(func() { client.Close() })

	s, err := store.New(client, "/watchbill")
	check(t, err)

	return testStore{Store: s, t: t, client: client}
}

func (s testStore) try(options store.Options, documents ...string) ([]store.Applied, error) {
	parsed, err := spec.Parse("test.yaml", []byte(strings.Join(documents, "\n---\n")))
	if err != nil {
		return nil, err
	}

	return s.Apply(s.t.Context(), parsed, options)
}

func (s testStore) apply(documents ...string) string {
	s.t.Helper()

	applied, err := s.try(store.Options{}, documents...)
	check(s.t, err)

	return fmt.Sprint(applied)
}

func (s testStore) catalog() *store.Catalog {
	s.t.Helper()

	catalog, err := s.Catalog(s.t.Context())
	check(s.t, err)

	return catalog
}

func (s testStore) revision() int64 {
	response, err := s.client.Get(s.t.Context(), "any")
	check(s.t, err)

	return response.Header.Revision
}

func (s testStore) put(key, value string) {
	_, err := s.client.Put(s.t.Context(), store.DefaultPrefix+key, value)
	check(s.t, err)
}

func countOf(catalog *store.Catalog) int {
	return len(slices.Collect(catalog.IDs()))
}

func document(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: %s, metadata: {name: %s}, spec: %s}", kind, name, spec)
}

func pipelineOf(name, ruleset string) string {
	return document("Pipeline", name, "{ruleset: "+ruleset+"}")
}

func setOf(name string, count int) string {
	return document("PipelineSet", name,
		fmt.Sprintf("{count: %d, spread: {side: [left, right]}, template: {spec: {ruleset: five}}}", count))
}

func rulesetOf(name string) string {
	return document("Ruleset", name, `{rules: [{name: start, when: "true", do: start()}]}`)
}

func TestApplyTellsWhatChanged(t *testing.T) {
	s := newStore(t)

	for _, step := range []struct {
		ruleset string
		dryRun  bool
		writes  int64
		want    string
	}{
		{"r", true, 0, "[{Ruleset r created 1} {PipelineSet s created 1} {Pipeline p created 1}]"},
		{"r", false, 1, "[{Ruleset r created 1} {PipelineSet s created 1} {Pipeline p created 1}]"},
		{"r", false, 0, "[{Ruleset r unchanged 1} {PipelineSet s unchanged 1} {Pipeline p unchanged 1}]"},
		{"six", false, 1, "[{Ruleset r unchanged 1} {PipelineSet s unchanged 1} {Pipeline p configured 2}]"},
	} {
		before := s.revision()
		applied, err := s.try(store.Options{DryRun: step.dryRun}, pipelineOf("p", step.ruleset), setOf("s", 3), rulesetOf("r"))
		check(t, err)

		if got, writes := fmt.Sprint(applied), s.revision()-before; got != step.want || writes != step.writes {
			t.Errorf("got %s in %d transactions, want %+v", got, writes, step)
		}
	}
}

func TestARefusedApplyWritesNothing(t *testing.T) {
	s := newStore(t)
	s.apply(setOf("set", 3), pipelineOf("set-5", "five"))
	before := s.revision()

	huge := "{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: z, annotations: {a: " + strings.Repeat("x", 1<<20) +
		"}}, spec: {ruleset: five}}"

	for bad, want := range map[string]string{
		pipelineOf("z", "fiev"):     `test.yaml:3: Pipeline "z": unknown ruleset "fiev"`,
		pipelineOf("set-2", "five"): `Pipeline "set-2" and a member of PipelineSet "set"`,
		setOf("set", 6):             `Pipeline "set-5" and a member of PipelineSet "set"`,
		setOf("other", 1_000_000):   "1000005 pipelines, which is past the limit",
		huge:                        "bytes, which is past the limit",
	} {
		_, err := s.try(store.Options{}, pipelineOf("innocent", "five"), bad)
		if !errors.Is(err, store.ErrRefused) || !strings.Contains(err.Error(), want) || s.revision() != before {
			t.Errorf("got %v, want %q and no write", err, want)
		}
	}

	s.apply(setOf("set", 2), pipelineOf("set-2", "five")) // the set gives the name up in the same apply
}

func TestDelete(t *testing.T) {
	s := newStore(t)
	s.apply(rulesetOf("r"), pipelineOf("p", "r"), setOf("set", 2))

	for _, step := range []struct {
		kind   spec.Kind
		name   string
		dryRun bool
		want   error
		text   string
	}{
		{spec.KindRuleset, "r", false, store.ErrInUse, `by Pipeline "p"`},
		{spec.KindRuleset, "five", false, store.ErrNotFound, "built in"},
		{spec.KindPipeline, "set-1", false, store.ErrNotFound, `member of PipelineSet "set"`},
		{spec.KindPipeline, "p", true, nil, ""},
		{spec.KindPipeline, "p", false, nil, ""},
		{spec.KindPipeline, "p", false, store.ErrNotFound, `Pipeline "p" not found`},
		{spec.KindRuleset, "r", false, nil, ""},
	} {
		err := s.Delete(t.Context(), step.kind, step.name, store.Options{DryRun: step.dryRun})
		if !errors.Is(err, step.want) || !strings.Contains(fmt.Sprint(err), step.text) {
			t.Errorf("%+v: got %v", step, err)
		}
	}
}

func TestOfTwoConflictingWritersOneWins(t *testing.T) {
	s := newStore(t)

	for i := range 10 {
		name := fmt.Sprint("n", i)
		s.apply(rulesetOf(name))

		var used, deleted, set, member error
		var writers sync.WaitGroup
		writers.Go(func() { _, used = s.try(store.Options{}, pipelineOf(name, name)) })
		writers.Go(func() { deleted = s.Delete(t.Context(), spec.KindRuleset, name, store.Options{}) })
		writers.Go(func() { _, set = s.try(store.Options{}, setOf(name, 1)) })
		writers.Go(func() { _, member = s.try(store.Options{}, pipelineOf(name+"-0", "five")) })
		writers.Wait()

		if (used == nil) == (deleted == nil) || (set == nil) == (member == nil) {
			t.Fatalf("use: %v; delete: %v; set: %v; member: %v", used, deleted, set, member)
		}
	}
}

func TestANameThatComesBackIsANewPipeline(t *testing.T) {
	s := newStore(t)
	s.apply(setOf("set", 3))
	old := s.catalog()
	before := slices.Collect(old.IDs())

	s.apply(setOf("set", 2))
	s.apply(setOf("set", 3))
	current := s.catalog()
	after := slices.Collect(current.IDs())

	if before[1] != after[1] || before[2] == after[2] || before[2].Name() != after[2].Name() {
		t.Errorf("went from %v to %v", before, after)
	}
	if !current.Dead(before[2]) || current.Dead(after[2]) || old.Dead(after[2]) {
		t.Error("only the earlier pipeline is dead, and to a catalog that lags the later one is not")
	}
}

func TestALargeApplyIsWrittenAndReadInPages(t *testing.T) {
	s := newStore(t)

	documents := []string{setOf("set", 5000)}
	for i := range 300 {
		documents = append(documents, pipelineOf(fmt.Sprintf("p%03d", i), "five"))
	}
	if applied := s.apply(documents...); strings.Count(applied, "created") != 301 {
		t.Fatal(applied)
	}

	// A node that has seen only the first transaction must not take the pipelines of the next for dead.
	ids := slices.Collect(s.catalog().IDs())
	if first, last := string(ids[0]), string(ids[299]); first[4:] == last[4:] {
		t.Errorf("%s and %s are of different transactions, yet of one incarnation", first, last)
	}

	for _, c := range []struct {
		query store.Query
		count int
		last  string
	}{
		{store.Query{}, 5300, "set-4999"},
		{store.Query{Set: "set", Match: func(labels map[string]string) bool { return labels["side"] == "left" }}, 2500, "set-4998"},
		{store.Query{Name: "set-17"}, 1, "set-17"},
		{store.Query{Name: "p017"}, 1, "p017"},
	} {
		var names []string
		for p, err := range s.Pipelines(t.Context(), c.query) {
			check(t, err)
			names = append(names, p.Metadata.Name)
		}

		if len(names) != c.count || names[len(names)-1] != c.last {
			t.Errorf("%+v: got %d pipelines", c, len(names))
		}
	}

	for _, err := range s.Pipelines(t.Context(), store.Query{Name: "set-5000"}) {
		if !errors.Is(err, store.ErrNotFound) {
			t.Errorf("a member past the count: got %v", err)
		}
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	s := newStore(t)
	s.put("_documents/header", `{"format":4,"serial":"of another type"}`)

	_, applyErr := s.try(store.Options{}, setOf("set", 1))
	_, catalogErr := s.Catalog(t.Context())
	_, nodesErr := s.Nodes(t.Context())
	_, recordErr := store.DecodeRecord([]byte{4})

	for _, err := range []error{applyErr, catalogErr, nodesErr, recordErr, s.Delete(t.Context(), spec.KindPipeline, "p", store.Options{})} {
		if !errors.Is(err, store.ErrFormat) || !strings.Contains(err.Error(), "format 4") {
			t.Errorf("got %v", err)
		}
	}
}

func TestADamagedDocumentCanBeReplaced(t *testing.T) {
	s := newStore(t)
	s.apply(setOf("set", 1), pipelineOf("p", "five"))
	s.put("_documents/sets/set", "{}")
	s.put("_documents/pipelines/p", "by hand")

	if _, err := s.Catalog(t.Context()); err == nil || !strings.Contains(err.Error(), "_documents/sets/set") {
		t.Errorf("got %v, want the key named", err)
	}

	s.apply(setOf("set", 4))
	check(t, s.Delete(t.Context(), spec.KindPipeline, "p", store.Options{}))

	if count := countOf(s.catalog()); count != 4 {
		t.Errorf("%d pipelines, want 4", count)
	}
}

func TestAPrefixInsideAnotherFleetIsRefused(t *testing.T) {
	for _, prefix := range []string{"", "/watchbill/_state", "/watchbill/_leader/x/"} {
		if _, err := store.New(nil, prefix); err == nil {
			t.Errorf("%q was accepted", prefix)
		}
	}
}

// A node looks again at all that it waits for with each update, so a restore of many documents would take it quadratic time.
func TestDocumentsTouchNothingUntilThereIsAHeader(t *testing.T) {
	s := newStore(t)
	s.apply(setOf("set", 3), pipelineOf("p", "five"))

	stored, err := s.client.Get(t.Context(), store.DefaultPrefix+"_documents/", clientv3.WithPrefix())
	check(t, err)

	catalog := s.NewCatalog()
	var touches []int

	for _, kv := range slices.Backward(stored.Kvs) { // the header is the first key
		touched := 0
		catalog.Update(leader.Update{Events: []*clientv3.Event{{Kv: kv}}}, func(store.ID) { touched++ })
		touches = append(touches, touched)
	}

	if !slices.Equal(touches, []int{0, 0, 4}) {
		t.Errorf("the set, the pipeline and the header touched %v", touches)
	}
}
