package workload_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
)

const (
	cpuMetric    = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}"
	memoryMetric = "{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}"
)

func onMetric(metric string) string {
	return "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: web}\n" +
		"spec: {scaleTargetRef: {kind: Deployment, name: web}, maxReplicas: 30, metrics: [" + metric + "]}\n"
}

func onCustom(kind, name string) string {
	return onMetric(fmt.Sprintf("{type: %s, %s: {metric: {name: %s}, target: {type: AverageValue, averageValue: 10}}}", kind, strings.ToLower(kind), name))
}

func onTriggers(triggers string) string {
	return "apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: web}\n" +
		"spec: {scaleTargetRef: {name: web}, minReplicaCount: 1, triggers: [" + triggers + "]}\n"
}

// A stage reads the last 50 minutes of one namespace, through a proxy that keeps the requests.
type stage struct {
	*testing.T

	client  *promapi.Client
	options workload.ServerOptions
	proxy   *proxy
}

type proxy struct {
	sync.Mutex

	requests []string
	// longest is the limit on the seconds that a request spans, if it is not 0.
	longest float64
}

func newStage(t *testing.T, server, namespace string) stage {
	t.Helper()

	address, err := url.Parse(server)
	must(t, err)

	p, forward := &proxy{}, httputil.NewSingleHostReverseProxy(address)

	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.Lock()
		defer p.Unlock()

		form := r.URL.Query()
		p.requests = append(p.requests, form.Get("query")+form.Get("match[]"))
		from, _ := strconv.ParseFloat(form.Get("start"), 64)
		to, _ := strconv.ParseFloat(form.Get("end"), 64)

		if p.longest > 0 && to-from > p.longest {
			http.Error(w, "the query time range exceeds the limit", http.StatusBadRequest)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)

	client, err := promapi.New(promapi.Config{URL: front.URL})
	must(t, err)

	return stage{t, client, workload.ServerOptions{End: moment(hour), Last: 50 * time.Minute, Step: step, Namespace: namespace}, p}
}

func (s stage) matching(match string) stage {
	s.options.Match = match

	return s
}

func (s stage) source(manifest string) (*workload.Server, *autoscaler.Manifests) {
	s.Helper()

	manifests, err := autoscaler.Load(strings.NewReader(manifest), "-")
	must(s.T, err)
	must(s.T, manifests.Err())

	server, err := workload.NewServer(s.client, s.options, manifests.Autoscalers)
	must(s.T, err)

	return server, manifests
}

func (s stage) read(manifest string) *workload.History {
	s.Helper()

	server, manifests := s.source(manifest)
	h, err := server.Read(s.Context(), manifests.Autoscalers)
	must(s.T, err)

	return h
}

func (s stage) refuses(manifest, want string) {
	s.Helper()

	server, manifests := s.source(manifest)
	if _, err := server.Read(s.Context(), manifests.Autoscalers); err == nil || !strings.Contains(err.Error(), want) {
		s.Errorf("got %v, want %q", err, want)
	}
}

// always checks that a column is within a share of one value at every step.
func (s stage) always(what string, values []float64, want, within float64) {
	s.Helper()

	if len(values) != 200 || !(slices.Min(values) >= want*(1-within)-1e-9 && slices.Max(values) <= want*(1+within)+1e-9) {
		s.Errorf("%s is %.3g, want 200 of %g", what, values, want)
	}
}

// total checks that the first metric has one value, and no gap.
func (s stage) total(manifest string, want float64) *workload.History {
	s.Helper()

	h := s.read(manifest)
	s.always("the total", h.Demand[0][0].Recorded(), want, 0)

	return h
}

// demand checks the CPU that is left without that of the sidecars of the pods that were counted.
func (s stage) demand(want, within float64) *workload.History {
	s.Helper()

	h := s.read(onMetric(cpuMetric))
	series := h.Demand[0][0]

	demand := series.Recorded()
	for i := range demand {
		demand[i] -= sidecarUse * series.Pods[i]
	}

	s.always("the demand", demand, want, within)

	return h
}

func (s stage) asked(part string) (count int) {
	s.proxy.Lock()
	defer s.proxy.Unlock()

	return len(slices.DeleteFunc(slices.Clone(s.proxy.requests), func(request string) bool { return !strings.Contains(request, part) }))
}

// A scene is a recording in a namespace of its own, and a test of what is read from it.
type scene struct {
	name   string
	record func(r recording)
	test   func(t *testing.T, s stage)
}

// play runs the scenes against one server, which serve makes of a Prometheus that holds them.
func play(t *testing.T, serve func(*testing.T, *promtest.Server) string, scenes ...scene) {
	t.Helper()
	promtest.Prometheus(t)

	db := promtest.OpenTSDB(t, 24*time.Hour)
	for i, s := range scenes {
		s.record(recording{db: db, namespace: fmt.Sprint("scene-", i)})
	}

	db.Flush()

	url := serve(t, promtest.StartOn(t, db.DB.Dir(), "", "--storage.tsdb.retention.time=10y"))

	for i, s := range scenes {
		t.Run(s.name, func(t *testing.T) { s.test(t, newStage(t, url, fmt.Sprint("scene-", i))) })
	}
}
