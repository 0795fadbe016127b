# The six items and a seventh: while the target is full, neither more workers nor a restart can help, so wait.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata:
  name: seven
spec:
  memory:
    - name: stubborn # rounds in a row in which latency did not fall
      initial: 0
      update: "memory.lastLatency >= 0 && pipeline.latency >= memory.lastLatency ? memory.stubborn + 1 : 0"
    - name: lastLatency
      initial: -1
      update: pipeline.latency
    - name: patience
      initial: 3
  rules:
    - name: hold-in-maintenance
      when: target.state == "maintenance"
      hold: true
      set:
        stubborn: 0
    - name: start-when-stopped
      when: pipeline.status == "stopped"
      do: start()
    - name: fill-workers
      when: pipeline.workers < spec.workers
      do: scale(spec.workers)
    - name: hold-when-target-is-full
      when: target.load > 1.0
      hold: true
      set:
        stubborn: 0
    - name: add-worker
      when: pipeline.latency > spec.latencyLimit && pipeline.workers < 8
      do: scale(pipeline.workers + 1)
    - name: reclaim-worker
      when: pipeline.latency <= spec.latencyLimit && pipeline.workers > spec.workers
      do: scale(pipeline.workers - 1)
    - name: restart-when-stubborn
      when: pipeline.latency > spec.latencyLimit && memory.stubborn >= memory.patience
      do: restart()
      set:
        stubborn: 0
