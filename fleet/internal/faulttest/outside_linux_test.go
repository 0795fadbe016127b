package faulttest

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
)

const password = "not-for-any-log"

// An identity is a certificate and its key, in memory and in files.
type identity struct {
	certificate       *x509.Certificate
	key               *ecdsa.PrivateKey
	certFile, keyFile string
}

// newIdentity makes an authority if it is given none.
func newIdentity(t testing.TB, name string, authority *identity) *identity {
	t.Helper()

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)

	dir := t.TempDir()
	id := &identity{key: key, certFile: filepath.Join(dir, "cert.pem"), keyFile: filepath.Join(dir, "key.pem"), certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: authority == nil, BasicConstraintsValid: true,
	}}

	if authority == nil {
		authority = id
	}

	certificate, err := x509.CreateCertificate(rand.Reader, id.certificate, authority.certificate, key.Public(), authority.key)
	must(t, err)
	private, err := x509.MarshalECPrivateKey(key)
	must(t, err)

	must(t, os.WriteFile(id.certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	must(t, os.WriteFile(id.keyFile, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private}), 0o600))

	return id
}

// startSecureCluster runs three members that want a client certificate and a user. The test is root by its
// certificate, and the user "fleet" has the role that docs/operating.md gives.
func startSecureCluster(t testing.TB, binary string, authority *identity) *cluster {
	t.Helper()

	server, root := newIdentity(t, "etcd", authority), newIdentity(t, "root", authority)

	own, err := transport.TLSInfo{TrustedCAFile: authority.certFile, CertFile: root.certFile, KeyFile: root.keyFile}.ClientConfig()
	must(t, err)

	c := startCluster(t, clusterConfig{size: 3, binary: binary, tls: own, flags: []string{
		"--cert-file", server.certFile, "--key-file", server.keyFile, "--trusted-ca-file", authority.certFile, "--client-cert-auth", "--bcrypt-cost", "4",
	}})

	c.retry("authentication is on", func(ctx context.Context) error {
		var errs []error

		step := func(_ any, err error) {
			if !errors.Is(err, rpctypes.ErrUserAlreadyExist) && !errors.Is(err, rpctypes.ErrRoleAlreadyExist) {
				errs = append(errs, err)
			}
		}

		for _, name := range []string{"root", "fleet"} {
			step(c.client.UserAdd(ctx, name, password))
			step(c.client.RoleAdd(ctx, name))
			step(c.client.UserGrantRole(ctx, name, name))
		}

		step(c.client.RoleGrantPermission(ctx, "fleet", store.DefaultPrefix, clientv3.GetPrefixRangeEnd(store.DefaultPrefix), clientv3.PermissionType(clientv3.PermReadWrite)))
		step(c.client.AuthEnable(ctx))

		return errors.Join(errs...)
	})

	return c
}

func TestAnOutsideEtcd(t *testing.T) {
	for version, binary := range map[string]string{"3.7": "", "3.4": os.Getenv("WATCHBILL_TEST_ETCD34")} {
		t.Run(version, func(t *testing.T) {
			if parallel(t); version == "3.4" && binary == "" {
				t.Skip("set WATCHBILL_TEST_ETCD34 to an etcd 3.4 binary")
			}

			authority := newIdentity(t, "authority", nil)
			client := newIdentity(t, "nobody", authority)

			f := startSecureCluster(t, binary, authority).newFleet(store.DefaultPrefix)
			f.flags = append(f.flags, "--cacert", authority.certFile, "--cert", client.certFile, "--key", client.keyFile, "--user", "fleet")
			f.environment = append(f.environment, "WATCHBILL_PASSWORD="+password, "WATCHBILL_LOG_LEVEL=debug")

			if status, err := f.etcd.client.Status(t.Context(), f.etcd.members[0].endpoint); err == nil && !strings.HasPrefix(status.Version, version) {
				t.Fatalf("the server is etcd %s", status.Version)
			}

			f.useSecureCluster()
			f.checkRefusals(authority)

			for _, n := range f.nodes {
				f.said.WriteString(n.log())
			}

			if strings.Contains(f.said.String(), password) {
				t.Error("the password is in a log or a message")
			}

			if strings.Contains(f.said.String(), store.ErrSpaceHidden.Error()) {
				t.Error("a user who has only the prefix cannot read etcd's size")
			}
		})
	}
}

