package store

import (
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

// A Record is what a commit stores of one pipeline.
type Record struct {
	Standing

	State pipeline.Snapshot
}

// Standing is the part of a record that its holder keeps beside the running pipeline.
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
	// Recent holds the latest actions, oldest first.
	Recent []Action
	// Details says what the last of those actions read and changed, as a [Recorder] encodes it.
	Details []byte
	History History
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

// Quiet reports whether the round that p has just run may count without a commit: it took no action, and
// is not the first, the last or a checkpoint. Anyone can replay such a round from the commit before.
func Quiet(p *pipeline.Pipeline, round *pipeline.Outcome) bool {
	if round.Totals.Actions > 0 || round.Round == 0 || p.Done() {
		return false
	}

	// The name spreads the fleet's checkpoints over the rounds.
	return uint64(round.Round)%CheckpointRounds != xxhash.Sum64String(p.Document().Metadata.Name)%CheckpointRounds
}
