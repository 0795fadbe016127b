package fleet

import (
	"errors"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
)

// Work is measured in the unit of [store.Desired.RoundCost], which takes a few nanoseconds.
const (
	// maxTurnCost bounds the rounds of one turn to about a millisecond. A turn always has at least one round, and that of a large
	// environment may cost commitCost for each member, or else one that is late would spend most of its time on commits.
	maxTurnCost = 200_000
	// maxTurnRounds covers a successor's whole replay.
	maxTurnRounds = store.CheckpointRounds + 1
	// commitCost is what a commit costs for each member, beyond one unit per byte.
	commitCost = 2000
)

// A termState says whether etcd holds all that a successor would need.
//
//	          a round that is not quiet,
//	          new documents, a release              prepare
//	committed ─────────────────────────▶ uncommitted ──────▶ committing
//	    ▲                                                        │
//	    └───────────────────────── confirm ──────────────────────┘
type termState uint8

const (
	// committed: the last commit, with a replay of quiet rounds, gives the group's state.
	committed termState = iota
	// uncommitted: something has happened that a replay would not give.
	uncommitted
	// committing: a commit is ready or sent, and its result is not known.
	committing
	// damaged: the stored state cannot be read. A term starts in this state and never leaves it.
	damaged
)

// A term is one group, a lone pipeline or an environment, during one unbroken period of this node's leadership. It decides without I/O.
//
// A quiet round ([store.Quiet]) is not committed, because a successor can replay it from the last commit. A round
// is counted into each member's tally, and published when the tallies go to the feeds, from which Prometheus scrapes them.
// A release is a commit after which there is nothing to replay.
//
// Invariants:
//  1. Rounds are published only in the state committed, so nothing is counted that a successor could undo.
//  2. commit is set exactly in the state committing. Nothing else changes in that state, so the same bytes
//     can be sent until etcd answers.
//  3. A damaged term runs no round and writes nothing.
//  4. If the documents can run, group holds the state, and each member has a ruleset and a feed. Otherwise those are nil, and saved holds it.
//  5. The tallies' counters are zero unless unpublished is set, which it is between passes only while committing.
//  6. No round before replayUntil is counted, as a predecessor may have counted it. A successor works that
//     bound out from the committed pace, so a new pace must keep those rounds due: see changePace.
//     A round that is not quiet ends the replay. Of a round before record.Counted, quiet or not, only the actions are counted.
//  7. After a commit with record.Released, no round is published before the next commit.
//  8. Between passes, a term is on the schedule unless it is committing, or has nothing left to run or commit.
//  9. Without a tally, a member's state gives every gauge that has had a value: see returnTally.
type term struct {
	id    store.ID
	state termState
	// record is the next commit, less the group's state.
	record store.Standing
	// revision is that of the last commit, and zero if there has been none.
	revision    int64
	commit      *store.Commit
	replayUntil int64
	// replayOnly says that the rounds before replayUntil are due for no other reason than invariant 6.
	replayOnly  bool
	unpublished bool

	group *pipeline.Group
	saved *store.State
	// members are in the group's order.
	members []member

	// The rest is for the schedule.
	roundCost   int64
	due         int64 // in Unix nanoseconds
	virtualTime int64
	weight      int64 // how many pipelines share its document's part of the node
	ordinal     int64 // among the node's terms
	slot        int   // in the queue that holds it
}

// resumeFrom makes a term that goes on from the last commit. It still needs its documents: see follow.
func resumeFrom(id store.ID, stored store.Stored, now time.Time) *term {
	t := &term{id: id, record: stored.Standing, revision: stored.Revision, saved: new(stored.State)}

	switch {
	case stored.Err != nil:
		t.state, t.record.Stall = damaged, stored.Err.Error()
	case stored.Revision != 0 && !stored.Released && t.runnable():
		t.replayUntil = stored.Pace.Due(now)
	case t.stalled():
		t.replayUntil = stored.Counted
	}

	return t
}

// runnable reports whether another round is to come under the present documents.
func (t *term) runnable() bool {
	return !t.record.Finished && !t.stalled()
}

func (t *term) stalled() bool {
	return t.record.Stall != ""
}

// round returns the number of rounds done.
func (t *term) round() int64 {
	if t.group == nil {
		return t.saved.Round()
	}

	return t.group.Round()
}

