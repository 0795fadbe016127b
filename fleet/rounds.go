package fleet

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/leader"
	"github.com/watchbill/watchbill/metrics"
)

// A pass gives no more turns after this time, or once its commits have this size.
const (
	timePerPass  = 50 * time.Millisecond
	bytesPerPass = 2 << 20
)

// begin starts to run a group whose election this member has won.
func (s *session) begin(id store.ID, number leader.Term, stored store.Stored, now time.Time) {
	t := resumeFrom(id, stored, now)
	t.record.Term = number
	t.ordinal = s.node.health.terms.Add(1)
	s.terms[id] = t

	if last, found := s.oversized[id]; found {
		t.record.Counted = max(t.record.Counted, min(last.counted, t.round()+store.CheckpointRounds))
	}

	if t.state == damaged {
		t.members = make([]member, s.documents.Size(id))
		s.held += len(t.members)
	} else {
		s.follow(t, now)
	}
	s.countStall(t)
}

// outdated reports whether a term should take up newer documents. One that is committing does so afterwards.
func (s *session) outdated(t *term) bool {
	return t.state != committing && t.state != damaged && t.record.Observed != s.documents.Version(t.id)
}

// refresh puts a running group under its latest documents.
func (s *session) refresh(t *term) {
	s.unschedule(t)
	s.follow(t, s.node.now())
	s.countStall(t)
}

