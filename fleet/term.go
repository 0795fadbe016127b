package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/meter"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/metrics"
)

// roundsPerSlice is the most rounds that a late pipeline runs before the others get their turn. It covers
// a successor's whole replay.
const roundsPerSlice = store.CheckpointRounds + 1

// An instrument is a compiled ruleset and the means to count its rounds, shared by its pipelines.
type instrument struct {
	key     instrumentKey
	ruleset *controller.Ruleset
	rules   []controller.RuleInfo
	fields  int
	meter   *meter.Meter
	view    *metrics.View
	// byRound says that every round has series of its own, and so must be published by itself.
	byRound bool
}

type instrumentKey struct {
	name   string
	serial store.Serial
}

func newInstrument(key instrumentKey, ruleset *controller.Ruleset, labels metrics.Selection) *instrument {
	counts := meter.New(key.name, ruleset)

	return &instrument{
		key:     key,
		ruleset: ruleset,
		rules:   ruleset.Rules(),
		fields:  len(ruleset.Fields()),
		meter:   counts,
		view:    labels.View(counts.Shape()),
		byRound: labels.Has(metrics.LabelRound),
	}
}

// A term is one pipeline during one spell of this node's leadership. It decides without I/O.
type term struct {
	id store.ID
	// record is the next commit, less the state.
	record store.Standing
	// revision is that of the last commit, and zero if there has been none.
	revision int64
	// pipeline and instrument are nil while there is no ruleset to run, and only then does parked hold the state.
	pipeline   *pipeline.Pipeline
	instrument *instrument
	parked     *pipeline.Snapshot

	// commit has been sent, or is about to be, and its fate is unknown. Nothing changes until it is known.
	commit *store.Commit
	// stale says that the documents may have changed while there was a commit.
	stale bool
	// dirty says that what has happened must be committed before it counts.
	dirty bool
	// damaged says that the stored state could not be read. It is never overwritten.
	damaged bool
	// replayUntil is the first round that no predecessor can have counted.
	replayUntil int64

	feed  *metrics.Feed
	tally metrics.Tally
	// unpublished says that the tally holds a round.
	unpublished bool

	due     time.Time
	ordinal int64 // among the node's terms
	slot    int   // in the schedule, counted from 1; 0 is off it
}

// resumeFrom makes a term that goes on from the last commit. It still needs its documents: see follow.
func resumeFrom(id store.ID, stored store.Stored, now time.Time) *term {
	t := &term{id: id, record: stored.Standing, revision: stored.Revision, parked: new(stored.State)}

	switch {
	case stored.Err != nil:
		t.damaged, t.record.Stall = true, stored.Err.Error()
	case stored.Revision != 0 && !stored.Released && !t.idle():
		t.replayUntil = stored.Pace.Due(now)
	}

	return t
}

// idle reports whether no round is to come under the present documents.
func (t *term) idle() bool {
	return t.record.Finished || t.record.Stall != ""
}

func (t *term) round() int64 {
	if t.pipeline == nil {
		return t.parked.Round
	}

	return t.pipeline.Round()
}

// follow puts the pipeline under its documents, from the next round on. The instrument is nil if the
// ruleset is unavailable. A pipeline that has never been committed starts at firstRound.
func (t *term) follow(desired store.Desired, instrument *instrument, now, firstRound time.Time) {
	interval, record := time.Duration(desired.Document.Spec.Interval), &t.record
	changed := record.Observed != desired.Version

	switch {
	case t.revision == 0:
		record.Pace = store.Pace{At: firstRound, Interval: interval}
	case changed && (t.idle() || interval != record.Pace.Interval):
		// The next round comes no later than either interval would have it, and none is owed for the past.
		wait := max(0, min(interval, record.Pace.DueAt(t.round()).Sub(now)))
		record.Pace = store.Pace{Round: t.round(), At: now.Add(wait), Interval: interval}
	}

	if changed {
		record.Observed, record.Stall = desired.Version, ""
		t.dirty = t.revision != 0 // round 0 is committed in any case
	}

	t.replace(desired, instrument)

	if desired.Err != nil {
		t.dirty = t.dirty || record.Stall == ""
		record.Stall = desired.Err.Error()
	}
}

