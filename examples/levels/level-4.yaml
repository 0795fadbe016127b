# Level 4, deep insights: also watch the load, and name the cause of trouble. Each flag
# is a hold, and so a counter in watchbill_holds_total that an alert can use.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata:
  name: level-4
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
    - name: keep-workers
      when: pipeline.workers != spec.workers
      do: scale(spec.workers)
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
    - name: flag-hang
      when: memory.idle >= 3
      hold: true
    - name: flag-overload
      when: pipeline.latency > spec.latencyLimit && pipeline.arrivals >= pipeline.processed
      hold: true
    - name: flag-backlog
      when: pipeline.latency > spec.latencyLimit
      hold: true
