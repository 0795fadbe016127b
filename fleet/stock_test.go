package fleet_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"golang.org/x/sync/errgroup"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/leader"
)

const stockInFlight = 256

// A stockFleet is the baseline: a concurrency.Election for each pipeline on one session per node, a standby
// node, and one fenced transaction per commit. It runs the same rounds and stores the same records.
type stockFleet struct {
	b         *testing.B
	prefix    string
	leader    *concurrency.Session
	standby   *concurrency.Session
	elections []*concurrency.Election

	campaigns errgroup.Group // the standby's
	giveUp    context.CancelFunc

	pipelines []*pipeline.Pipeline
	recorder  *store.Recorder
	logbooks  []store.Logbook

	// commitsQuietRounds makes it commit every round. Otherwise it skips the same rounds as a node.
	commitsQuietRounds bool
	commits            atomic.Int64
}

func newStockFleet(b *testing.B, endpoints []string, prefix string) *stockFleet {
	session := func() *concurrency.Session {
		session, err := concurrency.NewSession(connect(b, endpoints), concurrency.WithTTL(300))
		check(b, err)
		return session
	}

	return &stockFleet{b: b, prefix: prefix, leader: session(), standby: session(), giveUp: func() {}}
}

func (s *stockFleet) election(session *concurrency.Session, i int) *concurrency.Election {
	return concurrency.NewElection(session, fmt.Sprintf("%selections/set-%d", s.prefix, i))
}

// stockScratch is reused from pipeline to pipeline, as a node's is.
type stockScratch struct {
	outcome  pipeline.Outcome
	snapshot pipeline.Snapshot
}

// each does something for every pipeline, with a fixed number in flight.
func (s *stockFleet) each(do func(i int, scratch *stockScratch) error) {
	var workers errgroup.Group
	for worker := range stockInFlight {
		workers.Go(func() error {
			var scratch stockScratch
			for i := worker; i < len(s.elections); i += stockInFlight {
				if err := do(i, &scratch); err != nil {
					return err
				}
			}
			return nil
		})
	}

	check(s.b, workers.Wait())
}

func (s *stockFleet) elect(count int) {
	s.elections = make([]*concurrency.Election, count)
	s.each(func(i int, _ *stockScratch) error {
		s.elections[i] = s.election(s.leader, i)
		return s.elections[i].Campaign(s.b.Context(), "leader")
	})
}

// standBy returns once the standby waits in every election.
func (s *stockFleet) standBy() {
	ctx, cancel := context.WithCancel(s.b.Context())
	s.giveUp = cancel

	for i := range s.elections {
		s.campaigns.Go(func() error { return s.election(s.standby, i).Campaign(ctx, "standby") })

		if done := i + 1; done%(4*stockInFlight) == 0 || done == len(s.elections) {
			poll.Until(s.b, "the standby has queued", func() bool {
				keys, err := s.leader.Client().Get(ctx, s.prefix+"elections/", clientv3.WithPrefix(), clientv3.WithCountOnly())
				check(s.b, err)
				return int(keys.Count) == len(s.elections)+done
			})
		}
	}

	// Campaign gives no sign that its watch is open, and opening them is no part of what is timed next.
	time.Sleep(3 * time.Second)
}

func (s *stockFleet) takeOver() {
	check(s.b, s.leader.Close())
	check(s.b, s.campaigns.Wait())
}

func (s *stockFleet) load(set *spec.PipelineSet) {
	pipelines, ruleset := membersOf(s.b, set)
	s.pipelines, s.recorder, s.logbooks = pipelines, store.NewRecorder(ruleset), make([]store.Logbook, len(pipelines))
}

func (s *stockFleet) round() {
	pace := store.Pace{At: time.Now(), Interval: interval}

	s.each(func(i int, scratch *stockScratch) error {
		p, election, outcome := s.pipelines[i], s.elections[i], &scratch.outcome
		before := p.World()
		if err := p.Step(outcome); err != nil {
			return err
		}

		if !s.commitsQuietRounds && store.Quiet(store.ID(p.Document().Metadata.Name), p, outcome) {
			return nil
		}
		s.commits.Add(1)

		s.recorder.Remember(&s.logbooks[i], &before, p, outcome)
		p.SaveInto(&scratch.snapshot)
		record := store.Record{Standing: store.Standing{Term: leader.Term(election.Rev()), Pace: pace}}
		record.Members = []store.Member{{Logbook: s.logbooks[i], Snapshot: scratch.snapshot}}

		response, err := s.leader.Client().Txn(s.b.Context()).
			If(clientv3.Compare(clientv3.CreateRevision(election.Key()), "=", election.Rev())).
			Then(clientv3.OpPut(s.prefix+"state/"+p.Document().Metadata.Name, string(record.Encode()))).
			Commit()
		if err == nil && !response.Succeeded {
			return leader.ErrFenced
		}

		return err
	})
}

func (s *stockFleet) totals() (totals pipeline.Totals) {
	for _, p := range s.pipelines {
		totals.Add(p.Totals())
	}

	return totals
}

// close leaves nothing running that could slow what is timed next.
func (s *stockFleet) close() {
	var sessions sync.WaitGroup
	for _, session := range []*concurrency.Session{s.standby, s.leader} {
		sessions.Go(func() {
			session.Orphan()
			session.Client().Close()
		})
	}
	sessions.Wait()

	s.giveUp()
	_ = s.campaigns.Wait() // they end in errors
}
