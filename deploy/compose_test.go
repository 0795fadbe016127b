package deploy_test

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/kubetest"
	"github.com/watchbill/watchbill/internal/promtest"
)

type composeFile struct {
	Services map[string]struct {
		Image                             string
		Build                             struct{ Context, Dockerfile string }
		Command, Ports, Volumes, Networks []string
		Environment                       map[string]string
	}
	Networks map[string]struct {
		Internal bool
		Options  map[string]string `yaml:"driver_opts"`
	}
	Volumes map[string]struct{}
}

func readCompose(t *testing.T) (file composeFile) {
	must(t, yaml.Unmarshal([]byte(readFile(t, "compose/compose.yaml")), &file))

	return file
}

func (f composeFile) container(t *testing.T, name string) container {
	service := f.Services[name]
	c := container{host: name, command: service.Command, env: service.Environment, mounts: map[string]string{}}

	// These images have an entry point. etcd's has none.
	switch {
	case service.Build.Dockerfile != "":
		dockerfile := readFile(t, filepath.Join("compose", service.Build.Context, service.Build.Dockerfile))
		c.command = append(regexp.MustCompile(`ENTRYPOINT \["(.+)"\]`).FindStringSubmatch(dockerfile)[1:], c.command...)
	case strings.HasPrefix(service.Image, "prom/prometheus:"):
		c.command = append([]string{"prometheus"}, c.command...)
	}

	for _, volume := range service.Volumes {
		parts := strings.Split(volume, ":")

		if _, named := f.Volumes[parts[0]]; named {
			c.mounts[parts[1]] = t.TempDir()

			continue
		}

		local, err := filepath.Abs(filepath.Join("compose", parts[0]))
		must(t, err)
		_, err = os.Stat(local)
		must(t, err)

		c.mounts[parts[1]] = local
	}

	return c
}

func TestComposePublishesOnLoopbackOnly(t *testing.T) {
	for name, service := range readCompose(t).Services {
		for _, port := range service.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s", name, port)
			}
		}
	}
}

func TestComposeKeepsEtcdFromTheHost(t *testing.T) {
	file := readCompose(t)

	etcd := file.Services["etcd"]
	if len(etcd.Ports) > 0 || len(etcd.Networks) != 1 {
		t.Fatalf("etcd publishes %v and is on the networks %v, want no port and one network", etcd.Ports, etcd.Networks)
	}

	network := file.Networks[etcd.Networks[0]]
	if !network.Internal || network.Options["com.docker.network.bridge.gateway_mode_ipv4"] != "isolated" {
		t.Errorf("the host has an address on etcd's network: %+v", network)
	}

	for name, service := range file.Services {
		needs := name == "etcd" || service.Environment["WATCHBILL_ENDPOINTS"] != ""
		if slices.Contains(service.Networks, etcd.Networks[0]) != needs {
			t.Errorf("%s is on the networks %v; only etcd and its clients belong on %s", name, service.Networks, etcd.Networks[0])
		}
	}
}

func TestComposePipelinesNeverEnd(t *testing.T) {
	docs, err := spec.Parse("pipelines.yaml", []byte(readFile(t, "compose/pipelines.yaml")))
	must(t, err)

	var endless []string

	for _, set := range docs.Sets {
		if template := set.Spec.Template.Spec; template.Simulation.Rounds == 0 {
			endless = append(endless, template.Ruleset)
		}
	}

	if !slices.Equal(endless, spec.BuiltinNames()) {
		t.Errorf("pipelines run for ever under %v, want %v", endless, spec.BuiltinNames())
	}
}

// Grafana itself is not run, so this follows what its files point at.
func TestComposeProvisionsGrafana(t *testing.T) {
	file := readCompose(t)
	grafana, s := file.container(t, "grafana"), newSandbox(t, slices.Collect(maps.Keys(file.Services))...)

	var provisioned struct {
		Datasources []struct{ Type, URL string }
		Providers   []struct{ Options struct{ Path string } }
	}

	for _, kind := range []string{"datasources", "dashboards"} {
		must(t, yaml.Unmarshal([]byte(readFile(t, grafana.mounts["/etc/grafana/provisioning/"+kind+"/watchbill.yaml"])), &provisioned))
	}

	listens := s.localize(file.container(t, "prometheus"), strings.Join(file.Services["prometheus"].Command, " "))
	if source := s.localize(grafana, provisioned.Datasources[0].URL); !strings.Contains(listens, "listen-address="+strings.TrimPrefix(source, "http://")) {
		t.Errorf("Prometheus does not listen at %s", provisioned.Datasources[0].URL)
	}

	boards, err := filepath.Glob(s.localize(grafana, provisioned.Providers[0].Options.Path+"/*.json"))
	must(t, err)

	if home := s.localize(grafana, grafana.env["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]); len(boards) != 4 || !slices.Contains(boards, home) {
		t.Errorf("Grafana would load %v, and open %s", boards, home)
	}
}

func TestComposeRunsAsLocalProcesses(t *testing.T) {
	promtest.Prometheus(t)

	file := readCompose(t)
	s := newSandbox(t, slices.Collect(maps.Keys(file.Services))...)

	for _, name := range []string{"etcd", "node-1", "node-2", "node-3"} {
		kubetest.Run(t, s.command(file.container(t, name)))
	}

	await(t, "^200", func() string { return s.get("etcd", "2379", "/health") })
	kubetest.Output(t, s.command(file.container(t, "apply")))

	// The one change to Prometheus's config beyond addresses and paths saves half a minute of waiting.
	const config = "/etc/prometheus/prometheus.yaml"

	prometheus := file.container(t, "prometheus")
	text := strings.ReplaceAll(readFile(t, prometheus.mounts[config]), "15s", "2s")
	prometheus.mounts[config] = writeFile(t, t.TempDir(), "prometheus.yaml", s.localize(prometheus, text))
	kubetest.Run(t, s.command(prometheus))

	for _, query := range []string{
		"count(watchbill_node_pipelines_held > 0) == 3",
		"count(ruleset:watchbill_pipelines:count == 100) == 3",
	} {
		await(t, `"value":\[[\d.]+,"3"\]`, func() string { return s.get("prometheus", "9090", "/api/v1/query?query="+url.QueryEscape(query)) })
	}

	await(t, "WatchbillPipelinesOscillating", func() string { return s.get("prometheus", "9090", "/api/v1/rules") })
}
