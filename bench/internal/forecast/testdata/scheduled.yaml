# Keeps more workers during six hours of each day, and whenever a signal was high in the last four.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: scheduled }
spec:
  windows:
    - { name: recent, seconds: 14400, of: pipeline.signal1 }
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: peak, when: time.now % 86400 >= 64800 && pipeline.workers < 12, do: scale(12) }
    - { name: warned, when: windows.recent.max > 150 && pipeline.workers < 8, do: scale(8) }
    - { name: up, when: pipeline.latency > spec.latencyLimit && pipeline.workers < 20, do: scale(pipeline.workers + 1) }
    - { name: down, when: pipeline.queue == 0 && pipeline.workers > 1 && time.round % 5 == 0, do: scale(pipeline.workers - 1) }
