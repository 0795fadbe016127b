# Level 3, full lifecycle: also back up, roll a bad migration back, and recover from
# a crash or lost workers. This is the least that upgrades safely.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata:
  name: level-3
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
