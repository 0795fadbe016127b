# Level 5, auto pilot: also heal a hang, learn what a worker clears, and scale to the load.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata:
  name: level-5
spec:
  memory:
    - name: tried # the version last migrated to, which is not tried again
      initial: 0
    - name: upgradeNow # another version is wanted, and this is a quiet moment
      initial: false
      update: >-
        pipeline.version != spec.version && memory.tried != spec.version &&
        pipeline.migration == "none" && pipeline.queue == 0
    - name: migrating # rounds that the migration has taken so far
      initial: 0
      update: 'pipeline.migration == "running" ? memory.migrating + 1 : 0'
    - name: idle # rounds in a row in which there was work, and nothing known kept it from being done
      initial: 0
      update: >-
        pipeline.processed == 0 && pipeline.queue > 0 && pipeline.workers > 0 &&
        target.state == "open" && pipeline.migration == "none" ? memory.idle + 1 : 0
    - name: perWorker # what one worker clears, learnt from the rounds in which all were busy
      initial: 0
      update: >-
        pipeline.queue > 0 && pipeline.processed > 0 && pipeline.workers > 0
        ? math.greatest(1, pipeline.processed / pipeline.workers) : memory.perWorker
    - name: needed # workers for the arrivals with a tenth to spare, and to clear the queue in 10 rounds
      initial: 0
      update: >-
        memory.perWorker == 0 ? spec.workers
        : math.least(4 * spec.workers, (pipeline.arrivals * 11 + pipeline.queue) / (10 * memory.perWorker) + 1)
    - name: spare # rounds in a row with more workers than needed
      initial: 0
      update: "pipeline.workers > memory.needed ? memory.spare + 1 : 0"
  rules:
    - name: roll-back-failure
      when: pipeline.migration == "failed" && pipeline.backupAge >= 0
      do: restore()
    - name: roll-back-time-out
      when: memory.migrating > 20 && pipeline.backupAge >= 0
      do: restore()
    - name: wait-for-migration
      when: pipeline.migration != "none"
      hold: true
    - name: start-when-stopped
      when: pipeline.status == "stopped"
      do: start()
    - name: back-up
      when: memory.upgradeNow || pipeline.backupAge < 0 || pipeline.backupAge >= 360
      do: backup()
    - name: upgrade
      when: memory.upgradeNow
      do: migrate()
      set:
        tried: spec.version
    - name: flag-maintenance
      when: target.state == "maintenance"
      hold: true
    - name: restart-when-hung
      when: memory.idle >= 3
      do: restart()
      set:
        idle: 0
    - name: scale-up
      when: pipeline.workers < memory.needed
      do: scale(memory.needed)
    - name: scale-down
      when: memory.spare >= 20 && pipeline.workers > memory.needed
      do: scale(memory.needed)
      set:
        spare: 0
    - name: flag-overload
      when: pipeline.latency > spec.latencyLimit && pipeline.arrivals >= pipeline.processed
      hold: true
    - name: flag-backlog
      when: pipeline.latency > spec.latencyLimit
      hold: true
