package kube_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/watchbill/watchbill/fleet/kube"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/internal/kubetest"
	"github.com/watchbill/watchbill/internal/poll"
)

const namespace = "pipelines"

// A cluster is a real API server with the CRDs, beside a fleet's store. It has no nodes.
type cluster struct {
	*kubetest.Cluster

	fleet *store.Store
}

func startCluster(t testing.TB) *cluster {
	c := &cluster{Cluster: kubetest.Start(t, namespace)}
	c.Kubectl(t, "create", "-f", "../../deploy/helm/watchbill/files/crds")
	c.Kubectl(t, "wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")

	etcd, err := embedded.Start(t.Context(), embedded.Config{Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { must(t, etcd.Close()) })

	client, err := clientv3.New(clientv3.Config{Endpoints: etcd.Endpoints(), Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { client.Close() })

	c.fleet, err = store.New(client, store.DefaultPrefix)
	must(t, err)

	return c
}

// operator returns what runs an operator with the settings of watchbill-operator.
func (c *cluster) operator(t testing.TB) func(context.Context) error {
	log.SetLogger(logr.Discard())

	config, err := clientcmd.BuildConfigFromFlags("", c.Admin)
	must(t, err)

	config.QPS = -1
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	settings := kube.Config{Namespace: namespace, StatusInterval: 10 * time.Second, StatusRate: 10, Logger: logger}

	return func(ctx context.Context) error { return kube.Run(ctx, config, c.fleet, settings) }
}

// runOperator runs an operator until stop is called, or the test ends.
func (c *cluster) runOperator(t testing.TB) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	run, ended := c.operator(t), make(chan error)

	go func() { ended <- run(ctx) }()

	stop = sync.OnceFunc(func() {
		cancel()
		must(t, <-ended)
	})
	t.Cleanup(stop)

	return stop
}

// create makes objects without the extra read for each that kubectl apply makes.
func (c *cluster) create(t testing.TB, manifest string) { c.feed(t, manifest, "create") }

func (c *cluster) feed(t testing.TB, manifest string, args ...string) {
	command := c.Command(t, "kubectl", append(args, "-f", "-")...)
	command.Stdin = strings.NewReader(manifest)
	kubetest.Output(t, command)
}

// deletePipelines returns once no Pipeline is left. kubectl delete --all would make only five requests per second.
func (c *cluster) deletePipelines(t testing.TB, manifest string) {
	c.feed(t, manifest, "delete", "--wait=false")
	poll.Until(t, "the objects to go", func() bool { return c.Kubectl(t, "get", "pipelines", "-o=name") == "" })
}

// store applies documents as watchbill apply does.
func (c *cluster) store(t testing.TB, text string) {
	documents, err := spec.Parse("test", []byte(text))
	must(t, err)

	_, err = c.fleet.Apply(t.Context(), documents, store.Options{})
	must(t, err)
}

// awaitStored waits until the store's documents are the ones named: rulesets, sets and then pipelines.
func (c *cluster) awaitStored(t testing.TB, want ...string) {
	t.Helper()

	poll.UntilNil(t, "the store", func() error {
		catalog, err := c.fleet.Catalog(t.Context())
		must(t, err)

		var names []string

		for _, ruleset := range catalog.Rulesets() {
			if ruleset.Metadata.Generation > 0 {
				names = append(names, ruleset.Metadata.Name)
			}
		}

		for _, set := range catalog.Sets() {
			names = append(names, set.Metadata.Name)
		}

		for _, pipeline := range catalog.Pipelines() {
			names = append(names, pipeline.Metadata.Name)
		}

		if diff := cmp.Diff(want, names); diff != "" {
			return fmt.Errorf("-want +got:\n%s", diff)
		}

		return nil
	})
}

// pipelines returns a manifest of Pipelines, and their names in order.
func pipelines(prefix string, count int) (manifest string, names []string) {
	var text strings.Builder

	for i := range count {
		names = append(names, fmt.Sprintf("%s%04d", prefix, i))
		text.WriteString(document("Pipeline", names[i], "{ruleset: six}"))
	}

	return text.String(), names
}

func document(kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: watchbill.dev/v1, kind: %s, metadata: {name: %s}, spec: %s}\n", kind, name, spec)
}

func must(t testing.TB, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}
