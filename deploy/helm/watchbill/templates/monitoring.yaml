{{- $job := printf "%s/%s" .Release.Namespace (include "watchbill.name" .) }}
{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "watchbill.metadata" (list . "node") | nindent 2 }}
    {{- range $key, $value := .Values.podMonitor.labels }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "watchbill.selector" (list . "node") | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.podMonitor.interval }}
      relabelings:
        # A pod's address changes at each restart, and would make all its series new ones.
        - { action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance }
        - { action: replace, replacement: {{ quote $job }}, targetLabel: job }
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "watchbill.metadata" (list . "rules") | nindent 2 }}
    {{- range $key, $value := .Values.prometheusRule.labels }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
spec:
  groups:
    {{- range $path, $_ := .Files.Glob "files/rules/*" }}
    {{- range $group := ($.Files.Get $path | fromYaml).groups }}
    {{- range $rule := $group.rules }}
      {{- if eq ($rule.alert | default "") "WatchbillSeriesOverBudget" }}
        {{- $_ := set $rule "expr" (regexReplaceAll "[0-9]+$" $rule.expr (int64 $.Values.prometheusRule.seriesBudget | toString)) }}
      {{- end }}
      {{- with $rule.annotations }}
        {{- $_ := set . "runbook_url" (printf "%s#%s" $.Values.prometheusRule.runbookURL (lower $rule.alert)) }}
      {{- end }}
    {{- end }}
    {{- list $group | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "watchbill.metadata" (list $ (base $path | trimSuffix ".json" | replace "watchbill-" "dashboard-")) | nindent 2 }}
    {{- range $key, $value := $.Values.dashboards.labels }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
  annotations: {{ toJson $.Values.dashboards.annotations }}
data:
  {{ base $path }}: |
    {{- $.Files.Get $path | trim | nindent 4 }}
{{- end }}
{{- end }}
