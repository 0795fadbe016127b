package main

import (
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/cmd/internal/etcdflags"
	"github.com/watchbill/watchbill/fleet/store"
)

type runFlags struct {
	study         studyFlags
	output        outputFlags
	etcd          etcdflags.Flags
	options       bench.RunOptions
	nodes, faults countFlag
	chaos         bool
	by            []string

	scratch scratchFolder
	// outsidePrefix is set while the run has keys in the user's own etcd.
	outsidePrefix atomic.Pointer[string]
}

func newRunCommand() *cobra.Command {
	f := runFlags{nodes: 3, faults: 2}

	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run a live, leader-elected fleet, and print what its reads cost",
		Long: `Run starts an etcd and some nodes on this machine, elects a leader for every pipeline,
and scrapes each node into a Prometheus TSDB after every round. The samples are
stamped with the pipelines' interval, so the run takes seconds and the bytes are
those of the real pace. Each ruleset gets a fleet of its own.`,
		Example: `  watchbill run
  watchbill run -f examples/reference.yaml --ruleset five,six
  watchbill run --pipelines 1000 --nodes 5 --tsdb-dir blocks
  watchbill run --ruleset five --chaos --seed 7`,
		Args:    cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}

	interruption{patient: true, abandoned: func() error { return f.abandoned(cmd) }}.govern(cmd)
	f.study.register(cmd)
	f.output.register(cmd)

	flags := cmd.Flags()
	f.etcd.Register(flags)
	flags.StringSliceVar(&f.by, "by", nil, byUsage)
	flags.Var(&f.nodes, "nodes", "number of nodes")
	flags.StringVar(&f.options.TSDBDir, "tsdb-dir", "", "keep the TSDB's blocks in this new or empty folder")
	durationVar(flags, &f.options.LeaseTTL, "lease-ttl", 0, "the nodes' lease (default 10s, or 3s with --chaos)")
	flags.BoolVar(&f.chaos, "chaos", false, "crash and pause nodes during the run")
	flags.Var(&f.faults, "faults", "number of faults that --chaos injects into each ruleset's run")
	flags.Int64Var(&f.options.Seed, "seed", 1, "decides when --chaos strikes, and which node")

	return cmd
}

// abandoned removes what an abandoned run cannot, and names what may be left.
func (f *runFlags) abandoned(cmd *cobra.Command) error {
	if prefix := f.outsidePrefix.Load(); prefix != nil {
		printWarnings(cmd, []string{"etcd has not confirmed that the run's keys are deleted; look for a folder run-* under " + *prefix})
	}

	return f.scratch.abandoned()
}

func (f *runFlags) run(cmd *cobra.Command) error {
	study, err := f.study.study(cmd)
	if err != nil {
		return err
	}

	if err := study.SetDetail(bench.Detail{Spread: true, Charts: f.output.report != "", By: f.by}); err != nil {
		return badInput(err)
	}

	if err := f.resolve(cmd, study); err != nil {
		return err
	}

	result, err := f.runFleet(cmd, study)
	if errors.Is(err, store.ErrRefused) {
		return badInput(err)
	}

	if err != nil {
		return err
	}

	return errors.Join(f.output.write(cmd, result, result.Page()), result.Err())
}

func (f *runFlags) runFleet(cmd *cobra.Command, study *bench.Study) (*bench.LiveRun, error) {
	// A reader that leaves, as head does, must not kill the process while it has folders and keys to remove.
	brokenPipe := make(chan os.Signal, 1)

	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	f.scratch.create()
	defer f.scratch.remove()

	if len(f.etcd.Endpoints) > 0 {
		f.outsidePrefix.Store(new(f.etcd.Prefix))
		defer f.outsidePrefix.Store(nil)
	}

	progress, finish := showProgress()
	defer finish()

	if progress == nil {
		progress = logProgress(cmd)
	}

	return bench.Run(cmd.Context(), study, f.options, progress)
}

// resolve completes the options, and checks them and any outside etcd.
func (f *runFlags) resolve(cmd *cobra.Command, study *bench.Study) error {
	if !f.chaos && (cmd.Flags().Changed("faults") || cmd.Flags().Changed("seed")) {
		return badInput(errors.New("--faults and --seed belong to --chaos; add it"))
	}

	f.options.Nodes = int(f.nodes)

	if f.chaos {
		f.options.Faults = int(f.faults)
	} else {
		f.options.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}

	if err := errors.Join(f.etcd.Resolve(), f.options.Check(study)); err != nil || len(f.etcd.Endpoints) == 0 {
		return badInput(err)
	}

	client, err := f.etcd.Connect(cmd.Context())
	if err != nil {
		return err
	}

	f.options.Etcd, f.options.Prefix = f.etcd.Config(), f.etcd.Prefix

	return client.Close()
}
