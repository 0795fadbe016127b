// Watchbill-operator copies the Rulesets, Environments, Pipelines and PipelineSets
// of one Kubernetes namespace into a fleet's etcd, and their status back.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/watchbill/watchbill/cmd/internal/environment"
	"github.com/watchbill/watchbill/cmd/internal/etcdflags"
	"github.com/watchbill/watchbill/fleet/kube"
	"github.com/watchbill/watchbill/fleet/store"
)

const (
	exitFailure  = 1
	exitBadUsage = 2
)

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// The first signal asks for a clean stop, and a second one kills.
	context.AfterFunc(ctx, stop)

	var o operator

	err := o.command().ExecuteContext(ctx)

	switch {
	case err == nil, ctx.Err() != nil:
		return 0
	case o.cluster == nil:
		fmt.Fprintf(os.Stderr, "watchbill-operator: %v\nRun 'watchbill-operator --help' for usage.\n", err)

		return exitBadUsage
	default:
		fmt.Fprintf(os.Stderr, "watchbill-operator: %v\n", err)

		return exitFailure
	}
}

type operator struct {
	etcd           etcdflags.Flags
	config         kube.Config
	kubeconfig     string
	statusInterval model.Duration

	cluster *rest.Config // set once the flags have been found good
}

func (o *operator) command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watchbill-operator",
		Short: "Run a fleet's pipelines from Kubernetes objects",
		Long: `Copy the Rulesets, Environments, Pipelines and PipelineSets of one namespace
into a fleet's etcd, and their status back. The fleet's nodes run the pipelines.

Each flag can also be given as WATCHBILL_<FLAG>.`,
		Example:       "  watchbill-operator --namespace pipelines --endpoints 127.0.0.1:2379 --kubeconfig ~/.kube/config",
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		PreRunE:       func(cmd *cobra.Command, _ []string) error { return o.resolve(cmd) },
		RunE:          func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}

	o.statusInterval = model.Duration(10 * time.Second)

	flags := cmd.Flags()
	flags.StringVar(&o.config.Namespace, "namespace", "", "the one namespace to serve")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig `file`; left out, the pod's service account is used")
	flags.Var(&o.statusInterval, "status-interval", "time between refreshes of an object's status")
	flags.IntVar(&o.config.StatusRate, "status-rate", 10, "most status writes per second, over all objects")
	flags.StringVar(&o.config.HealthAddress, "web.listen-address", "127.0.0.1:9479", "`address` of /healthz and /readyz")
	o.etcd.Register(flags)

	return cmd
}

func (o *operator) resolve(cmd *cobra.Command) (err error) {
	if err := environment.Read(cmd.Flags()); err != nil {
		return err
	}

	if err := o.etcd.Resolve(); err != nil {
		return err
	}

	o.config.StatusInterval = time.Duration(o.statusInterval)

	switch {
	case o.config.Namespace == "":
		return errors.New("name the namespace to serve, with --namespace")
	case len(o.etcd.Endpoints) == 0:
		return errors.New("name the fleet's etcd, with --endpoints")
	case o.config.StatusInterval <= 0 || o.config.StatusRate <= 0:
		return errors.New("--status-interval and --status-rate must be above zero")
	}

	// There is no falling back on ~/.kube/config: it may point at a cluster that the user did not mean.
	if o.kubeconfig == "" {
		o.cluster, err = rest.InClusterConfig()
	} else {
		o.cluster, err = clientcmd.BuildConfigFromFlags("", o.kubeconfig)
	}

	if errors.Is(err, rest.ErrNotInCluster) {
		return errors.New("this is not a pod; give --kubeconfig")
	}

	return err
}

func (o *operator) run(ctx context.Context) error {
	o.config.Logger = slog.New(slog.NewTextHandler(os.Stderr, nil))
	log.SetLogger(logr.FromSlogHandler(o.config.Logger.Handler()))
	klog.SetSlogLogger(o.config.Logger)

	client, err := o.etcd.Await(ctx, o.config.Logger)
	if err != nil {
		return err
	}
	defer client.Close()

	fleet, err := store.New(client, o.etcd.Prefix)
	if err != nil {
		return err
	}

	// The operator limits its own writes. client-go's limit of 5 requests per second would undercut --status-rate, and slow the finalizers.
	o.cluster.QPS = -1

	return kube.Run(ctx, o.cluster, fleet, o.config)
}
