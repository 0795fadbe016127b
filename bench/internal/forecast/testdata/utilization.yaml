# Sizes the workers by their utilization, as a CPU autoscaler does.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: { name: utilization }
spec:
  params:
    - { name: high, default: 0.85 }
  windows:
    - { name: recent, seconds: 600, of: pipeline.utilization }
  rules:
    - { name: begin, when: 'pipeline.status == "stopped"', do: start() }
    - { name: staff, when: pipeline.workers < 2, do: scale(2) }
    - name: up
      when: pipeline.ready == pipeline.workers && (pipeline.utilization > params.high || pipeline.dropped > 0) && pipeline.workers < 20
      do: scale(pipeline.workers + 2)
    - { name: down, when: windows.recent.max < 0.5 && pipeline.workers > 2, do: scale(pipeline.workers - 1) }
