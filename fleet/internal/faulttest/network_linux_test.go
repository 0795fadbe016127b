package faulttest

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
)

// errLost is what a node hears of a request whose fate it cannot know.
var errLost = status.Error(codes.Unavailable, "the test lost this request or its reply")

// A trap keeps the transactions that put keys in a folder, and tells their sender that they are lost.
type trap struct {
	mutex  sync.Mutex
	caught []transaction
}

func (p *proxy) trap(folder string, onCatch func()) *trap {
	t := new(trap)

	p.intercept(func(request transaction) (*pb.TxnResponse, error) {
		if len(request.puts(folder)) == 0 {
			return request.deliver()
		}

		t.mutex.Lock()
		defer t.mutex.Unlock()

		t.caught = append(t.caught, request)
		onCatch()

		return nil, errLost
	})

	return t
}

func (t *trap) requests() []transaction {
	t.mutex.Lock()
	defer t.mutex.Unlock()

	return append([]transaction{}, t.caught...)
}

// holdRequests runs a lone node until it sends a commit or a claim, which the network then holds, with
// all that follows, until the node's lease has run out.
func (f *fleet) holdRequests(folder string) ([]transaction, *node, *proxy) {
	f.t.Helper()

	wire := f.etcd.startProxy()
	victim := f.start("victim", wire.flag(), shortLease)

	if folder == stateFolder {
		f.begin(smallWorkload(), victim)
	}

	trap := wire.trap(folder, wire.cut)
	f.apply(smallWorkload())
	poll.UntilNil(f.t, "a request is held", func() error { return expect(len(trap.requests()) > 0, "none is") })
	f.awaitMembers()
	wire.intercept(transaction.deliver)

	return trap.requests(), victim, wire
}

func TestRequestsHeldPastTheTTL(t *testing.T) {
	for name, folder := range map[string]string{"commits": stateFolder, "claims": electionsFolder} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			held, victim, wire := f.holdRequests(folder)

			deliver := func(when string) {
				for _, request := range held {
					response, err := request.deliver()
					if must(t, err); response.Succeeded {
						t.Errorf("a held request landed %s", when)
					}
				}
			}

			deliver("when nothing but the lease had changed")

			successor := f.start("successor")
			f.settle(successor)
			f.awaitProgress()
			deliver("under a successor")

			wire.heal()
			f.settle(successor, victim)
			deliver("when its sender was a member again")
			f.verify(successor, victim)
		})
	}
}

func TestACommitLandsAndItsReplyIsLost(t *testing.T) {
	const toLose = 8

	var commits atomic.Int64

	f := newFleet(t)
	wire := f.etcd.startProxy()

	// Two replies of three are lost, so some commits are sent a third time.
	wire.intercept(func(request transaction) (*pb.TxnResponse, error) {
		response, err := request.deliver()
		if len(request.puts(stateFolder)) > 0 {
			if n := commits.Add(1); n%3 != 0 && n <= toLose*3/2 {
				return nil, errLost
			}
		}

		return response, err
	})

	only := f.start("only", wire.flag())
	f.apply(smallWorkload())
	poll.UntilNil(t, "the replies are lost", func() error { return expect(commits.Load() > toLose*3/2, "%d commits", commits.Load()) })
	f.verify(only)

	scraped := only.scrape()
	for name, work := range scraped.pipelines {
		if work.rounds != f.workload.rounds {
			t.Errorf("%s has counted %d rounds, want %d", name, work.rounds, f.workload.rounds)
		}
	}

	if failed := scraped.health["watchbill_node_failed_commits_total"]; failed < toLose {
		t.Errorf("the node reports %v failed commits, want at least %d", failed, toLose)
	}
}

func TestAClaimLandsAfterItsSenderGaveUp(t *testing.T) {
	f := newFleet(t)
	firstWire, secondWire := f.etcd.startProxy(), f.etcd.startProxy()
	claims := firstWire.trap(electionsFolder, func() {})
	secondWire.trap(electionsFolder, func() {})

	first := f.start("first", firstWire.flag())
	f.apply(smallWorkload())
	poll.UntilNil(t, "the node has given up a claim and sent another", func() error {
		return expect(len(claims.requests()) >= 2, "it has sent %d", len(claims.requests()))
	})

	if leaderless := first.scrape().health["watchbill_node_pipelines_leaderless"]; leaderless != 30 {
		t.Errorf("the node reports %v leaderless pipelines, want 30", leaderless)
	}

	// The claim is for all the pipelines, and by the time that it lands half belong elsewhere.
	second := f.start("second", secondWire.flag())

	response, err := claims.requests()[0].deliver()
	if must(t, err); !response.Succeeded {
		t.Fatal("the late claim did not land")
	}

	// No other claim of the first node's ever gets through: it must adopt its half, and resign the rest.
	secondWire.intercept(transaction.deliver)
	f.awaitProgress()
	f.verify(first, second)
}

func TestCutOffButStillScraped(t *testing.T) {
	f := newFleet(t)
	wire := f.etcd.startProxy()
	successor, victim := f.start("successor"), f.start("victim", wire.flag(), shortLease)
	before := f.begin(smallWorkload(), successor, victim)

	wire.cut()

	poll.UntilNil(t, "the successor exports one of the victim's pipelines", func() error {
		for name := range successor.scrape().pipelines {
			if before[name].Leader == victim.name {
				return nil
			}
		}

		return expect(false, "it exports only its own")
	})

	if scraped := victim.scrape(); len(scraped.pipelines) > 0 || scraped.health["watchbill_node_ready"] != 0 {
		t.Errorf("the victim still exports %d pipelines, and %v", len(scraped.pipelines), scraped.health)
	}

	if ready, healthy := victim.statusOf("/-/ready"), victim.statusOf("/-/healthy"); ready != http.StatusServiceUnavailable || healthy != http.StatusOK {
		t.Errorf("the victim answers /-/ready with %d and /-/healthy with %d, want 503 and 200", ready, healthy)
	}

	wire.heal()
	f.verify(successor, victim)
}

func TestDocumentsChangeAndEtcdCompactsDuringACut(t *testing.T) {
	const extra = "{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: extra}, spec: {ruleset: six, interval: 100ms}}"

	for name, lease := range map[string]string{"within the TTL": longLease, "past the TTL": shortLease} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			wire := f.etcd.startProxy()
			victim := f.start("victim", wire.flag(), lease)
			f.run(extra, "apply", "-f", "-")
			f.begin(smallWorkload(), victim)
			f.freeze(victim)

			if wire.cut(); lease == shortLease {
				f.awaitMembers()
			}

			// A deletion, a change and a creation, of which no event is left.
			f.run("", "delete", "pipeline", "extra")
			f.apply(workload{count: 40, interval: smallWorkload().interval})
			f.compact()
			wire.heal()

			f.awaitAll("runs under the new document", func(p *store.Pipeline) bool { return p.Status.ObservedGeneration == p.Metadata.Generation })
			f.verify(victim)
		})
	}
}
