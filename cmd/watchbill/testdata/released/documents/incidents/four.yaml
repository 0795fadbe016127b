# The five items without the restart. It never oscillates in maintenance, and never recovers from a hang.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata:
  name: four
spec:
  rules:
    - name: start-when-stopped
      when: pipeline.status == "stopped"
      do: start()
    - name: fill-workers
      when: pipeline.workers < spec.workers
      do: scale(spec.workers)
    - name: add-worker
      when: pipeline.latency > spec.latencyLimit && pipeline.workers < 8
      do: scale(pipeline.workers + 1)
    - name: reclaim-worker
      when: pipeline.latency <= spec.latencyLimit && pipeline.workers > spec.workers
      do: scale(pipeline.workers - 1)
