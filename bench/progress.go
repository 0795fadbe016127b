package bench

// A Progress is told how much of a task is done, from any goroutine. A nil Progress is silent.
type Progress func(task string, done, total int64)

// Report calls p unless it is nil.
func (p Progress) Report(task string, done, total int64) {
	if p != nil {
		p(task, done, total)
	}
}
