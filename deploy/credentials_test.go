package deploy_test

import (
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	core "k8s.io/api/core/v1"

	"github.com/watchbill/watchbill/internal/kubetest"
)

const etcdSecret = "demo-watchbill-etcd"

func TestChartTakesTheUsersSecret(t *testing.T) {
	r := render(t, "--set=node.replicas=1")
	if made := objectsOf[core.Secret](r, "Secret"); len(made) > 0 {
		t.Errorf("the chart still makes the Secret %s", made[0].Name)
	}

	certificate, key := kubetest.SelfSigned(t)
	r.secrets = map[string]map[string]string{"mine": {"ca.crt": certificate, "tls.crt": certificate, "tls.key": key}}

	s := r.sandbox()
	r.run(s, "etcd")
	r.run(s, "node")
}

// credentialsAreKept needs a release that is at its second revision.
func (c *cluster) credentialsAreKept(t *testing.T) {
	first := c.helm(t, "get", "manifest", "demo", "--revision=1")
	made := objectsOf[core.Secret](&release{t: t, manifest: first}, "Secret")[0].Data
	r := c.installed(t)

	if !maps.EqualFunc(made, r.secrets[etcdSecret], func(a []byte, b string) bool { return string(a) == b }) {
		t.Error("an upgrade changed the credentials")
	}

	// The sandbox has every host at 127.0.0.1, so no connection in it checks the names.
	pair, err := tls.X509KeyPair(made["tls.crt"], made["tls.key"])
	must(t, err)

	for _, p := range r.pods("etcd") {
		must(t, pair.Leaf.VerifyHostname(p.host))
	}
}

// etcdClient connects to a member as etcdctl would in its pod.
func (r *release) etcdClient(t *testing.T, s *sandbox, p pod) *clientv3.Client {
	c := r.container(p)
	config := clientv3.Config{Endpoints: []string{s.address(p.host, "2379")}, Logger: zap.NewNop()}

	if c.env["ETCDCTL_CERT"] != "" {
		file := func(name string) string { return s.localize(c, c.env["ETCDCTL_"+name]) }

		var err error
		config.TLS, err = transport.TLSInfo{TrustedCAFile: file("CACERT"), CertFile: file("CERT"), KeyFile: file("KEY")}.ClientConfig()
		must(t, err)
	}

	client, err := clientv3.New(config)
	must(t, err)

	return client
}

// answers lists the members' ports at which a visitor can read. Without an identity, the visitor uses no TLS.
func (r *release) answers(t *testing.T, s *sandbox, identity *tls.Config) (answers []string) {
	for _, p := range r.pods("etcd") {
		for _, port := range regexp.MustCompile(`0\.0\.0\.0:(\d+)`).FindAllStringSubmatch(strings.Join(p.Spec.Containers[0].Args, " "), -1) {
			if canRead(t, s.address(p.host, port[1]), identity) {
				answers = append(answers, p.Name+":"+port[1])
			}
		}
	}

	return answers
}

// canRead tries the clients' API, by gRPC and by JSON, and the peers' API.
func canRead(t *testing.T, address string, identity *tls.Config) bool {
	scheme, security := "http://", insecure.NewCredentials()
	if identity != nil {
		scheme, security = "https://", credentials.NewTLS(identity)
	}

	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(security))
	must(t, err)

	defer connection.Close()

	if _, err := etcdserverpb.NewKVClient(connection).Range(t.Context(), &etcdserverpb.RangeRequest{Key: []byte("/")}); err == nil {
		return true
	}

	client := http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: identity, DisableKeepAlives: true}}

	for path, method := range map[string]string{"/v3/kv/range": http.MethodPost, "/members": http.MethodGet} {
		request, err := http.NewRequestWithContext(t.Context(), method, scheme+address+path, strings.NewReader(`{"key": "Lw=="}`))
		must(t, err)

		if response, err := client.Do(request); err == nil {
			must(t, response.Body.Close())

			if response.StatusCode == http.StatusOK {
				return true
			}
		}
	}

	return false
}

// checkClosed checks that every member answers the holder of the release's Secret, as a client and as a peer, and nobody else.
func (r *release) checkClosed(t *testing.T, s *sandbox) {
	t.Helper()

	secret, roots := r.secrets[etcdSecret], x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(secret["ca.crt"]))

	holding := func(certificate, key string) *tls.Config {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		must(t, err)

		// Given as Certificates, one that the server's CA did not sign would not be sent.
		present := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }

		return &tls.Config{RootCAs: roots, GetClientCertificate: present}
	}

	if answers := r.answers(t, s, holding(secret["tls.crt"], secret["tls.key"])); len(answers) != 6 {
		t.Errorf("the holder of the Secret is answered at %v, want two ports of each member", answers)
	}

	for visitor, answers := range map[string][]string{
		"no TLS":              r.answers(t, s, nil),
		"no certificate":      r.answers(t, s, &tls.Config{RootCAs: roots}),
		"another certificate": r.answers(t, s, holding(kubetest.SelfSigned(t))),
	} {
		if len(answers) > 0 {
			t.Errorf("a visitor with %s is answered at %v", visitor, answers)
		}
	}
}
