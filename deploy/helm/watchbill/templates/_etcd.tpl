{{/* The host of a member of the chart's own etcd. Takes (list $ POD). */}}
{{- define "watchbill.etcdHost" -}}
{{- $ := first . -}}
{{ last . }}.{{ include "watchbill.name" $ }}-etcd.{{ $.Release.Namespace }}.svc
{{- end }}

{{/*
How to connect to etcd, as YAML in the form of externalEtcd. The chart's own etcd
is reached in the same way, with one Secret for the CA and the certificate.
*/}}
{{- define "watchbill.etcd" -}}
{{- $external := .Values.externalEtcd -}}
{{- if $external.endpoints -}}
  {{- toYaml $external -}}
{{- else if or $external.caSecret $external.clientSecret $external.userSecret -}}
  {{- fail "externalEtcd names a Secret but no endpoints; give externalEtcd.endpoints, or leave the Secrets out" -}}
{{- else -}}
  {{- $name := printf "%s-etcd" (include "watchbill.name" .) -}}
  {{- $secret := .Values.etcd.tlsSecret | default $name -}}
  {{- $endpoints := list -}}
  {{- range $i := until 3 -}}
    {{- $endpoints = append $endpoints (printf "https://%s:2379" (include "watchbill.etcdHost" (list $ (printf "%s-%d" $name $i)))) -}}
  {{- end -}}
  {{- dict "endpoints" $endpoints "caSecret" $secret "clientSecret" $secret | toYaml -}}
{{- end -}}
{{- end }}

{{/*
The rest give a client of etcd its env, volumeMounts and volumes. The connection
is in the environment, not in flags, so that a command under kubectl exec has it too.
*/}}
{{- define "watchbill.etcdEnv" -}}
{{- $etcd := include "watchbill.etcd" . | fromYaml -}}
- { name: WATCHBILL_ENDPOINTS, value: {{ join "," $etcd.endpoints | quote }} }
- { name: WATCHBILL_PREFIX, value: {{ quote .Values.prefix }} }
{{- if $etcd.caSecret }}
- { name: WATCHBILL_CACERT, value: /etc/watchbill/etcd-ca/ca.crt }
{{- end }}
{{- if $etcd.clientSecret }}
- { name: WATCHBILL_CERT, value: /etc/watchbill/etcd-client/tls.crt }
- { name: WATCHBILL_KEY, value: /etc/watchbill/etcd-client/tls.key }
{{- end }}
{{- with $etcd.userSecret }}
- name: WATCHBILL_USER
  valueFrom:
    secretKeyRef: { name: {{ quote . }}, key: username }
- name: WATCHBILL_PASSWORD
  valueFrom:
    secretKeyRef: { name: {{ quote . }}, key: password }
{{- end }}
{{- end }}

{{- define "watchbill.etcdctlEnv" -}}
- { name: ETCDCTL_CACERT, value: /etc/watchbill/etcd-ca/ca.crt }
- { name: ETCDCTL_CERT, value: /etc/watchbill/etcd-client/tls.crt }
- { name: ETCDCTL_KEY, value: /etc/watchbill/etcd-client/tls.key }
{{- end }}

{{- define "watchbill.etcdMounts" -}}
{{- $etcd := include "watchbill.etcd" . | fromYaml -}}
{{- if $etcd.caSecret }}
- { name: etcd-ca, mountPath: /etc/watchbill/etcd-ca, readOnly: true }
{{- end }}
{{- if $etcd.clientSecret }}
- { name: etcd-client, mountPath: /etc/watchbill/etcd-client, readOnly: true }
{{- end }}
{{- end }}

{{- define "watchbill.etcdVolumes" -}}
{{- $etcd := include "watchbill.etcd" . | fromYaml -}}
{{- with $etcd.caSecret }}
- name: etcd-ca
  secret:
    secretName: {{ quote . }}
    items: [{ key: ca.crt, path: ca.crt }]
{{- end }}
{{- with $etcd.clientSecret }}
- name: etcd-client
  secret:
    secretName: {{ quote . }}
{{- end }}
{{- end }}
