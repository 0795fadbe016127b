// Package kubetest runs Kubernetes's own programs on loopback, for tests. They
// are taken from the folder that WATCHBILL_TEST_KUBE_BIN names. Without it, and
// under -short, a test that needs one is skipped.
package kubetest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/internal/poll"
)

// Tool returns a command that sees no cluster but the one that a --kubeconfig names.
func Tool(t testing.TB, name string, args ...string) *exec.Cmd {
	t.Helper()

	dir := os.Getenv("WATCHBILL_TEST_KUBE_BIN")
	if dir == "" || testing.Short() {
		t.Skip("needs WATCHBILL_TEST_KUBE_BIN, a folder with kube-apiserver, kube-controller-manager, kubectl and helm")
	}

	command := exec.Command(filepath.Join(dir, name), args...)
	command.Env = []string{"HOME=" + t.TempDir()}

	return command
}

// A Cluster is a real API server, with RBAC and admission but no kubelet, and no controllers unless asked.
type Cluster struct {
	// Admin is the path of the administrator's kubeconfig.
	Admin string

	dir, address, namespace string
}

// Start returns a cluster that is ready and has the namespace, which its
// kubeconfigs select. The flags go to the API server. It stops when the test ends.
func Start(t testing.TB, namespace string, flags ...string) *Cluster {
	t.Helper()

	server := Tool(t, "kube-apiserver", flags...)
	c := &Cluster{dir: t.TempDir(), address: ReserveAddress(t), namespace: namespace}

	etcd, err := embedded.Start(t.Context(), embedded.Config{NoFsync: true, Retention: -1})
	must(t, err)
	t.Cleanup(func() { must(t, etcd.Close()) })

	token := rand.Text()
	_, port, _ := strings.Cut(c.address, ":")
	certificate, key := SelfSigned(t)
	certificateFile, keyFile := c.write(t, "tls.crt", certificate), c.write(t, "tls.key", key)

	server.Args = append(server.Args,
		"--etcd-servers="+etcd.Endpoints()[0],
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--secure-port="+port,
		"--tls-cert-file="+certificateFile,
		"--tls-private-key-file="+keyFile,
		"--token-auth-file="+c.write(t, "tokens.csv", token+",admin,admin,system:masters\n"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://"+c.address,
		"--service-account-key-file="+keyFile,
		"--service-account-signing-key-file="+keyFile,
		"--service-cluster-ip-range=10.0.0.0/24",
	)
	Run(t, server)

	c.Admin = c.Kubeconfig(t, "admin", token)

	poll.UntilNil(t, "the API server", func() error {
		// Connecting first is far cheaper than starting kubectl.
		connection, err := net.Dial("tcp", c.address)
		if err != nil {
			return err
		}

		return errors.Join(connection.Close(), c.Command(t, "kubectl", "get", "--raw=/readyz").Run())
	})

	c.Kubectl(t, "create", "namespace", namespace)

	return c
}

// RunControllers runs the named controllers of kube-controller-manager until the test ends.
func (c *Cluster) RunControllers(t testing.TB, names ...string) {
	Run(t, Tool(t, "kube-controller-manager",
		"--kubeconfig="+c.Admin, "--controllers="+strings.Join(names, ","), "--leader-elect=false", "--secure-port=0"))
}

func (c *Cluster) write(t testing.TB, name, text string) string {
	path := filepath.Join(c.dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))

	return path
}

// Kubeconfig returns the path of a new kubeconfig for the user with this token.
func (c *Cluster) Kubeconfig(t testing.TB, user, token string) string {
	return c.write(t, user+".kubeconfig", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: tls.crt}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
`, c.address, token, c.namespace))
}

// Command returns kubectl or helm, to be run as the cluster's administrator.
func (c *Cluster) Command(t testing.TB, tool string, args ...string) *exec.Cmd {
	command := Tool(t, tool, append([]string{"--kubeconfig=" + c.Admin}, args...)...)
	command.Env = []string{"HOME=" + c.dir} // for the cache of discovery

	return command
}

// Kubectl returns the output of a kubectl command that must succeed.
func (c *Cluster) Kubectl(t testing.TB, args ...string) string {
	t.Helper()

	return Output(t, c.Command(t, "kubectl", args...))
}

// Applying returns the command that applies the manifest.
func (c *Cluster) Applying(t testing.TB, manifest string, flags ...string) *exec.Cmd {
	command := c.Command(t, "kubectl", append([]string{"apply", "-f", "-"}, flags...)...)
	command.Stdin = strings.NewReader(manifest)

	return command
}

// Apply applies a manifest that the server must accept, and returns kubectl's output.
func (c *Cluster) Apply(t testing.TB, manifest string, flags ...string) string {
	t.Helper()

	return Output(t, c.Applying(t, manifest, flags...))
}

// SelfSigned returns a certificate for 127.0.0.1 that is its own authority, and serves a client too.
func SelfSigned(t testing.TB) (certificate, key string) {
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
