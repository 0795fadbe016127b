package fleet

import (
	"errors"
	"maps"
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/metrics"
)

// Work is measured in the unit of [store.RoundCost], which takes a few nanoseconds.
const (
	// maxTurnCost bounds the rounds of one turn to about a millisecond. A turn always has at least one round.
	maxTurnCost = 200_000
	// maxTurnRounds covers a successor's whole replay.
	maxTurnRounds = store.CheckpointRounds + 1
	// commitCost is what a commit costs beyond one unit per byte.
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
	// committed: the last commit, with a replay of quiet rounds, gives the pipeline's state.
	committed termState = iota
	// uncommitted: something has happened that a replay would not give.
	uncommitted
	// committing: a commit is ready or sent, and its result is not known.
	committing
	// damaged: the stored state cannot be read. A term starts in this state and never leaves it.
	damaged
)

// A term is one pipeline during one unbroken period of this node's leadership. It decides without I/O.
//
// A quiet round ([store.Quiet]) is not committed, because a successor can replay it from the last commit. A round
// is counted into the tally, and published when the tally goes to the feed, from which Prometheus scrapes it.
// A release is a commit after which there is nothing to replay.
//
// Invariants:
//  1. Rounds are published only in the state committed, so nothing is counted that a successor could undo.
//  2. commit is set exactly in the state committing. Nothing else changes in that state, so the same bytes
//     can be sent until etcd answers.
//  3. A damaged term runs no round and writes nothing.
//  4. With a ruleset, pipeline holds the state, and feed is open. Without one, both are nil, and saved holds it.
//  5. The tally's counters are zero unless unpublished is set, which it is between passes only while committing.
//  6. No round before replayUntil is counted, as a predecessor may have counted it. A successor works that
//     bound out from the committed pace, so a new pace must keep those rounds due: see changePace.
//  7. After a commit with record.Released, no round is published before the next commit.
//  8. Between passes, a term is on the schedule unless it is committing, or has nothing left to run or commit.
//  9. Without a tally, the pipeline's state gives every gauge that has had a value: see returnTally.
type term struct {
	id    store.ID
	state termState
	// record is the next commit, less the pipeline's state.
	record store.Standing
	// revision is that of the last commit, and zero if there has been none.
	revision    int64
	commit      *store.Commit
	replayUntil int64
	// replayOnly says that the rounds before replayUntil are due for no other reason than invariant 6.
	replayOnly bool

	ruleset  *meteredRuleset
	pipeline *pipeline.Pipeline
	saved    *pipeline.Snapshot

	feed        *metrics.Feed
	tally       metrics.Tally
	unpublished bool

	// The rest is for the schedule.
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
	if t.ruleset == nil {
		return t.saved.Round
	}

	return t.pipeline.Round()
}