func (s *session) follow(t *term, now time.Time) {
	desired := s.documents.Desired(t.id)
	next := make([]member, len(desired.Members))

	for i := 0; desired.Err == nil && i < len(next); i++ {
		metadata := &desired.Members[i].Document.Metadata
		metadata.Labels = exported(metadata.Labels, s.node.config.Labels)
		next[i].ruleset = s.rulesets.take(&desired.Members[i], s.node.config.Labels)
	}

	firstRound := now
	if s.node.inLockstep() {
		firstRound = s.node.config.Lockstep
	}

	// Each document has an equal part of a node, so a set or an environment gains nothing by its size.
	t.weight = int64(max(1, s.documents.Siblings(t.id)/max(1, len(s.members))))

	s.rulesets.release(t.members)
	s.held += len(next) - len(t.members)
	t.follow(&desired, next, now, firstRound)
	t.openFeeds(s.node)

	if last, found := s.oversized[t.id]; found && last.version == desired.Version {
		t.stall(last.err)
		t.replayUntil = t.record.Counted
	}
	delete(s.oversized, t.id)

	// A successor with rounds to replay publishes after them, so that its gauges do not go back in time.
	if t.state == committed && !t.replaying() {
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

// plan puts a term on the schedule, if it has anything left to do.
func (s *session) plan(t *term, now time.Time) {
	switch {
	case t.state == uncommitted:
		s.schedule.add(t, now)
	case t.runnable():
		s.schedule.add(t, t.record.Pace.DueAt(t.round()))
	}
}

// unschedule takes a term off the schedule, and out of the count of stalled pipelines.
func (s *session) unschedule(t *term) {
	s.schedule.remove(t)

	if t.stalled() {
		s.stalled -= len(t.members)
	}
}

// drop ends a term. What it has not committed is lost, and has not been counted unless it can be replayed.
func (s *session) drop(t *term) {
	t.closeFeeds()
	s.unschedule(t)
	s.rulesets.release(t.members)
	s.held -= len(t.members)
	delete(s.terms, t.id)
}

// countStall counts a term that has just stalled, if it has.
func (s *session) countStall(t *term) {
	if t.stalled() {
		s.stalled += len(t.members)
		s.stallLog.add(t, t.record.Stall)
	}
}

// runRounds gives turns to the pipelines that are due, commits those that need it, and publishes their rounds.
func (s *session) runRounds(ctx context.Context) {
	now := s.node.now()
	quiet, toCommit := s.giveTurns(now)

	// No fence guards a quiet round, so only the member's own clock keeps it from counting after the term.
	if s.ledger.Err() != nil {
		return
	}

	for _, t := range quiet {
		t.publish()
		s.plan(t, now)
	}

	s.commit(ctx, toCommit)
}

// giveTurns takes a pass's worth of terms off the schedule, and runs their rounds.
func (s *session) giveTurns(now time.Time) (quiet, toCommit []*term) {
	var scratch roundScratch // not the session's, since it points to the last pipeline that ran

	s.schedule.admit(now)
	started, bytes, worstRank := time.Now(), 0, int64(math.MaxInt64)

	for len(quiet)+len(toCommit) < pipelinesPerPass && bytes < bytesPerPass && time.Since(started) < timePerPass {
		t := s.schedule.take(worstRank)
		if t == nil {
			break
		}

		if t.runnable() {
			t.advance(now, &scratch)
			s.countStall(t)
		}

		if t.state == uncommitted {
			t.prepare(s.ledger, s.documents.Serial(), &s.scratch)
			toCommit, bytes = append(toCommit, t), bytes+t.commit.Size()
		} else {
			quiet = append(quiet, t)
		}

		// A term has one turn per pass, so the pass ends where its next turn would come.
		if t.behind(now) {
			worstRank = min(worstRank, t.rank())
		}

		if t.lagging(now) && !s.node.inLockstep() {
			s.lagLog.add(t, "its rounds fall due faster than its share of the node and of etcd can run them")
		}
	}

	return quiet, toCommit
}

// takeRetries returns a pass's worth of the commits to send again.
func (s *session) takeRetries() []*term {
	s.retries = slices.DeleteFunc(s.retries, func(t *term) bool { return s.terms[t.id] != t })

	count := min(len(s.retries), pipelinesPerPass)
	taken := slices.Clone(s.retries[:count])
	s.retries = slices.Delete(s.retries, 0, count)

	return taken
}

// An oversize says that an environment's state outgrew a commit under some documents.
type oversize struct {
	version store.Version
	err     error
	// counted is the round up to which the quiet ones since the last commit may have been counted.
	counted int64
}

// dropOversized returns the terms whose commits can be sent. Any other is loaded again, and then stalls at its last commit.
func (s *session) dropOversized(terms []*term) []*term {
	kept := terms[:0]

	for _, t := range terms {
		if t.commit.Err == nil {
			kept = append(kept, t)
			continue
		}

		s.oversized[t.id] = oversize{t.record.Observed, t.commit.Err, max(t.record.Counted, t.replayUntil)}
		s.drop(t)
		s.inspect(t.id, false)
		s.backOff()
	}

	return kept
}

// commit sends the commits of terms that are committing. Each term is then published and planned again,
// or dropped, or kept for a retry. It reports whether etcd failed any.
func (s *session) commit(ctx context.Context, terms []*term) (failed bool) {
	terms = s.dropOversized(terms)

	admitted, cost := s.node.quota.admit(len(terms), len(s.members), func(i int) int { return terms[i].commit.Size() })
	if admitted < len(terms) {
		terms, s.retries = terms[:admitted], append(s.retries, terms[admitted:]...)
		s.backOff()
	}
	if len(terms) == 0 {
		return false
	}

	commits := make([]*store.Commit, len(terms))
	for i, t := range terms {
		commits[i] = t.commit
	}

	health, started := s.node.health, time.Now()
	results := s.ledger.Commit(ctx, commits)
	health.commitDuration.Observe(time.Since(started).Seconds())
	s.node.quota.charge(cost)

	var failure error
	now := s.node.now()

	for i, t := range terms {
		switch err := results[i].Err; {
		case err == nil:
			health.commits.Add(1)
			health.writes.Add(1)
			t.confirm(results[i].Revision)
			t.publish()
			s.plan(t, now)
			if s.outdated(t) {
				s.inspect(t.id, false)
			}
		case errors.Is(err, leader.ErrFenced), errors.Is(err, leader.ErrConflict):
			health.fencedCommits.Add(1)
			s.drop(t)
			s.inspect(t.id, false)
		default:
			health.failedCommits.Add(1)
			s.retries = append(s.retries, t)
			failure = err
		}
	}

	return s.failed(ctx, sendingCommits, failure)
}

// A batchLog makes one line of many pipelines' warnings, as one bad rule can stall or slow a whole fleet.
type batchLog struct {
	groups          map[store.ID]struct{}
	pipelines       int
	example, reason string
	logged          time.Time
}

func (l *batchLog) add(t *term, reason string) {
	if l.groups == nil {
		l.groups = map[store.ID]struct{}{}
	}
	if _, added := l.groups[t.id]; !added {
		l.pipelines += len(t.members)
	}
	l.groups[t.id], l.example, l.reason = struct{}{}, t.id.Name(), reason
}

// flush logs what has been added, unless the last line is more recent than the gap.
func (l *batchLog) flush(logger *slog.Logger, message string, gap time.Duration) {
	if len(l.groups) > 0 && time.Since(l.logged) >= gap {
		logger.Warn(message, "count", l.pipelines, "example", l.example, "reason", l.reason)
		*l = batchLog{logged: time.Now()}
	}
}
