package workload_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/internal/hostedtest"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
)

// upAndDown doubles 4 pods for a while.
func upAndDown(r recording) {
	r.deployment(constant(8), append(oldPods("a", 4, never), pods("b", 4, 1200, 1265, 2400)...)...)
}

// rollout replaces 10 pods one at a time, every 20 s.
func rollout(r recording) {
	var all []pod
	for i := range 10 {
		at := 1200 + 20*i
		all = slices.Concat(all, oldPods(string(rune('a'+i)), 1, at+20), pods(string(rune('k'+i)), 1, at, at+20, never))
	}

	r.deployment(constant(8), all...)
}

func steady(r recording) { r.deployment(constant(8), oldPods("a", 4, never)...) }

func with(record func(recording), change func(*recording)) func(recording) {
	return func(r recording) {
		change(&r)
		record(r)
	}
}

func lacking(record func(recording), prefixes ...string) func(recording) {
	return with(record, func(r *recording) { r.lacks = prefixes })
}

func TestAClusterIsReadAsItsHPASawIt(t *testing.T) {
	itself := func(_ *testing.T, s *promtest.Server) string { return s.URL }

	play(t, itself, slices.Concat(podScenes(), containerScenes(), clusterScenes(), metricScenes(), serverScenes())...)
}

func TestAClusterIsReadAlikeFromOtherServers(t *testing.T) {
	for name, serve := range map[string]func(*testing.T, *promtest.Server) string{
		"Google":          func(t *testing.T, s *promtest.Server) string { return hostedtest.Google(t, s.URL) },
		"Azure":           func(t *testing.T, s *promtest.Server) string { return hostedtest.Azure(t, s.URL) },
		"VictoriaMetrics": func(t *testing.T, s *promtest.Server) string { return promtest.StartVictoriaMetrics(t, s.DataDir) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, serve, slices.Concat(podScenes(), containerScenes(), clusterScenes(), metricScenes())...)
		})
	}
}

