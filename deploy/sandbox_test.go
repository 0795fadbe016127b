package deploy_test

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/internal/kubetest"
	"github.com/watchbill/watchbill/internal/promtest"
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
		s.ports[key] = kubetest.ReserveAddress(s.t)
	}

	return s.ports[key]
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
	case "etcdctl":
		command.Path = etcdctl(s.t)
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

// etcdctl returns the path of the one that comes with the tests' etcd 3.4.
func etcdctl(t *testing.T) string {
	etcd := os.Getenv("WATCHBILL_TEST_ETCD34")
	if etcd == "" {
		t.Skip("needs WATCHBILL_TEST_ETCD34, with etcdctl in the same folder")
	}

	return filepath.Join(filepath.Dir(etcd), "etcdctl")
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
