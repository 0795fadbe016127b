package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
)

// applyInPart is an apply that fails after its first transaction.
func (f *testFleet) applyInPart(documents ...string) *spec.Documents {
	docs, err := spec.Parse("test.yaml", []byte(strings.Join(documents, "\n---\n")))
	check(f.t, err)

	writes := 0
	cutShort, err := store.New(connect(f.t, f.endpoints, grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, o ...grpc.CallOption) error {
			if txn, ok := request.(*pb.TxnRequest); ok && len(txn.Compare) > 0 {
				writes++
			}

			if writes > 1 {
				return errors.New("the apply is cut short")
			}

			return next(ctx, method, request, reply, cc, o...)
		})), f.Prefix)
	check(f.t, err)

	const again = `run this apply again: environment "db"`
	if applied, err := cutShort.Apply(f.t.Context(), docs, store.Options{}); len(applied) < 126 || !strings.Contains(fmt.Sprint(err), again) {
		f.t.Fatalf("%d documents were written: %v", len(applied), err)
	}

	return docs
}

func (f *testFleet) stalled() int {
	summary, err := f.Store.Summary(f.t.Context())
	check(f.t, err)

	return summary.Stalled
}

func TestARunningEnvironmentKeepsItsDocumentsWhileAnApplyIsUnfinished(t *testing.T) {
	members := func(keys string) (texts []string) {
		for i := range 200 {
			texts = append(texts, pipelineOf(fmt.Sprintf("p%03d", i), "{ruleset: six, environment: db, "+keys+"}"))
		}

		return texts
	}

	f := newFleet(t)
	node := f.add("a")
	f.apply(append(members(""), environmentOf(""))...)
	f.runTo(3, 200)

	// Half of this would be members whose clocks differ. The first of them leaves.
	changed := members("interval: 5s")
	changed[0] = pipelineOf("p000", "{ruleset: six}")
	f.applyInPart(changed...)
	f.Now = f.Now.Add(interval)

	poll.Until(t, "the one that left runs alone", func() bool { return !f.advance(200) && node.Progress().Held == 201 })

	if rounds, series := node.sum("watchbill_rounds_total{"); rounds != 4*200 || series != 200 || node.Progress().Stalled != 0 {
		t.Errorf("%d series count %d rounds, and the node is at %+v", series, rounds, node.Progress())
	}

	if got := f.stalled(); got != 0 {
		t.Errorf("status counts %d as stalled while the holder runs on", got)
	}

	f.crash(node.Node)
	successor := f.add("b")
	poll.Until(t, "the successor counts the members as stalled", func() bool { return !f.advance(200) && successor.Progress().Stalled == 199 })

	// Any change of documents has it look at the environment again.
	f.apply(pipelineOf("other", "{ruleset: six}"))
	poll.Until(t, "the other runs", func() bool { return !f.advance(201) && successor.Progress().Held == 2 })

	series, _ := successor.sum("watchbill_node_pipelines_stalled")
	if lines := strings.Count(successor.log.String(), "group=environment:db"); series != 199 || f.stalled() != 199 || lines != 1 {
		t.Errorf("the series counts %d as stalled and status %d, and %d lines name the environment", series, f.stalled(), lines)
	}

	f.apply(changed[126:]...)
	f.awaitEnvironment("Running", 201)

	if got := successor.Progress().Stalled; got != 0 {
		t.Errorf("%d are still stalled", got)
	}
}