// stored returns the next commit as a reader would get it. While there is a group, it lacks the members' snapshots.
func (t *term) stored() store.Stored {
	stored := store.Stored{Record: store.Record{Standing: t.record}, Revision: t.revision}
	if t.saved != nil {
		stored.State = *t.saved
	} else {
		stored.Members = make([]store.Member, len(t.members))
		t.copyLogbooks(&stored.State)
	}

	if t.state == damaged {
		stored.Err = errors.New(t.record.Stall)
	}

	return stored
}

func (t *term) replaying() bool {
	return t.round() < t.replayUntil
}

// behind reports whether a round is due.
func (t *term) behind(now time.Time) bool {
	return t.runnable() && t.round() < t.record.Pace.Due(now)
}

func (t *term) lagging(now time.Time) bool {
	return t.runnable() && t.record.Pace.Lagging(t.round(), now)
}

// rank is the term's place among those that are due: see schedule.
func (t *term) rank() int64 {
	return t.virtualTime + t.weight*t.roundCost
}

// save returns the group's state, in scratch unless the term has it as saved.
func (t *term) save(scratch *store.State) *store.State {
	if t.group == nil {
		return t.saved
	}

	scratch.Save(t.group)
	t.copyLogbooks(scratch)

	return scratch
}

func (t *term) copyLogbooks(into *store.State) {
	for i := range t.members {
		into.Members[i].Logbook = t.members[i].Logbook
	}
}

// follow puts the group under its documents, from the next round on. Next has its members, so far with only their rulesets.
// A group that has never been committed, or in which no member remains, starts at firstRound.
func (t *term) follow(desired *store.Desired, next []member, now, firstRound time.Time) {
	record := &t.record
	changed, wasRunnable := record.Observed != desired.Version, t.runnable()
	remains := t.carryOver(desired, next)

	// Under other documents, a round that a predecessor counted as quiet may act. A lone pipeline's record has no place for this bound.
	if changed && desired.Environment != nil {
		record.Counted = max(record.Counted, min(t.replayUntil, t.round()+store.CheckpointRounds))
	}

	switch interval := desired.Interval(); {
	case t.revision == 0 || !remains:
		record.Pace, record.Counted, t.replayUntil = store.Pace{At: firstRound, Interval: interval}, 0, 0
	case changed && (!wasRunnable || interval != record.Pace.Interval):
		t.changePace(interval, now)
	}

	if changed {
		record.Observed, record.Stall = desired.Version, ""
		if t.revision != 0 { // a new group waits for round 0, which is committed in any case
			t.state = uncommitted
		}
	}

	if desired.Err != nil {
		t.stall(desired.Err)
	}
}

// stall has the group run no more rounds under the present documents.
func (t *term) stall(cause error) {
	if !t.stalled() {
		t.state = uncommitted
	}

	t.record.Stall = cause.Error()
}

// changePace has the next new round come no later than either interval would have it. No round is owed for
// the past, except the quiet ones that a predecessor may have counted.
func (t *term) changePace(interval time.Duration, now time.Time) {
	toReplay := min(max(0, t.replayUntil-t.round()), store.CheckpointRounds)
	wait := max(0, min(interval, t.record.Pace.DueAt(t.round()+toReplay).Sub(now)))

	t.record.Pace = store.Pace{Round: t.round(), At: now.Add(wait - time.Duration(toReplay)*interval), Interval: interval}
	t.replayUntil, t.replayOnly = t.round()+toReplay, true
}

// endReplay follows a round that is not quiet. Nobody has counted that round or any after it, unless the record says so.
func (t *term) endReplay(round int64) {
	if round < t.record.Counted {
		return
	}

	if pace := &t.record.Pace; t.replayOnly && t.replaying() {
		pace.Round, pace.At = t.round(), pace.DueAt(t.replayUntil)
	}

	t.replayUntil = 0
}

// carryOver moves the state to new documents and rulesets, and reports whether any member remains. A member's series go on if their labels do.
func (t *term) carryOver(desired *store.Desired, next []member) (remains bool) {
	saved := t.save(new(store.State))
	before := saved.Follow(desired)

	for i, index := range before {
		next[i].Logbook = saved.Members[i].Logbook
		if index >= 0 && t.group != nil {
			next[i].takeSeries(&t.members[index], t.group.Member(index).Document(), desired.Members[i].Document)
		}
	}

	t.closeFeeds()
	t.members, t.group, t.saved, t.roundCost = next, nil, saved, 0

	switch {
	case desired.Err != nil:
	case len(next) == 0:
		t.record.Finished = true
	default:
		t.group, t.saved, t.roundCost = saved.Resume(desired), nil, desired.RoundCost()
		t.record.Finished = t.group.Done()

		if desired.Environment != nil {
			t.roundCost *= 2 // preview decides each round a second time
		}
	}

	return slices.ContainsFunc(before, func(index int) bool { return index >= 0 })
}

