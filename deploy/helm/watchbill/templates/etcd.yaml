{{- if not .Values.externalEtcd.endpoints }}
{{- $etcd := list . "etcd" }}
{{- $name := printf "%s-etcd" (include "watchbill.name" .) }}
{{- $self := include "watchbill.etcdHost" (list . "$(POD_NAME)") }}
{{- $migrating := .Values.etcd.migrateToTLS }}
{{- /* New members that etcd-migrate.yaml is to move must begin at the addresses that it expects. */}}
{{- $firstPeerURL := $migrating | empty | ternary "https://%s:2382" "http://%s:2380" }}
{{- $members := list }}
{{- range $i := until 3 }}
  {{- $pod := printf "%s-%d" $name $i }}
  {{- $members = append $members (printf "%s=%s" $pod (printf $firstPeerURL (include "watchbill.etcdHost" (list $ $pod)))) }}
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
            {{- if $migrating }}
            - --listen-client-urls=https://0.0.0.0:2379,http://0.0.0.0:2379
            - --listen-peer-urls=https://0.0.0.0:2382,http://0.0.0.0:2380
            {{- else }}
            - --listen-client-urls=https://0.0.0.0:2379
            - --listen-peer-urls=https://0.0.0.0:2382
            - --listen-client-http-urls=https://127.0.0.1:2383 # on a TLS port that it shares with HTTP, gRPC takes twice the CPU
            {{- end }}
            - --listen-metrics-urls=http://0.0.0.0:2381 # health and metrics, which show no key
            - --advertise-client-urls=https://{{ $self }}:2379
            - --initial-advertise-peer-urls={{ printf $firstPeerURL $self }}
            - --initial-cluster={{ join "," $members }}
            - --initial-cluster-token={{ $name }}
            {{- range list "" "peer-" }}
            - --{{ . }}client-cert-auth
            - --{{ . }}trusted-ca-file=/etc/watchbill/etcd-ca/ca.crt
            - --{{ . }}cert-file=/etc/watchbill/etcd-client/tls.crt
            - --{{ . }}key-file=/etc/watchbill/etcd-client/tls.key
            {{- end }}
            - --peer-skip-client-san-verification # it would ask reverse DNS, whose names end in the cluster's own domain
            - --auto-compaction-mode=periodic
            - --auto-compaction-retention={{ .Values.etcd.compactionRetention }}
            - --log-level=warn
          env:
            {{- include "watchbill.podName" . | nindent 12 }}
            {{- include "watchbill.etcdctlEnv" . | nindent 12 }}
          ports:
            - { name: client, containerPort: 2379 }
            - { name: peer, containerPort: 2382 }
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
            {{- include "watchbill.etcdMounts" . | indent 12 }}
      volumes:
        {{- include "watchbill.etcdVolumes" . | indent 8 }}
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
    - { name: peer, port: 2382, targetPort: peer }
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
    - ports: [{ port: 2382 }, { port: 2380 }] # nothing listens on the second unless etcd is moving to TLS
      from:
        - podSelector:
            matchLabels:
              {{- include "watchbill.selector" $etcd | nindent 14 }}
    - ports: [{ port: 2379 }]
      from:
        {{- range list "node" "operator" "apply" "migrate" }}
        - podSelector:
            matchLabels:
              {{- include "watchbill.selector" (list $ .) | nindent 14 }}
        {{- end }}
        {{- range .Values.etcd.networkPolicy.extraClients }}
        - {{ toJson . }}
        {{- end }}
    - ports: [{ port: 2381 }]
{{- end }}
{{- end }}
