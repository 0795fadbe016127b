package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/embedded"
)

const (
	idle     = "{rules: [{name: wait, when: true, hold: true}]}"
	broken   = "{rules: [{name: wait, when: nothing, hold: true}]}"
	underSix = "{ruleset: six}"
)

// A scene is a syncer with a real etcd. A map stands in for the API server and its cache.
type scene struct {
	*testing.T

	syncer     *syncer
	fleet      *store.Store
	client     *clientv3.Client
	objects    map[key]object
	generation int64
}

func newScene(t *testing.T, client *clientv3.Client) *scene {
	fleet, err := store.New(client, "/"+t.Name())
	if err != nil {
		t.Fatal(err)
	}

	s := &scene{T: t, fleet: fleet, client: client, objects: map[key]object{}}
	list := func(context.Context) ([]object, error) { return slices.Collect(maps.Values(s.objects)), nil }
	s.syncer = &syncer{namespace: "ours", fleet: fleet, logger: slog.New(slog.DiscardHandler), cached: list, current: list, outcomes: &outcomes{}}

	return s
}

func (s *scene) must(err error) {
	s.Helper()

	if err != nil {
		s.Fatal(err)
	}
}

// put creates or changes an object.
func (s *scene) put(kind spec.Kind, name, specText string) object {
	var decoded map[string]any

	s.must(yaml.Unmarshal([]byte(specText), &decoded))
	s.generation++

	o := newObject(kind)
	o.SetNamespace("ours")
	o.SetName(name)
	o.SetGeneration(s.generation)
	o.Object["spec"] = decoded
	s.objects[o.key()] = o

	return o
}

func (s *scene) beginDeleting(o object) {
	o.SetDeletionTimestamp(new(metav1.Now()))
	o.SetGeneration(o.GetGeneration() + 1)
}

// store applies a document as watchbill apply does.
func (s *scene) store(kind spec.Kind, metadata, specText string) {
	documents, err := spec.Parse("test", fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: %s, spec: %s}", spec.APIVersion, kind, metadata, specText))
	s.must(err)

	_, err = s.fleet.Apply(s.Context(), documents, store.Options{})
	s.must(err)
}

// sync makes passes until none is asked for, and returns each stored document as NAME:RULESETS.
func (s *scene) sync() (documents []string) {
	for s.syncer.pass(s.Context()) {
	}

	for k, d := range storedIn(s.catalog()) {
		if d.header.Metadata.Generation > 0 {
			documents = append(documents, k.name+":"+strings.Join(d.rulesets, ","))
		}
	}

	return slices.Sorted(slices.Values(documents))
}

func (s *scene) catalog() *store.Catalog {
	catalog, err := s.fleet.Catalog(s.Context())
	s.must(err)

	return catalog
}

func (s *scene) wantStored(want ...string) {
	s.Helper()

	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), s.sync()); diff != "" {
		s.Fatalf("the store, -want +got:\n%s", diff)
	}
}

// wantReady checks the start of the Ready condition that the object would be given, as REASON: MESSAGE, and its end.
func (s *scene) wantReady(o object, start, end string) {
	s.Helper()

	result, ok := s.syncer.outcomes.of(o)
	if !ok {
		s.Fatalf("%s has no outcome", o.GetName())
	}

	ready := (&reporter{fleet: s.fleet, rosters: map[string]roster{}}).observe(s.Context(), o, result).conditions[0]
	if got := ready.Reason + ": " + ready.Message; !strings.HasPrefix(got, start) || !strings.HasSuffix(got, end) {
		s.Errorf("%s has %q, want %s…%s", o.GetName(), got, start, end)
	}
}

func (s *scene) mayGo(o object) bool {
	result, ok := s.syncer.outcomes.of(o)

	return ok && result.state == absent
}

