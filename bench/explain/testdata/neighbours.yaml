# Rulesets for the members of an environment.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: greedy }
spec:
  rules:
    - { name: start, when: pipeline.status == "stopped", do: start() }
    - { name: take, when: pipeline.workers < 20, do: scale(20) }
---
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: polite }
spec:
  rules:
    - { name: start, when: pipeline.status == "stopped", do: start() }
    - { name: grow, when: pipeline.latency > spec.latencyLimit && pipeline.workers < 4, do: scale(pipeline.workers + 1) }
---
# It never asks for a worker that is not free, so it has none pending.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: shy }
spec:
  rules:
    - { name: start, when: pipeline.status == "stopped", do: start() }
    - name: grow
      when: pipeline.latency > spec.latencyLimit && pipeline.workers < 4 && environment.freeWorkers > 0
      do: scale(pipeline.workers + 1)
---
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: still }
spec:
  rules:
    - { name: start, when: pipeline.status == "stopped", do: start() }
---
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: follows }
spec:
  rules:
    - name: follow
      when: pipeline.workers != pipeline.arrivals / 40 + 1
      do: scale(pipeline.arrivals / 40 + 1)
