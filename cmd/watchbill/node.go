package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"time"

	"github.com/prometheus/exporter-toolkit/web"
	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/cmd/internal/daemon"
	"github.com/watchbill/watchbill/fleet"
)

const nodeGCPercent = 25

type nodeFlags struct {
	fleetFlags

	daemon    daemon.Daemon
	labels    labelsFlag
	logLevel  slog.Level
	logFormat string
}

func newNodeCommand() *cobra.Command {
	var flags nodeFlags

	cmd := &cobra.Command{
		Use:   "node",
		Short: "Run one member of a fleet",
		Long: `Run one member of a fleet until SIGTERM or Ctrl-C, on which it hands its pipelines over. After Ctrl-C
it exits within a second, and what it has not handed over moves when its lease runs out.
It shows the fleet in a browser at /, serves /metrics, /-/healthy and /-/ready, and waits, unready, for an etcd that it cannot reach.

With no --endpoints it embeds an etcd, kept in --data-dir, where the other commands find it. That etcd listens
on a Unix socket, which only the user who runs the node can reach. The log gives its address.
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

			flags.daemon.Etcd, flags.daemon.DataDir = &flags.etcd, flags.dataDir

			// Nearly all of a node's heap is its pipelines' state, which Go's default would let double between collections.
			// An embedded etcd makes far more garbage, and is better off with that default.
			if os.Getenv("GOGC") == "" && len(flags.etcd.Endpoints) > 0 {
				debug.SetGCPercent(nodeGCPercent)
			}

			err := flags.daemon.Run(cmd.Context())
			if _, ok := errors.AsType[daemon.ConfigError](err); ok {
				return badInput(err)
			}

			return err
		},
	}

	// The hand-over may take its time after SIGTERM. To stop in the middle is safe, as a crash is.
	interruption{patient: true, abandoned: flags.abandoned}.govern(cmd)
	flags.register(cmd)

	return cmd
}

func (f *nodeFlags) abandoned() error {
	logger := cmp.Or(f.daemon.Node.Logger, slog.Default())
	logger.Warn("interrupted before it had stopped cleanly; any pipelines that it still leads move when its lease runs out")

	return nil
}

func (f *nodeFlags) register(cmd *cobra.Command) {
	f.fleetFlags.register(cmd)

	flags := cmd.Flags()
	flags.StringVar(&f.daemon.Node.Name, "name", "",
		"the node's name, by which pipelines are placed (default: the host's name and the web port)")
	durationVar(flags, &f.daemon.Node.LeaseTTL, "lease-ttl", fleet.DefaultLeaseTTL, "how long the pipelines of a dead node wait for another")
	durationVar(flags, &f.daemon.Node.Compaction, "compaction", 0,
		"compact all of etcd, others' keys too, to this much history (default: never, but 1m if embedded)")
	f.labels.register(flags)
	flags.StringVar(&f.daemon.WebAddress, "web.listen-address", "127.0.0.1:9478", "the `address` of the pages, /metrics, /-/healthy and /-/ready")
	flags.StringVar(&f.daemon.WebConfigFile, "web.config.file", "",
		"TLS and basic authentication for that address, as a Prometheus web configuration `file`")
	flags.StringVar(&f.daemon.EtcdAddress, "etcd.listen-address", "",
		"open the embedded etcd to every user of the machine, on this loopback `address` (default: a private socket)")
	flags.Int64Var(&f.daemon.EtcdQuota, "etcd.quota-backend-bytes", 0,
		"the quota of the embedded etcd, or of one that does not tell its own, in `bytes` (default: 2 GiB)")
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
		f.daemon.Node.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
	case "json":
		f.daemon.Node.Logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	default:
		return fmt.Errorf("--log.format is %q; choose from logfmt, json", f.logFormat)
	}

	f.daemon.Node.Labels = f.labels.Selection

	if f.daemon.Node.LeaseTTL < time.Second {
		return errors.New("--lease-ttl must be 1s or more, as etcd counts leases in seconds")
	}

	if _, _, err := net.SplitHostPort(f.daemon.WebAddress); err != nil {
		return fmt.Errorf("--web.listen-address is %q; write host:port, or :port for every interface", f.daemon.WebAddress)
	}

	if err := web.Validate(f.daemon.WebConfigFile); err != nil {
		return fmt.Errorf("--web.config.file: %w", err)
	}

	if f.daemon.EtcdQuota < 0 {
		return errors.New("--etcd.quota-backend-bytes cannot be negative")
	}

	if f.daemon.EtcdAddress != "" && len(f.etcd.Endpoints) > 0 {
		return errors.New("--etcd.listen-address is for the embedded etcd, which --endpoints turns off; give only one of them")
	}

	f.daemon.Node.QuotaBytes = f.daemon.EtcdQuota
	if len(f.etcd.Endpoints) == 0 {
		f.daemon.Node.QuotaBytes = -1 // the embedded etcd keeps itself within its quota
	}

	return f.etcd.Resolve()
}
