package promtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/poll"
)

// patience bounds every wait. It is generous because tests share busy machines.
const patience = 2 * time.Minute

// listening matches the log line that names the port the kernel chose.
var listening = regexp.MustCompile(`msg="Listening on".* address=(127\.0\.0\.1:\d+)`)

// A Server is a running Prometheus. Its methods fail the test that started it,
// so call them from that test's goroutine.
type Server struct {
	URL     string // such as http://127.0.0.1:41234
	DataDir string // the TSDB's folder
	API     v1.API // for what Query does not cover: ranges, rules, alerts, targets

	tb         testing.TB
	command    *exec.Cmd
	configFile string
	logFile    string
	exited     chan struct{}
}

// Start runs Prometheus with the given prometheus.yml text and further flags,
// and returns once it is ready. Paths in the config must be absolute.
//
// Prometheus looks for targets every 5 seconds, so the first scrape takes that long.
func Start(tb testing.TB, config string, flags ...string) *Server {
	tb.Helper()

	return StartOn(tb, tb.TempDir(), config, flags...)
}

// StartOn is [Start] with a copy of a data folder, such as that of a [TSDB].
func StartOn(tb testing.TB, dataDir, config string, flags ...string) *Server {
	tb.Helper()

	binary := Prometheus(tb)
	dir := tb.TempDir()

	s := &Server{
		DataDir:    filepath.Join(dir, "data"),
		tb:         tb,
		configFile: filepath.Join(dir, "prometheus.yml"),
		logFile:    filepath.Join(dir, "log"),
		exited:     make(chan struct{}),
	}

	must(tb, errors.Join(os.WriteFile(s.configFile, []byte(config), 0o600), os.CopyFS(s.DataDir, os.DirFS(dataDir))))

	s.launch(binary, append([]string{
		"--config.file=" + s.configFile,
		"--storage.tsdb.path=" + s.DataDir,
		"--web.listen-address=127.0.0.1:0",
	}, flags...))
	s.waitUntil("it is ready", s.ready)
	s.connect()

	return s
}

func (s *Server) connect() {
	client, err := api.NewClient(api.Config{Address: s.URL, Client: newClient()})
	must(s.tb, err)

	s.API = v1.NewAPI(client)
}

// ScrapeConfig returns a config with one job, "watchbill", that scrapes the
// targets (host:port) at the interval.
func ScrapeConfig(interval time.Duration, targets ...string) string {
	list, _ := json.Marshal(targets) // Strings always marshal, and JSON is YAML.
	every := model.Duration(interval).String()

	return "global:\n  scrape_interval: " + every + "\n  evaluation_interval: " + every + "\n" +
		"scrape_configs:\n  - job_name: watchbill\n    static_configs:\n      - targets: " + string(list) + "\n"
}

func (s *Server) launch(binary string, flags []string) {
	s.tb.Helper()

	log, err := os.Create(s.logFile)
	must(s.tb, err)

	defer log.Close()

	s.command = exec.Command(binary, flags...)
	s.command.Stdout = log
	s.command.Stderr = log

	if err := s.command.Start(); err != nil {
		s.tb.Fatalf("start prometheus: %v", err)
	}

	go func() {
		defer close(s.exited)

		_ = s.command.Wait() // waitUntil reports an early exit, with the log.
	}()

	s.tb.Cleanup(s.Stop)
}

// newClient returns a client that uses no proxy and leaves no goroutine behind.
func newClient() *http.Client {
	return &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
}

func (s *Server) ready() bool {
	address := listening.FindStringSubmatch(s.Log())
	if address == nil {
		return false
	}

	s.URL = "http://" + address[1]

	response, err := newClient().Get(s.URL + "/-/ready")
	if err != nil {
		return false
	}
	defer response.Body.Close()

	return response.StatusCode == http.StatusOK
}

// Query evaluates an expression that yields an instant vector, now.
func (s *Server) Query(expression string) model.Vector {
	s.tb.Helper()

	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()

	value, _, _, err := s.API.Query(ctx, expression, time.Time{})
	if err != nil {
		s.tb.Fatalf("query %s: %v", expression, err)
	}

	vector, ok := value.(model.Vector)
	if !ok {
		s.tb.Fatalf("query %s: got a %s, want a vector", expression, value.Type())
	}

	return vector
}

// Await repeats a query until it yields something, as `sum(up) == 3` does once
// it holds, and returns that.
func (s *Server) Await(expression string) model.Vector {
	s.tb.Helper()

	var vector model.Vector

	s.waitUntil(expression, func() bool {
		vector = s.Query(expression)

		return len(vector) > 0
	})

	return vector
}

func (s *Server) waitUntil(what string, done func() bool) {
	s.tb.Helper()

	err := poll.For(patience, func() error {
		select {
		case <-s.exited:
			s.tb.Fatalf("prometheus exited while waiting until %s:\n%s", what, s.Log())
		default:
		}

		if done() {
			return nil
		}

		return fmt.Errorf("waited %s until %s", patience, what)
	})
	if err != nil {
		s.tb.Fatalf("prometheus: %v:\n%s", err, s.Log())
	}
}

// Reload replaces the prometheus.yml text, and returns once the server has loaded it.
func (s *Server) Reload(config string) {
	s.tb.Helper()

	loads := func() int { return strings.Count(s.Log(), "Completed loading of configuration file") }
	before := loads()

	must(s.tb, errors.Join(os.WriteFile(s.configFile, []byte(config), 0o600), s.command.Process.Signal(syscall.SIGHUP)))

	s.waitUntil("it has loaded the new configuration", func() bool { return loads() > before })
}

// Log returns what the server has logged so far.
func (s *Server) Log() string {
	text, err := os.ReadFile(s.logFile)
	if err != nil {
		return err.Error()
	}

	return string(text)
}

// Stop shuts the server down cleanly, after which DataDir can be opened.
// The test's cleanup calls it too; a second call does nothing.
func (s *Server) Stop() {
	_ = s.command.Process.Signal(syscall.SIGTERM) // Fails only once it has exited.

	select {
	case <-s.exited:
	case <-time.After(patience):
		_ = s.command.Process.Kill()
		<-s.exited
		s.tb.Errorf("prometheus ignored SIGTERM:\n%s", s.Log())
	}
}
