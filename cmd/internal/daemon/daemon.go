// Package daemon assembles the process of a node: its HTTP server, its
// connection to etcd and, where it is given no endpoints, an embedded etcd.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"github.com/prometheus/exporter-toolkit/web"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.yaml.in/yaml/v2"
	"golang.org/x/sync/errgroup"

	"github.com/watchbill/watchbill/cmd/internal/datadir"
	"github.com/watchbill/watchbill/cmd/internal/etcdflags"
	"github.com/watchbill/watchbill/fleet"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/internal/setting"
)

// A Daemon is a node with all that its process needs. It runs once.
type Daemon struct {
	// Node's name, if left out, is the host's name and the web port.
	Node fleet.Config
	// WebAddress serves pages, metrics and health, with the TLS and passwords of WebConfigFile, if any.
	WebAddress, WebConfigFile string
	// Etcd must be resolved. If it has no endpoints, an etcd is embedded and kept in DataDir.
	// It listens on a socket that only this user can reach, or else on EtcdAddress, which every user can.
	Etcd                 *etcdflags.Flags
	EtcdAddress, DataDir string
	// EtcdQuota bounds the embedded database, in bytes. Zero is etcd's default.
	EtcdQuota int64
}

// A ConfigError is a fault in a [Daemon]'s fields.
type ConfigError struct{ error }

func (e ConfigError) Unwrap() error { return e.error }

// Run runs the node until ctx ends. It answers HTTP from before etcd is reached until the pipelines are handed over.
func (d *Daemon) Run(ctx context.Context) error {
	listener, err := net.Listen("tcp", d.WebAddress)
	if err != nil {
		return setting.Errorf("%w; choose another {web.listen-address}", err)
	}
	defer listener.Close()

	if d.Node.Name == "" {
		host, _ := os.Hostname() // the port alone is still a name
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		d.Node.Name = host + ":" + port
	}

	// A client with a password exists only once etcd has answered. Until then a node that never runs stands in.
	standIn, err := d.newNode(nil)
	if err != nil {
		return err
	}

	d.Node.Logger.Info("see the fleet in a browser", "url", d.url(listener.Addr().(*net.TCPAddr)))

	var handler atomic.Pointer[http.Handler]

	handler.Store(new(standIn.Handler()))

	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*handler.Load()).ServeHTTP(w, r) }),
		ReadHeaderTimeout: time.Minute,
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		err := web.Serve(listener, server, &web.FlagConfig{WebConfigFile: &d.WebConfigFile}, d.Node.Logger)
		if !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve on %s: %w", d.WebAddress, err)
		}

		return nil
	})
	group.Go(func() error {
		defer server.Close()

		run := d.connectAndRun
		if len(d.Etcd.Endpoints) == 0 {
			run = d.embedAndRun
		}

		err := run(ctx, func(node *fleet.Node) { handler.Store(new(node.Handler())) })
		if errors.Is(err, context.Canceled) {
			return nil
		}

		return err
	})

	return group.Wait()
}

// url returns where a browser on this machine finds the node's pages.
func (d *Daemon) url(address *net.TCPAddr) string {
	pages := url.URL{Scheme: "http", Host: address.String(), Path: "/"}
	if address.IP.IsUnspecified() {
		pages.Host = fmt.Sprintf("localhost:%d", address.Port)
	}

	// Serve reports a file that is not valid.
	var config web.Config
	if text, err := os.ReadFile(d.WebConfigFile); err == nil && yaml.Unmarshal(text, &config) == nil && config.TLSConfig.IsEnabled() {
		pages.Scheme = "https"
	}

	return pages.String()
}

func (d *Daemon) newNode(client *clientv3.Client) (*fleet.Node, error) {
	stored, err := store.New(client, d.Etcd.Prefix)
	if err != nil {
		return nil, ConfigError{err}
	}

	node, err := fleet.NewNode(stored, d.Node)
	if err != nil {
		return nil, ConfigError{err}
	}

	return node, nil
}

func (d *Daemon) connectAndRun(ctx context.Context, connected func(*fleet.Node)) error {
	client, err := d.Etcd.Await(ctx, d.Node.Logger)
	if err != nil {
		return err
	}
	defer client.Close()

	d.Node.EtcdTLS = d.Etcd.Config().TLS

	node, err := d.newNode(client)
	if err != nil {
		return err
	}

	connected(node)

	return node.Run(ctx)
}

// embedAndRun starts an etcd, and points the node and the other commands at it.
func (d *Daemon) embedAndRun(ctx context.Context, connected func(*fleet.Node)) error {
	dir, err := datadir.Resolve(d.DataDir)
	if err != nil {
		return err
	}

	if other, running := datadir.Read(dir); running {
		return setting.Errorf("another node keeps its etcd in %s; join its fleet with {endpoints} %s, or choose another {data dir}",
			dir, other.Endpoint)
	}

	config := embedded.Config{Dir: dir, Address: d.EtcdAddress, Retention: d.Node.Compaction, QuotaBytes: d.EtcdQuota}

	server, err := embedded.Start(ctx, config)
	if errors.Is(err, embedded.ErrAddress) {
		return ConfigError{err}
	}

	if err != nil {
		return err
	}
	defer server.Close()

	d.Etcd.Endpoints, d.Node.Compaction = server.Endpoints(), 0

	withdraw, err := datadir.Announce(datadir.Notice{Endpoint: d.Etcd.Endpoints[0], Dir: dir})
	if err != nil {
		return err
	}
	defer withdraw()

	d.Node.Logger.Info("embedded etcd started", "endpoint", d.Etcd.Endpoints[0], "dir", dir)
	d.warnOfOtherUsers(dir)

	return server.Run(ctx, func(ctx context.Context) error {
		return d.connectAndRun(ctx, func(node *fleet.Node) {
			// Nothing can be handed over through an etcd that has failed.
			context.AfterFunc(ctx, func() {
				if server.Err() != nil {
					node.Abort()
				}
			})
			connected(node)
		})
	})
}

// warnOfOtherUsers logs the ways in which the user has opened the embedded etcd to others.
func (d *Daemon) warnOfOtherUsers(dir string) {
	if d.EtcdAddress != "" {
		d.Node.Logger.Warn("every user of this machine can read and change the embedded etcd; "+
			"without --etcd.listen-address, only this user can", "endpoint", d.Etcd.Endpoints[0])
	}

	const writableByOthers = 0o022

	if info, err := os.Stat(dir); err == nil && info.Mode()&writableByOthers != 0 {
		d.Node.Logger.Warn("other users can write to the data folder, and so replace what is in it; run chmod 700 on it", "dir", dir)
	}
}
