// Package embedded runs a real, single-member etcd inside the process.
//
// Unless it is given an address, the server opens no port: it listens on a Unix socket that only the process's
// user can reach. It logs nothing, and keeps itself within its quota. A full disk is an error, not a panic.
// The package stands apart from the store so that a program that only talks to an etcd does not link the server.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// Config describes a server. The zero value is a throw-away one.
type Config struct {
	// Dir keeps the data over a restart. Left empty, it is a temporary folder that Close removes.
	Dir string
	// Address is a loopback host:port to listen on in place of the socket. Every user of the machine can reach it.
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
	etcd    *embed.Etcd
	address url.URL
	// healthy ends, with the cause, if the server fails.
	healthy context.Context
	close   func() error
}

// Start returns once the server answers clients. The context bounds only that wait.
func Start(ctx context.Context, config Config) (*Server, error) {
	dir, address, release, err := claim(config)
	if err != nil {
		return nil, fmt.Errorf("start etcd: %w", err)
	}

	healthy, fail := context.WithCancelCause(context.Background())
	server := &Server{address: address, healthy: healthy}

	err = server.unlessFailed(func() error { return server.start(ctx, serverConfig(config, dir, address, failureHook{dir, fail})) })
	if err != nil {
		return nil, errors.Join(explainFailure(dir, fmt.Errorf("start etcd in %s: %w", dir, err)), release())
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
	address := s.address
	if address.Host != "" {
		address.Host = s.etcd.Clients[0].Addr().String() // port 0 has become a free one
	}

	return []string{address.String()}
}

// Close stops the server. Close the clients first: it waits some seconds for open watches to end.
// Calling it again does nothing.
func (s *Server) Close() error {
	return s.close()
}

// claim takes the data folder and the address to listen on, until release is called.
func claim(config Config) (dir string, address url.URL, release func() error, err error) {
	if config.Address != "" {
		if address, err = loopback(config.Address); err != nil {
			return "", url.URL{}, nil, fmt.Errorf("listen on %s: %w", config.Address, err)
		}
	}

	dir, releaseDir, err := claimDir(config.Dir)
	if err != nil || config.Address != "" {
		return dir, address, releaseDir, err
	}

	address, removeSocket, err := privateSocket(dir)
	if err != nil {
		return "", url.URL{}, nil, errors.Join(explainFailure(dir, err), releaseDir())
	}

	return dir, address, func() error { return errors.Join(removeSocket(), releaseDir()) }, nil
}

// claimDir locks the data folder, since a second etcd on it would wait for the first in silence.
func claimDir(dir string) (claimed string, release func() error, err error) {
	if dir == "" {
		dir, err = os.MkdirTemp("", "etcd-") // a short name leaves room for the socket's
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

func serverConfig(config Config, dir string, address url.URL, onFailure failureHook) *embed.Config {
	server := embed.NewConfig()
	server.Dir = dir
	server.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop().WithOptions(zap.WithPanicHook(onFailure), zap.WithFatalHook(onFailure)))
	server.UnsafeNoFsync = config.NoFsync
	server.QuotaBackendBytes = config.QuotaBytes

	server.ListenClientUrls = []url.URL{address}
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
