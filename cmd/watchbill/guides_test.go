package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler/workload/workloadtest"
	"github.com/watchbill/watchbill/internal/kubetest"
	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/internal/promtest"
)

// Addresses that the guides name, for which a test takes free ones.
const (
	guidePrometheus = "127.0.0.1:9090"
	guideAgent      = "127.0.0.1:9091"
	guideNode       = "127.0.0.1:9478"
)

func guides(t *testing.T) []string {
	t.Helper()

	pages, err := filepath.Glob("../../docs/guides/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("no guides: %v", err)
	}

	return pages
}

// TestGuides runs each page's commands in order, as a reader would, and finds the output that the page shows.
func TestGuides(t *testing.T) {
	promtest.Prometheus(t)
	t.Parallel()

	// What a page expects its reader to have already.
	belongings := map[string]func(*testing.T, *reader){
		"README.md":   func(t *testing.T, r *reader) { kubetest.Output(t, r.command("watchbill examples --out examples")) },
		"audit.md":    serverToAudit,
		"backtest.md": workloadToBacktest,
		"deploy.md":   machineToDeployOn,
	}

	for _, page := range append(guides(t), "../../README.md") {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()

			r := &reader{dir: t.TempDir(), addresses: strings.NewReplacer()}
			r.env = append(os.Environ(), "HOME="+r.dir)

			if give := belongings[filepath.Base(page)]; give != nil {
				give(t, r)
			}

			for _, s := range stepsOf(t, readPage(t, page)) {
				r.follow(t, s)
			}
		})
	}
}

// A step is a block of commands, and the output shown after it, in which "…" stands for any text.
type step struct{ commands, shown string }

var blockPattern = regexp.MustCompile("(?s)```(sh|text)\n(.*?)\n```")

func stepsOf(t *testing.T, page string) (steps []step) {
	t.Helper()

	for _, block := range blockPattern.FindAllStringSubmatch(page, -1) {
		if block[1] == "sh" {
			steps = append(steps, step{commands: block[2]})
		} else {
			steps[len(steps)-1].shown += block[2]
		}
	}

	if len(steps) == 0 {
		t.Fatal("the page has no commands")
	}

	return steps
}

func (s step) check(output string) error {
	rest := strings.Join(strings.Fields(output), " ")

	for piece := range strings.SplitSeq(s.shown, "…") {
		var found bool
		if _, rest, found = strings.Cut(rest, strings.Join(strings.Fields(piece), " ")); !found {
			return fmt.Errorf("%s\ndoes not print %q:\n%s", s.commands, piece, output)
		}
	}

	return nil
}

type reader struct {
	dir       string
	env       []string
	addresses *strings.Replacer
	// manifest is what the reader's cluster holds.
	manifest string
	// waits is set once a server has been started, whose answers take time.
	waits bool
}

func (r *reader) command(commands string) *exec.Cmd {
	command := exec.Command("bash", "-e", "-o", "pipefail", "-c", r.addresses.Replace(commands))
	command.Dir, command.Env = r.dir, r.env

	return command
}

func (r *reader) follow(t *testing.T, s step) {
	t.Helper()

	switch program, _, _ := strings.Cut(s.commands, " "); {
	case program == "go" || program == "docker":
		// The first runs this very test, and the guide says that the second is untried.
	case program == "kubectl" || program == "helm":
		t.Run("on a cluster", func(t *testing.T) { r.followOnCluster(t, s) })
	case strings.HasSuffix(s.commands, " &"):
		kubetest.Run(t, r.command("exec "+strings.TrimSuffix(s.commands, " &")))
		r.waits = true
	case r.waits:
		poll.UntilNil(t, "the step", func() error { return r.try(s) })
	default:
		if err := r.try(s); err != nil {
			t.Fatal(err)
		}
	}
}

func (r *reader) followOnCluster(t *testing.T, s step) {
	cluster := kubetest.Start(t, "shop")
	if r.manifest != "" {
		cluster.Apply(t, r.manifest)
	}

	r.env = append(r.env, "KUBECONFIG="+cluster.Admin, "PATH="+os.Getenv("WATCHBILL_TEST_KUBE_BIN")+":"+os.Getenv("PATH"))

	if err := r.try(s); err != nil {
		t.Fatal(err)
	}
}

func (r *reader) try(s step) error {
	output, err := r.command(s.commands).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", s.commands, err, output)
	}

	return s.check(string(output))
}

func (r *reader) save(t *testing.T, name, text string) {
	t.Helper()

	path := filepath.Join(r.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}

	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func (r *reader) own(server *promtest.Server) {
	r.addresses = strings.NewReplacer("http://"+guidePrometheus, server.URL)
}

func serverToAudit(t *testing.T, r *reader) {
	target := httptest.NewServer(http.FileServer(http.Dir("../../examples/audit")))
	t.Cleanup(target.Close)

	r.save(t, "dashboards/checkout.json", readPage(t, "../../examples/audit/dashboard.json"))
	r.save(t, "server/rules.yaml", readPage(t, "../../examples/audit/rules.yaml"))

	server := promtest.Start(t, fmt.Sprintf(`
global: {scrape_interval: 1s, query_log_file: %q}
rule_files: [%q]
scrape_configs:
  - {job_name: api, metrics_path: /metrics.txt, static_configs: [{targets: [%q]}]}
`, filepath.Join(r.dir, "queries.log"), filepath.Join(r.dir, "server/rules.yaml"), target.Listener.Addr()))
	server.Await("count_over_time(up[1m]) >= 10")

	r.own(server)
}

func workloadToBacktest(t *testing.T, r *reader) {
	server, _ := recordedShop(t, time.Now().Truncate(time.Minute), 3) // two days could be a weekend
	r.own(server)

	r.manifest = workloadtest.CPUManifest("web", 2, 50, "")
	r.save(t, "hpa.yaml", r.manifest)
}

func machineToDeployOn(t *testing.T, r *reader) {
	node := kubetest.ReserveAddress(t)
	r.addresses = strings.NewReplacer(guideNode, node, guidePrometheus, kubetest.ReserveAddress(t), guideAgent, kubetest.ReserveAddress(t))
	r.env = append(r.env, "WATCHBILL_WEB_LISTEN_ADDRESS="+node, "PATH="+filepath.Dir(promtest.Prometheus(t))+":"+os.Getenv("PATH"))

	if err := os.CopyFS(filepath.Join(r.dir, "deploy/helm"), os.DirFS("../../deploy/helm")); err != nil {
		t.Fatal(err)
	}
}
