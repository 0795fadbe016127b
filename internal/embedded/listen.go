package embedded

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
)

// The socket has a folder of its own, which guards it from its first moment, whatever the umask and the data folder's mode.
const (
	socketFolder = "etcd-socket"
	socketFile   = "grpc"
)

// ErrAddress is an address that is not a loopback one.
var ErrAddress = errors.New("an embedded etcd has no authentication, so it takes only a loopback address such as 127.0.0.1:2379")

// privateSocket returns the URL of a socket that only this user can reach. The caller must hold the data folder's lock.
//
// The socket is in the data folder, so that its address outlasts a restart. If that cannot hold one, because its path
// is longer than about 85 bytes or its file system has no sockets, it is in /tmp. TMPDIR may have the same faults.
func privateSocket(dir string) (_ url.URL, remove func() error, err error) {
	folder, err := filepath.Abs(filepath.Join(dir, socketFolder))
	if err != nil {
		return url.URL{}, nil, err
	}

	// A folder that is there already was left by a crash, or belongs to someone else.
	if err := os.RemoveAll(folder); err != nil {
		return url.URL{}, nil, err
	}
	if err := os.Mkdir(folder, fileutil.PrivateDirMode); err != nil {
		return url.URL{}, nil, err
	}

	if unfit := trySocket(filepath.Join(folder, socketFile)); unfit != nil {
		_ = os.Remove(folder) // it is empty, and the next start tries again

		if folder, err = os.MkdirTemp("/tmp", "watchbill-etcd-"); err != nil {
			return url.URL{}, nil, fmt.Errorf("make a socket: %w, and %w; choose a folder with a shorter path, on a local disk", unfit, err)
		}
	}

	return socketURL(filepath.Join(folder, socketFile)), func() error { return os.RemoveAll(folder) }, nil
}

func trySocket(path string) error {
	listener, err := net.Listen("unix", path)
	if err != nil {
		return err
	}

	return listener.Close()
}

// socketURL escapes more than a URL requires, so that the result is also one word to a shell and one item of --endpoints.
func socketURL(path string) url.URL {
	return url.URL{Scheme: "unix", Path: path, RawPath: strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(path))}
}

// loopback refuses any other address, because the server asks no one for a password.
func loopback(address string) (url.URL, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return url.URL{}, ErrAddress
	}

	if host == "localhost" {
		host = "127.0.0.1"
	}

	parsed, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil || !parsed.Addr().IsLoopback() {
		return url.URL{}, ErrAddress
	}

	return url.URL{Scheme: "http", Host: parsed.String()}, nil
}