// replace carries the state over to a new document and ruleset. The series go on if their labels do.
func (t *term) replace(desired store.Desired, instrument *instrument) {
	if old := t.pipeline; old != nil {
		t.parked = new(old.Save())

		sameLabels := maps.Equal(old.Document().Metadata.Labels, desired.Document.Metadata.Labels)
		if instrument == nil || instrument.key != t.instrument.key || !sameLabels {
			t.close()
		}
	}

	t.pipeline, t.instrument = nil, instrument
	if instrument != nil {
		t.pipeline = pipeline.Resume(desired.Document, instrument.ruleset, *t.parked)
		t.parked, t.record.Finished = nil, t.pipeline.Done()
	}
}

// open gives a pipeline that can run its place in the exporter.
func (t *term) open(exporter *metrics.Exporter) {
	if t.pipeline == nil || t.feed != nil {
		return
	}

	metadata := &t.pipeline.Document().Metadata
	t.feed = exporter.Open(t.instrument.view, metrics.Pipeline{Name: metadata.Name, Labels: metadata.Labels})
	t.tally = t.instrument.meter.NewTally()
}

// close takes the pipeline's series out.
func (t *term) close() {
	if t.feed != nil {
		t.feed.Close()
		t.feed = nil
	}
}

// advance runs a slice of the rounds that are due, and returns how many. They count once published,
// which must wait for a commit if the term is now dirty.
func (t *term) advance(now time.Time, outcome *pipeline.Outcome) (rounds int) {
	p, record := t.pipeline, &t.record

	for due := record.Pace.Due(now); !t.idle() && p.Round() < due && rounds < roundsPerSlice; rounds++ {
		if t.unpublished && t.instrument.byRound {
			break
		}

		// A released record promises that no later round has been counted.
		t.dirty = t.dirty || record.Released
		record.Released = false

		if err := p.Step(outcome); err != nil {
			record.Stall, t.dirty = err.Error(), true
			break
		}
		record.Finished = p.Done()

		if !store.Quiet(p, outcome) {
			t.dirty, t.replayUntil = true, 0 // nobody has counted this round, or any after it
			t.remember(outcome)
		}

		if outcome.Round >= t.replayUntil {
			t.instrument.meter.Record(t.tally, p, outcome)
			t.unpublished = true
		}
	}

	return rounds
}

// remember adds the round's actions to the recent ones.
func (t *term) remember(outcome *pipeline.Outcome) {
	recent := t.record.Recent

	for _, fired := range outcome.Fired {
		rule := t.instrument.rules[fired]
		if rule.Action == "" {
			continue
		}

		if len(recent) >= store.RecentActions {
			recent = slices.Delete(recent, 0, 1)
		}
		recent = slices.Grow(recent, max(0, store.RecentActions-len(recent)))
		recent = append(recent, store.Action{Round: outcome.Round, Rule: rule.Name, Action: rule.Action})
	}

	t.record.Recent = recent
}

// release marks the next commit as this holder's last, and reports whether one is needed.
func (t *term) release() bool {
	if t.revision != 0 && !t.idle() && !t.record.Released {
		t.record.Released, t.dirty = t.round() >= t.replayUntil, true
	}

	return t.dirty
}

// prepare makes the commit of where the pipeline stands.
func (t *term) prepare(ledger *store.Ledger, serial store.Serial, scratch *pipeline.Snapshot) {
	state := t.parked
	if t.pipeline != nil {
		t.pipeline.SaveInto(scratch)
		state = scratch
	}

	t.record.Serial = serial
	t.commit = ledger.Prepare(t.id, &store.Record{Standing: t.record, State: *state}, t.revision)
}

// publish exports the rounds that have been counted or, if there are none, just the gauges.
func (t *term) publish() {
	if t.pipeline == nil {
		return
	}

	if !t.unpublished {
		if t.instrument.byRound || !t.gaugesKnown() {
			return
		}
		t.instrument.meter.SetGauges(t.tally, t.pipeline)
	}

	t.feed.Publish(t.pipeline.Round()-1, t.tally)
	t.unpublished = false
}

// gaugesKnown is false until a round has read every field of the ruleset, unless none ever will.
func (t *term) gaugesKnown() bool {
	if t.pipeline.Round() == 0 {
		return false
	}

	for i := range t.instrument.fields {
		if t.pipeline.LastRead(i) == (controller.Value{}) {
			return t.idle()
		}
	}

	return true
}
