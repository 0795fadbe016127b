package deploy_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/kubetest"
)

const (
	everything = "--values=testdata/everything.yaml"
	external   = "--values=testdata/external.yaml"
	migrate    = "--set=etcd.migrateToTLS=true"
	migrated   = "--set=etcd.migrateToTLS=false"
)

func TestChartOnAnAPIServer(t *testing.T) {
	c := startCluster(t)
	c.Apply(t, readFile(t, "testdata/monitoring-crds.yaml"))
	c.helm(t, "lint", "--strict", chart, everything)

	c.helm(t, "install", "demo", chart)

	// The hook for documents is a Job, which would never end without a kubelet.
	c.helm(t, "upgrade", "demo", chart, "--no-hooks", everything)

	t.Run("objects and pods are admitted", func(t *testing.T) {
		for _, values := range []string{everything, external} {
			r := render(t, values, migrate)
			c.Apply(t, r.manifest, "--dry-run=server", "--validate=strict")

			var pods []byte

			for _, p := range r.pods("") {
				text, err := json.Marshal(p.Pod)
				must(t, err)

				pods = append(pods, text...)
			}

			c.Apply(t, string(pods), "--dry-run=server")

			lax := strings.Replace(string(pods), `"allowPrivilegeEscalation":false`, `"allowPrivilegeEscalation":true`, 1)
			refused(t, c.Applying(t, lax, "--dry-run=server"), "violates PodSecurity")
		}
	})

	t.Run("the longest release name fits", func(t *testing.T) {
		c.Apply(t, c.helm(t, "template", strings.Repeat("a", 53), chart, everything, migrate, "--dry-run=server"), "--dry-run=server")
	})

	t.Run("the credentials are kept, and name every member", c.credentialsAreKept)
	t.Run("the CRDs change no example", c.examplesKeepTheirMeaning)

	t.Run("the CRDs refuse what types and ranges rule out", func(t *testing.T) {
		reference := readFile(t, "../examples/reference.yaml")

		for _, slip := range [][3]string{
			{"workers: 4", "wrokers: 4", `unknown field "spec.wrokers"`},
			{"workers: 4", "workers: -1", "greater than or equal to 0"},
			{"ruleset: five", "", "spec.ruleset: Required value"},
			{"maintenance:", "incidents: [{kind: flood, at: 1}]\n    maintenance:", `Unsupported value: "flood"`},
		} {
			refused(t, c.Applying(t, strings.Replace(reference, slip[0], slip[1], 1), "--dry-run=server"), slip[2])
		}

		refused(t, c.Applying(t, document("Environment", "db", "{capacity: 0}"), "--dry-run=server"), "greater than or equal to 1")
	})

	t.Run("operator", func(t *testing.T) { testOperator(t, c) })
}

// Neither kubectl's reading of YAML nor the CRDs' defaults may make a document differ from its file.
func (c *cluster) examplesKeepTheirMeaning(t *testing.T) {
	var files, admitted []string

	must(t, filepath.WalkDir("../examples", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".yaml" && strings.Contains(readFile(t, path), "apiVersion: "+spec.APIVersion) {
			files = append(files, readFile(t, path))
		}

		return err
	}))

	var list struct {
		Items []struct {
			spec.Header

			Spec json.RawMessage `json:"spec"`
		}
	}

	manifest := strings.Join(files, "---\n")
	must(t, json.Unmarshal([]byte(kubetest.Output(t, c.Applying(t, manifest, "--dry-run=server", "-o=json"))), &list))

	for _, object := range list.Items {
		object.Metadata.Annotations, object.Metadata.Generation = nil, 0 // the server's own

		text, err := json.Marshal(object)
		must(t, err)

		admitted = append(admitted, string(text))
	}

	specs := func(text string) string {
		documents, err := spec.Parse("examples", []byte(text))
		must(t, err)

		// kubectl writes 2.0 as 2. That changes nothing if the param still compiles to a double.
		for i := range documents.Rulesets {
			compiled, err := documents.Rulesets[i].Compile()
			must(t, err)

			documents.Rulesets[i].Spec.Params = compiled.Params()
		}

		encoded, err := json.MarshalIndent(documents, "", " ")
		must(t, err)

		return string(encoded)
	}

	if diff := cmp.Diff(specs(manifest), specs(strings.Join(admitted, "\n"))); diff != "" {
		t.Errorf("the API server changed a document:\n%s", diff)
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	for value, why := range map[string]string{
		"node.replica=5":             "replica",
		"node.replicas=0":            "/node/replicas",
		"node.leaseTTL=10":           "/node/leaseTTL",
		"node.labels={round}":        "/node/labels/0",
		"documents.x.kind=Pipeline":  "apiVersion",
		"externalEtcd.caSecret=mine": "no endpoints",
		"etcd.tlsSecret=":            "each render would give etcd new credentials",
	} {
		refused(t, kubetest.Tool(t, "helm", "template", "demo", chart, "--set=etcd.tlsSecret=mine", "--set", value), why)
	}
}

