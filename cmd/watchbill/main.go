// Watchbill runs simulated pipelines under leader-elected controllers, and
// measures what their rulesets do and what their telemetry costs.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

const (
	exitFailure  = 1
	exitBadInput = 2
)

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	defer stop()

	// The first signal asks for a clean stop, and a second one kills.
	context.AfterFunc(ctx, stop)

	root, started := newRootCommand(), false
	supervise(root, func() { started = true })

	// Names come from other people's files and servers, and must not drive the terminal.
	root.SetOut(report.Escaping(os.Stdout))
	root.SetErr(report.Escaping(os.Stderr))

	cmd, err := root.ExecuteContextC(ctx)

	switch {
	case err == nil:
		return 0
	case !started:
		root.PrintErrf("watchbill: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())

		return exitBadInput
	case ctx.Err() != nil:
		root.PrintErrln("watchbill: interrupted")

		// Cancelled work has nothing to add, but a clean-up that ran out of time has left something behind.
		if errors.Is(err, context.DeadlineExceeded) {
			root.PrintErrf("watchbill: %v\n", err)
		}

		return exitFailure
	}

	root.PrintErrf("watchbill: %s\n", withFlags(cmd, err))

	if isBadInput(err) {
		return exitBadInput
	}

	return exitFailure
}

// withFlags returns the message of err, with the command's flag in place of each setting that it names.
// The flag of the setting "lease TTL" is --lease-ttl. A setting that the command has no flag for stays in words.
func withFlags(cmd *cobra.Command, err error) string {
	return setting.Rename(err, func(name string) string {
		if flag := cmd.Flags().Lookup(strings.ToLower(strings.ReplaceAll(name, " ", "-"))); flag != nil {
			return "--" + flag.Name
		}

		return name
	})
}

// stopSignals include the closing of the terminal, unless nohup says to outlive it.
func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}

	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// supervise has every command call started before its own work, spare its inputs, and end soon after a signal.
// Whatever fails before the work (an unknown command, a flag, an argument) is bad usage.
func supervise(cmd *cobra.Command, started func()) {
	if cmd.RunE != nil {
		interruption{}.govern(cmd)

		run := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started()

			if err := guardFiles(cmd); err != nil {
				return err
			}

			return run(cmd, args)
		}
	}

	for _, sub := range cmd.Commands() {
		supervise(sub, started)
	}
}

// An inputError is the user's to fix, and exits with 2.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

// badInput marks err, which may be nil, as a fault in what the user gave.
func badInput(err error) error {
	if err == nil {
		return nil
	}

	return inputError{err}
}

func isBadInput(err error) bool {
	_, marked := errors.AsType[inputError](err)
	_, inDocument := errors.AsType[*input.Error](err)
	_, pastLimit := errors.AsType[bench.LimitError](err)

	return marked || inDocument || pastLimit
}
