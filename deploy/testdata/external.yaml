# An outside etcd, with mutual TLS and a user.
prefix: /teams/data/
podSecurityContext: { runAsUser: null, runAsGroup: null, fsGroup: null }
externalEtcd:
  endpoints: ["https://etcd.example:2379"]
  caSecret: etcd-ca
  clientSecret: etcd-client
  userSecret: etcd-user
node:
  replicas: 1
  labels: []
documents:
  outside:
    apiVersion: watchbill.dev/v1
    kind: Pipeline
    metadata: { name: outside }
    spec: { ruleset: five }
