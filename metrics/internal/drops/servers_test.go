package drops_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/prometheus/model/labels"
	"sigs.k8s.io/yaml"

	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/inspect"
	"github.com/watchbill/watchbill/metrics/internal/drops"
	"github.com/watchbill/watchbill/metrics/reduce"
)

// A job scrapes a page of its own. Only the metric "used" is read, and each series has its own id.
type job struct {
	name, page string
	settings   string // JSON members of its scrape configuration
	labels     string // JSON members of its target's labels
	rules      []json.RawMessage
}

// A site is jobs and the exporter of their pages.
type site struct {
	jobs    []job
	address string
}

func startSite(t *testing.T, jobs ...job) site {
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=1.0.0; escaping=allow-utf-8")

		at := slices.IndexFunc(jobs, func(j job) bool { return "/"+j.name == r.URL.Path })
		fmt.Fprintln(w, strings.ReplaceAll(jobs[at].page, "HOST", r.Host))
	}))
	t.Cleanup(exporter.Close)

	return site{jobs, exporter.Listener.Addr().String()}
}

// config returns the site's configuration, with further rules by job_name.
func (s site) config(t *testing.T, external string, added map[string][]json.RawMessage) string {
	config := "global: {scrape_interval: 250ms, external_labels: {" + external + "}}\nscrape_configs:\n"

	for _, j := range s.jobs {
		rules, err := json.Marshal(slices.Concat(j.rules, added[j.name]))
		must(t, err)

		config += fmt.Sprintf("- {job_name: %q, metrics_path: /%[1]s, static_configs: [{targets: [%q], labels: {%s}}], "+
			"metric_relabel_configs: %s, %s}\n", j.name, s.address, j.labels, rules, j.settings)
	}

	for name := range added {
		if !slices.ContainsFunc(s.jobs, func(j job) bool { return j.name == name }) {
			t.Errorf("there are drops for %q, which is no job_name", name)
		}
	}

	return config
}

func must(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, config string, flags ...string) *promtest.Server {
	return promtest.Start(t, config, append(flags, "--scrape.discovery-reload-interval=10ms")...)
}

func readFile(t *testing.T, folder, name string) []byte {
	text, err := os.ReadFile(filepath.Join(folder, name))
	must(t, err)

	return text
}

func plainRules(t *testing.T, folder string) map[string][]json.RawMessage {
	var file struct {
		Jobs []struct {
			Name  string            `json:"job_name"`
			Rules []json.RawMessage `json:"metric_relabel_configs"`
		} `json:"scrape_configs"`
	}

	must(t, yaml.UnmarshalStrict(readFile(t, folder, drops.PrometheusFile), &file))

	rules := map[string][]json.RawMessage{}
	for _, j := range file.Jobs {
		rules[j.Name] = j.Rules
	}

	return rules
}

// operatorRules reads the rules as Kubernetes does, into the operator's own types. The operator then writes each
// field that is not empty under Prometheus's name for it, which is what those types' JSON gives but for the names.
func operatorRules(t *testing.T, folder string) map[string][]json.RawMessage {
	rules, names := map[string][]json.RawMessage{}, strings.NewReplacer("sourceLabels", "source_labels", "targetLabel", "target_label")

	for document := range bytes.SplitSeq(readFile(t, folder, drops.ServiceMonitorFile), []byte("\n---\n")) {
		text, err := yaml.YAMLToJSONStrict(document)
		must(t, err)

		var endpoint monitoringv1.Endpoint

		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		must(t, decoder.Decode(&endpoint))

		name := string(regexp.MustCompile(`# Job "(.*)" saves`).FindSubmatch(document)[1])

		for _, rule := range endpoint.MetricRelabelConfigs {
			text, err := json.Marshal(rule)
			must(t, err)

			rules[name] = append(rules[name], json.RawMessage(names.Replace(string(text))))
		}
	}

	return rules
}

// holds waits until a server has exactly the series with these ids.
func holds(t *testing.T, server *promtest.Server, what string, targets int, want string) {
	t.Helper()

	poll.Until(t, "a scrape of every target", func() bool {
		listed, err := server.API.Targets(t.Context())

		return err == nil && len(slices.DeleteFunc(listed.Active, func(one v1.ActiveTarget) bool { return one.Health != v1.HealthGood })) == targets
	})

	poll.UntilNil(t, "the promised series with "+what, func() error {
		var got []string
		for _, sample := range server.Query(`{id!=""}`) {
			got = append(got, string(sample.Metric["id"]))
		}

		if diff := cmp.Diff(slices.Sorted(strings.FieldsSeq(want)), slices.Sorted(slices.Values(got))); diff != "" {
			return errors.New(diff)
		}

		return nil
	})

	server.Stop()
}

