{{- if .Values.documents }}
{{- $apply := list . "apply" }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "watchbill.metadata" $apply | nindent 2 }}
data:
  {{- range $name, $document := .Values.documents }}
  {{ printf "%s.yaml" $name | quote }}: {{ ternary $document (toYaml $document) (kindIs "string" $document) | toJson }}
  {{- end }}
---
# The documents go straight to etcd. As custom resources, their finalizers
# would outlive the operator in an uninstall.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "watchbill.metadata" $apply | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 10 # etcd may still be starting
  podFailurePolicy:
    rules:
      - action: FailJob # a bad document stays bad
        onExitCodes: { operator: In, values: [2] }
  template:
    metadata:
      labels:
        {{- include "watchbill.selector" $apply | nindent 8 }}
    spec:
      {{- include "watchbill.pod" (list . .Values.node) | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: Never
      containers:
        - name: apply
          {{- include "watchbill.container" . | nindent 10 }}
          command: [watchbill]
          args:
            - apply
            - --dial-timeout=1m
            {{- range $name, $_ := .Values.documents }}
            - -f
            - /etc/watchbill/documents/{{ $name }}.yaml
            {{- end }}
          env:
            {{- include "watchbill.etcdEnv" . | nindent 12 }}
          resources: {{ toJson .Values.operator.resources }}
          volumeMounts:
            - { name: documents, mountPath: /etc/watchbill/documents, readOnly: true }
            {{- include "watchbill.etcdMounts" . | indent 12 }}
      volumes:
        - name: documents
          configMap:
            name: {{ include "watchbill.name" . }}-apply
        {{- include "watchbill.etcdVolumes" . | indent 8 }}
{{- end }}