func TestSyncer(t *testing.T) {
	etcd, err := embedded.Start(t.Context(), embedded.Config{NoFsync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer etcd.Close()

	client, err := clientv3.New(clientv3.Config{Endpoints: etcd.Endpoints(), Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	for name, test := range map[string]func(*scene){
		"removes what it owns and no object wants":     (*scene).removesOnlyItsOwn,
		"deletes nothing on the word of its cache":     (*scene).distrustsItsCache,
		"undoes changes and otherwise writes nothing":  (*scene).undoesChanges,
		"keeps a ruleset until its last user has gone": (*scene).keepsRulesetInUse,
		"holds a document back for its Ruleset":        (*scene).waitsForRulesets,
		"stores the rest of a batch that is refused":   (*scene).isolatesRefusals,
		"reports a store that it cannot read":          (*scene).reportsLostStore,
		"ends at the objects whatever it missed":       (*scene).converges,
		"keeps the latency of what is already stored":  (*scene).keepsLatency,
		"holds a member back for its Environment":      (*scene).waitsForEnvironments,
		"keeps what a pipeline feeds":                  (*scene).keepsWhatIsFed,
		"stores together what must change together":    (*scene).storesTiedChangesTogether,
		"ends an apply that was cut short":             (*scene).finishesEnvironments,
		"reads an environment once for all members":    (*scene).readsMembersTogether,
	} {
		t.Run(name, func(t *testing.T) { test(newScene(t, client)) })
	}
}

func (s *scene) removesOnlyItsOwn() {
	s.store(spec.KindPipeline, "{name: by-hand}", underSix)
	s.store(spec.KindPipeline, "{name: theirs, annotations: {watchbill.dev/namespace: other}}", underSix)
	s.store(spec.KindPipeline, "{name: copy, annotations: {watchbill.dev/namespace: ours, watchbill.dev/name: original}}", underSix)
	s.store(spec.KindPipeline, "{name: left-by-the-first-release, annotations: {watchbill.dev/namespace: ours}}", underSix)

	s.put(spec.KindRuleset, "idle", idle)
	s.put(spec.KindPipelineSet, "set", "{count: 3, template: {spec: {ruleset: idle}}}")
	conflicting, invalid := s.put(spec.KindPipeline, "theirs", "{ruleset: five}"), s.put(spec.KindPipeline, "by-hand", "{ruleset: five, workers: -1}")

	s.wantStored("by-hand:six", "theirs:six", "copy:six", "idle:", "set:idle")
	s.wantReady(conflicting, "Conflict: namespace other", "of its own")
	s.wantReady(invalid, "Invalid: ", "")

	clear(s.objects)
	s.wantStored("by-hand:six", "theirs:six", "copy:six")
}

func (s *scene) distrustsItsCache() {
	s.put(spec.KindPipeline, "p", underSix)
	s.wantStored("p:six")

	s.syncer.cached = func(context.Context) ([]object, error) { return nil, nil }
	s.wantStored("p:six")

	s.syncer.current = func(context.Context) ([]object, error) { return nil, errors.New("no answer") }
	s.wantStored("p:six")

	s.syncer.current = s.syncer.cached
	s.wantStored()
}

func (s *scene) undoesChanges() {
	s.store(spec.KindPipeline, "{name: p}", "{ruleset: five}")
	ids := slices.Collect(s.catalog().IDs())

	o := s.put(spec.KindPipeline, "p", underSix)
	s.wantStored("p:six")

	s.store(spec.KindPipeline, "{name: p}", "{ruleset: five}")
	s.wantStored("p:six")

	if !s.catalog().Has(ids[0]) {
		s.Error("the pipeline that was taken over lost its state")
	}

	s.must(s.fleet.Delete(s.Context(), spec.KindPipeline, "p", store.Options{}))
	s.wantStored("p:six")

	o.SetLabels(map[string]string{"team": "data"})
	s.sync()

	if labels := s.catalog().Pipelines()[0].Metadata.Labels; labels["team"] != "data" {
		s.Errorf("the labels are %v", labels)
	}

	// A new operator finds nothing to do.
	before := s.catalog().Serial()
	s.syncer.goals = nil
	s.sync()

	if after := s.catalog().Serial(); after != before {
		s.Errorf("the serial went from %d to %d", before, after)
	}
}

func (s *scene) keepsRulesetInUse() {
	ruleset := s.put(spec.KindRuleset, "idle", idle)
	set := s.put(spec.KindPipelineSet, "set", "{count: 3, canary: {ruleset: idle, percent: 50}, template: {spec: {ruleset: six}}}")
	s.wantStored("idle:", "set:six,idle")

	s.beginDeleting(ruleset)
	late := s.put(spec.KindPipeline, "late", "{ruleset: idle}")
	s.wantStored("idle:", "set:six,idle")
	s.wantReady(ruleset, `InUse: Ruleset "idle" is in use by PipelineSet "set"`, "another ruleset")
	s.wantReady(late, "RulesetNotReady", "is being deleted")

	s.beginDeleting(set)

	if s.mayGo(ruleset) || s.mayGo(set) {
		s.Error("an object may go while its document is stored")
	}

	s.wantStored()

	if !s.mayGo(ruleset) || !s.mayGo(set) {
		s.Error("an object may not go although its document has")
	}
}

func (s *scene) waitsForRulesets() {
	const inForce = "stays in force)"

	s.put(spec.KindPipeline, "moving", "{ruleset: five}")
	s.wantStored("moving:five")

	// The built-in ruleset of this name must not stand in.
	s.put(spec.KindRuleset, "six", broken)
	moving, fresh := s.put(spec.KindPipeline, "moving", underSix), s.put(spec.KindPipeline, "new", underSix)
	set := s.put(spec.KindPipelineSet, "set", "{count: 3, canary: {ruleset: six, percent: 50}, template: {spec: {ruleset: five}}}")

	s.wantStored("moving:five")
	s.wantReady(moving, `RulesetNotReady: Ruleset "six": rule "wait"`, inForce)
	s.wantReady(fresh, "RulesetNotReady", "")
	s.wantReady(set, "RulesetNotReady", "")

	s.put(spec.KindRuleset, "six", idle)
	s.wantStored("six:", "moving:six", "new:six", "set:five,six")

	// What runs under a ruleset can be changed while a later version of that is invalid.
	ruleset, fresh := s.put(spec.KindRuleset, "six", broken), s.put(spec.KindPipeline, "new", "{ruleset: six, workers: 9}")
	s.sync()
	s.wantReady(ruleset, "Invalid", inForce)
	s.wantReady(fresh, "NoLeader", "")
}

func (s *scene) isolatesRefusals() {
	s.store(spec.KindPipelineSet, "{name: set}", "{count: 2, template: {spec: {ruleset: six}}}")

	want := []string{"set:six"}

	for i := range 300 {
		want = append(want, s.put(spec.KindPipeline, fmt.Sprint("p", i), underSix).GetName()+":six")
	}

	clashing, lost := s.put(spec.KindPipeline, "set-1", underSix), s.put(spec.KindPipeline, "lost", "{ruleset: fvie}")
	s.wantStored(want...)
	s.wantReady(clashing, "Refused: name clash", "")
	s.wantReady(lost, "Refused", "did you mean five?")

	s.must(s.fleet.Delete(s.Context(), spec.KindPipelineSet, "set", store.Options{}))
	s.wantStored(append(want[1:], "set-1:six")...)
	s.wantReady(clashing, "NoLeader", "")

	clear(s.objects)
	s.wantStored()
}

func (s *scene) reportsLostStore() {
	o := s.put(spec.KindPipeline, "p", underSix)
	s.wantStored("p:six")
	s.beginDeleting(o)

	closed := clientv3.NewCtxClient(s.Context())
	closed.KV = unavailable{}

	var err error

	s.syncer.fleet, err = store.New(closed, store.DefaultPrefix)
	s.must(err)
	s.wantStored("p:six")
	s.wantReady(o, "StoreUnavailable", "no answer")

	if s.mayGo(o) {
		s.Error("the object may go while its document is stored")
	}

	s.syncer.fleet = s.fleet
	s.wantStored()
}

type unavailable struct{ clientv3.KV }

func (unavailable) Do(context.Context, clientv3.Op) (clientv3.OpResponse, error) {
	return clientv3.OpResponse{}, errors.New("no answer")
}

func (s *scene) converges() {
	random := rand.New(rand.NewPCG(1, 2))
	want := map[string]string{}

	for range 40 {
		for range random.IntN(8) {
			name, ruleset := fmt.Sprint("p", random.IntN(6)), spec.BuiltinNames()[random.IntN(3)]
			o := s.put(spec.KindPipeline, name, "{ruleset: "+ruleset+"}")
			delete(want, name)

			switch random.IntN(4) {
			case 0:
				delete(s.objects, o.key())
			case 1:
				s.beginDeleting(o)
			default:
				want[name] = name + ":" + ruleset
			}
		}

		if random.IntN(5) == 0 {
			s.syncer.goals = nil // the operator restarts
		}

		s.wantStored(slices.Collect(maps.Values(want))...)
	}
}