// A trial is an audit, and what it must give.
type trial struct {
	inputs  audit.Inputs
	dropped int    // the series that are promised to go
	kept    string // the ids of the site's series that stay
	says    string // is in every file
	whole   bool   // reduce knows enough to write a prometheus.yml that scrapes the whole site

	honouring int // if not 0, the jobs with honor_labels in that file
}

func withReaders(inputs audit.Inputs) audit.Inputs {
	inputs.Rules = []audit.File{{Name: "rules.yaml", Data: []byte(`groups: [{name: g, rules: [{alert: A, expr: "used < 0"}]}]`)}}
	inputs.Dashboards = []audit.File{{Name: "board.json", Data: []byte(`{"panels": [{"targets": [{"expr": "used"}]}]}`)}}

	return inputs
}

// emitted returns the folder of inspect's drops, which must promise so many series.
func emitted(t *testing.T, inputs audit.Inputs, dropped int) string {
	audited, err := inspect.Run(t.Context(), inspect.Options{Inputs: withReaders(inputs)})
	must(t, err)

	if audited.Savings.Droppable != dropped {
		t.Errorf("inspect promises %+v", audited.Savings)
	}

	folder := t.TempDir()

	_, err = audited.Emit(folder)
	must(t, err)

	return folder
}

// run loads what each command emits, in each form, into a new server of the site.
func (s site) run(t *testing.T, c trial) {
	inspected, reduced := emitted(t, c.inputs, c.dropped), t.TempDir()

	studied, err := reduce.Run(t.Context(), nil, reduce.Options{Inputs: withReaders(c.inputs), Option: "drop-unused"})
	must(t, err)
	must(t, studied.Emit(reduce.Destination{Folder: reduced}))

	if kept := len(strings.Fields(c.kept)); c.inputs.Match == "" && studied.Emitted.Series != int64(kept) {
		t.Errorf("reduce promises %+v", studied.Emitted)
	}

	for _, folder := range []string{inspected, reduced} {
		for _, name := range []string{drops.GuideFile, drops.PrometheusFile, drops.ServiceMonitorFile} {
			if text := readFile(t, folder, name); !strings.Contains(strings.ReplaceAll(string(text), "\n#", ""), c.says) {
				t.Errorf("%s does not say %q:\n%s", name, c.says, text)
			}
		}
	}

	holds(t, start(t, s.config(t, "", plainRules(t, inspected))), "inspect's "+drops.PrometheusFile, len(s.jobs), c.kept)
	holds(t, start(t, s.config(t, "", operatorRules(t, reduced))), "reduce's "+drops.ServiceMonitorFile, len(s.jobs), c.kept)

	if c.whole {
		config := string(readFile(t, reduced, "prometheus.yml"))
		if c.honouring > 0 && strings.Count(config, "honor_labels: true") != c.honouring {
			t.Errorf("want honor_labels in %d jobs:\n%s", c.honouring, config)
		}

		holds(t, start(t, config), "reduce's prometheus.yml", len(s.jobs), c.kept)
	}
}

// settled returns a server's address, and a time at which it had all of so many series. A busy machine can
// fail any one scrape, so that time is a second back, and every target has been scraped since.
func settled(t *testing.T, server *promtest.Server, series int) audit.Inputs {
	at := server.Await(fmt.Sprintf(`count({id!=""} offset 1s) == %d and min(up offset 1s) == 1 and `+
		`min(count_over_time(up[1m] offset 1s)) > 1 and min(timestamp(up)) > time() - 1`, series))[0].Timestamp.Add(-time.Second)

	client, err := promapi.New(promapi.Config{URL: server.URL})
	must(t, err)

	return audit.Inputs{Server: client, At: at.Time()}
}

func TestDropsGoToTheJobsThatBringTheSeries(t *testing.T) {
	t.Parallel()

	s := startSite(t,
		job{name: "kubelet", page: `used{id="1"} 1` + "\n" + `kubelet_junk{id="a"} 1`, labels: `path: metrics`},
		job{name: "probes", page: `probe_junk{id="b"} 1`, labels: `job: kubelet, path: probes`},
		job{name: "unlabelled", page: `container_junk{id="c"} 1`, labels: `job: kubelet, path: cadvisor`,
			rules: []json.RawMessage{[]byte(`{"action": "labeldrop", "regex": "path"}`)}},
		job{name: "shop", page: `used{id="2"} 1` + "\n" + `shop_junk{id="d"} 1`},
		job{name: "sidecar", page: `sidecar_junk{id="e"} 1`, labels: `job: shop, part: sidecar`,
			rules: []json.RawMessage{[]byte(`{"action": "labeldrop", "regex": "part"}`)}},
		job{name: "honouring", page: `used{id="3"} 1`, settings: `honor_labels: true`},
		job{name: "gateway", settings: `honor_labels: true`,
			page: `pushed_junk{id="f",job="billing",instance=""} 1` + "\n" + `disguised_junk{id="g",job="shop",instance="HOST"} 1`},
		job{name: "renamed", page: `renamed_junk{id="h"} 1`,
			rules: []json.RawMessage{[]byte(`{"target_label": "job", "replacement": "other"}`)}},
	)

	inputs := settled(t, start(t, s.config(t, "", nil)), 11)
	s.run(t, trial{inputs: inputs, dropped: 8, kept: "1 2 3", says: "any Prometheus 2 or 3", whole: true})
}

