{{- if not .Values.externalEtcd.endpoints }}
{{- $etcd := list . "etcd" }}
{{- $name := printf "%s-etcd" (include "watchbill.name" .) }}
{{- $self := include "watchbill.etcdHost" (list . "$(POD_NAME)") }}
{{- $members := list }}
{{- range $i := until 3 }}
  {{- $pod := printf "%s-%d" $name $i }}
  {{- $members = append $members (printf "%s=http://%s:2380" $pod (include "watchbill.etcdHost" (list $ $pod))) }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "watchbill.metadata" $etcd | nindent 2 }}
spec:
  replicas: 3
  serviceName: {{ $name }}
  podManagementPolicy: Parallel # no member is ready until two have met
  selector:
    matchLabels:
      {{- include "watchbill.selector" $etcd | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "watchbill.selector" $etcd | nindent 8 }}
    spec:
      {{- include "watchbill.pod" (list . .Values.etcd) | nindent 6 }}
      {{- include "watchbill.spread" $etcd | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: etcd
          image: {{ quote .Values.etcd.image }}
          {{- include "watchbill.containerSecurity" . | nindent 10 }}
          command: [etcd]
          args:
            - --name=$(POD_NAME)
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=http://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls=http://{{ $self }}:2379
            - --initial-advertise-peer-urls=http://{{ $self }}:2380
            - --initial-cluster={{ join "," $members }}
            - --initial-cluster-token={{ $name }}
            - --auto-compaction-mode=periodic
            - --auto-compaction-retention={{ .Values.etcd.compactionRetention }}
            - --log-level=warn
          env:
            {{- include "watchbill.podName" . | nindent 12 }}
          ports:
            - { name: client, containerPort: 2379 }
            - { name: peer, containerPort: 2380 }
            - { name: metrics, containerPort: 2381 }
          startupProbe:
            httpGet: { path: /livez, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /livez, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            {{- include "watchbill.steadyBeforeReady" . | nindent 12 }}
            timeoutSeconds: 5
          resources: {{ toJson .Values.etcd.resources }}
          volumeMounts:
            - { name: data, mountPath: /var/lib/etcd }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.etcd.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.etcd.storage.size }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "watchbill.metadata" $etcd | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # members must find each other to become ready
  selector:
    {{- include "watchbill.selector" $etcd | nindent 4 }}
  ports:
    - { name: client, port: 2379, targetPort: client }
    - { name: peer, port: 2380, targetPort: peer }
---
{{ include "watchbill.disruptionBudget" $etcd }}
{{- if .Values.etcd.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "watchbill.metadata" $etcd | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "watchbill.selector" $etcd | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 2380 }]
      from:
        - podSelector:
            matchLabels:
              {{- include "watchbill.selector" $etcd | nindent 14 }}
    - ports: [{ port: 2379 }]
      from:
        {{- range list "node" "operator" "apply" }}
        - podSelector:
            matchLabels:
              {{- include "watchbill.selector" (list $ .) | nindent 14 }}
        {{- end }}
        {{- range .Values.etcd.networkPolicy.extraClients }}
        - {{ toJson . }}
        {{- end }}
    - ports: [{ port: 2381 }] # health and metrics, which show no key
{{- end }}
{{- end }}
