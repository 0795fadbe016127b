# A worker is a replica, a round is a sync of 15 s, and cpu is the cores that all pods use together.
files: [web.yaml]
tests:
  - name: ignores a change within the tolerance
    rounds:
      - input: { pipeline.workers: 4, cpu: 1080m }
        repeat: 20
        expect: { actions: [] }

  - name: at most doubles per sync, up to the maximum
    rounds:
      - input: { pipeline.workers: 4, cpu: 8 }
        expect: { actions: [scale(8)], values: { needed: 32 } }
      - expect: { actions: [scale(16)] }
      - expect: { actions: [scale(20)] }

  - name: scales down after two quiet minutes
    rounds:
      - input: { pipeline.workers: 10, cpu: 1 }
        repeat: 8
        expect: { actions: [] }
      - expect: { actions: [scale(4)] }

  - name: keeps its replicas while the metric is missing
    rounds:
      - input: { pipeline.workers: 10, cpu: missing }
        repeat: 100
        expect: { workers: 10, values: { proposal: missing } }