func TestNoMemberStartsUntilAnApplyOfSeveralTransactionsHasEnded(t *testing.T) {
	f := newFleet(t)
	f.add("a")
	f.Now = f.start.Add(40 * interval)

	texts := []string{environmentOf("workerQuota: 1000")}
	for i := range 300 {
		texts = append(texts, pipelineOf(fmt.Sprintf("p%03d", i), referenceSpec("six", 999, member)))
	}

	docs := f.applyInPart(texts...)

	poll.Until(t, "the node has won the election", func() bool { return !f.advance(300) && f.environment().Leader == "a" })
	if got := f.environment(); got.Condition(pipeline.Ready).Reason != "ApplyUnfinished" || f.keys("_state/") != 0 {
		t.Errorf("half of an environment is at %+v", got)
	}

	if _, err := f.Store.Backup(t.Context()); !strings.Contains(fmt.Sprint(err), `only a part of its changes to environment "db"`) {
		t.Errorf("a backup of half an environment gave %v", err)
	}

	backedUp := make(chan error, 1)
	go func() {
		backup, err := f.Store.Backup(t.Context())
		if err == nil && backup.Pipelines != 300 {
			err = fmt.Errorf("a backup beside the apply holds %d pipelines", backup.Pipelines)
		}
		backedUp <- err
	}()

	f.apply(texts...)
	check(t, <-backedUp)
	f.settle(300)
	f.checkTotals(groupInMemory(t, docs, 41))
}

func TestARulesetWaitsWithItsEnvironmentAndADeleteEndsTheWait(t *testing.T) {
	own := func(name, when string) string {
		return rulesetOf(name, "{rules: [{name: act, when: "+when+", do: restart()}]}")
	}
	texts := []string{environmentOf(""), pipelineOf("a", "{ruleset: own, environment: db}"), pipelineOf("b", "{ruleset: six, environment: db}")}

	f := newFleet(t)
	f.add("a")
	f.apply(append(texts, own("own", "false"))...)
	f.runTo(3, 2)

	// The first transaction has no room for the change to the environment.
	texts[0] = environmentOf("workerQuota: 50")
	texts = append(texts, own("own", "true"))
	for i := range 130 {
		texts = append(texts, own(fmt.Sprintf("spare%03d", i), "false"))
	}

	docs := f.applyInPart(texts...)

	if got := f.environment(); got.Condition(pipeline.Ready).Reason != "ApplyUnfinished" {
		t.Errorf("with the new ruleset and the old quota, it is at %+v", got)
	}

	plan, err := f.Store.Plan(t.Context(), docs)
	check(t, err)

	if got := strings.Join(plan.Warnings, "\n"); !strings.HasPrefix(got, `an earlier apply to environment "db" is unfinished`) {
		t.Errorf("the warnings are %q", got)
	}

	check(t, f.Store.Delete(t.Context(), spec.KindPipeline, "b", store.Options{}))
	f.awaitEnvironment("Running", 1)

	f.apply(texts...)
	f.awaitEnvironment("Running", 2)
}

func TestAMemberThatJoinsAfterTheLastRoundSaysSo(t *testing.T) {
	f := newFleet(t)
	f.add("a")
	f.apply(environmentOf(""), copiesOf("set", 2, referenceSpec("six", 5, member)))
	f.runTo(5, 2)

	for rounds, want := range map[int]string{5: `environment "db" has done its 5 rounds, so new members such as "set-2" would run none`, 6: ""} {
		docs, err := spec.Parse("test.yaml", []byte(copiesOf("set", 3, referenceSpec("six", rounds, member))))
		check(t, err)
		plan, err := f.Store.Plan(t.Context(), docs)
		check(t, err)

		if got, _, _ := strings.Cut(strings.Join(plan.Warnings, "\n"), ";"); got != want {
			t.Errorf("with %d rounds the warning is %q", rounds, got)
		}
	}

	f.apply(copiesOf("set", 3, referenceSpec("six", 5, member)))
	f.awaitEnvironment("Finished", 3)

	for name, want := range map[string]string{"set-1": "all 5 rounds are done", "set-2": "it joined after the last round, and has run none"} {
		if got := f.statuses()[name]; !strings.HasPrefix(got.Condition(pipeline.Ready).Message, want) {
			t.Errorf("%s has %+v", name, got.Conditions)
		}
	}
}
