// Package parallel runs a loop on every core, with a result that does not depend on timing.
package parallel

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Each calls visit for 0 to count-1 on every core. If calls fail, it starts no
// more, and returns the error of the lowest index.
func Each(ctx context.Context, count int, visit func(i int) error) error {
	_, err := WithState(ctx, count, func(_ *struct{}, i int) error { return visit(i) })

	return err
}

// WithState is [Each] with a state for each core, which starts as the zero S and
// which only that core's calls are given. It returns the states, some of which may be unused.
func WithState[S any](ctx context.Context, count int, visit func(state *S, i int) error) ([]*S, error) {
	type failure struct {
		index int
		err   error
	}

	var (
		workers sync.WaitGroup
		next    atomic.Int64
		failed  atomic.Bool
	)

	states := make([]*S, runtime.GOMAXPROCS(0))
	failures := make([]failure, len(states))

	for worker := range states {
		workers.Go(func() {
			states[worker], failures[worker].index = new(S), count

			for !failed.Load() && ctx.Err() == nil {
				i := int(next.Add(1)) - 1
				if i >= count {
					break
				}

				if err := visit(states[worker], i); err != nil {
					failures[worker] = failure{index: i, err: err}
					failed.Store(true)
				}
			}
		})
	}

	workers.Wait()

	if err := ctx.Err(); err != nil {
		return nil, err
	}

	return states, slices.MinFunc(failures, func(a, b failure) int { return a.index - b.index }).err
}
