# 100 pipelines under each built-in ruleset, for ever. Their targets close for 50
# rounds in every 120, which is every half hour, so the rulesets soon differ.
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata:
  name: five
spec:
  count: 100
  seed: 1
  vary:
    arrivals: { min: 60, max: 120 }
    maintenanceShift: { min: 0, max: 15 }
  template:
    spec:
      ruleset: five
      simulation:
        maintenance:
          - { from: 10, to: 59, every: 120 }
---
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata:
  name: five-backoff
spec:
  count: 100
  seed: 1
  vary:
    arrivals: { min: 60, max: 120 }
    maintenanceShift: { min: 0, max: 15 }
  template:
    spec:
      ruleset: five-backoff
      simulation:
        maintenance:
          - { from: 10, to: 59, every: 120 }
---
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata:
  name: six
spec:
  count: 100
  seed: 1
  vary:
    arrivals: { min: 60, max: 120 }
    maintenanceShift: { min: 0, max: 15 }
  template:
    spec:
      ruleset: six
      simulation:
        maintenance:
          - { from: 10, to: 59, every: 120 }
