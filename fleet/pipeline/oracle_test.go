package pipeline_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A plainMember is a pipeline as the manual describes it, worker by worker and batch by batch. It shares no code with the engine.
type plainMember struct {
	arrivals, perWorker, startup, step, most int64
	// queueLimit and feeds are -1 for none.
	queueLimit int64
	feeds      int

	// readyAt has a round for each worker that is held, oldest first.
	readyAt                        []int64
	asked, fed, processed, dropped int64
	queue                          []plainBatch
}

// A plainBatch is what is left of one round's arrivals: those from first up to end.
type plainBatch struct{ round, arrived, first, end int64 }

func (m *plainMember) queued() (items int64) {
	for _, b := range m.queue {
		items += b.end - b.first
	}

	return items
}

func (m *plainMember) ready(round int64) (workers int64) {
	for _, at := range m.readyAt {
		if at <= round {
			workers++
		}
	}

	return workers
}

// latency is the age of the oldest item after a round of a minute, rounded half up.
func (m *plainMember) latency(round int64) int64 {
	if len(m.queue) == 0 {
		return 0
	}

	b := m.queue[0]

	return (round-b.round)*60 + (2*60*(b.arrived-b.first)+b.arrived)/(2*b.arrived)
}

func (m *plainMember) process(items int64) {
	m.processed, m.dropped = items, 0

	for ; items > 0; items-- {
		m.queue[0].first++
		m.queue = slices.DeleteFunc(m.queue, func(b plainBatch) bool { return b.first == b.end })
	}

	for m.queueLimit >= 0 && m.queued() > m.queueLimit {
		m.dropped++
		m.queue[len(m.queue)-1].end--
		m.queue = slices.DeleteFunc(m.queue, func(b plainBatch) bool { return b.first == b.end })
	}
}

// plainRules is what [plainEnvironment.decide] does, for a member's step and most.
const plainRules = `[{name: scale, when: "values.wanted != pipeline.workers", do: "scale(values.wanted)"}], values: [{name: wanted, value: "
	has(target.load) && target.load > 1.5 && target.connections > 3 && pipeline.workers > 1 ? pipeline.workers - 1 :
	pipeline.pending > 4 ? pipeline.workers - pipeline.pending :
	pipeline.queue > 0 && environment.freeWorkers > 6 && pipeline.workers < 30 ? pipeline.workers + 5 :
	pipeline.queue > 0 && pipeline.workers < %[2]d ? pipeline.workers + %[1]d :
	pipeline.queue == 0 ? pipeline.workers / 2 : pipeline.workers"}]`

type plainEnvironment struct {
	quota, capacity, connections int64
	closed                       spec.Window
	members                      []*plainMember

	load                 float64
	offering, overloaded int64
}

func (e *plainEnvironment) free() int64 {
	free := e.quota
	for _, m := range e.members {
		free -= int64(len(m.readyAt))
	}

	return free
}

func (e *plainEnvironment) decide(m *plainMember, free int64) {
	switch pending := m.asked - int64(len(m.readyAt)); {
	case e.load > 1.5 && e.offering > 3 && m.asked > 1:
		m.asked--
	case pending > 4:
		m.asked -= pending
	case m.queued() > 0 && free > 6 && m.asked < 30:
		m.asked += 5
	case m.queued() > 0 && m.asked < m.most:
		m.asked += m.step
	case m.queued() == 0:
		m.asked /= 2
	}

	m.readyAt = m.readyAt[:min(int64(len(m.readyAt)), m.asked)]
}

func (e *plainEnvironment) grant(round int64, starts bool) {
	for turn, passed := int(round), 0; e.free() > 0 && passed < len(e.members); turn++ {
		m := e.members[turn%len(e.members)]
		passed++

		if int64(len(m.readyAt)) < m.asked {
			passed, m.readyAt = 0, append(m.readyAt, round)
			if starts {
				m.readyAt[len(m.readyAt)-1] += m.startup
			}
		}
	}
}

func (e *plainEnvironment) play(round int64) {
	free := e.free()
	for _, m := range e.members {
		e.decide(m, free)
	}

	e.grant(round, true)

	var (
		offers  []int64
		offered int64
	)

	e.offering = 0

	for _, m := range e.members {
		if arrived := m.arrivals + m.fed; arrived > 0 {
			m.queue = append(m.queue, plainBatch{round: round, arrived: arrived, end: arrived})
		}

		offer := min(m.queued(), m.ready(round)*m.perWorker)
		if round >= e.closed.From && round <= e.closed.To {
			offer = 0
		}

		if offer > 0 {
			e.offering += m.ready(round)
		}

		offers, offered, m.fed = append(offers, offer), offered+offer, 0
	}

	could := e.capacity
	if e.offering > e.connections {
		could = e.capacity * e.connections / e.offering
	}

	e.load = float64(offered) / float64(max(1, could))
	if offered > could {
		e.overloaded++
	}

	share := func(sum int64) int64 {
		product := new(big.Int).Mul(big.NewInt(min(offered, could)), big.NewInt(sum))

		return product.Div(product, big.NewInt(max(1, offered))).Int64()
	}

	sum := int64(0)

	for i, m := range e.members {
		m.process(share(sum+offers[i]) - share(sum))
		sum += offers[i]

		if m.feeds >= 0 {
			e.members[m.feeds].fed += m.processed
		}
	}
}

