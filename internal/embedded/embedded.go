// Package embedded runs a real, single-member etcd inside the process.
//
// The server listens on loopback only, opens no peer port, logs nothing, and keeps itself within its
// quota. A full disk is an error, not a panic. The package stands apart from the store so that a program
// that only talks to an etcd does not link the server.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage"
	"go.uber.org/zap"
)

const defaultRetention = time.Minute

// ErrAddress is an address that is not a loopback one.
var ErrAddress = errors.New("an embedded etcd has no authentication, so it takes only a loopback address such as 127.0.0.1:2379")

// Config describes a server. The zero value is a throw-away one on a free port.
type Config struct {
	// Dir keeps the data over a restart. Left empty, it is a temporary folder that Close removes.
	Dir string
	// Address is the loopback host:port that clients dial. Left empty, the port is a free one.
	Address string
	// NoFsync gives up surviving a crash of the machine for speed.
	NoFsync bool
	// QuotaBytes bounds the database. Zero is etcd's default of 2 GiB.
	QuotaBytes int64
	// Retention is how much history compaction keeps. Zero is a minute; a negative value keeps all.
	// etcd compacts once in each such period, so it holds between one and two of them. It compacts sooner
	// if the quota requires that, unless it is to keep all.
	Retention time.Duration
}

// A Server is a running etcd.
type Server struct {
	etcd *embed.Etcd
	// healthy ends, with the cause, if the server fails.
	healthy context.Context
	close   func() error
}

// Start returns once the server answers clients. The context bounds only that wait.
func Start(ctx context.Context, config Config) (*Server, error) {
	config.Address = cmp.Or(config.Address, "127.0.0.1:0")
	address, err := loopback(config.Address)
	if err != nil {
		return nil, fmt.Errorf("start etcd on %s: %w", config.Address, err)
	}

	dir, release, err := claimDir(config.Dir)
	if err != nil {
		return nil, fmt.Errorf("start etcd: %w", err)
	}

	healthy, fail := context.WithCancelCause(context.Background())
	server := &Server{healthy: healthy}

	err = server.unlessFailed(func() error { return server.start(ctx, serverConfig(config, dir, address, failureHook{dir, fail})) })
	if err != nil {
		return nil, errors.Join(explainFailure(dir, fmt.Errorf("start etcd on %s: %w", config.Address, err)), release())
	}

	var keeper sync.WaitGroup
	keeping, stopKeeping := context.WithCancel(healthy)
	if config.Retention >= 0 && config.QuotaBytes >= 0 {
		space := spaceKeeper{server: server.etcd.Server, quota: cmp.Or(config.QuotaBytes, storage.DefaultQuotaBytes)}
		keeper.Go(func() { space.run(keeping) })
	}

	server.close = sync.OnceValue(func() error {
		stopKeeping()

		// A failed server cannot be stopped, and Run has reported it.
		_ = server.unlessFailed(func() error {
			keeper.Wait()
			server.etcd.Close()
			return nil
		})

		return release()
	})

	return server, nil
}

func (s *Server) start(ctx context.Context, config *embed.Config) (err error) {
	if s.etcd, err = embed.StartEtcd(config); err != nil {
		return err
	}

	select {
	case <-s.etcd.Server.ReadyNotify():
		return nil
	case err = <-s.etcd.Err():
	case <-ctx.Done():
		err = ctx.Err()
	}

	// Close waits for the client listeners, and they for the server to be ready or stopping.
	s.etcd.Server.Stop()
	s.etcd.Close()

	return err
}

// Endpoints returns what to put in a client's Endpoints.
func (s *Server) Endpoints() []string {
	return []string{"http://" + s.etcd.Clients[0].Addr().String()}
}

// Close stops the server. Close the clients first: it waits some seconds for open watches to end.
// Calling it again does nothing.
func (s *Server) Close() error {
	return s.close()
}

// loopback refuses any other address, because the server asks no one for a password.
func loopback(address string) (netip.AddrPort, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return netip.AddrPort{}, ErrAddress
	}

	if host == "localhost" {
		host = "127.0.0.1"
	}

	parsed, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil || !parsed.Addr().IsLoopback() {
		return netip.AddrPort{}, ErrAddress
	}

	return parsed, nil
}

// claimDir locks the data folder, since a second etcd on it would wait for the first in silence.
func claimDir(dir string) (claimed string, release func() error, err error) {
	if dir == "" {
		dir, err = os.MkdirTemp("", "watchbill-etcd-")
		return dir, func() error { return os.RemoveAll(dir) }, err
	}

	if err := os.MkdirAll(dir, fileutil.PrivateDirMode); err != nil {
		return "", nil, err
	}

	lock, err := fileutil.TryLockFile(filepath.Join(dir, "lock"), os.O_WRONLY|os.O_CREATE, fileutil.PrivateFileMode)
	if errors.Is(err, fileutil.ErrLocked) {
		return "", nil, fmt.Errorf("another etcd is using %s; connect to that one, or choose another folder", dir)
	}
	if err != nil {
		return "", nil, err
	}

	return dir, lock.Close, nil
}

func serverConfig(config Config, dir string, address netip.AddrPort, onFailure failureHook) *embed.Config {
	server := embed.NewConfig()
	server.Dir = dir
	server.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop().WithOptions(zap.WithPanicHook(onFailure), zap.WithFatalHook(onFailure)))
	server.UnsafeNoFsync = config.NoFsync
	server.QuotaBackendBytes = config.QuotaBytes

	server.ListenClientUrls = []url.URL{{Scheme: "http", Host: address.String()}}
	server.AdvertiseClientUrls = server.ListenClientUrls
	server.ListenPeerUrls = nil
	server.EnableGRPCGateway = false

	// A lone member loses no election, and a short timeout makes it ready sooner.
	server.TickMs = 20
	server.ElectionMs = 100

	// Raft keeps entries in memory for slow followers. There are none, and a batch is a large entry.
	server.SnapshotCount = 500
	server.SnapshotCatchUpEntries = 50

	if config.Retention >= 0 {
		server.AutoCompactionMode = embed.CompactorModePeriodic
		server.AutoCompactionRetention = cmp.Or(config.Retention, defaultRetention).String()
	}

	return server
}
