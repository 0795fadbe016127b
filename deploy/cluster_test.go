package deploy_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/fleet/embedded"
)

// namespace enforces Pod Security's "restricted" level.
const namespace = "pipelines"

// kubeTool returns a command that sees no cluster but the one that a --kubeconfig names.
func kubeTool(t *testing.T, home, name string, args ...string) *exec.Cmd {
	t.Helper()

	dir := os.Getenv("WATCHBILL_TEST_KUBE_BIN")
	if dir == "" || testing.Short() {
		t.Skip("needs WATCHBILL_TEST_KUBE_BIN, a folder with kube-apiserver, kubectl and helm")
	}

	command := exec.Command(filepath.Join(dir, name), args...)
	command.Env = []string{"HOME=" + home}

	return command
}

// A cluster is a real API server on loopback, with RBAC and admission but no
// controllers and no kubelet.
type cluster struct {
	dir, address, admin string
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{dir: t.TempDir(), address: reserveAddress(t)}
	server := kubeTool(t, c.dir, "kube-apiserver")

	etcd, err := embedded.Start(t.Context(), embedded.Config{NoFsync: true, Retention: -1})
	must(t, err)
	t.Cleanup(func() { must(t, etcd.Close()) })

	token := rand.Text()
	_, port, _ := strings.Cut(c.address, ":")
	certificate, key := selfSigned(t)
	certificateFile, keyFile := writeFile(t, c.dir, "tls.crt", certificate), writeFile(t, c.dir, "tls.key", key)

	server.Args = append(server.Args,
		"--etcd-servers="+etcd.Endpoints()[0],
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--secure-port="+port,
		"--tls-cert-file="+certificateFile,
		"--tls-private-key-file="+keyFile,
		"--token-auth-file="+writeFile(t, c.dir, "tokens.csv", token+",admin,admin,system:masters\n"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://"+c.address,
		"--service-account-key-file="+keyFile,
		"--service-account-signing-key-file="+keyFile,
		"--service-cluster-ip-range=10.0.0.0/24",
	)
	start(t, server)

	c.admin = c.kubeconfig(t, "admin", token)

	await(t, "^ok", func() string {
		text, _ := c.command(t, "kubectl", "get", "--raw=/readyz").CombinedOutput() // a failure shows in the text

		return string(text)
	})

	c.kubectl(t, "create", "namespace", namespace)
	c.kubectl(t, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	c.kubectl(t, "create", "serviceaccount", "default")

	return c
}

func (c *cluster) kubeconfig(t *testing.T, user, token string) string {
	return writeFile(t, c.dir, user+".kubeconfig", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: tls.crt}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
`, c.address, token, namespace))
}

// command runs kubectl or helm as the cluster's administrator.
func (c *cluster) command(t *testing.T, tool string, args ...string) *exec.Cmd {
	return kubeTool(t, c.dir, tool, append([]string{"--kubeconfig=" + c.admin}, args...)...)
}

func (c *cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()

	return output(t, c.command(t, "kubectl", args...))
}

func (c *cluster) applying(t *testing.T, manifest string, flags ...string) *exec.Cmd {
	command := c.command(t, "kubectl", append([]string{"apply", "-f", "-"}, flags...)...)
	command.Stdin = strings.NewReader(manifest)

	return command
}

func (c *cluster) apply(t *testing.T, manifest string, flags ...string) {
	t.Helper()
	output(t, c.applying(t, manifest, flags...))
}

// awaitGet waits until what kubectl get prints matches the pattern.
func (c *cluster) awaitGet(t *testing.T, pattern string, args ...string) {
	t.Helper()
	await(t, pattern, func() string { return c.kubectl(t, append([]string{"get"}, args...)...) })
}

// selfSigned returns a certificate for 127.0.0.1 that is its own authority, and serves a client too.
func selfSigned(t *testing.T) (certificate, key string) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)

	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"test"}},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(time.Hour),
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
	}

	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(t, err)

	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)}))
}