// randomEnvironment returns the same environment twice: plainly, and as documents with their rulesets.
func randomEnvironment(tb testing.TB, random *rand.Rand) (*plainEnvironment, *spec.Environment, []pipeline.Member) {
	tb.Helper()

	count := 1 + random.IntN(7)
	e := &plainEnvironment{quota: random.Int64N(40), capacity: 1 + random.Int64N(90), connections: 1 + random.Int64N(25)}
	e.closed.From = random.Int64N(40)
	e.closed.To = e.closed.From + random.Int64N(6)

	var text strings.Builder

	fmt.Fprintf(&text, "{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: e}, "+
		"spec: {workerQuota: %d, capacity: %d, connections: %d, maintenance: [{from: %d, to: %d}]}}\n",
		e.quota, e.capacity, e.connections, e.closed.From, e.closed.To)

	rulesets, downstream := pipeline.Rulesets{}, random.Perm(count)

	for i := range count {
		m := &plainMember{
			arrivals: random.Int64N(12), perWorker: 1 + random.Int64N(6), startup: random.Int64N(3), step: 1 + random.Int64N(4),
			most: random.Int64N(20), asked: random.Int64N(9), queueLimit: -1, feeds: -1,
		}
		e.members = append(e.members, m)

		var feeds, limit string

		if other := random.IntN(count); downstream[other] > downstream[i] {
			m.feeds, feeds = other, fmt.Sprintf("feeds: m%d,", other)
		}

		if random.IntN(3) == 0 {
			m.queueLimit = random.Int64N(40)
			limit = fmt.Sprintf("queueLimit: %d,", m.queueLimit)
		}

		rulesets[fmt.Sprint("r", i)] = ruleset(tb, fmt.Sprintf(plainRules, m.step, m.most))
		fmt.Fprintf(&text, "---\n{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: m%d}, spec: {ruleset: r%[1]d, environment: e, %s "+
			"simulation: {%s arrivals: %d, perWorker: %d, startup: %dm, latency: wait, initial: {workers: %d, queue: 0, latency: 0s}}}}\n",
			i, feeds, limit, m.arrivals, m.perWorker, m.startup, m.asked)
	}

	e.grant(0, false)

	group := groupOf(tb, text.String())

	return e, group.Environment, rulesets.Members(group)
}

// The group is also cloned and resumed from its saved state now and then, which must change nothing.
func TestAGroupFollowsTheManualWorkerByWorker(t *testing.T) {
	var pending, overloaded, fed int64

	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 24))
		plain, in, members := randomEnvironment(t, random)
		g := pipeline.NewGroup(in, members...)

		for round := range int64(60) {
			switch random.IntN(10) {
			case 0:
				g = g.Clone()
			case 1:
				g = resumed(t, g, in, members)
			}

			plain.play(round)
			playTogether(t, g, 1)

			for i, m := range plain.members {
				w := g.Member(i).World()
				got := [...]int64{w.Workers, w.Ready(), w.Pending, w.Processed, w.Dropped, w.Queue, w.Latency}
				held := int64(len(m.readyAt))

				if want := [...]int64{held, m.ready(round), m.asked - held, m.processed, m.dropped, m.queued(), m.latency(round)}; got != want {
					t.Fatalf("seed %d, round %d, member %d: workers, ready, pending, processed, dropped, queue and latency are %d, want %d",
						seed, round, i, got, want)
				}

				pending, fed = pending+w.Pending, fed+m.fed
			}

			target := pipeline.Target{Load: plain.load, Connections: plain.offering}
			if want := (pipeline.Shared{Round: round + 1, Target: target, OverloadedRounds: plain.overloaded}); g.Shared() != want {
				t.Fatalf("seed %d: the environment is %+v, want %+v", seed, g.Shared(), want)
			}
		}

		overloaded += plain.overloaded
	}

	if pending == 0 || overloaded == 0 || fed == 0 {
		t.Errorf("the seeds reach %d pending workers, %d overloaded rounds and %d fed items; want some of each", pending, overloaded, fed)
	}
}