func podScenes() []scene {
	noBurn := func(_ *testing.T, s stage) { s.demand(8, 0.03) }

	return []scene{
		{"pods that start or terminate add no burn, and leave no dip", upAndDown, func(t *testing.T, s stage) {
			h := s.demand(8, 0.03)
			cpu, doubled := h.Demand[0][0], 80

			if cpu.Pods[0] != 4 || cpu.Pods[doubled] != 8 || cpu.Lag != 30*time.Second || len(cpu.Parts) != 2 ||
				cpu.Parts[1].Container != "proxy" || math.Abs(cpu.Parts[1].Values[doubled]-8*sidecarUse) > 1e-9 {
				t.Errorf("the CPU is %+v", cpu)
			}
		}},
		{"nor do those of a rollout", rollout, noBurn},
		{"nor with only the pods' ready times", lacking(upAndDown, "kube_pod_status_phase", "kube_pod_status_ready{"), noBurn},
		{"a deleted pod's memory ends with it", rollout, func(_ *testing.T, s stage) {
			memory := s.total(onMetric(memoryMetric), 10*podMemory).Demand[0][0]
			s.always("the count of pods", memory.Pods, 10, 0)
		}},
		{"and soon after with cAdvisor alone", lacking(upAndDown, "kube_"), func(t *testing.T, s stage) {
			if memory := s.read(onMetric(memoryMetric)).Demand[0][0].Values; memory[80] != 8*podMemory || memory[131] != 4*podMemory {
				t.Errorf("the memory is %.3g, want that of 4 pods 3 minutes after the others were deleted", memory)
			}

			if h := s.read(onMetric(cpuMetric)); !hasWarning(h, "readiness was not recorded") {
				t.Errorf("the warnings are %q", h.Warnings)
			}
		}},
		{"replacing every pod at once is no outage", func(r recording) {
			r.deployment(constant(8), append(oldPods("a", 2, 1260), pods("b", 2, 1200, 1260, never)...)...)
		}, noBurn},
		{"nor is one of kube-state-metrics", with(steady, func(r *recording) { r.down = [2]int{1200, 2400} }), noBurn},
		{"a pod's start is no demand before a slower kube-state-metrics shows the pod", func(r recording) {
			r.every, r.stateEvery = 10, 60
			r.deployment(constant(8), append(oldPods("a", 4, never), pods("b", 4, 1210, 1300, never)...)...)
		}, noBurn},
		{"a ready pod whose node is not scraped uses what the others do", func(r recording) {
			r.unscraped, r.unscrapedFrom = "web-7d4b9c8f6-a0000", 1200
			r.deployment(stepAt(2400, 8, 12), oldPods("a", 4, never)...)
		}, func(t *testing.T, s stage) {
			h := s.read(onMetric(cpuMetric))
			cpu := h.Demand[0][0].Values

			s.always("the CPU before it rose", slices.Repeat(cpu[:100], 2), 8.4, 0.001)
			s.always("the CPU after it rose", slices.Repeat(cpu[150:], 4), 12.4, 0.001)

			if !hasWarning(h, "cAdvisor's series lack") {
				t.Errorf("the warnings are %q", h.Warnings)
			}
		}},
		{"a burst of a minute keeps its height", func(r recording) {
			r.deployment(func(t int) float64 { return 8 + 8*oneIf(func(t int) bool { return t >= 1200 && t < 1275 })(t) }, oldPods("a", 4, never)...)
		}, func(t *testing.T, s stage) {
			if peak := slices.Max(s.read(onMetric(cpuMetric)).Demand[0][0].Values); math.Abs(peak-16.4) > 1e-9 {
				t.Errorf("the peak is %v, want 16.4", peak)
			}
		}},
		{"whole pods are read if containers are not recorded", with(upAndDown, func(r *recording) { r.wholePods = true }), noBurn},
		{"a Job's pods are not the workload's", func(r recording) {
			for _, r := range []recording{r, {db: r.db, namespace: r.namespace + "-pods", lacks: []string{"kube_replicaset"}}, {db: r.db, namespace: r.namespace + "-none", lacks: []string{"kube_"}}} {
				steady(r)

				for _, name := range []string{"web-migrate-x7k2b", "web-29540160-x7k2b", "web-dbsync-x7k2b", "web-x7k2b-q2w4z"} {
					job := pod{name: name, created: 1200, ready: 1200, deleted: 2400, gone: 2400}
					r.podState(job, "Job")
					r.podUse(job, 0, constant(5))
				}
			}
		}, func(_ *testing.T, s stage) {
			for _, namespace := range []string{s.options.Namespace, s.options.Namespace + "-pods", s.options.Namespace + "-none"} {
				s.options.Namespace = namespace
				s.demand(8, 0)
			}
		}},
		{"each pod's first start is kept", func(r recording) {
			r.deployment(constant(8), slices.Concat(oldPods("a", 1, never), pods("b", 1, 900, 1140, never), pods("c", 2, 1200, 1245, 1500),
				pods("d", 1, 1300, never, never))...)

			// These two pods became ready again.
			r.exporter = "10.0.0.2:8080"
			for _, p := range append(oldPods("a", 1, never), pods("b", 1, 900, 1140, never)...) {
				r.state("kube_pod_status_ready_time", between(3000, never, constant(float64(moment(3000).Unix()))),
					"pod", p.name, "uid", fmt.Sprint(p.name, p.created, ""))
			}
		}, func(t *testing.T, s stage) {
			if got := s.read(onMetric(cpuMetric)).Startups; !slices.Equal(got, []time.Duration{45 * time.Second, 45 * time.Second, 4 * time.Minute}) {
				t.Errorf("the start-up times are %v", got)
			}
		}},
	}
}

