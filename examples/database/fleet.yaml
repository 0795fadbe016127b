# 100 copies of the reference pipeline, which all deliver to one database.
apiVersion: watchbill.dev/v1
kind: Environment
metadata:
  name: database
spec:
  capacity: 12000 # items per round, for all together; 8,000 arrive
  connections: 450 # with more ready workers than this, it accepts less
  # workerQuota: 450 # with this, six recovers too
---
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata:
  name: writers
spec:
  count: 100
  template:
    spec:
      ruleset: six
      environment: database
      workers: 4
      latencyLimit: 960s
      simulation:
        rounds: 600
        arrivals: 80
        perWorker: 40
        maintenance:
          - { from: 10, to: 59 }
