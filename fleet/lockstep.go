package fleet

import (
	"context"
	"errors"
	"time"
)

// Progress is where a node stands. All is zero while it is not a member.
type Progress struct {
	// Ready is false, too, while etcd has no room for the node's writes.
	Ready bool
	// Members is the number of live members that the node has heard of, itself included.
	Members int
	// Held is the number of pipelines that it runs, and Stalled how many of them cannot run a round.
	Held, Stalled int
	// Leaderless is the number of pipelines that are placed on it and that nobody leads.
	Leaderless int
	// Behind says that a round that is due has not been committed and published.
	Behind bool
	// Settled says that it runs exactly its share, by the members and documents that it has heard of.
	Settled bool

	// nextDue is when the soonest round that has yet to count is or was due; zero if there is none.
	nextDue time.Time
}

func (p Progress) lag(now time.Time) time.Duration {
	if p.nextDue.IsZero() {
		return 0
	}

	return max(0, now.Sub(p.nextDue))
}

// Progress returns where the node stood at the end of its last pass of work.
func (n *Node) Progress() Progress {
	if n.member() != nil {
		return Progress{}
	}

	progress := *n.health.progress.Load()
	progress.Ready = progress.Ready && n.Stopped() == nil

	return progress
}

// Advance moves the clock of a node in lockstep forward to now, and returns once the node has nothing more
// to do: every pipeline that it holds has run, committed and published the rounds due, unless it is Behind
// because a commit failed or waits for room in etcd. A node that is not a member returns at once.
//
// A pipeline that the node takes over later catches up by itself. To wait for that, call Advance again with
// the same time until every node is Settled and their Held add up to the fleet.
func (n *Node) Advance(ctx context.Context, now time.Time) (Progress, error) {
	if !n.inLockstep() {
		return Progress{}, errors.New("advance a node that keeps its own time: Config.Lockstep is not set")
	}

	for target := int64(now.Sub(n.config.Lockstep)); ; {
		if current := n.sinceLockstep.Load(); current >= target || n.sinceLockstep.CompareAndSwap(current, target) {
			break
		}
	}

	session := n.session.Load()
	if session == nil {
		return Progress{}, ctx.Err()
	}

	reply := make(chan Progress, 1)
	for advances := session.advances; ; {
		select {
		case advances <- reply:
			advances = nil
		case progress := <-reply:
			return progress, nil
		case <-session.ended:
			return Progress{}, nil
		case <-ctx.Done():
			return Progress{}, ctx.Err()
		}
	}
}

func (n *Node) inLockstep() bool {
	return !n.config.Lockstep.IsZero()
}

// now is the clock of rounds. It has no monotonic reading, so that it compares with stored times as another
// node's would.
func (n *Node) now() time.Time {
	if n.inLockstep() {
		return n.config.Lockstep.Add(time.Duration(n.sinceLockstep.Load())).Round(0)
	}

	return n.config.Now().Round(0)
}