func TestChartShipsWhatTheCommandWrites(t *testing.T) {
	r, dir := render(t, everything), t.TempDir()
	kubetest.Output(t, exec.Command(built(t, "watchbill"), "dashboards", "--out", dir, "--series-budget=2500000", "--runbook-url=https://wiki.example/watchbill"))

	boards := 0

	for _, configMap := range objectsOf[core.ConfigMap](r, "ConfigMap") {
		for name, text := range configMap.Data {
			if configMap.Labels["grafana_dashboard"] == "1" && strings.TrimSpace(text) == strings.TrimSpace(readFile(t, dir+"/"+name)) {
				boards++
			}
		}
	}

	if boards != 4 {
		t.Errorf("%d ConfigMaps hold a dashboard as written, want 4", boards)
	}

	type ruleFile struct {
		Groups []any `json:"groups"`
	}

	var want ruleFile

	for _, name := range []string{"alerts", "recording"} {
		var file ruleFile

		must(t, yaml.Unmarshal([]byte(readFile(t, dir+"/watchbill-"+name+".rules.yaml")), &file))
		want.Groups = append(want.Groups, file.Groups...)
	}

	if diff := cmp.Diff(want, objectsOf[struct{ Spec ruleFile }](r, "PrometheusRule")[0].Spec); diff != "" {
		t.Errorf("the PrometheusRule differs from the rule files:\n%s", diff)
	}
}

func TestNetworkPolicyAdmitsTheReleaseAndNoOther(t *testing.T) {
	r := render(t, everything, migrate)
	policy := objectsOf[networking.NetworkPolicy](r, "NetworkPolicy")[0].Spec

	selects := func(selector *metav1.LabelSelector, podLabels labels.Set) bool {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		must(t, err)

		return parsed.Matches(podLabels)
	}

	openTo := func(podLabels labels.Set) (ports []int) {
		for _, rule := range policy.Ingress {
			if len(rule.From) == 0 || slices.ContainsFunc(rule.From, func(peer networking.NetworkPolicyPeer) bool { return selects(peer.PodSelector, podLabels) }) {
				for _, port := range rule.Ports {
					ports = append(ports, port.Port.IntValue())
				}
			}
		}

		return ports
	}

	for _, p := range r.pods("") {
		isEtcd, want := strings.Contains(p.Name, "-etcd-"), []int{2379, 2381}
		if isEtcd {
			want = []int{2382, 2380, 2381}
		}

		if got := openTo(p.Labels); !slices.Equal(got, want) || selects(&policy.PodSelector, p.Labels) != isEtcd {
			t.Errorf("%s may reach ports %v, want %v; and only etcd is to be guarded", p.Name, got, want)
		}

		if got := openTo(labels.Merge(p.Labels, labels.Set{"app.kubernetes.io/instance": "other"})); !slices.Equal(got, []int{2381}) {
			t.Errorf("another release's %s may reach ports %v", p.Name, got)
		}
	}
}

func TestChartOnAnOutsideEtcd(t *testing.T) {
	r := render(t, external)
	if pods := r.pods("etcd"); len(pods) > 0 {
		t.Fatalf("the chart still has %d etcd pods", len(pods))
	}

	certificate, key := kubetest.SelfSigned(t)
	r.secrets = map[string]map[string]string{
		"etcd-ca":     {"ca.crt": certificate},
		"etcd-client": {"tls.crt": certificate, "tls.key": key},
		"etcd-user":   {"username": "root", "password": "secret"},
	}

	s := r.sandbox("etcd.example")
	kubetest.Run(t, s.command(container{
		host: "etcd.example",
		command: strings.Fields(`etcd --data-dir=/data --listen-client-urls=https://:2379 --advertise-client-urls=https://:2379
			--listen-peer-urls=http://:2380 --initial-advertise-peer-urls=http://:2380 --initial-cluster=default=http://:2380
			--client-cert-auth --trusted-ca-file=/tls/tls.crt --cert-file=/tls/tls.crt --key-file=/tls/tls.key --bcrypt-cost=4`),
		mounts: map[string]string{
			"/data": t.TempDir(),
			"/tls":  r.fill(core.Volume{VolumeSource: core.VolumeSource{Secret: &core.SecretVolumeSource{SecretName: "etcd-client"}}}),
		},
	}))
	requirePassword(t, s.address("etcd.example", "2379"), certificate, key)

	r.run(s, "node")
	kubetest.Output(t, s.command(r.container(r.pods("apply")[0])))
	await(t, `"leader": "demo-watchbill-node-0"`, func() string { return r.exec(t, s, "get", "pipelines", "outside", "-o", "json") })
	await(t, `WORKERS +QUOTA +PENDING .*\nshared +1 +True +Running +\d+ +3 +3 +1 `, func() string { return r.exec(t, s, "get", "environments") })
}

func requirePassword(t *testing.T, address, certificate, key string) {
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	must(t, err)

	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)

	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{"https://" + address},
		TLS:       &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}},
		Logger:    zap.NewNop(),
	})
	must(t, err)

	defer client.Close()

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()

	_, errUser := client.UserAdd(ctx, "root", "secret")
	_, errRole := client.RoleAdd(ctx, "root")
	_, errGrant := client.UserGrantRole(ctx, "root", "root")
	_, errEnable := client.AuthEnable(ctx)
	must(t, errors.Join(errUser, errRole, errGrant, errEnable))
}