func containerScenes() []scene {
	return []scene{
		{"the containers are the newest running pod's, each with its own request and limit", func(r recording) {
			evicted := pods("c", 1, 900, 930, 1000)[0]
			evicted.evicted, evicted.request = true, 4
			old := oldPods("a", 1, never)[0]
			old.request = 3

			r.deployment(constant(8), append(pods("b", 2, -600, -570, never), old, evicted)...)
		}, func(t *testing.T, s stage) {
			want := []autoscaler.Container{
				{Name: "app", Requests: autoscaler.Resources{CPU: 1}, Limits: autoscaler.Resources{CPU: 8}},
				{Name: "proxy", Requests: autoscaler.Resources{CPU: 0.25}},
			}

			if got := s.demand(8, 0.03).Containers; !slices.Equal(got, want) {
				t.Errorf("the containers are %+v", got)
			}
		}},
		{"a pod's own request counts, and an init container's does not", func(r recording) {
			steady(r)

			for _, p := range oldPods("a", 4, never) {
				r.write("kube_pod_resource_request", 0, true, stepAt(3000, 2.25, 6), "namespace", r.namespace, "pod", p.name, "resource", "cpu")
			}
		}, func(t *testing.T, s stage) {
			cpu := autoscaler.Metric{Kind: autoscaler.Resource, Name: autoscaler.CPU}

			for end, want := range map[int]float64{2900: 1.25, hour: 6} {
				s.options.End = moment(end)
				if got := cpu.Request(s.read(onMetric(cpuMetric)).Containers); got != want {
					t.Errorf("at %d s the request is %v, want %v", end, got, want)
				}
			}
		}},
		{"an HPA's creation is a change, and its end is known", func(r recording) {
			steady(r)
			r.state("kube_horizontalpodautoscaler_spec_max_replicas", between(1200, 3000, constant(30)), "horizontalpodautoscaler", "web")
		}, func(t *testing.T, s stage) {
			h := s.read(onMetric(cpuMetric))
			if !slices.Equal(h.Changes, []workload.Change{{Step: 40, What: "the HPA was created"}}) || h.HPA.Max != 30 || h.HPA.Until != 160 {
				t.Errorf("the changes are %+v, and the HPA is %+v", h.Changes, h.HPA)
			}
		}},
		{"a ScaledObject can name its HPA, which two exporters recorded in turn", func(r recording) {
			served(r)

			for exporter, down := range map[string][2]int{"10.0.0.2:8080": {1800, never}, "10.0.0.3:8080": {0, 1700}} {
				r.exporter, r.down = exporter, down
				r.state("kube_horizontalpodautoscaler_spec_max_replicas", constant(30), "horizontalpodautoscaler", "legacy")
			}
		}, func(t *testing.T, s stage) {
			h := s.read(strings.Replace(s.onRequests(), "triggers:", "advanced: {horizontalPodAutoscalerConfig: {name: legacy}}, triggers:", 1))
			if h.HPA == nil || h.HPA.Max != 30 || len(h.Changes) > 0 {
				t.Errorf("the changes are %+v, and the HPA is %+v", h.Changes, h.HPA)
			}
		}},
		{"the replay is checked from the last change of the HPA or of the requests", func(r recording) {
			resized := pods("b", 8, 1170, 1200, never)
			for i := range resized {
				resized[i].request = 0.75
			}

			r.deployment(constant(0.5), append(oldPods("a", 3, 1200), resized...)...)

			hpa := []string{"horizontalpodautoscaler", "web"}
			r.state("kube_horizontalpodautoscaler_spec_min_replicas", stepAt(1500, 3, 8), hpa...)
			r.state("kube_horizontalpodautoscaler_spec_max_replicas", constant(30), hpa...)
			r.state("kube_horizontalpodautoscaler_spec_target_metric", constant(50), append(hpa, "metric_name", "cpu", "metric_target_type", "utilization")...)
		}, func(t *testing.T, s stage) {
			want := []workload.Change{
				{Step: 38, What: "the cpu request of container app went from 1 to 0.75", Resource: "cpu"},
				{Step: 60, What: "the HPA's minimum went from 3 to 8"},
			}
			if got := s.read(onMetric(cpuMetric)).Changes; !slices.Equal(got, want) {
				t.Errorf("the changes are %+v", got)
			}

			for minimum, cause := range map[string]string{"8": "", "3": "The recorded HPA's minimum is 8, and the manifest's is 3"} {
				server, manifests := s.source(strings.Replace(onMetric(cpuMetric), "maxReplicas", "minReplicas: "+minimum+", maxReplicas", 1))
				b, err := backtest.Run(t.Context(), server, manifests, backtest.Options{SyncPeriod: step})
				must(t, err)

				// The first quarter of what is left went to the fit of the delay.
				if f := b.Results[0].Fidelity; f.Trusted != (cause == "") || !strings.HasPrefix(f.Cause, cause) || !f.From.Equal(moment(1515+35*15)) ||
					!strings.Contains(fmt.Sprint(b.Warnings), "minimum went from 3 to 8, so the replay is checked only from then on") {
					t.Errorf("with a minimum of %s the fidelity is %+v, and the warnings are %q", minimum, f, b.Warnings)
				}
			}
		}},
	}
}

