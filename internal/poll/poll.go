// Package poll lets a test wait for something that another goroutine or process does.
package poll

import (
	"errors"
	"time"
)

// patience is long, so that a test passes on a loaded machine. Only a failing test waits so long.
const patience = 2 * time.Minute

// A Test is a *testing.T or a *testing.B.
type Test interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Until returns once condition is true, and fails the test if it never is.
func Until(t Test, what string, condition func() bool) {
	t.Helper()

	UntilNil(t, what, func() error {
		if condition() {
			return nil
		}

		return errors.New("it did not happen")
	})
}

// UntilNil returns once check returns nil, and fails the test with its last error if it never does.
func UntilNil(t Test, what string, check func() error) {
	t.Helper()

	if err := For(patience, check); err != nil {
		t.Fatalf("waited %s for %s: %v", patience, what, err)
	}
}

// For calls check until it returns nil or the time is up, and returns its last error.
// The pause between calls grows from 1 ms to 50 ms. A slow check, such as one that starts a process, is
// followed by a pause of its own length, up to 200 ms.
func For(limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)

	for pause := time.Millisecond; ; pause = min(pause*5/4, 50*time.Millisecond) {
		began := time.Now()
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}

		time.Sleep(max(pause, min(time.Since(began), 200*time.Millisecond)))
	}
}
