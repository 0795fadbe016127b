package deploy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/watchbill/watchbill/internal/kubetest"
	"github.com/watchbill/watchbill/internal/poll"
)

// The charts that were released, as helm package made them.
const (
	firstChart     = "testdata/watchbill-0.1.0.tgz"
	plaintextChart = "testdata/watchbill-0.2.0.tgz" // the last whose etcd has no TLS
)

func TestUpgradeFromTheFirstChart(t *testing.T) {
	c := startCluster(t)
	c.RunControllers(t, "statefulset")

	kubelet := newKubelet(t, c)

	c.helm(t, "install", "demo", firstChart)
	c.Apply(t, document("Pipeline", "old", "{ruleset: six}"))
	kubelet.runUntilReady(t, 6)

	canary := document("PipelineSet", "new", "{count: 1, canary: {ruleset: six, percent: 5}, template: {spec: {ruleset: five}}}")
	refused(t, c.Applying(t, canary), `unknown field "spec.canary"`)

	t.Run("a hook would add the CRD that the cluster lacks", func(t *testing.T) {
		rendered := c.helm(t, "upgrade", "demo", chart, "--reuse-values", migrate, "--dry-run=server")
		if strings.Count(rendered, "kind: CustomResourceDefinition") != 1 || !strings.Contains(rendered, "name: environments.watchbill.dev") {
			t.Errorf("the upgrade is:\n%s", rendered)
		}
	})

	t.Run("the documented command updates the CRDs", func(t *testing.T) {
		crds := kubetest.Output(t, kubetest.Tool(t, "helm", "template", chart, "--show-only", "templates/crds.yaml"))
		c.Apply(t, crds, "--server-side", "--force-conflicts")
		poll.UntilNil(t, "the new schema", func() error { return c.Applying(t, canary).Run() })
	})

	t.Run("pods are replaced one at a time, and 30 seconds apart", func(t *testing.T) {
		c.helm(t, "upgrade", "demo", chart, "--reuse-values", migrate, "--set=image.tag=next", "--set=etcd.image=etcd:next")
		kubelet.runUntilReady(t, 12)

		for component, starts := range kubelet.starts {
			if len(starts) != 6 {
				t.Fatalf("%d %s pods were started, want 3 and their 3 successors", len(starts), component)
			}

			for i := 4; i < 6; i++ {
				if gap := starts[i].Sub(starts[i-1]); gap < 30*kubeletSecond {
					t.Errorf("a second %s pod was replaced %.0f s after another", component, float64(gap)/float64(kubeletSecond))
				}
			}
		}
	})

	t.Run("no release changes CRDs that are newer than its chart", func(t *testing.T) {
		newer := strings.Replace(readFile(t, chart+"/files/crds/pipelines.yaml"), "name: Leader", "name: Newer", 1)
		c.Apply(t, newer)

		for _, command := range []string{"install second " + chart, "upgrade second " + chart, "rollback second 1", "uninstall second", "rollback demo 1"} {
			c.helm(t, strings.Fields(command)...)
			c.awaitGet(t, "NEWER.*\nold ", "pipelines")
		}
	})
}

// kubeletSecond is how long a second of a probe's settings lasts in the test.
const kubeletSecond = 30 * time.Millisecond

// A kubelet stands in for the real one, with containers that pass every probe from their start.
// It marks each pod ready as early as its readiness probe allows.
type kubelet struct {
	pods    typed.PodInterface
	started map[types.UID]time.Time
	starts  map[string][]time.Time // by component
}

func newKubelet(t *testing.T, c *cluster) *kubelet {
	return &kubelet{pods: c.podClient(t), started: map[types.UID]time.Time{}, starts: map[string][]time.Time{}}
}

func (c *cluster) podClient(t *testing.T) typed.PodInterface {
	config, err := clientcmd.BuildConfigFromFlags("", c.Admin)
	must(t, err)

	config.QPS = -1

	client, err := typed.NewForConfig(config)
	must(t, err)

	return client.Pods(namespace)
}

// runUntilReady returns once so many pods have been started in all, and the six that remain are ready.
func (k *kubelet) runUntilReady(t *testing.T, started int) {
	poll.UntilNil(t, "the pods", func() error {
		list, err := k.pods.List(t.Context(), metav1.ListOptions{})
		must(t, err)

		ready := 0

		for _, p := range list.Items {
			if p.Status.Phase == core.PodRunning {
				ready++
			} else {
				k.tend(t, &p)
			}
		}

		if len(k.started) < started || ready != 6 {
			return fmt.Errorf("%d were started, and %d are ready", len(k.started), ready)
		}

		return nil
	})
}

func (k *kubelet) tend(t *testing.T, p *core.Pod) {
	if _, ok := k.started[p.UID]; !ok {
		component := p.Labels["app.kubernetes.io/component"]
		k.started[p.UID], k.starts[component] = time.Now(), append(k.starts[component], time.Now())
	}

	probe := p.Spec.Containers[0].ReadinessProbe
	if time.Since(k.started[p.UID]) < time.Duration(probe.InitialDelaySeconds+(probe.SuccessThreshold-1)*probe.PeriodSeconds)*kubeletSecond {
		return
	}

	markReady(t, k.pods, p)
}

// markReady makes a pod look ready for an hour. So minReadySeconds holds nothing back, on any version of Kubernetes.
func markReady(t *testing.T, pods typed.PodInterface, p *core.Pod) {
	p.Status.Phase = core.PodRunning
	p.Status.Conditions = []core.PodCondition{{Type: core.PodReady, Status: core.ConditionTrue, LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour))}}

	if _, err := pods.UpdateStatus(t.Context(), p, metav1.UpdateOptions{}); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		must(t, err)
	}
}
