# What is known of programs and charts that have queries of their own. docs/programs.md says how to add a row.
# Every pattern is a regular expression that must match a whole value.

programs:
  # Any Canary may run on Linkerd, since Flagger prefers that mesh to the Canary's own provider.
  - name: Flagger's checks for Linkerd
    objects:
      - &canary
        apiVersion: flagger\.app/.*
        kind: Canary
        spec.analysis.metrics.name: request-success-rate|request-duration|
    reads: [response_total, response_latency_ms_bucket]
    checked: {repository: fluxcd/flagger, version: v1.44.0, files: [pkg/metrics/observers/linkerd.go, pkg/controller/scheduler_metrics.go]}

  # A Canary that names no provider takes Flagger's own flag, and so counts for every provider.
  - name: Flagger's checks for Istio
    objects:
      - {<<: *canary, spec.provider: istio|smi.*|}
      - {<<: *canary, spec.targetRef.kind: Service, spec.targetRef.apiVersion: '(core/)?v1|'}
    reads: [istio_requests_total, istio_request_duration_milliseconds_bucket]
    checked: {repository: fluxcd/flagger, version: v1.44.0, files: [pkg/metrics/observers/istio.go, pkg/metrics/observers/factory.go]}

  - name: Flagger's checks for Envoy
    objects: [{<<: *canary, spec.provider: appmesh.*|contour|gloo.*|knative|kuma|}]
    reads: [envoy_cluster_upstream_rq, envoy_cluster_upstream_rq_time_bucket]
    checked: {repository: fluxcd/flagger, version: v1.44.0, files: ["pkg/metrics/observers/{appmesh,contour,gloo,knative,kuma}.go"]}

  - name: Flagger's checks for Kubernetes and the Gateway API
    objects: [{<<: *canary, spec.provider: kubernetes|gatewayapi.*|}]
    reads: [http_request_duration_seconds_(bucket|count)]
    checked: {repository: fluxcd/flagger, version: v1.44.0, files: [pkg/metrics/observers/http.go]}

  - name: Flagger's checks for NGINX
    objects: [{<<: *canary, spec.provider: nginx|}]
    reads: [nginx_ingress_controller_requests, nginx_ingress_controller_response_duration_seconds_(sum|count)]
    checked: {repository: fluxcd/flagger, version: v1.44.0, files: [pkg/metrics/observers/nginx.go]}

  - name: Flagger's checks for Traefik
    objects: [{<<: *canary, spec.provider: traefik|}]
    reads: [traefik_service_request_duration_seconds_bucket]
    checked: {repository: fluxcd/flagger, version: v1.44.0, files: [pkg/metrics/observers/traefik.go]}

  - name: Flagger's checks for Skipper
    objects: [{<<: *canary, spec.provider: skipper|}]
    reads: [skipper_response_duration_seconds_bucket, skipper_serve_route_duration_seconds_(sum|count)]
    checked: {repository: fluxcd/flagger, version: v1.44.0, files: [pkg/metrics/observers/skipper.go]}

  - name: Flagger's checks for APISIX
    objects: [{<<: *canary, spec.provider: apisix|}]
    reads: [apisix_http_status, apisix_http_latency_bucket]
    checked: {repository: fluxcd/flagger, version: v1.44.0, files: [pkg/metrics/observers/apisix.go]}

  - name: Flagger's checks for Open Service Mesh
    objects: [{<<: *canary, spec.provider: osm|}]
    reads: [osm_request_total, osm_request_duration_ms_bucket]
    checked: {repository: fluxcd/flagger, version: v1.44.0, files: [pkg/metrics/observers/osm.go]}

  # A datasource that was set up by hand is in no file, so the generator of these metrics counts too.
  - name: Tempo's service map
    objects: [{serviceMap.datasourceUid: .+}, {queryType: serviceMap}, {processors: service-graphs}]
    reads:
      - traces_service_graph_request_(failed_)?total
      - traces_service_graph_request_server_seconds(_sum|_bucket)?
      - traces_spanmetrics_calls_total
      - traces_spanmetrics_latency(_bucket)?
    checked: {repository: grafana/grafana-tempo-datasource, version: 6cc1347, files: [src/graphTransform.ts]}

  # These are the names with no namespace, and with the usual ones.
  - name: Jaeger's service performance monitoring
    objects:
      - {metric_backends.*.prometheus.endpoint: .+}
      - {name: METRICS_STORAGE_TYPE, value: prometheus}
      - {METRICS_STORAGE_TYPE: prometheus}
    reads: ['(traces_span_?metrics_)?calls(_total)?', '(traces_span_?metrics_)?duration(_milliseconds|_seconds)?_bucket']
    checked: {repository: jaegertracing/jaeger, version: 8498073, files: [internal/storage/metricstore/prometheus/metricstore/reader.go]}

  - name: Kiali
    names: ['kiali(-server|-operator)?']
    objects: [{apiVersion: kiali\.io/.*, kind: Kiali}]
    reads:
      - istio_(build|requests_total|(request|response)_messages_total)
      - istio_(request_bytes|response_bytes|request_duration_milliseconds)(_bucket|_sum|_count)?
      - istio_tcp_(connections_(opened|closed)|(sent|received)_bytes)_total
      - pilot_(info|services|xds|xds_pushes|proxy_convergence_time_(sum|count))
      - container_(cpu_usage_seconds_total|memory_working_set_bytes)
      - process_(cpu_seconds_total|resident_memory_bytes)
      - workload_manager_active_proxy_count
      # The rest are its dashboards for runtimes.
      - envoy_cluster_upstream_(cx_active|rq_total)
      - envoy_listener_(downstream_cx_active|http_downstream_rq)
      - envoy_server_(memory_allocated|memory_heap_size|uptime)
      - go_(info|goroutines|gc_duration_seconds_count|memstats_(alloc_bytes_total|next_gc_bytes))
      - jvm_buffer_(count|memory_used_bytes|total_capacity_bytes)
      - jvm_(classes_loaded|memory_(committed|max|used)_bytes|threads_(daemon|live|states)(_threads)?)
      - nodejs_(active_(handles|requests)_total|eventloop_lag_seconds|heap_space_size_(available|total|used)_bytes)
      - tomcat_(global_(error|received_bytes|sent_bytes)_total|servlet_error_total|sessions_(active_current|(created|rejected)_total))
      - vertx_(eventbus|http_client|http_server|pool)_.+
      - (base|vendor):(classloader|gc|loaded|memory|thread)_.+
      - kiali_(api|graph|tracing)_.+
    checked:
      repository: kiali/kiali
      version: d733a09
      files: [business/metrics.go, business/metrics_definitions.go, graph/telemetry/istio, config/dashboards/dashboards.go]

  - name: Linkerd's viz extension
    names: [linkerd-viz]
    objects: [{metadata.labels.*: viz, metadata.labels.component: metrics-api}]
    reads:
      - (route_(actual_)?)?response_total
      - (route_)?response_latency_ms_bucket
      - tcp_(open_connections|(read|write)_bytes_total)
      - inbound_http_authz_(allow|deny)_total
      - gateway_(alive|probe_latency_ms_bucket)
      - process_start_time_seconds
    checked: {repository: linkerd/linkerd2, version: b24cd40, files: [viz/metrics-api]}

  - name: OpenCost
    names: [opencost, &kubecost cost-analyzer|cost-model|kubecost]
    reads:
      - container_(cpu_allocation|gpu_allocation|memory_allocation_bytes)
      - container_cpu_(usage_seconds|cfs_periods|cfs_throttled_periods)_total
      - container_(memory_(usage|working_set)|fs_(limit|usage))_bytes
      - container_network_(receive|transmit)_bytes_total
      - kube_(namespace|pod)_(labels|annotations)
      - kube_node_(labels|status_(allocatable|capacity)(_cpu_cores|_memory_bytes)?)
      - kube_persistentvolume(_capacity_bytes|claim_info|claim_resource_requests_storage_bytes)
      - kube_pod_container_(resource_(requests|limits)|status_running)
      - kube_(pod|replicaset)_owner
      - kubelet_volume_stats_used_bytes
      - node_(cpu_seconds_total|gpu_count|(cpu|gpu|ram|total)_hourly_cost)
      - (deployment|statefulSet)_match_labels|service_selector_labels
      - pod_pvc_allocation|pv_hourly_cost|kubecost_.+|resourcequota_.+
      - DCGM_FI_(PROF_GR_ENGINE_ACTIVE|DEV_DEC_UTIL)
      - prometheus_target_interval_length_seconds
    checked: {repository: opencost/opencost, version: 5f65333, files: [pkg/costmodel, pkg/prom/diagnostics.go]}

  # Kubecost is OpenCost and more. Its source is closed, so the rest is what its chart keeps of each scrape.
  - name: Kubecost
    names: [*kubecost]
    reads:
      - container_fs_(inodes_(free|total)|(reads|writes)_bytes_total)
      - container_network_(receive|transmit)_(errors|packets_dropped)_total
      - container_spec_(cpu_shares|memory_limit_bytes)
      - cadvisor_version_info|DCGM_FI_DEV_GPU_UTIL
      - kube_daemonset_status_(desired_number_scheduled|number_ready)
      - kube_deployment_(spec_replicas|status_replicas(_available)?)
      - kube_(job_status_failed|node_info|node_status_condition|(persistentvolume|pod)_status_phase|statefulset(_status)?_replicas)
      - kube_pod_container_(info|resource_(requests|limits)_(cpu_cores|memory_bytes)|status_(restarts_total|terminated_reason))
      - node_(disk_(reads|writes)_completed(_total)?|filesystem_device_error|network_transmit_bytes_total)
      - node_memory_(Buffers|Cached|MemAvailable|MemFree|MemTotal)_bytes
    checked: {repository: kubecost/cost-analyzer-helm-chart, version: b01e76c, files: [cost-analyzer/values.yaml]}

  # Robusta's chart runs KRR.
  - name: KRR
    names: [krr, krr-enforcer, robusta]
    reads:
      - container_(cpu_usage_seconds_total|memory_working_set_bytes)
      - kube_pod_container_(resource_(requests|limits)|status_last_terminated_reason)
      - kube_(pod|job|replicaset|replicationcontroller)_owner
      - kube_pod_status_phase
      - machine_(cpu_cores|memory_bytes)
    checked: {repository: robusta-dev/krr, version: d6baa74, files: [robusta_krr/core/integrations/prometheus]}

  - name: The history of the Vertical Pod Autoscaler
    objects: [{args: --storage=prometheus}, {extraArgs: --storage=prometheus}, {recommender.extraArgs.storage: prometheus}]
    reads: [container_cpu_usage_seconds_total, container_memory_working_set_bytes]
    checked: {repository: kubernetes/autoscaler, version: 55c37cd, files: [vertical-pod-autoscaler/pkg/recommender/config/config.go]}

  - name: Headlamp
    names: [headlamp]
    reads:
      - container_(cpu_usage_seconds_total|memory_working_set_bytes|(fs_(reads|writes)|network_(receive|transmit))_bytes_total)
      - kubelet_volume_stats_(capacity|used)_bytes
      - kube_(horizontalpodautoscaler_status_current_replicas|job_status_active)
      - keda_scaler_metrics_value|revision_request_(count|latencies_bucket)|volcano_queue_.+|capi_.+
      - karpenter_(nodeclaims_created_total|nodepools_(allowed_disruptions|limit|usage)|pods_state)
      - operator_nodeclaim_status_condition_transition_seconds_(sum|count)
      - controller_runtime_(active_workers|max_concurrent_reconciles|reconcile_(errors_)?total|reconcile_time_seconds_bucket)
      - controller_runtime_webhook_(latency_seconds_bucket|requests_total)
      - workqueue_(adds_total|depth|retries_total)
      - kafka_(consumergroup_lag|controller_kafkacontroller_offlinepartitionscount|topic_partition_under_replicated_partition)
      - kafka_server_brokertopicmetrics_(bytesin|bytesout|messagesin)persec_count
    checked: {repository: headlamp-k8s/plugins, version: b465910, files: [prometheus/src]}

  - name: Argo CD's metrics extension
    names: [argocd-extension-metrics]
    reads: [container_cpu_usage_seconds_total, container_memory_usage_bytes, http_server_requests_seconds_(sum|count)]
    checked: {repository: argoproj-labs/argocd-extension-metrics, version: v1.0.3, files: [manifests/configmap.yaml]}

  - name: Ceph's dashboard
    objects: [{dashboard.prometheusEndpoint: .+}]
    reads:
      - ceph_(cluster_total_used_bytes|pool_(rd|wr)(_bytes)?|osd_((apply|commit)_latency_ms|recovery_bytes))
      - ceph_rgw_(req|op_(get|put)_obj_(bytes|lat_sum|lat_count))
    checked:
      repository: ceph/ceph
      version: 23b8433
      files: [src/pybind/mgr/dashboard/frontend/src/app/shared/enum/dashboard-promqls.enum.ts]

  - name: Sloth's plug-in for CoreDNS
    names: [sloth-common/coredns/(availability|latency)]
    reads: [coredns_dns_responses_total, coredns_dns_request_duration_seconds_(bucket|count)]
    checked: {repository: slok/sloth-common-sli-plugins, version: 8fe4740, files: [plugins/coredns]}

  - name: Sloth's plug-in for HAProxy
    names: [sloth-common/haproxy/frontend/availability]
    reads: [haproxy_frontend_http_responses_total]
    checked: {repository: slok/sloth-common-sli-plugins, version: 8fe4740, files: [plugins/haproxy]}

  - name: Sloth's plug-in for Istio
    names: [sloth-common/istio/v1/(availability|latency)]
    reads: [istio_requests_total, istio_request_duration_milliseconds_(bucket|count)]
    checked: {repository: slok/sloth-common-sli-plugins, version: 8fe4740, files: [plugins/istio]}

  - name: Sloth's plug-in for the API server
    names: [sloth-common/kubernetes/apiserver/(availability|latency)]
    reads: [apiserver_request_total, apiserver_request_duration_seconds_(bucket|count)]
    checked: {repository: slok/sloth-common-sli-plugins, version: 8fe4740, files: [plugins/kubernetes/apiserver]}

  - name: Sloth's plug-in for Kooper
    names: [sloth-common/kubernetes/kooper/(availability|latency|queue-congestion)]
    reads: [kooper_controller_(queued_events_total|(event_in_queue|processed_event)_duration_seconds_(bucket|count))]
    checked: {repository: slok/sloth-common-sli-plugins, version: 8fe4740, files: [plugins/kubernetes/kooper]}

  - name: Sloth's plug-in for NGINX
    names: [sloth-common/kubernetes/nginx-ingress/availability]
    reads: [nginx_ingress_controller_requests]
    checked: {repository: slok/sloth-common-sli-plugins, version: 8fe4740, files: [plugins/kubernetes/nginx-ingress]}

  - name: Sloth's plug-in for Prometheus
    names: [sloth-common/prometheus/(rules/eval-|targets/)availability]
    reads: [prometheus_rule_evaluation(s|_failures)_total, up]
    checked: {repository: slok/sloth-common-sli-plugins, version: 8fe4740, files: [plugins/prometheus]}

  - name: Sloth's plug-in for go-http-metrics
    names: [sloth-common/slok-go-http-metrics/(availability|latency)]
    reads: [http_request_duration_seconds_(bucket|count)]
    checked: {repository: slok/sloth-common-sli-plugins, version: 8fe4740, files: [plugins/slok-go-http-metrics]}

  - name: Sloth's plug-in for Traefik
    names: [sloth-common/traefik/v(1|2)/(availability|latency)]
    reads: [traefik_(backend|service)_(requests_total|request_duration_seconds_(bucket|count))]
    checked: {repository: slok/sloth-common-sli-plugins, version: 8fe4740, files: [plugins/traefik]}

  # The rest have no queries for metrics of their own choice. They are here because an unknown plug-in is a gap.
  - name: Sloth's plug-ins for tests
    names: [sloth-common/(fake|noop)]
    checked: {repository: slok/sloth-common-sli-plugins, version: 8fe4740, files: [plugins/fake, plugins/noop]}

  - name: Sloth's own plug-ins
    names: [sloth\.dev/(core|contrib)/.+]
    checked: {repository: slok/sloth, version: 0e395d8, files: [internal/plugin/slo]}

  - name: Grafana Logs Drilldown
    names: [grafana-lokiexplore-app]
    checked: {repository: grafana/logs-drilldown, version: 4418b4d, files: [src]}

  - name: Grafana Traces Drilldown
    names: [grafana-exploretraces-app]
    checked: {repository: grafana/traces-drilldown, version: 2edd9c9, files: [src]}

  - name: Grafana Metrics Drilldown
    names: [grafana-metricsdrilldown-app]
    checked: {repository: grafana/metrics-drilldown, version: beca20c, files: [src]}

