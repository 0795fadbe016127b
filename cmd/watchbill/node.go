package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/prometheus/exporter-toolkit/web"
	"github.com/spf13/cobra"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/watchbill/watchbill/cmd/internal/datadir"
	"github.com/watchbill/watchbill/fleet"
	"github.com/watchbill/watchbill/fleet/embedded"
	"github.com/watchbill/watchbill/fleet/store"
)

type nodeFlags struct {
	fleetFlags

	config                fleet.Config
	labels                labelsFlag
	webAddress, webConfig string
	etcdAddress           string
	logLevel              slog.Level
	logFormat             string
}

func newNodeCommand() *cobra.Command {
	var flags nodeFlags

	cmd := &cobra.Command{
		Use:   "node",
		Short: "Run one member of a fleet",
		Long: `Run one member of a fleet until SIGTERM or SIGINT, on which it hands its pipelines over.
It serves /metrics, /-/healthy and /-/ready, and waits, unready, for an etcd that it cannot reach.

With no --endpoints it embeds an etcd on loopback, kept in --data-dir, where the other commands find it.
Each flag is also an environment variable, such as WATCHBILL_WEB_LISTEN_ADDRESS.`,
		Example: `  watchbill node
  watchbill node --name node-1 --web.listen-address :9478 \
    --endpoints https://etcd-1:2379,https://etcd-2:2379,https://etcd-3:2379 \
    --cacert ca.pem --cert node.pem --key node-key.pem`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flags.resolve(cmd); err != nil {
				return badInput(err)
			}

			return flags.serve(cmd.Context())
		},
	}

	flags.register(cmd)

	return cmd
}

func (f *nodeFlags) register(cmd *cobra.Command) {
	f.fleetFlags.register(cmd)

	flags := cmd.Flags()
	flags.StringVar(&f.config.Name, "name", "", "the node's name, by which pipelines are placed (default: the host's name and the web port)")
	durationVar(flags, &f.config.LeaseTTL, "lease-ttl", fleet.DefaultLeaseTTL, "how long the pipelines of a dead node wait for another")
	durationVar(flags, &f.config.Compaction, "compaction", 0, "compact all of etcd, others' keys too, to this much history (default: never, but 1m if embedded)")
	f.labels.register(flags)
	flags.StringVar(&f.webAddress, "web.listen-address", "127.0.0.1:9478", "the `address` of /metrics, /-/healthy and /-/ready")
	flags.StringVar(&f.webConfig, "web.config.file", "", "TLS and basic authentication for that address, as a Prometheus web configuration `file`")
	flags.StringVar(&f.etcdAddress, "etcd.listen-address", "", "the embedded etcd's loopback `address` (default: a free port)")
	flags.TextVar(&f.logLevel, "log.level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log.format", "logfmt", "the log's `format`: logfmt or json")
}

func (f *nodeFlags) resolve(cmd *cobra.Command) error {
	if err := readEnvironment(cmd.Flags()); err != nil {
		return err
	}

	options := &slog.HandlerOptions{Level: f.logLevel}

	switch f.logFormat {
	case "logfmt":
		f.config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
	case "json":
		f.config.Logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	default:
		return fmt.Errorf("--log.format is %q; choose from logfmt, json", f.logFormat)
	}

	f.config.Labels = f.labels.Selection

	if f.config.LeaseTTL < time.Second {
		return errors.New("--lease-ttl must be 1s or more, as etcd counts leases in seconds")
	}

	if _, _, err := net.SplitHostPort(f.webAddress); err != nil {
		return fmt.Errorf("--web.listen-address is %q; write host:port, or :port for every interface", f.webAddress)
	}

	if err := web.Validate(f.webConfig); err != nil {
		return fmt.Errorf("--web.config.file: %w", err)
	}

	if f.etcdAddress != "" && len(f.etcd.Endpoints) > 0 {
		return errors.New("--etcd.listen-address is for the embedded etcd, which --endpoints turns off; give only one of them")
	}

	return f.etcd.Resolve()
}

// serve answers HTTP from before etcd is reached until the pipelines are handed over.
func (f *nodeFlags) serve(ctx context.Context) error {
	listener, err := net.Listen("tcp", f.webAddress)
	if err != nil {
		return fmt.Errorf("%w; choose another --web.listen-address", err)
	}
	defer listener.Close()

	if f.config.Name == "" {
		host, _ := os.Hostname() // the port alone is still a name
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		f.config.Name = host + ":" + port
	}

	// A client with a password exists only once etcd has answered. Until then a node that never runs stands in.
	standIn, err := f.newNode(nil)
	if err != nil {
		return err
	}

	var handler atomic.Pointer[http.Handler]

	handler.Store(new(standIn.Handler()))

	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*handler.Load()).ServeHTTP(w, r) }),
		ReadHeaderTimeout: time.Minute,
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := web.Serve(listener, server, &web.FlagConfig{WebConfigFile: &f.webConfig}, f.config.Logger); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve on %s: %w", f.webAddress, err)
		}

		return nil
	})
	group.Go(func() error {
		defer server.Close()

		err := f.run(ctx, func(node *fleet.Node) { handler.Store(new(node.Handler())) })
		if errors.Is(err, context.Canceled) {
			return nil
		}

		return err
	})

	return group.Wait()
}

func (f *nodeFlags) newNode(client *clientv3.Client) (*fleet.Node, error) {
	stored, err := store.New(client, f.etcd.Prefix)
	if err != nil {
		return nil, badInput(err)
	}

	node, err := fleet.NewNode(stored, f.config)

	return node, badInput(err)
}

func (f *nodeFlags) run(ctx context.Context, connected func(*fleet.Node)) error {
	if len(f.etcd.Endpoints) == 0 {
		stop, err := f.embed(ctx)
		if err != nil {
			return err
		}
		defer stop()
	}

	client, err := f.etcd.Await(ctx, f.config.Logger)
	if err != nil {
		return err
	}
	defer client.Close()

	node, err := f.newNode(client)
	if err != nil {
		return err
	}

	connected(node)

	return node.Run(ctx)
}

// embed starts an etcd, and points the node and the other commands at it.
func (f *nodeFlags) embed(ctx context.Context) (stop func(), err error) {
	dir, err := datadir.Resolve(f.dataDir)
	if err != nil {
		return nil, err
	}

	if other, running := datadir.Read(dir); running {
		return nil, fmt.Errorf("another node keeps its etcd in %s; join its fleet with --endpoints %s, or choose another --data-dir", dir, other.Endpoint)
	}

	server, err := embedded.Start(ctx, embedded.Config{Dir: dir, Address: f.etcdAddress, Retention: f.config.Compaction})
	if errors.Is(err, embedded.ErrAddress) {
		return nil, badInput(err)
	}

	if err != nil {
		return nil, err
	}

	f.etcd.Endpoints, f.config.Compaction = server.Endpoints(), 0

	withdraw, err := datadir.Announce(datadir.Notice{Endpoint: f.etcd.Endpoints[0], Dir: dir})
	if err != nil {
		return nil, errors.Join(err, server.Close())
	}

	f.config.Logger.Info("embedded etcd started", "endpoint", f.etcd.Endpoints[0], "dir", dir)

	return func() {
		withdraw()
		server.Close()
	}, nil
}
