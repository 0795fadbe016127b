package fleet

import (
	"container/heap"
	"time"
)

// A schedule is a heap of the terms that have something to do, the soonest first.
type schedule []*term

func (s *schedule) add(t *term, due time.Time) {
	t.due = due
	heap.Push(s, t)
}

// remove does nothing to a term that is not on the schedule.
func (s *schedule) remove(t *term) {
	if t.slot != 0 {
		heap.Remove(s, t.slot-1)
	}
}

// takeDue removes and returns the soonest term, or nil if none is due.
func (s *schedule) takeDue(now time.Time) *term {
	if len(*s) == 0 || (*s)[0].due.After(now) {
		return nil
	}

	return heap.Pop(s).(*term)
}

func (s schedule) Len() int { return len(s) }

// Less breaks a tie by the order of adoption, which is that of the keys: see backlog.some.
func (s schedule) Less(i, j int) bool {
	if order := s[i].due.Compare(s[j].due); order != 0 {
		return order < 0
	}

	return s[i].ordinal < s[j].ordinal
}

func (s schedule) Swap(i, j int) {
	s[i], s[j] = s[j], s[i]
	s[i].slot, s[j].slot = i+1, j+1
}

func (s *schedule) Push(item any) {
	t := item.(*term)
	*s = append(*s, t)
	t.slot = len(*s)
}

func (s *schedule) Pop() any {
	last := len(*s) - 1
	t := (*s)[last]
	(*s)[last], *s, t.slot = nil, (*s)[:last], 0

	return t
}