func TestDropsOfJobsWithTheSameLabels(t *testing.T) {
	t.Parallel()

	s := startSite(t,
		job{name: "kubelet", page: `used{id="1"} 1` + "\n" + `kubelet_junk{id="a"} 1`},
		job{name: "cadvisor", page: `container_junk{id="b"} 1`, labels: `job: kubelet`})

	s.run(t, trial{inputs: settled(t, start(t, s.config(t, "", nil)), 3), dropped: 2, kept: "1", whole: true})
}

func TestAFolderShowsWhichJobHonoursLabels(t *testing.T) {
	t.Parallel()

	s := startSite(t,
		job{name: "shop", page: `used{id="1"} 1` + "\n" + `junk{id="a"} 1`},
		job{name: "gateway", page: `pushed_junk{id="b",job="billing"} 1`, settings: `honor_labels: true`})

	server := start(t, s.config(t, "", nil))
	at := settled(t, server, 3).At
	server.Stop()

	s.run(t, trial{inputs: audit.Inputs{Paths: []string{server.DataDir}, At: at}, dropped: 2, kept: "1"})
}

func TestConditionsSurviveEveryForm(t *testing.T) {
	t.Parallel()

	s := startSite(t, job{name: "shop", labels: `team: web`, page: `used{id="1",on="1e3"} 1
junk{id="a",on="1e3"} 1
junk{id="b",on="1e3",note="$(HOME);matched\n$1"} 1
{"junk.;",id="c",on="1e3"} 1
junk{id="2",on="1e3",canary="yes"} 1
junk{id="3",on="1000"} 1
junk{id="4",on="1e3",note="other"} 1
junk{id="5",on="1e3","k8s.zone"="null"} 1`})

	inputs := settled(t, start(t, s.config(t, "", nil)), 8)
	inputs.Match = `{team="web", canary="", on="1e3", on!="", note=~"|\\$\\(HOME\\);matched.\\$1", "k8s.zone"!="null"}`

	s.run(t, trial{inputs: inputs, dropped: 3, kept: "1 2 3 4 5", says: "need Prometheus 3.0", whole: true})
}

// clusters is the site of which several clusters each have a server.
func clusters(t *testing.T) site {
	return startSite(t, job{name: "shop", page: `used{id="1",team="web"} 1
junk{id="a",team="web"} 1
junk{id="2",team="mail"} 1
junk{id="3"} 1`})
}

func TestConditionsOnExternalLabels(t *testing.T) {
	t.Parallel()

	s, store := clusters(t), start(t, "", "--web.enable-remote-write-receiver")

	for _, cluster := range []string{"eu", "us"} {
		start(t, s.config(t, "cluster: "+cluster, nil)+
			fmt.Sprintf("remote_write: [{url: %q, queue_config: {batch_send_deadline: 50ms}}]", store.URL+"/api/v1/write"))
	}

	inputs := settled(t, store, 8)

	for _, match := range []string{`{cluster="eu",team="web"}`, `{cluster!="us",cluster!="",team="web"}`} {
		inputs.Match = match
		s.run(t, trial{inputs: inputs, dropped: 1, kept: "1 2 3", says: "only on the servers whose series were audited as " + match[:8]})
	}
}

func TestConditionsOnTheLabelsOfAThanosBlock(t *testing.T) {
	t.Parallel()

	s, db := clusters(t), promtest.OpenTSDB(t, 24*time.Hour)

	// Thanos puts the block's cluster in place of the one that a series has.
	s.jobs[0].page = strings.Replace(s.jobs[0].page, `id="a"`, `id="a",cluster="backend"`, 1)

	for at := range int64(10) {
		for _, name := range []string{"used", "junk"} {
			db.Append(0, labels.FromStrings("__name__", name, "job", "shop", "instance", s.address, "team", "web"), at*15_000, 1)
		}

		db.Append(0, labels.FromStrings("__name__", "junk", "job", "shop", "instance", s.address), at*15_000, 1)
		db.Commit()
	}

	db.Flush()

	block := db.DB.Blocks()[0].Dir()
	meta := bytes.Replace(readFile(t, block, "meta.json"), []byte("{"), []byte(`{"thanos": {"labels": {"cluster": "eu"}},`), 1)
	must(t, os.WriteFile(filepath.Join(block, "meta.json"), meta, 0o600))

	inputs := audit.Inputs{Paths: []string{block}, Match: `{cluster="eu",team="web"}`}
	s.run(t, trial{inputs: inputs, dropped: 1, kept: "1 2 3", says: "only on the servers"})
}
