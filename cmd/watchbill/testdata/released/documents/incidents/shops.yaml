# A model day of 100 pipelines under a daily wave, in which things go wrong at random.
#
#   watchbill compare -f examples/incidents --ruleset four,five,six
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata:
  name: shops
spec:
  count: 100
  seed: 1
  vary:
    arrivals: { min: 60, max: 100 }
  template:
    spec:
      ruleset: five
      simulation:
        rounds: 1440
        latency: nominal # as the totals were recorded
        load:
          wave: { percent: 40, peak: 780 } # busiest at 13:00
          noisePercent: 10
        incidents:
          - { kind: maintenance, at: 120, every: 1440, rounds: 45 } # nightly, at 02:00
          - { kind: hang, perDay: 1 } # only a restart clears it
          - { kind: crash, perDay: 0.5 }
          - { kind: lostWorkers, perDay: 2, workers: 2 }
