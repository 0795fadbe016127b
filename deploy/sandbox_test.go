package deploy_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/watchbill/watchbill/metrics/promtest"
)

// A container is what a Compose service or a pod asks to have run.
type container struct {
	host    string // the name by which others reach it
	command []string
	env     map[string]string
	mounts  map[string]string // a local path for each path inside
}

// A sandbox runs containers as local processes. It moves each address to a port
// of its own on loopback and each path to its mount, and fails the test on a host
// or a path that the deployment does not provide.
type sandbox struct {
	t     *testing.T
	hosts []string
	ports map[string]string // a loopback address for each host:port
}

func newSandbox(t *testing.T, hosts ...string) *sandbox {
	return &sandbox{t: t, hosts: hosts, ports: map[string]string{}}
}

func (s *sandbox) address(host, port string) string {
	key := host + ":" + port
	if s.ports[key] == "" {
		s.ports[key] = reserveAddress(s.t)
	}

	return s.ports[key]
}

// reserveAddress finds a free port below those that the kernel hands out. It keeps
// the UDP port of the same number, by which other runs of these tests see it as taken.
func reserveAddress(t *testing.T) string {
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

// localize rewrites the addresses and paths in an argument, a variable or a config file.
func (s *sandbox) localize(c container, text string) string {
	text = regexp.MustCompile(`[\w.-]*:\d{4}\b`).ReplaceAllStringFunc(text, func(address string) string {
		switch host, port, _ := strings.Cut(address, ":"); {
		case host == "" || host == "0.0.0.0":
			return s.address(c.host, port)
		case host == "127.0.0.1":
			return s.address("only within "+c.host, port)
		case slices.Contains(s.hosts, host):
			return s.address(host, port)
		default:
			s.t.Fatalf("%s names %s, but the hosts are %v", c.host, address, s.hosts)

			return ""
		}
	})

	return regexp.MustCompile(`(^|[= ])/[\w./*-]+`).ReplaceAllStringFunc(text, func(match string) string {
		before, path, _ := strings.Cut(match, "/")

		for inside, local := range c.mounts {
			if strings.HasPrefix("/"+path+"/", inside+"/") {
				return before + local + strings.TrimPrefix("/"+path, inside)
			}
		}

		s.t.Fatalf("%s names /%s, which is on no volume", c.host, path)

		return ""
	})
}

// command returns a container's process, with more arguments that are passed as they are.
func (s *sandbox) command(c container, more ...string) *exec.Cmd {
	command := &exec.Cmd{Args: []string{c.command[0]}, Env: []string{"HOME=" + s.t.TempDir()}}

	switch c.command[0] {
	case "etcd":
		var err error
		command.Path, err = os.Executable()
		must(s.t, err)
	case "prometheus":
		command.Path = promtest.Prometheus(s.t)
	default:
		command.Path = built(s.t, c.command[0])
	}

	for _, arg := range c.command[1:] {
		command.Args = append(command.Args, s.localize(c, arg))
	}

	for name, value := range c.env {
		if name != "WATCHBILL_PREFIX" { // a key, though it looks like a path
			value = s.localize(c, value)
		}

		command.Env = append(command.Env, name+"="+value)
	}

	command.Args = append(command.Args, more...)

	return command
}

// get returns the status and body of a page, or else the error.
func (s *sandbox) get(host, port, path string) string {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

	response, err := client.Get("http://" + s.address(host, port) + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()

	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}

	return response.Status + "\n" + string(body)
}

// A process runs until its test ends, and shows the end of its log if the test failed.
type process struct {
	command *exec.Cmd
	logFile string
	exited  chan struct{}
	err     error // set before exited is closed
}

func start(t *testing.T, command *exec.Cmd) *process {
	t.Helper()

	p := &process{command: command, logFile: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}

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
		p.kill()

		if t.Failed() {
			text := readFile(t, p.logFile)
			t.Logf("%v\n%s", command.Args, text[max(0, len(text)-1500):])
		}
	})

	return p
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // fails only once it has exited
	<-p.exited
}

// terminate stops the process as a kubelet would, and returns how it ended.
func (p *process) terminate(grace time.Duration) error {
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
