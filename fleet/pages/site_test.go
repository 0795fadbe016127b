package pages_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/watchbill/watchbill/fleet"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/browsertest"
	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/metrics"
)

const markup = `<img src=x onerror=alert(1)></td></script>&amp;`

// documents end at once. The queue of late-0 grows by 100 per round from 0, so in round 19 its rule asks for 1,900 ÷ 100 workers.
const documents = `
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: {name: sizing}
spec:
  values:
    - {name: wanted, value: pipeline.queue / 100}
    - {name: remark, value: '"` + markup + `"'}
  windows: [{name: queue, seconds: 180, of: pipeline.queue}]
  rules: [{name: size, when: time.round == 19 && windows.queue.min > 0, do: scale(values.wanted)}]
---
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata: {name: late}
spec:
  count: 1
  template:
    spec: {ruleset: sizing, interval: 1ms, simulation: {rounds: 40, arrivals: 100, initial: {queue: 0, latency: 0s}}}
---
apiVersion: watchbill.dev/v1
kind: Environment
metadata: {name: database}
spec: {workerQuota: 45, capacity: 1200, connections: 40}
---
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata: {name: web}
spec:
  count: 12
  canary: {ruleset: six, percent: 25}
  template:
    spec: {ruleset: five, environment: database, interval: 1ms, simulation: {rounds: 60, maintenance: [{from: 10, to: 29}]}}
`

func check(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

// A testSite is a node on the wall clock, with an etcd of its own that can be stopped and started again.
type testSite struct {
	t       *testing.T
	url     string
	dataDir string
	etcd    *embedded.Server
	client  *clientv3.Client
	store   *store.Store
}

func startSite(t *testing.T) *testSite {
	t.Parallel()

	s := &testSite{t: t, dataDir: t.TempDir()}
	s.startEtcd()
	t.Cleanup(func() { s.etcd.Close() })

	var err error

	s.client, err = clientv3.New(clientv3.Config{Endpoints: s.etcd.Endpoints(), Logger: zap.NewNop()})
	check(t, err)
	t.Cleanup(func() { s.client.Close() })

	s.store, err = store.New(s.client, "/"+markup)
	check(t, err)

	node, err := fleet.NewNode(s.store, fleet.Config{Name: markup, LeaseTTL: 5 * time.Minute, Labels: metrics.DefaultSelection()})
	check(t, err)

	var running sync.WaitGroup

	running.Go(func() { _ = node.Run(context.Background()) })
	server := httptest.NewServer(node.Handler())
	s.url = server.URL

	t.Cleanup(func() {
		server.Close()
		node.Abort()
		running.Wait()
	})

	poll.Until(t, "the node is ready", func() bool { return node.Progress().Ready })

	return s
}

func (s *testSite) startEtcd() {
	var err error

	s.etcd, err = embedded.Start(s.t.Context(), embedded.Config{Dir: s.dataDir, NoFsync: true})
	check(s.t, err)
}

// fill applies the documents, and waits until all their rounds are done.
func (s *testSite) fill() {
	parsed, err := spec.Parse("test.yaml", []byte(documents))
	check(s.t, err)
	_, err = s.store.Apply(s.t.Context(), parsed, store.Options{})
	check(s.t, err)

	poll.Until(s.t, "the rounds are done", func() bool {
		summary, err := s.store.Summary(s.t.Context())

		return err == nil && summary.Rounds == 40+12*60 && summary.Ready == 13
	})
}

func (s *testSite) request(method, path string) (status int, body string) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, nil)
	check(s.t, err)
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)

	defer response.Body.Close()

	text, err := io.ReadAll(response.Body)
	check(s.t, err)

	return response.StatusCode, string(text)
}

func (s *testSite) revision() int64 {
	response, err := s.client.Get(s.t.Context(), "any")
	check(s.t, err)

	return response.Header.Revision
}

func expectText(t *testing.T, text string, wanted ...string) {
	t.Helper()

	text = strings.Join(strings.Fields(text), " ")

	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestPagesAnswerWithTheRightStatusAndChangeNothing(t *testing.T) {
	s := startSite(t)
	s.fill()
	before := s.revision()

	for path, want := range map[string]int{
		"/": 200, "/pipelines/late-0": 200, "/pipelines/web-11": 200, "/pipelines/web-12": 404, "/pipelines/environment:database": 404,
		"/pipelines/": 200, "/pipelines/?name=+web-1": 200, "/pipelines/?name=http://elsewhere.invalid": 404,
		"/pipelines/web-0/more": 404, "/pipelines/web-0%2F1": 404, "/pipelines/%ff%00": 404, "/other": 404,
	} {
		poll.Until(t, path, func() bool {
			status, _ := s.request(http.MethodGet, path)
			if status != want && status != http.StatusServiceUnavailable { // which a busy machine may give at first
				t.Fatalf("%s has status %d, want %d", path, status, want)
			}

			return status == want
		})
	}

	if status, _ := s.request(http.MethodPost, "/pipelines/late-0"); status != http.StatusMethodNotAllowed {
		t.Errorf("a POST has status %d", status)
	}

	if after := s.revision(); after != before {
		t.Errorf("etcd went from revision %d to %d", before, after)
	}
}

func TestABrowserFollowsAFleetFromEmptyToAnAction(t *testing.T) {
	s := startSite(t)
	tab := browsertest.New(t)

	tab.Open("fleet-empty", s.url)
	tab.WaitFor("watchbill apply")

	s.fill()
	tab.WaitFor("late-0")
	tab.Check("fleet")
	expectText(t, tab.Text(), markup, "database", "canary six")

	tab.Click("late-0")
	tab.WaitFor("Recent actions")
	tab.Check("pipeline")
	expectText(t, tab.Text(), "19 size scale workers 0 -> 19 queue=1900", "values.wanted 19 39", "windows.queue.min 1,700 3,700",
		"values.remark "+markup, "do: scale(values.wanted)", "Workers of late-0")

	tab.Click("The whole fleet")
	tab.WaitFor("database")
	tab.Submit("web-2")
	tab.WaitFor("Workers of web-2")

	tab.Open("pipeline-unknown", s.url+"/pipelines/"+url.PathEscape(markup))
	tab.WaitFor("no pipeline named")
	expectText(t, tab.Text(), markup)
}

func TestABrowserSaysThatEtcdIsLostAndRecovers(t *testing.T) {
	s := startSite(t)
	tab := browsertest.New(t)
	s.fill()

	tab.Open("member", s.url+"/pipelines/web-3")
	tab.WaitFor("Recent actions")

	check(t, s.etcd.Close())
	tab.WaitFor("What follows is from")
	tab.Check("member-lost")
	expectText(t, tab.Text(), "Recent actions")

	tab.Open("fleet-lost", s.url)
	tab.WaitFor("etcd does not answer")

	s.startEtcd()
	tab.WaitFor("late-0")

	if text := tab.Text(); strings.Contains(text, "etcd does not answer") {
		t.Errorf("the warning stays:\n%s", text)
	}
}
