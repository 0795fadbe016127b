# Every option that goes with the chart's own etcd.
imagePullSecrets: [{ name: registry }]
documents:
  object:
    apiVersion: watchbill.dev/v1
    kind: Pipeline
    metadata: { name: from-object }
    spec:
      ruleset: six
      simulation: { arrivals: 2000000 }
  text: |
    apiVersion: watchbill.dev/v1
    kind: Pipeline
    metadata: { name: from-text }
    spec: { ruleset: six }
node:
  leaseTTL: 10m # longer than any wait of a test, so only a hand-over can move a pipeline
  extraArgs: [--log.format=json]
  podAnnotations: { team: data }
  nodeSelector: { pool: general }
  tolerations: [{ key: spot, operator: Exists }]
operator:
  statusInterval: 1s
  statusRate: 5
etcd:
  networkPolicy:
    extraClients: [{ podSelector: { matchLabels: { app: backup } } }]
podMonitor:
  enabled: true
  labels: { release: monitoring }
prometheusRule:
  enabled: true
  seriesBudget: 2500000
  runbookURL: https://wiki.example/watchbill
  labels: { release: monitoring }
dashboards:
  enabled: true
  annotations: { grafana_folder: Watchbill }
