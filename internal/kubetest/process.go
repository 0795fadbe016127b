package kubetest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// A Process runs until its test ends, and shows the end of its log if the test failed.
type Process struct {
	command *exec.Cmd
	logFile string
	exited  chan struct{}
	err     error // set before exited is closed
}

// Run starts the command.
func Run(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()

	p := &Process{command: command, logFile: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}

	log, err := os.Create(p.logFile)
	must(t, err)

	defer log.Close()

	command.Stdout, command.Stderr = log, log
	must(t, command.Start())

	go func() {
		defer close(p.exited)

		p.err = command.Wait()
	}()

	t.Cleanup(func() {
		p.Kill()

		if t.Failed() {
			text := p.Log(t)
			t.Logf("%v\n%s", command.Args, text[max(0, len(text)-1500):])
		}
	})

	return p
}

// Kill returns once the process has exited.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // fails only once it has exited
	<-p.exited
}

// Terminate stops the process as a kubelet would, and returns how it ended.
func (p *Process) Terminate(grace time.Duration) error {
	if err := p.command.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}

	select {
	case <-p.exited:
		return p.err
	case <-time.After(grace):
		return errors.New("still running at the end of its grace period")
	}
}

// Log returns what the process has written so far.
func (p *Process) Log(t testing.TB) string {
	text, err := os.ReadFile(p.logFile)
	must(t, err)

	return string(text)
}

// Output returns the standard output of a command that must succeed.
func Output(t testing.TB, command *exec.Cmd) string {
	t.Helper()

	text, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%s: %v\n%s%s", command, err, text, exit.Stderr)
	}

	must(t, err)

	return string(text)
}

// ReserveAddress finds a free port below those that the kernel hands out. It keeps
// the UDP port of the same number, by which other runs of these tests see it as taken.
func ReserveAddress(t testing.TB) string {
	for range 1000 {
		address := fmt.Sprint("127.0.0.1:", 20000+rand.N(12000))

		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}

		t.Cleanup(func() { claim.Close() })

		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()

			return address
		}
	}

	t.Fatal("no free port on loopback")

	return ""
}

func must(t testing.TB, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}