// served adds 40 requests per second.
func served(r recording) {
	steady(r)
	r.write("requests_total", 0, true, counter(constant(40)), "namespace", r.namespace)
}

func (s stage) onRequests() string {
	return onTriggers(trigger(`sum(rate(requests_total{namespace="` + s.options.Namespace + `"}[2m]))`))
}

func twice(record func(recording), label string) func(recording) {
	return func(r recording) {
		for _, value := range []string{"a", "b"} {
			r.external = []string{label, value}
			record(r)
		}
	}
}

func clusterScenes() []scene {
	refused := func(_ *testing.T, s stage) {
		const want = `in which site is "a" and "b"; choose one with match 'site="a"'`

		s.refuses(onMetric(cpuMetric), want)
		s.refuses(s.onRequests(), want)
		s.matching(`site="b"`).demand(8, 0)
		s.matching(`site="b"`).total(s.onRequests(), 40)
	}
	once := func(_ *testing.T, s stage) {
		s.demand(8, 0)
		s.total(s.onRequests(), 40)
		s.total(onCustom("External", "requests"), 40)
	}

	return []scene{
		{"two clusters are refused, even with as many pods of the same names", twice(served, "site"), refused},
		{"and with cAdvisor alone", twice(lacking(served, "kube_"), "site"), refused},
		{"and with kube-state-metrics alone", twice(lacking(served, "container_"), "site"), func(_ *testing.T, s stage) {
			s.refuses(s.onRequests(), `site is "a" and "b"`)
		}},
		{"and by their replicas alone", func(r recording) {
			for i, exporter := range []string{"eu:8080", "us:8080"} {
				r.exporter = exporter
				r.state("kube_deployment_spec_replicas", constant(float64(4+i)), "deployment", "web")
			}
		}, func(_ *testing.T, s stage) { s.refuses(s.onRequests(), `instance is "eu:8080" and "us:8080"`) }},
		{"and by a label's name, if nothing else can tell", twice(lacking(served, "container_", "kube_pod"), "k8s_cluster"), func(_ *testing.T, s stage) {
			s.refuses(s.onRequests(), `k8s_cluster is "a" and "b"`)
			s.matching(`k8s_cluster=~".+"`).total(s.onRequests(), 80)
		}},
		{"and in a trigger's series alone", func(r recording) {
			r.external = []string{"cluster", "a"}
			served(r)
			r.external = []string{"cluster", "b"}
			r.write("requests_total", 0, true, counter(constant(7)), "namespace", r.namespace)
			r.external = nil
			r.write("bonus", 0, true, constant(2), "namespace", r.namespace)
		}, func(_ *testing.T, s stage) {
			s.refuses(s.onRequests(), `cluster is "a" and "b"`)
			s.matching(`cluster="a"`).total(strings.Replace(s.onRequests(), "))", ")) + sum(bonus)", 1), 42)
		}},
		{"and in those under any label that the workload's have", func(r recording) {
			r.external = []string{"site", "a"}
			served(r)
			r.external = []string{"site", "b"}
			r.write("requests_total", 0, true, counter(constant(7)), "namespace", r.namespace)
		}, func(_ *testing.T, s stage) { s.refuses(s.onRequests(), `site is "a" and "b"`) }},
		{"a label that the workload's lack may be anything, so its series are read and noted", func(r recording) {
			served(r)
			r.external = []string{"cluster", "b"}
			r.write("requests_total", 0, true, counter(constant(7)), "namespace", r.namespace)
		}, func(t *testing.T, s stage) {
			if h := s.total(s.onRequests(), 47); !strings.Contains(h.Mixed, "differ in cluster") {
				t.Errorf("the history notes %q", h.Mixed)
			}

			if h := s.matching(`cluster=~".*"`).total(s.onRequests(), 47); h.Mixed != "" {
				t.Errorf("with a matcher the history notes %q", h.Mixed)
			}
		}},
		{"two clusters are refused if only one has kube-state-metrics", func(r recording) {
			r.external = []string{"site", "a"}
			served(r)
			r.external, r.lacks = []string{"site", "b"}, []string{"kube_"}
			served(r)
		}, refused},
		{"an HA pair counts once", twice(served, "half"), once},
		{"also with cAdvisor alone", twice(lacking(served, "kube_"), "half"), once},
		{"so do two exporters, and one that restarted", func(r recording) {
			served(r)

			r.lacks = []string{"container_"}
			for exporter, down := range map[string][2]int{"10.0.0.2:8080": {1800, never}, "10.0.0.3:8080": {0, 1800}} {
				r.exporter, r.down = exporter, down
				steady(r)
			}
		}, func(t *testing.T, s stage) {
			once(t, s)
			s.always("the count of replicas", s.read(onMetric(cpuMetric)).Replicas.Recorded(), 4, 0)
		}},
		{"without honor_labels, the exported labels are read", with(upAndDown, func(r *recording) { r.exported = true }), func(t *testing.T, s stage) {
			if h := s.demand(8, 0.03); h.Replicas.Values[80] != 8 || len(h.Containers) != 2 || h.Containers[0].Name != "app" || len(h.Startups) != 4 {
				t.Errorf("the history is %+v", h)
			}
		}},
		{"also if the Deployment's own series are not", with(upAndDown, func(r *recording) { r.exported, r.lacks = true, []string{"kube_deployment"} }),
			func(_ *testing.T, s stage) { s.demand(8, 0.03) }},
	}
}

