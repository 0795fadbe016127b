{{/* The host of a member of the chart's own etcd. Takes (list $ POD). */}}
{{- define "watchbill.etcdHost" -}}
{{- $ := first . -}}
{{ last . }}.{{ include "watchbill.name" $ }}-etcd.{{ $.Release.Namespace }}.svc
{{- end }}

{{/*
The rest give a client of etcd its env, volumeMounts and volumes. The connection
is in the environment, not in flags, so that a command under kubectl exec has it too.
*/}}
{{- define "watchbill.etcdEnv" -}}
{{- $external := .Values.externalEtcd -}}
{{- $endpoints := $external.endpoints -}}
{{- if not $endpoints -}}
  {{- if or $external.caSecret $external.clientSecret $external.userSecret -}}
    {{- fail "externalEtcd names a Secret but no endpoints; give externalEtcd.endpoints, or leave the Secrets out" -}}
  {{- end -}}
  {{- range $i := until 3 -}}
    {{- $host := include "watchbill.etcdHost" (list $ (printf "%s-etcd-%d" (include "watchbill.name" $) $i)) -}}
    {{- $endpoints = append $endpoints (printf "http://%s:2379" $host) -}}
  {{- end -}}
{{- end -}}
- { name: WATCHBILL_ENDPOINTS, value: {{ join "," $endpoints | quote }} }
- { name: WATCHBILL_PREFIX, value: {{ quote .Values.prefix }} }
{{- if $external.caSecret }}
- { name: WATCHBILL_CACERT, value: /etc/watchbill/etcd-ca/ca.crt }
{{- end }}
{{- if $external.clientSecret }}
- { name: WATCHBILL_CERT, value: /etc/watchbill/etcd-client/tls.crt }
- { name: WATCHBILL_KEY, value: /etc/watchbill/etcd-client/tls.key }
{{- end }}
{{- with $external.userSecret }}
- name: WATCHBILL_USER
  valueFrom:
    secretKeyRef: { name: {{ quote . }}, key: username }
- name: WATCHBILL_PASSWORD
  valueFrom:
    secretKeyRef: { name: {{ quote . }}, key: password }
{{- end }}
{{- end }}

{{- define "watchbill.etcdMounts" -}}
{{- if .Values.externalEtcd.caSecret }}
- { name: etcd-ca, mountPath: /etc/watchbill/etcd-ca, readOnly: true }
{{- end }}
{{- if .Values.externalEtcd.clientSecret }}
- { name: etcd-client, mountPath: /etc/watchbill/etcd-client, readOnly: true }
{{- end }}
{{- end }}

{{- define "watchbill.etcdVolumes" -}}
{{- with .Values.externalEtcd.caSecret }}
- name: etcd-ca
  secret:
    secretName: {{ quote . }}
    items: [{ key: ca.crt, path: ca.crt }]
{{- end }}
{{- with .Values.externalEtcd.clientSecret }}
- name: etcd-client
  secret:
    secretName: {{ quote . }}
{{- end }}
{{- end }}
