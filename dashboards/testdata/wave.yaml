# A sound ruleset whose workers change all day long: they follow the arrivals.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata:
  name: follow
spec:
  rules:
    - name: start-when-stopped
      when: pipeline.status == "stopped"
      do: start()
    - name: follow-arrivals
      when: pipeline.workers != pipeline.arrivals / 40 + 1
      do: scale(pipeline.arrivals / 40 + 1)
---
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata:
  name: wave
spec:
  count: 3
  vary:
    arrivals: { min: 800, max: 8000 }
  template:
    spec:
      ruleset: follow
      simulation:
        rounds: 1440
        load:
          wave: { percent: 80, peak: 400 }
