# Level 1, basic install: start the pipeline once, and give it the workers that its spec asks for.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata:
  name: level-1
spec:
  memory:
    - name: installed
      initial: false
    - name: configured # the spec.workers last put into effect
      initial: 0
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
