package faulttest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/placement"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
)

const (
	// shortTTL is for a node that must lose its lease. Any other has one that outlasts the test.
	shortTTL = 3 * time.Second

	shortLease = "--lease-ttl=3s"
	usualLease = "--lease-ttl=10s"
	longLease  = "--lease-ttl=1h"

	stateFolder     = "_state/"
	membersFolder   = "_leader/members/"
	electionsFolder = "_leader/elections/"
)

// A fleet is the nodes under one prefix, and what the test knows of them.
type fleet struct {
	t      testing.TB
	etcd   *cluster
	prefix string
	// binary is the watchbill of the next command or node. Left empty, it is the one under test.
	binary string
	// flags and environment connect every command.
	flags, environment []string

	workload workload
	nodes    []*node
	history  history
	// said is all that the one-shot commands have printed.
	said bytes.Buffer
}

// newFleet has an etcd of its own, and no nodes or documents yet.
func newFleet(t *testing.T) *fleet {
	t.Helper()
	parallel(t)

	return startCluster(t, clusterConfig{}).newFleet(store.DefaultPrefix)
}

func (c *cluster) newFleet(prefix string) *fleet {
	return &fleet{
		t: c.t, etcd: c, prefix: strings.TrimSuffix(prefix, "/") + "/",
		flags:       []string{"--prefix", prefix},
		environment: []string{"WATCHBILL_ENDPOINTS=" + strings.Join(endpointsOf(c.members), ",")},
	}
}

func (f *fleet) command(name string, args ...string) *exec.Cmd {
	if name != "compare" {
		args = slices.Concat(f.flags, args)
	}

	return newCommand(f.t, f.environment, cmp.Or(f.binary, os.Getenv(binaryVariable)), append([]string{name}, args...)...)
}