func metricScenes() []scene {
	return []scene{
		{"an External metric is its namespace's, if it has one", func(r recording) {
			r.write("sessions", 0, true, constant(400), "namespace", r.namespace)
			r.write("sessions", 0, true, constant(600), "namespace", "staging")
			r.write("visitors", 0, true, constant(30))
			r.write("guests", 0, true, constant(20), "namespace", "monitoring")
		}, func(t *testing.T, s stage) {
			s.total(onCustom("External", "sessions"), 400)
			s.total(onCustom("External", "visitors"), 30)

			if h := s.total(onCustom("External", "guests"), 20); !hasWarning(h, "only in the namespace monitoring") {
				t.Errorf("the warnings are %q", h.Warnings)
			}

			s.options.Namespace = "elsewhere"
			s.refuses(onCustom("External", "sessions"), "and not in elsewhere")
		}},
		{"a Pods metric is that of the pods that count", func(r recording) {
			all := append(oldPods("a", 4, never), pods("b", 1, 1200, never, never)...)
			r.deployment(constant(8), all...)

			for _, p := range all {
				r.write("threads", 0, true, between(p.created, p.gone, constant(5)), "namespace", r.namespace, "pod", p.name)
			}
		}, func(_ *testing.T, s stage) {
			s.always("the count of pods", s.total(onCustom("Pods", "threads"), 20).Demand[0][0].Pods, 4, 0)
		}},
		{"a trigger without a query has the value that KEDA exported", func(r recording) {
			for index, value := range []float64{70, 90} {
				r.write("keda_scaler_metrics_value", 0, true, constant(value),
					"namespace", "keda", "exported_namespace", r.namespace, "scaledObject", "web", "triggerIndex", strconv.Itoa(index))
			}

			r.write("keda_scaler_metrics_value", 0, true, constant(160),
				"namespace", "keda", "exported_namespace", r.namespace, "scaledObject", "web", "triggerIndex", "0", "scaler", "composite-metric")
		}, func(_ *testing.T, s stage) {
			const first, second = "{type: datadog, name: a, metadata: {queryValue: '5'}}", "{type: datadog, name: b, metadata: {queryValue: '5'}}"

			s.always("the second trigger", s.total(onTriggers(first+","+second), 70).Demand[0][1].Values, 90, 0)

			const cron = "{type: cron, metadata: {timezone: UTC, start: 0 8 * * *, end: 0 9 * * *, desiredReplicas: '5'}}"

			s.total(onTriggers(cron+","+second), 90)
			s.refuses(onTriggers(cron), "only cron triggers, which measure nothing")

			// The autoscaler in force is an HPA, so KEDA has recorded nothing of the proposal's trigger.
			s.refuses(onCustom("External", "visitors")+"---\n"+onTriggers(strings.Replace(first, "name: a", "name: visitors", 1)),
				"trigger visitors: it has no standard series")
		}},
		{"a query lags by half its window, half a scrape and its offset", served, func(t *testing.T, s stage) {
			for query, want := range map[string]int{
				"sum(X)": 15, "sum(rate(X[2m]))": 75, "sum(irate(X[5m]))": 30, "sum(rate(X[2m] offset 1m))": 135,
				"avg_over_time(sum(rate(X[2m]))[4m:30s])": 195, "sum(rate(X[1m])) + sum(rate(X[1m] offset 5m))": 45,
			} {
				manifest := onTriggers(trigger(strings.ReplaceAll(query, "X", `requests_total{namespace="`+s.options.Namespace+`"}`)))
				if got := s.read(manifest).Demand[0][0].Lag; got != time.Duration(want)*time.Second {
					t.Errorf("%s lags by %s, want %d s", query, got, want)
				}
			}
		}},
	}
}

