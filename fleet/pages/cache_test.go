package pages

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const (
	statusRead = 1
	statusLate = 2
)

// startCache runs a cache whose every reading takes so long, on the clock of synctest. It counts the readings and the stand-ins.
func startCache(t *testing.T, takes time.Duration, fails bool) (c *cache, reads, standIns *atomic.Int64) {
	reads, standIns = new(atomic.Int64), new(atomic.Int64)

	c = newCache(func(ctx context.Context, _ string, _ *edition) *edition {
		reads.Add(1)

		select {
		case <-time.After(takes):
		case <-ctx.Done():
		}

		return &edition{status: statusRead, failed: fails}
	}, func(string, *edition) *edition {
		standIns.Add(1)

		return &edition{status: statusLate}
	})

	go c.run(t.Context())

	return c, reads, standIns
}

// watch has some viewers ask for pages ten times a second. It fails if one has to wait for two seconds.
func watch(t *testing.T, c *cache, viewers int, length time.Duration, page func(viewer, request int) string) {
	var goroutines sync.WaitGroup

	for viewer := range viewers {
		goroutines.Go(func() {
			for request, end := 0, time.Now().Add(length); time.Now().Before(end); request++ {
				began := time.Now()
				c.get(page(viewer, request))

				if waited := time.Since(began); waited >= 2*time.Second {
					t.Errorf("a request waited for %s", waited)
				}

				time.Sleep(100 * time.Millisecond)
			}
		})
	}

	goroutines.Wait()
}

func samePage(int, int) string { return "" }

func TestViewersOfOnePageShareItsReadings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, reads, standIns := startCache(t, 10*time.Millisecond, false)
		watch(t, c, 100, time.Minute, samePage)

		if reads.Load() < 25 || reads.Load() > 30 || standIns.Load() > 0 {
			t.Errorf("%d readings and %d stand-ins in a minute, want a reading about every 2 s", reads.Load(), standIns.Load())
		}
	})
}

func TestReadingTakesATenthOfTheTimeHoweverManyPagesAreAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, reads, _ := startCache(t, 500*time.Millisecond, false)
		watch(t, c, 100, 10*time.Minute, func(viewer, request int) string { return strconv.Itoa(viewer + 100*request) })

		if spent := time.Duration(reads.Load()) * 500 * time.Millisecond; spent < 55*time.Second || spent > 65*time.Second {
			t.Errorf("%s of reading in ten minutes, want about a minute", spent)
		}

		if c.ask("one more"); len(c.entries) > mostPages {
			t.Errorf("it holds %d pages", len(c.entries))
		}
	})
}

func TestASlowPageHasOneStandInUntilItIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, reads, standIns := startCache(t, 10*time.Second, false)
		watch(t, c, 10, 9*time.Second, samePage)

		if got := c.get(""); got.status != statusLate || standIns.Load() != 1 {
			t.Errorf("status %d after %d stand-ins", got.status, standIns.Load())
		}

		watch(t, c, 10, 15*time.Second, samePage)

		if got := c.get(""); got.status != statusRead || reads.Load() != 1 {
			t.Errorf("status %d after %d readings", got.status, reads.Load())
		}
	})
}

func TestOneSlowAnswerFromEtcdDoesNotFreezeAPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int64

		c := newCache(func(context.Context, string, *edition) *edition {
			if reads.Add(1) == 2 {
				time.Sleep(4 * time.Second)
			}

			return &edition{}
		}, func(string, *edition) *edition { return &edition{} })

		go c.run(t.Context())
		watch(t, c, 1, 9*time.Second, samePage) // it is read at 0 s, from 2 s to 6 s, and at 8 s

		if reads.Load() != 3 {
			t.Errorf("%d readings", reads.Load())
		}
	})
}

func TestWaitingForALostEtcdDoesNotPutOffTheNextTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, reads, _ := startCache(t, 5*time.Second, true)
		watch(t, c, 1, 70*time.Second, samePage)

		if reads.Load() < 10 {
			t.Errorf("%d tries in 70 s", reads.Load())
		}
	})
}