// A roundScratch serves one round after another.
type roundScratch struct {
	outcome pipeline.Outcome
	// before holds the members' worlds before the round.
	before []pipeline.World
}

// advance runs one turn's worth of the rounds that are due, and is charged for them.
func (t *term) advance(now time.Time, scratch *roundScratch) {
	rounds := min(maxTurnRounds, max(1, max(maxTurnCost, commitCost*int64(len(t.members)))/t.roundCost))

	for ; rounds > 0 && t.behind(now) && (!t.unpublished || !t.members[0].ruleset.seriesPerRound); rounds-- {
		t.step(scratch)
		t.virtualTime += t.weight * t.roundCost
	}

	// A reader assumes that the quiet rounds that are due have run, unless the record says that they have not.
	if t.lagging(now) {
		t.release()
	}
}

func (t *term) step(scratch *roundScratch) {
	if t.record.Released {
		t.state, t.record.Released = uncommitted, false
	}

	anyActs, err := t.preview(&scratch.outcome)
	if err != nil {
		t.stall(err)
		return
	}

	scratch.before = scratch.before[:0]
	for i := range t.members {
		t.members[i].borrowTally(t.group.Member(i))
		scratch.before = append(scratch.before, t.group.Member(i).World())
	}

	err = t.group.Step(&scratch.outcome, func(i int, outcome *pipeline.Outcome) {
		m, p := &t.members[i], t.group.Member(i)

		if anyActs || !store.Quiet(t.id, p, outcome) {
			t.state = uncommitted
			t.endReplay(outcome.Round)
			m.ruleset.recorder.Remember(&m.Logbook, &scratch.before[i], p, outcome)
		}

		if outcome.Round >= max(t.replayUntil, t.record.Counted) {
			m.ruleset.meter.Record(m.tally, p, outcome)
			t.unpublished = true
		} else {
			m.ruleset.meter.RecordActions(m.tally, outcome) // nobody has counted those, since they count only once committed
			m.ruleset.meter.SetGauges(m.tally, p)           // the replay may end in a metric outage
			t.unpublished = t.unpublished || outcome.Totals.Actions > 0
		}
	})
	if err != nil {
		t.stall(errors.Unwrap(err)) // a lone pipeline's stall need not name it
		return
	}

	t.record.Finished = t.group.Done()
	if t.state == committed {
		t.record.Counted = max(t.record.Counted, t.round())
	}
}

// preview reports whether a member of an environment will act in the next round, or which one will fail. An environment cannot undo
// a round, as a lone pipeline can. After a preview it fails only if its offers overflow, which those of [store.MaxMembers] cannot.
func (t *term) preview(outcome *pipeline.Outcome) (anyActs bool, err error) {
	for i := 0; t.group.Environment() != nil && i < len(t.members); i++ {
		if err := t.group.Preview(i, outcome); err != nil {
			return false, err
		}

		anyActs = anyActs || outcome.Totals.Actions > 0
	}

	return anyActs, nil
}

// release makes the next commit say that no later round has been counted, so that nobody need replay.
func (t *term) release() {
	if (t.revision != 0 || t.state == uncommitted) && t.runnable() && !t.record.Released {
		t.state, t.record.Released = uncommitted, !t.replaying()
	}
}

// prepare makes the commit of where the group stands, and is charged for it.
func (t *term) prepare(ledger *store.Ledger, serial store.Serial, scratch *store.State) {
	t.record.Serial = serial
	t.state, t.commit = committing, ledger.Prepare(t.id, &store.Record{Standing: t.record, State: *t.save(scratch)}, t.revision)
	t.virtualTime += t.weight * int64(commitCost*max(1, len(t.members))+t.commit.Size())
}

// confirm takes in that the commit is stored.
func (t *term) confirm(revision int64) {
	t.state, t.commit, t.revision = committed, nil, revision
}