// stored returns the next commit as a reader would get it. While there is a pipeline, it lacks the state.
func (t *term) stored() store.Stored {
	stored := store.Stored{Record: store.Record{Standing: t.record}, Revision: t.revision}
	if t.saved != nil {
		stored.State = *t.saved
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
	if t.ruleset == nil {
		return t.virtualTime
	}

	return t.virtualTime + t.weight*t.ruleset.roundCost
}

// follow puts the pipeline under its documents, from the next round on. The ruleset is nil if it is
// unavailable. A pipeline that has never been committed starts at firstRound.
func (t *term) follow(desired store.Desired, ruleset *meteredRuleset, now, firstRound time.Time) {
	interval, record := time.Duration(desired.Document.Spec.Interval), &t.record
	changed := record.Observed != desired.Version

	switch {
	case t.revision == 0:
		record.Pace = store.Pace{At: firstRound, Interval: interval}
	case changed && (!t.runnable() || interval != record.Pace.Interval):
		t.changePace(interval, now)
	}

	if changed {
		record.Stall = ""
		if t.revision != 0 { // a new pipeline waits for round 0, which is committed in any case
			t.state = uncommitted
		}
	}

	t.carryOver(desired, ruleset)

	if desired.Err != nil {
		if !t.stalled() {
			t.state = uncommitted
		}
		record.Stall = desired.Err.Error()
	}
}

// changePace has the next new round come no later than either interval would have it. No round is owed for
// the past, except the quiet ones that a predecessor may have counted.
func (t *term) changePace(interval time.Duration, now time.Time) {
	toReplay := min(max(0, t.replayUntil-t.round()), store.CheckpointRounds)
	wait := max(0, min(interval, t.record.Pace.DueAt(t.round()+toReplay).Sub(now)))

	t.record.Pace = store.Pace{Round: t.round(), At: now.Add(wait - time.Duration(toReplay)*interval), Interval: interval}
	t.replayUntil, t.replayOnly = t.round()+toReplay, true
}

// endReplay follows a round that is not quiet. Nobody has counted that round, or any after it.
func (t *term) endReplay() {
	if pace := &t.record.Pace; t.replayOnly && t.replaying() {
		pace.Round, pace.At = t.round(), pace.DueAt(t.replayUntil)
	}

	t.replayUntil = 0
}

// carryOver moves the state to a new document and ruleset. The series go on if their labels do.
func (t *term) carryOver(desired store.Desired, ruleset *meteredRuleset) {
	if old := t.pipeline; old != nil {
		t.saved = new(old.Save())

		sameLabels := maps.Equal(old.Document().Metadata.Labels, desired.Document.Metadata.Labels)
		if ruleset == nil || ruleset.key != t.ruleset.key || !sameLabels {
			t.closeFeed()
		}
	}

	t.record.Follow(desired, t.saved)

	t.pipeline, t.ruleset = nil, ruleset
	if ruleset != nil {
		t.pipeline = pipeline.Resume(desired.Document, ruleset.compiled, *t.saved)
		t.saved, t.record.Finished = nil, t.pipeline.Done()
	}
}

// advance runs one turn's worth of the rounds that are due, and is charged for them.
func (t *term) advance(now time.Time, outcome *pipeline.Outcome) {
	rounds := min(maxTurnRounds, max(1, maxTurnCost/t.ruleset.roundCost))

	for ; rounds > 0 && t.behind(now) && (!t.unpublished || !t.ruleset.seriesPerRound); rounds-- {
		t.step(outcome)
		t.virtualTime += t.weight * t.ruleset.roundCost
	}

	// A reader assumes that the quiet rounds that are due have run, unless the record says that they have not.
	if t.lagging(now) {
		t.release()
	}
}

func (t *term) step(outcome *pipeline.Outcome) {
	p, record := t.pipeline, &t.record

	if record.Released {
		t.state, record.Released = uncommitted, false
	}

	t.borrowTally()

	before := p.World()
	if err := p.Step(outcome); err != nil {
		t.state, record.Stall = uncommitted, err.Error()
		return
	}
	record.Finished = p.Done()

	if !store.Quiet(p, outcome) {
		t.state = uncommitted
		t.endReplay()
		t.ruleset.recorder.Remember(record, &before, p, outcome)
	}

	if outcome.Round >= t.replayUntil {
		t.ruleset.meter.Record(t.tally, p, outcome)
		t.unpublished = true
	} else {
		t.ruleset.meter.SetGauges(t.tally, p) // the replay may end in a metric outage
	}
}

// release makes the next commit say that no later round has been counted, so that nobody need replay.
func (t *term) release() {
	if (t.revision != 0 || t.state == uncommitted) && t.runnable() && !t.record.Released {
		t.state, t.record.Released = uncommitted, !t.replaying()
	}
}

// prepare makes the commit of where the pipeline stands, and is charged for it.
func (t *term) prepare(ledger *store.Ledger, serial store.Serial, scratch *pipeline.Snapshot) {
	state := t.saved
	if t.ruleset != nil {
		t.pipeline.SaveInto(scratch)
		state = scratch
	}

	t.record.Serial = serial
	t.state, t.commit = committing, ledger.Prepare(t.id, &store.Record{Standing: t.record, State: *state}, t.revision)
	t.virtualTime += t.weight * int64(commitCost+t.commit.Size())
}

// confirm takes in that the commit is stored.
func (t *term) confirm(revision int64) {
	t.state, t.commit, t.revision = committed, nil, revision
}
