package fleet

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/leader"
	"github.com/watchbill/watchbill/metrics"
)

// roundsPerPass keeps a pass short while many pipelines catch up.
const roundsPerPass = 32 * pipelinesPerPass

// begin starts to run a pipeline whose election this member has won.
func (s *session) begin(id store.ID, number leader.Term, stored store.Stored, now time.Time) {
	t := resumeFrom(id, stored, now)
	t.record.Term = number
	s.terms[id] = t
	t.ordinal = s.node.health.terms.Add(1)

	if t.damaged {
		s.countStall(t, false)
		return
	}

	s.follow(t, now, false)
}

// refresh puts a running pipeline under its latest documents. One whose commit is in doubt gets them
// when that is resolved.
func (s *session) refresh(t *term) {
	t.stale = t.commit != nil

	if !t.stale && !t.damaged && t.record.Observed != s.documents.Version(t.id) {
		s.schedule.remove(t)
		s.follow(t, s.node.now(), t.record.Stall != "")
	}
}

func (s *session) follow(t *term, now time.Time, countedStalled bool) {
	desired := s.documents.Desired(t.id)
	desired.Document.Metadata.Labels = exported(desired.Document.Metadata.Labels, s.node.config.Labels)

	firstRound := now
	if s.node.inLockstep() {
		firstRound = s.node.config.Lockstep
	}

	t.follow(desired, s.instrumentFor(desired), now, firstRound)
	t.open(&s.node.exporter)
	s.countStall(t, countedStalled)

	// A successor with rounds to replay publishes after them, so that its gauges do not go back in time.
	if !t.dirty && t.round() >= t.replayUntil {
		t.publish()
	}
	s.plan(t, now)
}

// exported returns the labels that the series carry. Keeping the others would cost each of a set's members a map.
func exported(labels map[string]string, selection metrics.Selection) (kept map[string]string) {
	for name, value := range labels {
		if !selection.Has(name) {
			continue
		}

		if kept == nil {
			kept = map[string]string{}
		}
		kept[name] = value
	}

	return kept
}

// instrumentFor returns nil if the ruleset is unavailable.
func (s *session) instrumentFor(desired store.Desired) *instrument {
	if desired.Err != nil {
		return nil
	}

	key := instrumentKey{name: desired.Document.Spec.Ruleset, serial: desired.Version.Ruleset}
	if s.instruments[key] == nil {
		s.instruments[key] = newInstrument(key, desired.Ruleset, s.node.config.Labels)
	}

	return s.instruments[key]
}

// plan puts a term on the schedule, if it has anything left to do.
func (s *session) plan(t *term, now time.Time) {
	switch {
	case t.dirty:
		s.schedule.add(t, now)
	case !t.idle():
		s.schedule.add(t, t.record.Pace.DueAt(t.round()))
	}
}

// drop ends a term. What it has not committed is lost, and has not been counted unless it can be replayed.
func (s *session) drop(t *term) {
	t.close()
	s.schedule.remove(t)
	delete(s.terms, t.id)

	if t.record.Stall != "" {
		s.stalled--
	}
}

func (s *session) countStall(t *term, counted bool) {
	if counted {
		s.stalled--
	}

	if t.record.Stall != "" {
		s.stalled++
		s.stalls.add(t)
	}
}

// runRounds runs a slice of the rounds that are due, commits those that need it, and publishes them.
func (s *session) runRounds(ctx context.Context) {
	var quiet, dirty []*term
	now := s.node.now()

	for rounds := 0; rounds < roundsPerPass && len(quiet)+len(dirty) < pipelinesPerPass; {
		t := s.schedule.takeDue(now)
		if t == nil {
			break
		}

		if !t.idle() {
			rounds += t.advance(now, &s.outcome)
			s.countStall(t, false)
		}

		if t.dirty {
			dirty = append(dirty, t)
		} else {
			quiet = append(quiet, t)
		}
	}

	// No fence guards a quiet round, so only the member's own clock keeps it from counting after the term.
	if s.ledger.Err() != nil {
		return
	}

	for _, t := range quiet {
		t.publish()
		s.plan(t, now)
	}

	s.commit(ctx, dirty)
}

// takeDoubtful returns a pass's worth of the commits to send again.
func (s *session) takeDoubtful() []*term {
	s.doubtful = slices.DeleteFunc(s.doubtful, func(t *term) bool { return s.terms[t.id] != t })

	count := min(len(s.doubtful), pipelinesPerPass)
	taken := slices.Clone(s.doubtful[:count])
	s.doubtful = slices.Delete(s.doubtful, 0, count)

	return taken
}

// commit stores terms that are off the schedule. Each is then published and planned again, or dropped, or in doubt.
func (s *session) commit(ctx context.Context, terms []*term) {
	if len(terms) == 0 {
		return
	}

	commits := make([]*store.Commit, len(terms))
	for i, t := range terms {
		if t.commit == nil {
			t.prepare(s.ledger, s.documents.Serial(), &s.snapshot)
		}
		commits[i] = t.commit
	}

	health, started := s.node.health, time.Now()
	results := s.ledger.Commit(ctx, commits)
	health.commitDuration.Observe(time.Since(started).Seconds())

	var failure error
	now := s.node.now()

	for i, t := range terms {
		switch err := results[i].Err; {
		case err == nil:
			health.commits.Add(1)
			health.writes.Add(1)
			t.revision, t.commit, t.dirty = results[i].Revision, nil, false
			t.publish()
			s.plan(t, now)
			if t.stale {
				s.refresh(t)
			}
		case errors.Is(err, leader.ErrFenced), errors.Is(err, leader.ErrConflict):
			health.fencedCommits.Add(1)
			s.drop(t)
			s.inspect(t.id, false)
		default:
			health.failedCommits.Add(1)
			s.doubtful = append(s.doubtful, t)
			failure = err
		}
	}

	s.failed(ctx, committing, failure)
}

// A stallLog makes one line of a pass's stalls, as one bad rule can stall a whole fleet.
type stallLog struct {
	count            int
	pipeline, reason string
}

func (l *stallLog) add(t *term) {
	*l = stallLog{count: l.count + 1, pipeline: t.id.Name(), reason: t.record.Stall}
}

func (l *stallLog) flush(logger *slog.Logger) {
	if l.count > 0 {
		logger.Warn("pipelines stalled", "count", l.count, "example", l.pipeline, "reason", l.reason)
		*l = stallLog{}
	}
}
