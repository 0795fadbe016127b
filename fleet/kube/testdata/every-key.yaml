# Documents with the keys and numbers that YAML, JSON or a CRD could lose on the way.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: tuned }
spec:
  params:
    - { name: target, default: 0.7, min: 0.1, max: 1.0 }
    - { name: gain, default: 2.0, min: 0.5, max: 4.0 }
    - { name: whole, type: double, default: 3.0 }
    - { name: tiny, default: 0.0000001 }
    - { name: most, default: 2000000, max: 9007199254740993 }
  values:
    - { name: load, when: has(pipeline.utilization), value: pipeline.utilization * params.gain * params.whole + params.tiny }
  windows:
    - { name: recent, seconds: 300, of: values.load }
  rules:
    - name: wait
      when: windows.recent.max < params.target && pipeline.ready < params.most && pipeline.dropped == 0
      hold: true
---
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata: { name: shops }
spec:
  count: 10
  canary: { ruleset: tuned, percent: 12.5 }
  vary:
    traceShift: { min: 0, max: 3 }
    tracePercent: { min: 50, max: 150 }
  template:
    spec:
      ruleset: six
      export: [pipeline.latency]
      simulation:
        load:
          trace: { values: [1.5, 2.0, 0.0000001, 2000000], per: 1s }
---
apiVersion: watchbill.dev/v1
kind: Pipeline
metadata: { name: realistic }
spec:
  ruleset: tuned
  workerPrice: 0.048
  simulation:
    roundLength: 15s
    startup: 90s
    initial: { workers: 0 }
    latency: wait
    queueLimit: 0
    metricDelay: 30
    incidents:
      - { kind: metricOutage, at: 0, rounds: 4 }
