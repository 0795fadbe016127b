package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"
)

const (
	// interruptGrace is how long a command may take to stop by itself after a signal. Some steps cannot be cancelled,
	// such as a read from a terminal, a write to a full pipe or a compilation, so every command must be safe to stop at any point.
	interruptGrace = 700 * time.Millisecond

	// governed annotates a command that has its interruption.
	governed = "governed"
)

var errAbandoned = errors.New("the work did not stop in time")

// An interruption is how a command ends if its work outlasts a signal by the grace. The work then goes on, so the process must exit.
type interruption struct {
	// patient lets the work take its time after any signal but Ctrl-C.
	patient bool
	// abandoned, if set, cleans up after the work, and gives the command's error in place of errAbandoned.
	abandoned func() error
}

// govern makes the command end in this way, unless it has been given another.
func (i interruption) govern(cmd *cobra.Command) {
	if _, has := cmd.Annotations[governed]; has {
		return
	}

	work := cmd.RunE
	cmd.Annotations = map[string]string{governed: ""}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		signalled := cmd.Context()

		if i.patient {
			ctrlC, stop := signal.NotifyContext(context.Background(), os.Interrupt)
			defer stop()

			signalled = ctrlC
		}

		result := make(chan error, 1)
		go func() { result <- work(cmd, args) }()

		select {
		case err := <-result:
			return err
		case <-signalled.Done():
		}

		select {
		case err := <-result:
			return err
		case <-time.After(interruptGrace):
		}

		if i.abandoned == nil {
			return errAbandoned
		}

		return i.abandoned()
	}
}
