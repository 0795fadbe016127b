# A day in the life of 24 groups of queue consumers, such as Kafka's or SQS's.
# To see what three scaling policies make of it:
#
#   watchbill compare -f examples/consumers --ruleset cpu-target,lag-threshold,drain-time
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata:
  name: consumers
spec:
  count: 24
  seed: 1
  spread:
    team: [orders, payments, search]
  vary:
    arrivals: { min: 1500, max: 6000 } # 100 to 400 messages per second
  template:
    spec:
      ruleset: cpu-target
      workers: 30 # what a fixed size would be, which is the baseline of "doing nothing"
      workerPrice: 0.05
      latencyLimit: 60s
      export: [pipeline.latency, pipeline.queue] # for the dashboards, whatever the policy reads
      simulation:
        roundLength: 15s
        rounds: 5760
        perWorker: 300 # 20 messages per second
        startup: 90s
        metricDelay: 30s
        latency: wait
        queueLimit: 1000000
        initial: { workers: 15, queue: 0, latency: 0s }
        load:
          wave: { percent: 60, peak: 3360 } # busiest at 14:00
          noisePercent: 10
          bursts:
            - { from: 480, to: 519, every: 1440, percent: 250 } # a batch job of 10 minutes, every 6 hours
        incidents:
          - { kind: lostWorkers, perDay: 4, workers: 2 } # a spot node is reclaimed
          - { kind: metricOutage, perDay: 1, rounds: 20 } # Prometheus restarts
