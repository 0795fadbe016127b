# Every setting of the realistic pipeline at once, under a ruleset that must cope with missing metrics.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: {name: follow}
spec:
  rules:
    - {name: grow, when: pipeline.utilization > 0.9 && pipeline.ready == pipeline.workers, do: scale(pipeline.workers + 2)}
    - {name: shed, when: pipeline.dropped > 100, do: scale(pipeline.workers + 1)}
    - {name: shrink, when: pipeline.utilization < 0.5 && pipeline.workers > 1, do: scale(pipeline.workers - 1)}
    - {name: unstick, when: pipeline.latency > 150, do: restart()}
---
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata: {name: consumers}
spec:
  count: 12
  vary:
    traceShift: {min: 0, max: 20}
    tracePercent: {min: 50, max: 200}
  template:
    spec:
      ruleset: follow
      workerPrice: 0.05
      latencyLimit: 30s
      simulation:
        rounds: 48
        roundLength: 15s
        startup: 50s
        initial: {workers: 2, queue: 30, latency: 10s}
        latency: wait
        queueLimit: 400
        metricDelay: 30s
        load:
          trace: {values: [2.5, 4, 21.3, 17, 0.4, 0, 9], per: 1s, step: 5}
        incidents:
          - {kind: metricOutage, at: 20, rounds: 6}
