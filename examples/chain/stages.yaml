# Three stages, each under its own HPA. The load triples for half an hour. A stage sees that only once
# the stage before it has scaled up and passes it on. Each keeps its limit of 90 s, but the chain does not.
#
#   watchbill compare -f examples/chain
apiVersion: watchbill.dev/v1
kind: Environment
metadata:
  name: chain
---
apiVersion: watchbill.dev/v1
kind: Pipeline
metadata:
  name: ingest
spec:
  ruleset: stage
  environment: chain
  feeds: enrich
  latencyLimit: 90s
  simulation:
    roundLength: 15s
    rounds: 480
    arrivals: 2800 # an item is one millicore for one round
    perWorker: 1000
    startup: 60s
    metricDelay: 30s
    initial: { workers: 4, queue: 0, latency: 0s }
    load:
      bursts:
        - { from: 40, to: 159, percent: 300 }
---
apiVersion: watchbill.dev/v1
kind: Pipeline
metadata:
  name: enrich
spec:
  ruleset: stage
  environment: chain
  feeds: store
  latencyLimit: 90s
  simulation:
    roundLength: 15s
    rounds: 480
    arrivals: 0 # only what it is fed
    perWorker: 1000
    startup: 60s
    metricDelay: 30s
    initial: { workers: 4, queue: 0, latency: 0s }
---
apiVersion: watchbill.dev/v1
kind: Pipeline
metadata:
  name: store
spec:
  ruleset: stage
  environment: chain
  latencyLimit: 90s
  simulation:
    roundLength: 15s
    rounds: 480
    arrivals: 0
    perWorker: 1000
    startup: 60s
    metricDelay: 30s
    initial: { workers: 4, queue: 0, latency: 0s }
