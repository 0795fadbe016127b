package faulttest

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/watchbill/watchbill/fleet/spec"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random schedule")
	schedules = flag.Uint64("schedules", 3, "how many random schedules to run")
)

const stepsPerSchedule = 8

// A fault is one kind of step in a random schedule.
type fault string

const (
	killNode    fault = "kill"
	stopNode    fault = "terminate"
	pauseNode   fault = "pause"
	partition   fault = "partition"
	loseReplies fault = "lose replies"
	killEtcd    fault = "kill etcd"
	compaction  fault = "compact"
	applyChange fault = "apply"
	applyCanary fault = "canary"
)

// A step begins a fault, and then waits. A fault of a node lasts until the next step that picks that node,
// so faults overlap, and some outlast the lease.
type step struct {
	fault fault
	node  int
	// amount, from 0 to 99, is the size of a change to the documents.
	amount int
	// change is made to the changing environment once the fault has begun.
	change change
	wait   time.Duration
}

// A change is one to the documents of an environment.
type change string

const (
	noChange      change = "no change"
	addMembers    change = "add members"
	removeMember  change = "remove a member"
	changeMembers change = "change members"
	changeQuota   change = "change the quota"
)

func randomSchedule(seed uint64) []step {
	random := rand.New(rand.NewPCG(seed, 0))
	faults := []fault{
		killNode, killNode, stopNode, pauseNode, pauseNode, partition, partition, loseReplies,
		killEtcd, compaction, compaction, applyChange, applyChange, applyCanary, applyCanary,
	}
	changes := []change{noChange, noChange, addMembers, removeMember, changeMembers, changeQuota}
	waits := []time.Duration{0, 50 * time.Millisecond, 200 * time.Millisecond, time.Second, shortTTL}

	steps := make([]step, stepsPerSchedule)
	for i := range steps {
		steps[i] = step{
			faults[random.IntN(len(faults))], random.IntN(3), random.IntN(100),
			changes[random.IntN(len(changes))], waits[random.IntN(len(waits))],
		}
	}

	return steps
}

// TestRandomFaults runs seeded schedules of faults. A seed fixes the steps, but not how the processes interleave.
func TestRandomFaults(t *testing.T) {
	parallel(t)

	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			steps := randomSchedule(seed)

			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("seed %d failed; repeat it with: make faults SEED=%[1]d SCHEDULES=1\nits steps: %v", seed, steps)
				}
			})

			// The checker knows a pipeline by its name, so a set only grows or only shrinks.
			run := startRandomRun(newFleet(t), []int{1, -1}[seed%2])

			for _, step := range steps {
				run.take(step)
				run.change(step)
				time.Sleep(step.wait)
			}

			for _, slot := range run.slots {
				slot.repair()
			}

			run.verify(run.running()...)
		})
	}
}

// A randomRun is a fleet of three nodes, each with a proxy of its own.
type randomRun struct {
	*fleet

	slots  []*slot
	growth int
}

// A slot is the latest node of one name.
type slot struct {
	*node

	wire *proxy
	// repair ends the slot's present fault, if it has one.
	repair func()
}

func startRandomRun(f *fleet, growth int) *randomRun {
	run := &randomRun{fleet: f, growth: growth}

	for _, name := range []string{"a", "b", "c"} {
		wire := f.etcd.startProxy()
		run.slots = append(run.slots, &slot{node: f.launch(name, wire.flag(), shortLease), wire: wire, repair: func() {}})
	}

	f.run(twinRuleset(f.t, "five-backoff"), "apply", "-f", "-")
	f.apply(workload{count: 12, interval: 200 * time.Millisecond, ruleset: "five-backoff", sharing: smallSharing()})
	f.settle(run.running()...)

	return run
}

func (r *randomRun) running() (nodes []*node) {
	for _, slot := range r.slots {
		nodes = append(nodes, slot.node)
	}

	return nodes
}

func (r *randomRun) take(step step) {
	next := r.workload

	switch step.fault {
	case killEtcd:
		r.etcd.members[0].kill()
		r.etcd.start(r.etcd.members...)
	case compaction:
		r.compact()
	case applyChange:
		next.count += r.growth * (step.amount % 2)
		next.interval = time.Duration(100+2*step.amount) * time.Millisecond
		r.apply(next)
	case applyCanary:
		next.canaryPercent = step.amount / 25 * 30 // 0 ends the canary
		r.apply(next)
	default:
		r.strike(r.slots[step.node], step.fault)
	}
}

// change lets one set only grow and the other only shrink. The early one moves the places of all the other members.
func (r *randomRun) change(step step) {
	next := r.workload

	growing, shrinking := &next.early, &next.late
	if r.growth < 0 {
		growing, shrinking = shrinking, growing
	}

	switch step.change {
	case noChange:
		return
	case addMembers:
		*growing += 1 + step.amount%2
	case removeMember:
		*shrinking = max(0, *shrinking-1)
	case changeMembers:
		next.arrivals, next.greedyPercent = 50+step.amount, step.amount%3*40
	case changeQuota:
		next.quota = 30 + step.amount/2
	}

	r.apply(next)
}

func (r *randomRun) strike(s *slot, fault fault) {
	s.repair()

	restart := func() { s.node = r.launch(s.name, s.wire.flag(), shortLease) }

	switch fault {
	case killNode:
		s.crash()
		s.repair = restart
	case stopNode:
		s.stop()
		s.repair = restart
	case pauseNode:
		s.signal(syscall.SIGSTOP)
		s.repair = func() { s.signal(syscall.SIGCONT) }
	case partition:
		s.wire.cut()
		s.repair = s.wire.heal
	default:
		s.wire.intercept(func(request transaction) (*pb.TxnResponse, error) {
			_, _ = request.deliver() // the node hears neither result

			return nil, errLost
		})
		s.repair = func() { s.wire.intercept(transaction.deliver) }
	}
}

// twinRuleset is a built-in ruleset under the name twin. A pipeline that moves to it keeps compare's totals
// only if it keeps all its state.
func twinRuleset(t testing.TB, builtin string) string {
	twin := spec.BuiltinRulesets()[slices.Index(spec.BuiltinNames(), builtin)]
	twin.Metadata.Name = "twin"

	text, err := json.Marshal(twin)
	must(t, err)

	return string(text)
}
