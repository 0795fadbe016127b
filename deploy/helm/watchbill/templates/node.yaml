{{- $node := list . "node" -}}
# Pipelines are placed by the nodes' names. A StatefulSet keeps those over a
# restart, so each node takes back its own pipelines and no others move.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "watchbill.metadata" $node | nindent 2 }}
spec:
  replicas: {{ int .Values.node.replicas }}
  serviceName: {{ include "watchbill.name" . }}-node
  podManagementPolicy: Parallel
  # One node at a time hands its pipelines over on SIGTERM, and the next goes only once it has had time to take them back.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: { partition: 0 } # left out, a pod can come back at the old revision and be replaced again
  selector:
    matchLabels:
      {{- include "watchbill.selector" $node | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "watchbill.selector" $node | nindent 8 }}
      annotations: {{ toJson .Values.node.podAnnotations }}
    spec:
      {{- include "watchbill.pod" (list . .Values.node) | nindent 6 }}
      {{- include "watchbill.spread" $node | nindent 6 }}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      containers:
        - name: node
          {{- include "watchbill.container" . | nindent 10 }}
          command: [watchbill]
          args:
            - node
            - --name=$(POD_NAME)
            - --lease-ttl={{ .Values.node.leaseTTL }}
            - {{ printf "--labels=%s" (join "," .Values.node.labels | default "none") | quote }}
            - --web.listen-address=:9478
            {{- range .Values.node.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "watchbill.podName" . | nindent 12 }}
            {{- include "watchbill.etcdEnv" . | nindent 12 }}
          ports:
            - { name: http, containerPort: 9478 }
          livenessProbe:
            httpGet: { path: /-/healthy, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /-/ready, port: http }
            {{- include "watchbill.steadyBeforeReady" . | nindent 12 }}
            timeoutSeconds: 3
          resources: {{ toJson .Values.node.resources }}
          volumeMounts:
            {{- include "watchbill.etcdMounts" . | indent 12 }}
      volumes:
        {{- include "watchbill.etcdVolumes" . | indent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "watchbill.metadata" $node | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a node that is not ready still has metrics
  selector:
    {{- include "watchbill.selector" $node | nindent 4 }}
  ports:
    - { name: http, port: 9478, targetPort: http }
---
{{ include "watchbill.disruptionBudget" $node }}
