package store

import (
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/leader"
)

const (
	// CheckpointRounds is the most rounds that can pass between two commits of a pipeline.
	CheckpointRounds = 120
	// recentActions is how many of its latest actions a record keeps.
	recentActions = 5
)

// A Record is what a commit stores of one group.
type Record struct {
	Standing
	State
}

// Standing is the part of a record that says how the group as a whole is run.
type Standing struct {
	// Term is the one in which the record was committed.
	Term leader.Term
	// Released says that the holder let go with this commit, and so counted no later round.
	Released bool
	// Finished says that the document asked for no more rounds, so none is owed for the time since.
	Finished bool
	// Serial is how far the holder had read the documents. A successor waits until it has read as far.
	Serial Serial
	// Observed names the documents under which the next round runs.
	Observed Version
	Pace     Pace
	// Stall is why the next round cannot run, or empty.
	Stall string
	// Counted is a round before which none may be counted again. Only an environment stores it, and it lies ahead
	// only after one has outgrown a commit and gone back to the last, or after a change of documents in a replay.
	Counted int64
}

// State is the part of a record that tells of the group's pipelines.
type State struct {
	// Shared is nil for a lone pipeline, which is the only one of Members.
	Shared  *pipeline.Shared
	Members []Member
}

// A Member is what a commit stores of one pipeline.
type Member struct {
	Logbook
	pipeline.Snapshot
}

// A Logbook is what the holder keeps beside a running pipeline.
type Logbook struct {
	// ID is stored only for a member of an environment. [Ledger.Load] fills in the others.
	ID ID
	// FirstRound is the round in which the pipeline joined its environment.
	FirstRound int64
	// Observed is the pipeline's own version, which for a lone one is the group's.
	Observed Version
	// Recent holds the latest actions, oldest first.
	Recent []Action
	// Details says what the last of those actions read and changed, as a [Recorder] encodes it.
	Details []byte
	History History
}

// Round returns the number of rounds done.
func (s *State) Round() int64 {
	switch {
	case s.Shared != nil:
		return s.Shared.Round
	case len(s.Members) > 0:
		return s.Members[0].Round
	default:
		return 0
	}
}

// MemberIDs yields the pipelines whose state it has.
func (s *State) MemberIDs(yield func(ID) bool) {
	for i := range s.Members {
		if !yield(s.Members[i].ID) {
			return
		}
	}
}

// Follow puts the state under other documents, from the round at which it stands. It returns, for each member, its index
// before, or -1 for a new one. An environment in which no member remains starts afresh.
func (s *State) Follow(desired *Desired) (before []int) {
	before = s.indexesOf(desired)

	if desired.Environment != nil && !slices.ContainsFunc(before, func(index int) bool { return index >= 0 }) {
		s.Shared = new(pipeline.Shared)
	}

	members := make([]Member, len(before))
	for i, index := range before {
		if index >= 0 {
			members[i] = s.Members[index]
		} else {
			members[i].ID, members[i].FirstRound = desired.Members[i].ID, s.Round()
		}

		members[i].follow(&desired.Members[i])
	}
	s.Members = members

	return before
}

// indexesOf returns where the state has each desired member, or -1.
func (s *State) indexesOf(desired *Desired) []int {
	indexes := make([]int, len(desired.Members))

	for i := range indexes {
		// Both lists are in one order, so a member mostly comes just after the one before.
		next := 0
		if i > 0 {
			next = indexes[i-1] + 1
		}

		if id := desired.Members[i].ID; next >= len(s.Members) || s.Members[next].ID != id {
			for next = len(s.Members) - 1; next >= 0 && s.Members[next].ID != id; {
				next--
			}
		}

		indexes[i] = next
	}

	return indexes
}

// Resume returns the group that goes on from a state that has followed the documents. They must have a member, and no Err.
func (s *State) Resume(desired *Desired) *pipeline.Group {
	members := make([]pipeline.Member, len(s.Members))
	for i, member := range desired.Members {
		members[i] = pipeline.Member{Document: member.Document, Ruleset: member.Ruleset, Saved: &s.Members[i].Snapshot}
	}

	var shared pipeline.Shared
	if s.Shared != nil {
		shared = *s.Shared
	}

	return pipeline.ResumeGroup(desired.Environment, shared, members...)
}

// Save takes in where a group stands, in the storage that s has. It leaves the logbooks to the caller.
func (s *State) Save(group *pipeline.Group) {
	s.Shared, s.Members = nil, slices.Grow(s.Members[:0], group.Len())[:group.Len()]
	if group.Environment() != nil {
		s.Shared = new(group.Shared())
	}

	for i := range s.Members {
		group.Member(i).SaveInto(&s.Members[i].Snapshot)
	}
}

// An Action is one that a rule took.
type Action struct {
	Round  int64  `json:"round"`
	Rule   string `json:"rule"`
	Action string `json:"action"`
}

// A Pace ties a pipeline's rounds to the wall clock.
type Pace struct {
	// Round is due at the time At, and each later one an Interval after the one before.
	Round    int64
	At       time.Time
	Interval time.Duration
}

// Due returns how many rounds should have run by now.
func (p Pace) Due(now time.Time) int64 {
	if now.Before(p.At) {
		return p.Round
	}

	return p.Round + int64(now.Sub(p.At)/p.Interval) + 1
}

// DueAt returns when a round is due.
func (p Pace) DueAt(round int64) time.Time {
	return p.At.Add(time.Duration(round-p.Round) * p.Interval)
}

// Quiet reports whether p, in the round that it has just run, gave its group no cause to commit: it took no action, and the round
// is not the first, the last or a checkpoint. If that holds for every member, anyone can replay the round from the commit before.
func Quiet(group ID, p *pipeline.Pipeline, round *pipeline.Outcome) bool {
	if round.Totals.Actions > 0 || round.Round == 0 || p.Done() {
		return false
	}

	// The name spreads the fleet's checkpoints over the rounds.
	return uint64(round.Round)%CheckpointRounds != xxhash.Sum64String(group.Name())%CheckpointRounds
}
