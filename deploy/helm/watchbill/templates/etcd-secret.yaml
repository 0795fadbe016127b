{{- /*
One certificate serves the members, as servers and as peers, and their clients. It is made once, and read back from the
cluster ever after. Its CA signs nothing else, and the CA's key is kept nowhere. Like a password, it lasts until it is replaced.
*/ -}}
{{- if not (or .Values.externalEtcd.endpoints .Values.etcd.tlsSecret) }}
{{- $name := printf "%s-etcd" (include "watchbill.name" .) }}
{{- /* With a cluster to ask, even an empty list is an object. */}}
{{- if lookup "v1" "Service" .Release.Namespace "" }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
  {{- if contains "--cert-file" (lookup "apps/v1" "StatefulSet" .Release.Namespace $name | toJson) }}
    {{- fail (cat "the Secret" $name "is missing, and the running etcd would not trust a new one;"
      "put it back, or follow \"Replacing the credentials\" in docs/deploy.md") }}
  {{- end }}
  {{- $days := 36500 }}
  {{- $ca := genCA (printf "%s-ca" $name) $days }}
  {{- $signed := genSignedCert $name (list "127.0.0.1") (list (include "watchbill.etcdHost" (list . "*")) "localhost") $days $ca }}
  {{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $signed.Cert) "tls.key" (b64enc $signed.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "watchbill.metadata" (list . "etcd") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep # as long as the volumes
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- /* This is helm template's name for no release in particular, as when it is asked for the CRDs. */}}
{{- else if ne .Release.Name "release-name" }}
  {{- fail (cat "Helm cannot see the cluster (as under helm template or Argo CD), so each render would give etcd new credentials;"
    "set etcd.tlsSecret to a Secret of your own, or preview with --dry-run=server."
    "A release of chart 0.2.0 or older also needs etcd.migrateToTLS=true first. See docs/deploy.md") }}
{{- end }}
{{- end }}
