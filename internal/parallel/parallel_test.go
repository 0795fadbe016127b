package parallel_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/watchbill/watchbill/internal/parallel"
)

func TestEveryIndexIsVisitedOnce(t *testing.T) {
	for _, count := range []int{0, 1, 1000} {
		states, err := parallel.WithState(t.Context(), count, func(seen *[]int, i int) error {
			*seen = append(*seen, i)

			return nil
		})

		var all []int
		for _, seen := range states {
			all = append(all, *seen...)
		}

		slices.Sort(all)

		if err != nil || len(all) != count || len(slices.Compact(all)) != count || count > 0 && all[count-1] != count-1 {
			t.Errorf("of %d, it visited %v: %v", count, all, err)
		}
	}
}

func TestTheLowestFailureWinsEvenIfItComesLast(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))

	laterFailed := make(chan struct{})

	err := parallel.Each(t.Context(), 100, func(i int) error {
		switch i {
		case 0:
			<-laterFailed
		case 1:
			close(laterFailed)
		default:
			t.Errorf("%d started after a failure", i)
		}

		return fmt.Errorf("failure %d", i)
	})
	if err == nil || err.Error() != "failure 0" {
		t.Errorf("got %v", err)
	}
}

func TestCancellingStopsTheLoop(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())

	err := parallel.Each(ctx, 1000, func(i int) error {
		if cancel(); i >= runtime.GOMAXPROCS(0) {
			t.Errorf("%d started after the end", i)
		}

		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
