{{- /*
The volumes of an etcd without TLS hold its members' http:// addresses, and only a quorum can change those. One rollout cannot do it:
a member that was left behind could send no snapshot to one that has only TLS. So it takes two. With etcd.migrateToTLS the members
listen in both ways, and this Job changes the addresses. Without it they listen only with TLS.
*/ -}}
{{- if not .Values.externalEtcd.endpoints }}
{{- $name := printf "%s-etcd" (include "watchbill.name" .) }}
{{- $job := printf "%s-migrate" (include "watchbill.name" .) }}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- $open := contains "http://0.0.0.0:2380" (toJson $running.spec) }}
{{- $see := "See \"Moving etcd to TLS\" in docs/deploy.md" }}

{{- if .Values.etcd.migrateToTLS }}
  {{- if and $running (not $open) }}
    {{- fail (cat $name "has only TLS already, and etcd.migrateToTLS=true would open it again; set it to false") }}
  {{- end }}
{{- else if $open }}
  {{- if not (lookup "batch/v1" "Job" .Release.Namespace $job | dig "status" "succeeded" 0) }}
    {{- fail (cat $name "would lose its quorum, since its members still talk without TLS; upgrade with --set etcd.migrateToTLS=true,"
      "wait for the Job" $job "to complete, and then upgrade with --set etcd.migrateToTLS=false." $see) }}
  {{- end }}
{{- else if not (or $running (hasKey .Values.etcd "migrateToTLS") (lookup "v1" "Secret" .Release.Namespace $name)) }}
  {{- if lookup "v1" "PersistentVolumeClaim" .Release.Namespace (printf "data-%s-0" $name) }}
    {{- fail (cat $name "has volumes from an earlier release; add --set etcd.migrateToTLS=true if that had chart 0.2.0 or older,"
      "and --set etcd.migrateToTLS=false if not." $see) }}
  {{- end }}
{{- end }}

{{- if .Values.etcd.migrateToTLS }}
{{- $migrate := list . "migrate" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "watchbill.metadata" $migrate | nindent 2 }}
spec:
  template:
    metadata:
      labels:
        {{- include "watchbill.selector" $migrate | nindent 8 }}
    spec:
      {{- include "watchbill.pod" (list . .Values.etcd) | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: OnFailure
      # Init containers run in turn, as they must: etcd takes one change of its members at a time.
      initContainers:
        - name: wait-for-tls-on-every-member
          {{- include "watchbill.etcdctl" . | nindent 10 }}
          args: [endpoint, health, --command-timeout=1h]
        {{- range $i := until 3 }}
        {{- $host := include "watchbill.etcdHost" (list $ (printf "%s-%d" $name $i)) }}
        {{- /* etcd derives a member's ID from its first address and the cluster's token. */}}
        {{- $id := printf "http://%s:2380%s" $host $name | sha1sum | trunc 16 }}
        - name: move-member-{{ $i }}
          {{- include "watchbill.etcdctl" $ | nindent 10 }}
          args: [member, update, {{ quote $id }}, "--peer-urls=https://{{ $host }}:2382"]
        {{- end }}
      containers:
        - name: list-members
          {{- include "watchbill.etcdctl" . | nindent 10 }}
          args: [member, list]
      volumes:
        {{- include "watchbill.etcdVolumes" . | indent 8 }}
{{- end }}
{{- end }}

{{- define "watchbill.etcdctl" -}}
image: {{ quote .Values.etcd.image }}
{{ include "watchbill.containerSecurity" . }}
command: [etcdctl, "--endpoints={{ join "," (include "watchbill.etcd" . | fromYaml).endpoints }}"]
env:
  {{- include "watchbill.etcdctlEnv" . | nindent 2 }}
resources: {{ toJson .Values.operator.resources }}
volumeMounts:
  {{- include "watchbill.etcdMounts" . | indent 2 }}
{{- end }}
