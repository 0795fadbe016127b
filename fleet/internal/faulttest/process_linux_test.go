package faulttest

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/etcdmain"

	"github.com/watchbill/watchbill/internal/poll"
)

const (
	// patience bounds every wait for a condition.
	patience = 2 * time.Minute

	// roleVariable makes the test binary another program.
	roleVariable = "FAULTTEST_ROLE"
	// binaryVariable tells the tests where watchbill is. Unless it is set, TestMain builds one.
	binaryVariable = "FAULTTEST_WATCHBILL"
)

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "etcd":
		etcdmain.Main(os.Args)
	case "skewed-node":
		os.Exit(skewedNodeMain())
	default:
		os.Exit(buildAndRun(m))
	}
}

func buildAndRun(m *testing.M) int {
	_ = flag.Set("test.parallel", "5") // the tests mostly wait; the command line still wins
	flag.Parse()

	if testing.Short() || os.Getenv(binaryVariable) != "" {
		return m.Run()
	}

	dir, err := os.MkdirTemp("", "faulttest-")
	if err != nil {
		fmt.Println(err)

		return 1
	}
	defer os.RemoveAll(dir)

	binary := filepath.Join(dir, "watchbill")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../../../cmd/watchbill").CombinedOutput(); err != nil {
		fmt.Printf("build watchbill: %v\n%s", err, output)

		return 1
	}

	os.Setenv(binaryVariable, binary)

	return m.Run()
}

// parallel begins every test that starts processes.
func parallel(t *testing.T) {
	t.Helper()

	if testing.Short() {
		t.Skip("starts real processes")
	}

	t.Parallel()
}

func must(t testing.TB, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

// expect is nil if a condition holds, and otherwise says what was seen.
func expect(holds bool, format string, seen ...any) error {
	if holds {
		return nil
	}

	return fmt.Errorf(format, seen...)
}

func receive[T any](t testing.TB, what string, channel <-chan T) (value T) {
	t.Helper()

	select {
	case value = <-channel:
	case <-time.After(patience):
		t.Fatalf("waited %v until %s", patience, what)
	}

	return value
}

// A process is a child that ends with its test, or with the test binary.
type process struct {
	t       testing.TB
	name    string
	command *exec.Cmd
	exited  chan struct{}

	mutex  sync.Mutex
	output bytes.Buffer
}

// newCommand gives a program none of the developer's environment, which could point it at a real fleet.
func newCommand(t testing.TB, environment []string, program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Env = append([]string{"HOME=" + t.TempDir()}, environment...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}

	return command
}

func startProcess(t testing.TB, name string, command *exec.Cmd) *process {
	t.Helper()

	p := &process{t: t, name: name, command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr = p, p
	must(t, command.Start())

	go func() {
		defer close(p.exited)

		_ = command.Wait() // the exit code is in ProcessState
	}()

	t.Cleanup(func() {
		p.kill()

		if t.Failed() {
			log := p.log()
			t.Logf("the log of %s ends:\n%s", name, log[max(0, len(log)-3000):])
		}
	})

	return p
}

func (p *process) Write(text []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	return p.output.Write(text)
}

func (p *process) log() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	return p.output.String()
}

func (p *process) awaitLog(text string) {
	p.t.Helper()
	poll.UntilNil(p.t, p.name+" logs "+text, func() error { return expect(strings.Contains(p.log(), text), "it has not") })
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) signal(signal syscall.Signal) {
	p.t.Helper()
	must(p.t, p.command.Process.Signal(signal))
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // fails only once it has exited
	<-p.exited
}

// terminate asks for a clean stop, and insists on one.
func (p *process) terminate() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	receive(p.t, p.name+" exits", p.exited)

	if !p.command.ProcessState.Success() {
		p.t.Fatalf("%s ended with %v", p.name, p.command.ProcessState)
	}
}

// reserveAddress returns a loopback address that stays the test's own while a server starts, dies and starts
// again. Linux gives the port of a bound socket to nobody else, yet lets a server listen beside one that does not.
func reserveAddress(t testing.TB) string {
	t.Helper()

	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { syscall.Close(socket) })

	must(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))

	bound, err := syscall.Getsockname(socket)
	must(t, err)

	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port)
}
