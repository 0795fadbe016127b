# A day in which each capability level has something to do: every pipeline is due
# an upgrade that may fail, the load follows a wave, and things break.
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata:
  name: plants
spec:
  count: 200
  seed: 1
  vary:
    arrivals: { min: 70, max: 130 }
    maintenanceShift: { min: 0, max: 240 }
  template:
    spec:
      ruleset: level-5
      interval: 15s
      workers: 4
      latencyLimit: 960s
      version: 2
      simulation:
        rounds: 1440
        initial:
          version: 1
        latency: nominal # as the totals were recorded
        load:
          wave: { percent: 50, peak: 720 }
          noisePercent: 10
        maintenance:
          - { from: 120, to: 149, every: 1440 }
        incidents:
          - { kind: crash, perDay: 0.4 }
          - { kind: lostWorkers, perDay: 0.5 }
          - { kind: hang, perDay: 0.2 }
        migration:
          rounds: 5
          failPercent: 10
          hangPercent: 5
