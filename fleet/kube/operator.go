// Package kube makes Kubernetes a front door to a fleet: it copies one
// namespace's Rulesets, Environments, Pipelines and PipelineSets into the fleet's
// store, and their status back.
//
// The store stays the fleet's only truth, so pipelines run on while the operator
// or the API server is down. An object is checked by the same code as a file, and
// a fault in it becomes a condition and changes nothing that runs. The operator
// deletes every document that it wrote and no object wants, and no other.
//
// One loop, the syncer, writes the store. It publishes an outcome for each object,
// from which a controller per kind keeps the finalizers and another the status. So
// storing never waits for a write to the API server.
package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/watchbill/watchbill/fleet/store"
)

// leaseName is the Lease that lets one operator act in a namespace.
const leaseName = "watchbill-operator"

// Config describes an operator. Only HealthAddress may be left out.
type Config struct {
	Namespace string
	// StatusInterval is the time between looks at an object that has not changed.
	StatusInterval time.Duration
	// StatusRate is the most status writes per second, over all objects.
	StatusRate int
	// HealthAddress is where /healthz and /readyz are served. Left empty, they are not.
	HealthAddress string
	Logger        *slog.Logger
}

// Run serves a namespace until the context ends, or it loses the namespace's lease.
func Run(ctx context.Context, cluster *rest.Config, fleet *store.Store, config Config) error {
	runner, err := newManager(cluster, config)
	if err != nil {
		return fmt.Errorf("set up the operator: %w", err)
	}

	if err := register(runner, fleet, config); err != nil {
		return fmt.Errorf("set up the operator: %w", err)
	}

	return runner.Start(ctx)
}

func newManager(cluster *rest.Config, config Config) (manager.Manager, error) {
	lock, err := newLock(cluster, config.Namespace)
	if err != nil {
		return nil, err
	}

	runner, err := manager.New(cluster, manager.Options{
		Logger:                              logr.FromSlogHandler(config.Logger.Handler()),
		Cache:                               cache.Options{DefaultNamespaces: map[string]cache.Config{config.Namespace: {}}},
		Client:                              client.Options{Cache: &client.CacheOptions{Unstructured: true}},
		Controller:                          ctrlconfig.Controller{SkipNameValidation: new(true)}, // names matter to metrics, and there are none
		Metrics:                             metricsserver.Options{BindAddress: "0"},
		HealthProbeBindAddress:              config.HealthAddress,
		LeaderElection:                      true,
		LeaderElectionID:                    leaseName,
		LeaderElectionResourceLockInterface: lock,
		LeaderElectionReleaseOnCancel:       true,
	})
	if err != nil {
		return nil, err
	}

	return runner, errors.Join(runner.AddHealthzCheck("ping", healthz.Ping), runner.AddReadyzCheck("ping", healthz.Ping))
}

// newLock returns a lock that, unlike the manager's own, records no Events and so needs no right to.
func newLock(cluster *rest.Config, namespace string) (resourcelock.Interface, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}

	// One request that hangs must not use up the 10 seconds in which to renew.
	impatient := rest.CopyConfig(cluster)
	impatient.Timeout = 5 * time.Second

	leases, err := coordination.NewForConfig(impatient)
	if err != nil {
		return nil, err
	}

	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: leaseName},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}, nil
}
