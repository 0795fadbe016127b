{{- if .Values.operator.enabled }}
{{- $operator := list . "operator" }}
{{- $name := printf "%s-operator" (include "watchbill.name" .) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "watchbill.metadata" $operator | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "watchbill.selector" $operator | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "watchbill.selector" $operator | nindent 8 }}
    spec:
      {{- include "watchbill.pod" (list . .Values.operator) | nindent 6 }}
      serviceAccountName: {{ $name }}
      containers:
        - name: operator
          {{- include "watchbill.container" . | nindent 10 }}
          command: [watchbill-operator]
          args:
            - --namespace={{ .Release.Namespace }}
            - --status-interval={{ .Values.operator.statusInterval }}
            - --status-rate={{ int .Values.operator.statusRate }}
            - --web.listen-address=:9479
          env:
            {{- include "watchbill.etcdEnv" . | nindent 12 }}
          ports:
            - { name: http, containerPort: 9479 }
          # The operator answers once it has reached etcd.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources: {{ toJson .Values.operator.resources }}
          volumeMounts:
            {{- include "watchbill.etcdMounts" . | indent 12 }}
      volumes:
        {{- include "watchbill.etcdVolumes" . | indent 8 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "watchbill.metadata" $operator | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "watchbill.metadata" $operator | nindent 2 }}
rules:
  - apiGroups: [watchbill.dev]
    resources: [rulesets, environments, pipelines, pipelinesets]
    verbs: [list, watch, patch] # patch is for the finalizer
  - apiGroups: [watchbill.dev]
    resources: [rulesets/status, environments/status, pipelines/status, pipelinesets/status]
    verbs: [update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create] # RBAC cannot limit this one by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [watchbill-operator]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "watchbill.metadata" $operator | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ quote .Release.Namespace }}
{{- end }}
