//go:build unix

package embedded_test

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/watchbill/watchbill/internal/embedded"
)

// boundSockets asks the kernel for the ports and the paths to which this process's sockets are bound.
func boundSockets() (ports []int, paths []string) {
	for descriptor := range 1024 {
		address, _ := syscall.Getsockname(descriptor) // most descriptors are no socket

		switch address := address.(type) {
		case *syscall.SockaddrInet4:
			ports = append(ports, address.Port)
		case *syscall.SockaddrInet6:
			ports = append(ports, address.Port)
		case *syscall.SockaddrUnix:
			if filepath.IsAbs(address.Name) && !slices.Contains(paths, address.Name) {
				paths = append(paths, address.Name)
			}
		}
	}

	return ports, paths
}

func must(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

// leaveSocket leaves what kill -9 would, but in a folder that is open to all.
func leaveSocket(t *testing.T, dir string) {
	must(t, os.MkdirAll(filepath.Join(dir, "etcd-socket"), 0o777))

	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, "etcd-socket", "grpc")})
	must(t, err)

	listener.SetUnlinkOnClose(false)
	must(t, listener.Close())
}

func TestOnlyItsOwnUserCanReachAServer(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))

	long := strings.Repeat("long", 30)

	for name, test := range map[string]struct {
		dir, temporary string
		prepare        func(t *testing.T, dir string)
		// elsewhere says that the socket does not fit under the test's folder.
		elsewhere bool
	}{
		"a new folder":              {dir: "data"},
		"a folder open to all":      {dir: "data", prepare: func(t *testing.T, dir string) { must(t, os.Mkdir(dir, 0o777)) }},
		"a socket left by a crash":  {dir: "data", prepare: leaveSocket},
		"a folder with an odd name": {dir: `a b%41%#?,@+$'":é`},
		"a long folder":             {dir: long, elsewhere: true},
		"a temporary folder":        {temporary: "a b%#?,"},
		"a long temporary folder":   {temporary: long, elsewhere: true},
	} {
		t.Run(name, func(t *testing.T) {
			root, err := os.MkdirTemp("/tmp", "") //nolint:usetesting // t.TempDir may be too long for a socket.
			must(t, err)
			t.Cleanup(func() { must(t, os.RemoveAll(root)) })
			t.Chdir(root)

			must(t, os.MkdirAll(filepath.Join(root, test.temporary), 0o777))
			t.Setenv("TMPDIR", filepath.Join(root, test.temporary))

			if test.prepare != nil {
				test.prepare(t, test.dir)
			}

			client, stop := start(t, embedded.Config{Dir: test.dir, NoFsync: true})
			put(t, client, "value")

			ports, paths := boundSockets()
			if len(ports) > 0 || len(paths) != 1 || strings.HasPrefix(paths[0], root) == test.elsewhere {
				t.Fatalf("with %s as its folder, it has the ports %v and the sockets %q", root, ports, paths)
			}

			folder := filepath.Dir(paths[0])
			if info, err := os.Lstat(folder); err != nil || info.Mode() != fs.ModeDir|0o700 {
				t.Errorf("the socket's folder: %v, %v; want mode 0700", info, err)
			}

			if endpoint := client.Endpoints()[0]; !regexp.MustCompile(`^unix:///[\w/.%-]+$`).MatchString(endpoint) {
				t.Errorf("%s cannot be pasted after --endpoints", endpoint)
			}

			stop()

			if _, err := os.Lstat(folder); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s is left behind: %v", folder, err)
			}
		})
	}
}

func TestAnAddressTakesThePlaceOfTheSocket(t *testing.T) {
	client, _ := start(t, embedded.Config{Address: "localhost:0", NoFsync: true})
	put(t, client, "value")

	if ports, paths := boundSockets(); len(ports) == 0 || len(paths) > 0 || !strings.HasPrefix(client.Endpoints()[0], "http://127.0.0.1:") {
		t.Errorf("at %s, it has the ports %v and the sockets %q", client.Endpoints(), ports, paths)
	}
}
