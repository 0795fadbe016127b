package fleet

import (
	"container/heap"
	"math"
	"time"
)

// A schedule says whose turn is next. A term waits until its next round is due, and the terms that are due
// share the node by weighted fair queueing:
//
//	start = max(virtual time, the term's last finish)
//	rank  = start + weight × the cost of one round
//	finish = start + weight × the cost of the turn that it then took
//
// The lowest rank goes first, and virtual time is the latest start that has been served. So a term that asks
// for less than its share is served on time, however much the others ask for.
type schedule struct {
	waiting     queue // ranked by when they are due
	ready       queue
	virtualTime int64
}

func (s *schedule) add(t *term, due time.Time) {
	t.due = due.UnixNano()
	heap.Push(&s.waiting, entry{rank: t.due, due: t.due, ordinal: t.ordinal, term: t})
}

// remove does nothing to a term that is not on the schedule.
func (s *schedule) remove(t *term) {
	for _, q := range []*queue{&s.waiting, &s.ready} {
		if t.slot < len(*q) && (*q)[t.slot].term == t {
			heap.Remove(q, t.slot)
		}
	}
}

// admit moves the terms that are due into the competition for turns.
func (s *schedule) admit(now time.Time) {
	for limit := now.UnixNano(); len(s.waiting) > 0 && s.waiting[0].due <= limit; {
		next := s.waiting[0]
		heap.Pop(&s.waiting)

		next.term.virtualTime = max(next.term.virtualTime, s.virtualTime)
		next.rank = next.term.rank()
		heap.Push(&s.ready, next)
	}
}

// take removes and returns the term whose turn it is, or nil if there is none up to a rank.
func (s *schedule) take(worstRank int64) *term {
	if len(s.ready) == 0 || s.ready[0].rank > worstRank {
		return nil
	}

	t := s.ready[0].term
	heap.Pop(&s.ready)
	s.virtualTime = max(s.virtualTime, t.virtualTime)

	return t
}

// never is the due time of an empty schedule.
const never = math.MaxInt64

// earliestDue is in Unix nanoseconds.
func (s *schedule) earliestDue() int64 {
	earliest := int64(never)
	if len(s.waiting) > 0 {
		earliest = s.waiting[0].due
	}

	for i := range s.ready {
		earliest = min(earliest, s.ready[i].due)
	}

	return earliest
}

// A queue is a heap, the lowest rank first.
type queue []entry

// An entry repeats what the heap compares, which saves a cache miss per comparison.
type entry struct {
	rank, due, ordinal int64
	term               *term
}

func (q queue) Len() int { return len(q) }

// Less breaks a tie by the order of adoption, which is that of the keys: see backlog.batch.
func (q queue) Less(i, j int) bool {
	return q[i].rank < q[j].rank || q[i].rank == q[j].rank && q[i].ordinal < q[j].ordinal
}

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].term.slot, q[j].term.slot = i, j
}

func (q *queue) Push(item any) {
	added := item.(entry)
	added.term.slot = len(*q)
	*q = append(*q, added)
}

// Pop returns nothing, since its callers have read the entry already.
func (q *queue) Pop() any {
	last := len(*q) - 1
	(*q)[last], *q = entry{}, (*q)[:last]

	return nil
}
