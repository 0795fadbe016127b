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
  # The hook is given these two in the order of their names: the member first.
  member: "{ apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: { name: member }, spec: { ruleset: five, environment: shared } }"
  shared:
    apiVersion: watchbill.dev/v1
    kind: Environment
    metadata: { name: shared }
    spec: { workerQuota: 3, capacity: 2000000 }
