{{/* The stem of every name. It leaves room for a suffix within the 52 characters that a StatefulSet's name may have. */}}
{{- define "watchbill.name" -}}
{{- $name := ternary .Release.Name (printf "%s-watchbill" .Release.Name) (contains "watchbill" .Release.Name) | replace "." "-" -}}
{{- if gt (len $name) 43 -}}
{{- printf "%s-%s" (trunc 36 $name) (sha256sum $name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{/* Takes (list $ COMPONENT), as do the next three. */}}
{{- define "watchbill.selector" -}}
app.kubernetes.io/name: watchbill
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* The name and namespace of a component's object, ending in its labels so that more can follow. */}}
{{- define "watchbill.metadata" -}}
{{- $ := first . -}}
name: {{ include "watchbill.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "watchbill.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Prefers different machines and zones, but still schedules on a cluster of one. */}}
{{- define "watchbill.spread" -}}
topologySpreadConstraints:
  {{- range $key := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ $key }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "watchbill.selector" $ | nindent 8 }}
  {{- end }}
{{- end }}

{{- define "watchbill.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "watchbill.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "watchbill.selector" . | nindent 6 }}
{{- end }}

{{/* What every pod has. Takes (list $ VALUES), where VALUES holds nodeSelector and tolerations. */}}
{{- define "watchbill.pod" -}}
{{- $ := first . -}}
{{- /* Service links would set WATCHBILL_* variables, which are flags. */ -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
  {{- range $key, $id := $.Values.podSecurityContext }}
  {{- if $id }}
  {{ $key }}: {{ int64 $id }}
  {{- end }}
  {{- end }}
imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
nodeSelector: {{ toJson (last .).nodeSelector }}
tolerations: {{ toJson (last .).tolerations }}
{{- end }}

{{- define "watchbill.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{- define "watchbill.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{ include "watchbill.containerSecurity" . }}
{{- end }}

{{/*
The timing of a readiness probe that paces a rollout: a pod is ready once it has run for 15 seconds and then passed
for 15 more. minReadySeconds would say that directly, but before Kubernetes 1.34 a Parallel StatefulSet ignores it.
The delay is a floor, since a kubelet may probe ahead of its period.
*/}}
{{- define "watchbill.steadyBeforeReady" -}}
initialDelaySeconds: 15
periodSeconds: 5
successThreshold: 4
{{- end }}

{{- define "watchbill.podName" -}}
- name: POD_NAME
  valueFrom:
    fieldRef:
      fieldPath: metadata.name
{{- end }}