# A chart installs its rules, or its dashboards, if all the values in one of the sets are true. Each is given with its default.
charts:
  - name: kube-prometheus-stack
    keys: [prometheus.prometheusSpec, alertmanager.alertmanagerSpec]
    rules: [{defaultRules.create: true}]
    dashboards:
      - {grafana.defaultDashboardsEnabled: true, grafana.enabled: true}
      - {grafana.defaultDashboardsEnabled: true, grafana.forceDeployDashboards: false}
    checked: {repository: prometheus-community/helm-charts, version: cf408a2, files: [charts/kube-prometheus-stack/templates]}

  - name: victoria-metrics-k8s-stack
    rules: [{defaultRules.enabled: true, defaultRules.create: true}]
    dashboards: [{defaultDashboards.enabled: true}]
    downloads: true
    checked: {repository: VictoriaMetrics/helm-charts, version: 5823471, files: [charts/victoria-metrics-k8s-stack/templates/sync-job]}

  - name: cost-analyzer
    dashboards: [{grafana.sidecar.dashboards.enabled: true}]
    checked: {repository: kubecost/cost-analyzer-helm-chart, version: b01e76c, files: [cost-analyzer/templates]}

  - name: x509-certificate-exporter
    rules: [{prometheusRules.create: true}]
    checked: {repository: enix/x509-certificate-exporter, version: 5381261, files: [chart/values.yaml]}

  # This is CloudNativePG's chart for a database.
  - name: cluster
    rules: [{cluster.monitoring.enabled: false, cluster.monitoring.prometheusRule.enabled: true}]
    checked: {repository: cloudnative-pg/charts, version: b21ad2d, files: [charts/cluster/values.yaml]}

  - name: grafana-operator
    dashboards: [{dashboard.enabled: false}]
    checked: {repository: grafana/grafana-operator, version: 60d3ebd, files: [deploy/helm/grafana-operator/templates/dashboard.yaml]}
