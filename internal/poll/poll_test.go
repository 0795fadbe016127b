package poll_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/watchbill/watchbill/internal/poll"
)

type recorder struct{ failure string }

func (*recorder) Helper() {}

func (r *recorder) Fatalf(format string, args ...any) { r.failure = fmt.Sprintf(format, args...) }

func TestUntilReturnsSoonAfterTheConditionHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()

		poll.Until(t, "ten seconds", func() bool { return time.Since(began) >= 10*time.Second })

		if late := time.Since(began) - 10*time.Second; late < 0 || late > 50*time.Millisecond {
			t.Errorf("it returned %s late", late)
		}
	})
}

func TestAWaitThatFailsGivesTheLastError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		test, began := &recorder{}, time.Now()

		poll.UntilNil(test, "a leader", func() error { return fmt.Errorf("none after %s", time.Since(began).Truncate(time.Minute)) })

		if want := "waited 2m0s for a leader: none after 2m0s"; test.failure != want {
			t.Errorf("got %q, want %q", test.failure, want)
		}
	})
}
