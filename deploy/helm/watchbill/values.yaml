# No image is published. Build deploy/Dockerfile, push it, and name it here.
image:
  repository: watchbill
  tag: "" # left empty, the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The user and group of every pod. Set them to null where the platform assigns its own.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

# The fleet's key prefix in etcd.
prefix: /watchbill/

# Documents to apply after each install and upgrade, under names of your choice.
# Each is one document, or the text of a file of them:
#   --set-file documents.fleet=fleet.yaml
documents: {}

node:
  replicas: 3
  leaseTTL: 10s
  # The labels that the pipelines' series carry.
  labels: [pipeline, ruleset, field, rule, action]
  extraArgs: []
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

operator:
  enabled: true
  statusInterval: 10s
  statusRate: 10 # status writes per second, over all objects
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 512Mi }
  nodeSelector: {}
  tolerations: []

# Three members of the chart's own, unless externalEtcd has endpoints.
etcd:
  image: gcr.io/etcd-development/etcd:v3.7.4
  compactionRetention: 1m
  storage:
    size: 8Gi
    className: "" # left empty, the cluster's default
  resources:
    requests: { cpu: 200m, memory: 512Mi }
    limits: { memory: 3Gi }
  nodeSelector: {}
  tolerations: []
  # Only the holders of this Secret can use etcd. It has ca.crt, tls.crt and tls.key. Left empty, the chart
  # makes one and keeps it, for which Helm must see the cluster: helm template and Argo CD need your own.
  tlsSecret: ""
  # For an etcd that began under chart 0.2.0 or older: upgrade with true, which leaves it open, and then with false.
  # migrateToTLS: false
  networkPolicy:
    enabled: true
    extraClients: [] # NetworkPolicy peers, beside the release's own pods

externalEtcd:
  endpoints: []
  caSecret: "" # a Secret with ca.crt
  clientSecret: "" # a Secret with tls.crt and tls.key
  userSecret: "" # a Secret with username and password

# The PodMonitor and the PrometheusRule need the Prometheus Operator's CRDs.
podMonitor:
  enabled: false
  interval: 15s
  labels: {}

prometheusRule:
  enabled: false
  seriesBudget: 1000000
  runbookURL: docs/alerts.md
  labels: {}

# A ConfigMap for each dashboard, labelled for Grafana's sidecar. They need the PrometheusRule.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
