# Level 2, upgrades: also migrate to spec.version at a quiet moment. With no backup,
# a migration that fails or hangs leaves the pipeline down.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata:
  name: level-2
spec:
  memory:
    - name: installed
      initial: false
    - name: configured # the spec.workers last put into effect
      initial: 0
    - name: tried # the version last migrated to, which is not tried again
      initial: 0
    - name: upgradeNow # another version is wanted, and this is a quiet moment
      initial: false
      update: >-
        pipeline.version != spec.version && memory.tried != spec.version &&
        pipeline.migration == "none" && pipeline.queue == 0
  rules:
    - name: install
      when: pipeline.status == "stopped" && !memory.installed
      do: start()
      set:
        installed: true
    - name: configure
      when: spec.workers != memory.configured
      do: scale(spec.workers)
      set:
        configured: spec.workers
    - name: upgrade
      when: memory.upgradeNow
      do: migrate()
      set:
        tried: spec.version