// try runs a one-shot command. An error holds what it printed on standard error.
func (f *fleet) try(stdin, name string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer

	command := f.command(name, args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr

	err := command.Run()
	f.said.WriteString(stdout.String() + stderr.String())

	if err != nil {
		return "", fmt.Errorf("watchbill %s: %w: %s", name, err, &stderr)
	}

	return stdout.String(), nil
}

// run repeats a command until it succeeds, as its own timeouts are short for a starved machine.
func (f *fleet) run(stdin, name string, args ...string) (stdout string) {
	f.t.Helper()

	poll.UntilNil(f.t, "watchbill "+name+" succeeds", func() (err error) {
		stdout, err = f.try(stdin, name, args...)

		return err
	})

	return stdout
}

// awaitRefusal repeats a command that must not succeed until it fails for the right reason.
func (f *fleet) awaitRefusal(reason, stdin, name string, args ...string) {
	f.t.Helper()

	poll.UntilNil(f.t, "watchbill "+name+" says "+reason, func() error {
		_, err := f.try(stdin, name, args...)
		if err == nil {
			f.t.Fatalf("watchbill %s %v succeeded; want it to say %s", name, args, reason)
		}

		return expect(strings.Contains(err.Error(), reason), "%w", err)
	})
}

func (f *fleet) apply(w workload) {
	f.t.Helper()

	canary := w.canaryPercent != f.workload.canaryPercent
	moved := map[string]bool{"load": canary, "writers": canary, "late": w.greedyPercent != f.workload.greedyPercent}
	f.workload = w

	var applied struct{ Items []store.Applied }

	must(f.t, json.Unmarshal([]byte(f.run(w.document(), "apply", "-f", "-", "-o", "json")), &applied))

	if f.history.lastMove == nil {
		f.history.lastMove = map[string]int64{}
	}

	for _, item := range applied.Items {
		if moved[item.Name] {
			f.history.lastMove[item.Name] = item.Generation
		}
	}
}

// get is what the user sees.
func (f *fleet) get() []store.Pipeline {
	f.t.Helper()

	var list struct{ Items []store.Pipeline }

	must(f.t, json.Unmarshal([]byte(f.run("", "get", "pipelines", "-o", "json")), &list))

	return list.Items
}

// launch starts a node, and returns once it answers HTTP.
func (f *fleet) launch(name string, flags ...string) *node {
	f.t.Helper()

	address := reserveAddress(f.t)
	flags = append([]string{"--name", name, "--web.listen-address", address, longLease}, flags...)

	return f.adopt(name, address, f.command("node", flags...))
}

func (f *fleet) adopt(name, address string, command *exec.Cmd) *node {
	f.t.Helper()

	n := &node{process: startProcess(f.t, name, command), address: address, counted: map[string]work{}}
	f.nodes = append(f.nodes, n)
	n.awaitStatus("/-/healthy", http.StatusOK)

	return n
}

func (n *node) awaitStatus(path string, want int) {
	n.t.Helper()

	poll.UntilNil(n.t, fmt.Sprintf("%s answers %s with %d", n.name, path, want), func() error {
		if !n.running() {
			n.t.Fatalf("%s has exited", n.name)
		}

		status := n.statusOf(path)

		return expect(status == want, "it answers %d", status)
	})
}

// start starts a node, and returns once it is a member.
func (f *fleet) start(name string, flags ...string) *node {
	f.t.Helper()

	n := f.launch(name, flags...)
	n.awaitStatus("/-/ready", http.StatusOK)

	return n
}

func (f *fleet) store() *store.Store {
	f.t.Helper()

	stored, err := store.New(f.etcd.client, f.prefix)
	must(f.t, err)

	return stored
}

// awaitAll waits until the fleet has the workload's pipelines, and each passes a check. It returns them by name.
func (f *fleet) awaitAll(what string, check func(*store.Pipeline) bool) (all map[string]store.Status) {
	f.t.Helper()

	f.etcd.retry("every pipeline "+what, func(ctx context.Context) error {
		all = map[string]store.Status{}

		for p, err := range f.store().Pipelines(ctx, store.Query{}) {
			if err != nil {
				return err
			}

			if p.Spec.Environment == "" && !strings.HasPrefix(p.Metadata.Name, "load-") {
				continue
			}

			if !check(&p) {
				return fmt.Errorf("%s is at %+v", p.Metadata.Name, p.Status)
			}

			all[p.Metadata.Name] = p.Status
		}

		return expect(len(all) == f.workload.pipelines(), "there are %d", len(all))
	})

	return all
}

// settle waits until exactly these nodes are members, each leads and exports its share under the latest
// documents, and none reports a leaderless pipeline.
func (f *fleet) settle(nodes ...*node) map[string]store.Status {
	f.t.Helper()

	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.name
	}

	f.awaitMembers(names...)

	table := placement.New(names)
	all := f.awaitAll("is led where it is placed", func(p *store.Pipeline) bool {
		group := p.Metadata.Name
		if p.Spec.Environment != "" {
			group = "environment:" + p.Spec.Environment
		}

		current := p.Status.ObservedGeneration == p.Metadata.Generation && p.Status.Condition(pipeline.Ready).Reason != "DocumentChanged"

		return p.Status.Leader == names[table.Place(group)] && current
	})

	poll.UntilNil(f.t, "the nodes export their shares", func() error {
		exporters := map[string]string{}

		for _, n := range nodes {
			scraped := n.scrape()
			if scraped.health["watchbill_node_ready"] != 1 || scraped.health["watchbill_node_pipelines_leaderless"] != 0 {
				return fmt.Errorf("%s reports %v", n.name, scraped.health)
			}

			for name := range scraped.pipelines {
				exporters[name] += n.name
			}
		}

		for name, status := range all {
			if exporters[name] != status.Leader {
				return fmt.Errorf("%s is led by %s, and exported by %q", name, status.Leader, exporters[name])
			}
		}

		return nil
	})

	return all
}

func (f *fleet) members() (members []store.Node) {
	f.t.Helper()

	f.etcd.retry("the members are read", func(ctx context.Context) (err error) {
		members, err = f.store().Nodes(ctx)

		return err
	})

	return members
}

