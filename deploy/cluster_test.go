package deploy_test

import (
	"testing"

	"github.com/watchbill/watchbill/internal/kubetest"
)

// namespace enforces Pod Security's "restricted" level.
const namespace = "pipelines"

type cluster struct{ *kubetest.Cluster }

func startCluster(t *testing.T) *cluster {
	c := &cluster{kubetest.Start(t, namespace)}
	c.Kubectl(t, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	c.Kubectl(t, "create", "serviceaccount", "default")

	return c
}

// helm returns the output of a helm command that must succeed.
func (c *cluster) helm(t *testing.T, args ...string) string {
	t.Helper()

	return kubetest.Output(t, c.Command(t, "helm", args...))
}

// awaitGet waits until what kubectl get prints matches the pattern.
func (c *cluster) awaitGet(t *testing.T, pattern string, args ...string) {
	t.Helper()
	await(t, pattern, func() string { return c.Kubectl(t, append([]string{"get"}, args...)...) })
}