func (f *fleet) useSecureCluster() {
	f.t.Helper()

	a, victim := f.start("a", usualLease), f.start("victim", shortLease)
	f.begin(smallWorkload(), a, victim)
	victim.crash()
	f.settle(a)

	// A restart voids every token. A node that starts meanwhile cannot even log in, and waits.
	for _, member := range f.etcd.members {
		member.kill()
	}

	late := f.launch("late", usualLease, "--dial-timeout=1s")
	late.awaitLog("waiting for etcd")
	late.awaitStatus("/-/ready", http.StatusServiceUnavailable)

	// The first endpoint stays down.
	f.etcd.start(f.etcd.members[1:]...)
	f.awaitProgress()
	f.verify(a, late)

	backup := f.run("", "backup", "-")
	f.run("", "status")
	f.run("", "describe", "pipeline", "load-0")
	f.run("", "delete", "pipelineset", "load")
	poll.UntilNil(f.t, "the state is swept", func() error { return expect(f.keysIn(stateFolder) == 0, "it is not") })
	f.run(backup, "restore", "-")
	f.awaitAll("is back", func(p *store.Pipeline) bool { return p.Status.Round == f.workload.rounds && p.Status.Leader != "" })

	a.stop()
	late.stop()
}

func (f *fleet) checkRefusals(authority *identity) {
	f.t.Helper()

	// A certificate's name is a user too.
	named := newIdentity(f.t, "fleet", authority)
	byCertificate := f.etcd.newFleet(store.DefaultPrefix)
	byCertificate.run("", "get", "pipelines", "--cacert", authority.certFile, "--cert", named.certFile, "--key", named.keyFile)

	f.awaitRefusal("denies this user the prefix /other/", "", "status", "--prefix", "/other")
	f.awaitRefusal("refused the name or password", "", "status", "--password", password+"-mistyped")
	f.awaitRefusal("refused the name or password", "", "node", "--password", password+"-mistyped", "--web.listen-address=127.0.0.1:0")

	one := []string{"--endpoints", f.etcd.members[1].endpoint, "--dial-timeout=1s"}
	f.awaitRefusal("check --cacert", "", "status", slices.Concat(one, []string{"--cacert", newIdentity(f.t, "stranger", nil).certFile})...)
	f.awaitRefusal("--cert", "", "status", slices.Concat(one, []string{"--cert=", "--key="})...)
}

func TestPrefixesAreIsolated(t *testing.T) {
	parallel(t)

	etcd, fleets := startCluster(t, clusterConfig{}), []*fleet{}

	// The fleets have the same names for their nodes and pipelines, but not the same rules or sizes.
	for i, prefix := range []string{"/team", "/team-b", "/team/b/"} {
		f := etcd.newFleet(prefix)
		f.begin(workload{count: 10 + i, interval: 100 * time.Millisecond, ruleset: []string{"five", "five-backoff", "five"}[i]}, f.start("node"))
		fleets = append(fleets, f)
	}

	outer := fleets[0]
	outer.verify(outer.nodes...)

	backup := outer.run("", "backup", "-")
	if states := strings.Count(backup, `"state":`); states != 10 {
		t.Errorf("the backup of %s has %d states, want 10", outer.prefix, states)
	}

	// A restore deletes by prefix.
	outer.run("", "delete", "pipelineset", "load")
	outer.run(backup, "restore", "-")

	for _, f := range fleets[1:] {
		f.verify(f.nodes...)
	}
}

func TestBackupUnderLoadAndRestoreIntoAnotherEtcd(t *testing.T) {
	f := newFleet(t)
	a, b := f.start("a"), f.start("b")
	before := f.begin(smallWorkload(), a, b)

	file := filepath.Join(t.TempDir(), "fleet.jsonl")
	f.run("", "backup", file)
	f.verify(a, b)

	// The other etcd has lower revisions than the terms in the backup.
	other := startCluster(t, clusterConfig{}).newFleet("/elsewhere/")
	other.workload = smallWorkload()
	other.run("", "restore", file)

	for _, p := range other.get() {
		if p.Status.Round < before[p.Metadata.Name].Round {
			t.Errorf("%s is restored at round %d, but had done %d", p.Metadata.Name, p.Status.Round, before[p.Metadata.Name].Round)
		}
	}

	successor := other.start("successor")
	other.awaitProgress()
	other.verify(successor)
}
