package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"time"
)

const (
	// interruptGrace is how long a command may take to stop by itself after Ctrl-C. Some steps cannot be cancelled,
	// such as a read from a terminal, a write to a full pipe or a compilation, so every command must be safe to stop at any point.
	interruptGrace = 700 * time.Millisecond

	// stopsGracefully annotates a command that may take its time after SIGTERM. It calls unlessCtrlC itself.
	stopsGracefully = "stopsGracefully"
)

var errAbandoned = errors.New("the work did not stop in time")

// abandonAfter returns work's error or, if work outlasts the context by the grace, errAbandoned.
// The work then goes on, so the process must exit.
func abandonAfter(ctx context.Context, grace time.Duration, work func() error) error {
	result := make(chan error, 1)
	go func() { result <- work() }()

	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}

	select {
	case err := <-result:
		return err
	case <-time.After(grace):
		return errAbandoned
	}
}

// unlessCtrlC abandons work soon after Ctrl-C, but after no other signal.
func unlessCtrlC(work func() error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	return abandonAfter(ctx, interruptGrace, work)
}

// untilInterrupted runs work that only reads, and abandons it as soon as the context ends. Its temporary files are removed.
func untilInterrupted[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var scratch scratchFolder

	scratch.create()
	defer scratch.remove()

	var result T

	err := abandonAfter(ctx, 0, func() (err error) {
		result, err = work()

		return err
	})
	if errors.Is(err, errAbandoned) {
		return *new(T), ctx.Err()
	}

	return result, err
}
