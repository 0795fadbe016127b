package oracle

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/watchbill/watchbill/internal/kubetest"
)

const featureGates = "--feature-gates=HPAConfigurableTolerance=true,HPAScaleToZero=true"

// runController runs a new kube-controller-manager until every workload is done.
// The HPAs are the API server's list of them.
func runController(t *testing.T, hpas string, workloads map[string]*workload) {
	api := &api{ServeMux: http.NewServeMux(), workloads: workloads}
	api.serveDiscovery()
	api.serveObjects(hpas)
	api.serveScale()
	api.serveMetrics()

	server := httptest.NewServer(api)
	defer server.Close()

	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: %q}}], contexts: [{name: test, context: {cluster: test}}]}`, server.URL), 0o600))

	// The controller asks for each scale again almost at once, and the answer waits until that sync is due.
	controller := kubetest.Run(t, kubetest.Tool(t, "kube-controller-manager", "--kubeconfig="+kubeconfig, featureGates+",WatchListClient=false",
		"--controllers=horizontal-pod-autoscaler-controller", "--leader-elect=false", "--secure-port=0",
		"--kube-api-content-type=application/json", "--kube-api-qps=10000", "--kube-api-burst=10000",
		"--concurrent-horizontal-pod-autoscaler-syncs=1000", "--horizontal-pod-autoscaler-sync-period=20ms",
		"--horizontal-pod-autoscaler-downscale-stabilization="+downWindow.String()))
	defer controller.Kill()

	timeout := time.After(3 * time.Minute)

	for name, w := range workloads {
		select {
		case <-w.done:
		case <-timeout:
			t.Fatalf("the controller did not finish with %s", name)
		}
	}
}

// An api is all that the controller sees of a cluster. It stores nothing, so
// that a sync takes about a millisecond even while the machine is busy.
type api struct {
	*http.ServeMux

	workloads map[string]*workload // by namespace
}

func reply(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // fails only once the controller is killed
}

// serve answers with body, and a watch of it with no changes.
func (a *api) serve(pattern string, body any) {
	a.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") {
			<-r.Context().Done()
		} else {
			reply(w, body)
		}
	})
}

func (a *api) serveDiscovery() {
	var groups metav1.APIGroupList

	for name, version := range map[string]string{"apps": "v1", "custom.metrics.k8s.io": "v1beta2"} {
		only := metav1.GroupVersionForDiscovery{GroupVersion: name + "/" + version, Version: version}
		groups.Groups = append(groups.Groups, metav1.APIGroup{Name: name, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only})
	}

	a.serve("/healthz", "ok")
	a.serve("/api", metav1.APIVersions{Versions: []string{"v1"}})
	a.serve("/apis", groups)
	a.serve("/apis/custom.metrics.k8s.io/v1beta2", metav1.APIResourceList{})
	a.serve("/api/v1", metav1.APIResourceList{GroupVersion: "v1", APIResources: []metav1.APIResource{
		{Name: "pods", Kind: "Pod", Namespaced: true}, {Name: "services", Kind: "Service", Namespaced: true},
	}})
	a.serve("/apis/apps/v1", metav1.APIResourceList{GroupVersion: "apps/v1", APIResources: []metav1.APIResource{
		{Name: "deployments", Kind: "Deployment", Namespaced: true},
		{Name: "deployments/scale", Group: "autoscaling", Version: "v1", Kind: "Scale", Namespaced: true},
	}})
}

func (a *api) serveObjects(hpas string) {
	pods := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	for _, w := range a.workloads {
		pods.Items = append(pods.Items, w.allPods(time.Now())...)
	}

	a.serve("/api/v1/pods", pods)
	a.serve("/apis/autoscaling/v2/horizontalpodautoscalers", json.RawMessage(hpas))
	a.serve("/apis/autoscaling/v2/namespaces/{namespace}/horizontalpodautoscalers/web/status", metav1.TypeMeta{APIVersion: "autoscaling/v2", Kind: "HorizontalPodAutoscaler"})
	a.serve("/api/v1/namespaces/{namespace}/{events...}", metav1.TypeMeta{APIVersion: "v1", Kind: "Event"})
}

// play answers for the workload of the request's namespace. A nil answer is an error.
func (a *api) play(w http.ResponseWriter, r *http.Request, answer func(*workload) any) {
	workload := a.workloads[r.PathValue("namespace")]

	workload.mu.Lock()
	defer workload.mu.Unlock()

	if body := answer(workload); body != nil {
		reply(w, body)
	} else {
		http.Error(w, "the scenario fails this request", http.StatusInternalServerError)
	}
}

func (a *api) serveScale() {
	const path = "/apis/apps/v1/namespaces/{namespace}/deployments/web/scale"

	// Reading the scale is the first step of a sync, and so also shows that the last one is over.
	a.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		var due <-chan time.Time

		if workload := a.workloads[r.PathValue("namespace")]; workload != nil {
			if at, more := workload.nextSync(time.Now(), time.Now().Add(rand.N(syncPeriod))); more {
				due = time.After(time.Until(at))
			}
		}

		select {
		case <-due:
			a.play(w, r, func(workload *workload) any { return workload.scale() })
		case <-r.Context().Done():
		}
	})

	a.HandleFunc("PUT "+path, func(w http.ResponseWriter, r *http.Request) {
		a.play(w, r, func(workload *workload) any {
			var scale autoscalingv1.Scale
			if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &scale) != nil {
				return nil
			}

			workload.resize(int(scale.Spec.Replicas))

			return workload.scale()
		})
	})
}

func (a *api) serveMetrics() {
	list := func(version, path, kind string, samples func(*workload, *http.Request) ([]sample, bool)) {
		a.HandleFunc("/apis/"+version+"/namespaces/{namespace}/"+path, func(w http.ResponseWriter, r *http.Request) {
			a.play(w, r, func(workload *workload) any {
				items, ok := samples(workload, r)
				if !ok {
					return nil
				}

				return struct {
					metav1.TypeMeta

					Items []sample `json:"items"`
				}{metav1.TypeMeta{APIVersion: version, Kind: kind}, items}
			})
		})
	}

	list("metrics.k8s.io/v1beta1", "pods", "PodMetricsList", func(w *workload, _ *http.Request) ([]sample, bool) {
		return w.resourceSamples(), true
	})
	list("external.metrics.k8s.io/v1beta1", "{metric}", "ExternalMetricValueList", func(w *workload, r *http.Request) ([]sample, bool) {
		return w.samples(r.PathValue("metric"), 2)
	})
	list("custom.metrics.k8s.io/v1beta2", "services/web/{metric}", "MetricValueList", func(w *workload, r *http.Request) ([]sample, bool) {
		return w.samples(r.PathValue("metric"), 1)
	})
	list("custom.metrics.k8s.io/v1beta2", "pods/{all}/{metric}", "MetricValueList", func(w *workload, r *http.Request) ([]sample, bool) {
		ready, _ := w.counts()

		return w.samples(r.PathValue("metric"), ready)
	})
}