func serverScenes() []scene {
	return []scene{
		{"what is given is not asked for", served, func(t *testing.T, s stage) {
			s.options.HasStartup, s.options.HasPrice, s.options.HasRequests = true, true, true
			s.options.Queries = []workload.Query{{Name: "memory", PromQL: "vector(3)"}}
			s.total(onMetric(memoryMetric), 3)

			// The lookup of the Deployment, its replicas, those that are ready, the demand, and the HPA.
			if s.asked("")-s.asked(promapi.NoSuchMetric) != 5 || s.asked("pod=") > 0 {
				t.Errorf("it asked for %q", s.proxy.requests)
			}
		}},
		{"given requests leave the limits, at which a pod is throttled", steady, func(t *testing.T, s stage) {
			s.options.HasRequests = true

			if h := s.read(onMetric(cpuMetric)); len(h.Containers) == 0 || h.Containers[0].Limits.CPU != 8 || s.asked("resource_requests{") > 0 {
				t.Errorf("the containers are %+v, and it asked for %q", h.Containers, s.proxy.requests)
			}
		}},
		{"a long lookup is answered", steady, func(t *testing.T, s stage) {
			selector := fmt.Sprintf(`{namespace=%q,container!=%q}`, s.options.Namespace, strings.Repeat("x", 5000))

			values, _, err := s.client.LabelValues(t.Context(), "container", selector, promapi.Range{Start: start, End: moment(hour)})
			if err != nil || !slices.Equal(values, []string{"app", "migrate", "proxy"}) {
				t.Errorf("got %q and %v", values, err)
			}
		}},
		{"the prices are asked for once for all workloads", steady, func(t *testing.T, s stage) {
			server, manifests := s.source(onMetric(cpuMetric))

			for range 3 {
				_, err := server.Read(t.Context(), manifests.Autoscalers)
				must(t, err)
			}

			if s.asked("hourly_cost") != 2 || s.asked(promapi.NoSuchMetric) != 2 || s.asked("") > 4+3*14 {
				t.Errorf("it asked for %q", s.proxy.requests)
			}
		}},
		{"a server's limit on a range splits every request", upAndDown, func(t *testing.T, s stage) {
			s.proxy.longest, s.options.Last = 2*hour, 12*time.Hour

			if h := s.read(onMetric(cpuMetric)); h.Len() < 230 || len(h.Startups) != 4 || len(h.Containers) != 2 {
				t.Errorf("the history is %+v", h)
			}
		}},
		{"hundreds of ReplicaSets are no obstacle", func(r recording) {
			for suffix, prefix := range map[string]string{"": "web-bcdf", "-odd": "web-release-"} {
				r := recording{db: r.db, namespace: r.namespace + suffix}
				steady(r)

				for i := range 400 {
					hash := strings.NewReplacer("0", "b", "1", "c", "2", "d", "3", "f").Replace(fmt.Sprintf("%05d", i))
					r.state("kube_replicaset_owner", between(1200, 1300, constant(1)),
						"replicaset", prefix+hash, "owner_kind", "Deployment", "owner_name", "web")
				}
			}
		}, func(t *testing.T, s stage) {
			if h := s.demand(8, 0); len(fmt.Sprint(h.Queries)) > 8000 {
				t.Errorf("the queries are %v", h.Queries)
			}

			s.options.Namespace += "-odd"
			s.demand(8, 0)
		}},
	}
}