func (f *fleet) awaitMembers(names ...string) {
	f.t.Helper()

	sorted := slices.Sorted(slices.Values(names))

	poll.UntilNil(f.t, fmt.Sprint("the members are ", names), func() error {
		members := f.members()
		same := slices.EqualFunc(members, sorted, func(m store.Node, name string) bool { return m.Name == name })

		return expect(same, "they are %v", members)
	})
}

// awaitProgress waits until every pipeline has committed a later round than it has now.
func (f *fleet) awaitProgress() {
	f.t.Helper()

	before := f.committedRounds()

	poll.UntilNil(f.t, "every pipeline commits another round", func() error {
		now := f.committedRounds()
		maps.DeleteFunc(now, func(key string, round int64) bool { return round <= before[key] })

		return expect(len(now) >= f.workload.pipelines(), "%d of %d have", len(now), f.workload.pipelines())
	})
}

func (f *fleet) committedRounds() map[string]int64 {
	f.t.Helper()

	rounds := map[string]int64{}

	for _, kv := range f.etcd.do(clientv3.OpGet(f.prefix+stateFolder, clientv3.WithPrefix())).Get().Kvs {
		record, err := store.DecodeRecord(kv.Value)
		must(f.t, err)

		for _, member := range record.Members {
			rounds[string(kv.Key)+string(member.ID)] = member.Round
		}
	}

	return rounds
}

// begin applies a workload, and returns once the nodes are in the thick of it.
func (f *fleet) begin(w workload, nodes ...*node) map[string]store.Status {
	f.t.Helper()
	f.apply(w)
	f.settle(nodes...)
	f.awaitProgress()

	return f.settle(nodes...)
}

// freeze slows the pipelines to a round an hour, and returns once none has another round due.
func (f *fleet) freeze(nodes ...*node) map[string]store.Status {
	f.t.Helper()

	frozen := f.workload
	frozen.interval = time.Hour
	f.apply(frozen)
	f.settle(nodes...)

	poll.UntilNil(f.t, "no round is near", func() error {
		for _, kv := range f.etcd.do(clientv3.OpGet(f.prefix+stateFolder+"load-", clientv3.WithPrefix())).Get().Kvs {
			record, err := store.DecodeRecord(kv.Value)
			if err != nil || time.Until(record.Pace.DueAt(record.Pace.Due(time.Now()))) < 30*time.Minute {
				return errors.Join(err, fmt.Errorf("%s has the pace %+v", kv.Key, record.Pace))
			}
		}

		return nil
	})

	return f.settle(nodes...)
}

// finish gives the pipelines a last round, just past where the furthest stands, and waits for it.
func (f *fleet) finish(nodes ...*node) {
	f.t.Helper()
	f.settle(nodes...)

	// At a round an hour, a pipeline runs at most one more than it shows.
	last := f.workload
	last.interval = time.Hour
	f.apply(last)

	for _, status := range f.settle(nodes...) {
		last.rounds = max(last.rounds, status.Round+3)
	}

	last.interval = time.Millisecond
	f.apply(last)
	f.awaitAll("has finished", func(p *store.Pipeline) bool { return p.Status.Round == last.rounds })
	f.settle(nodes...)
}

// verify ends a test: with these nodes left, the pipelines finish and the guarantees have held.
func (f *fleet) verify(nodes ...*node) {
	f.t.Helper()
	f.finish(nodes...)

	plain := f.workload
	plain.canaryPercent, plain.quota = 0, 0 // the second leaves out the changing environment
	f.check(plain.document(), nodes...)
}

// keysIn counts the keys in one of the fleet's folders.
func (f *fleet) keysIn(folder string) int {
	f.t.Helper()

	return int(f.etcd.do(clientv3.OpGet(f.prefix+folder, clientv3.WithPrefix(), clientv3.WithCountOnly())).Get().Count)
}
