# Keep the workers 70% busy, as a HorizontalPodAutoscaler on CPU does.
# It cannot see a backlog: saturated workers read 100%, however far behind they are.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata:
  name: cpu-target
spec:
  params:
    - { name: target, default: 0.7, min: 0.3, max: 0.95 }
    - { name: tolerance, default: 0.1, min: 0.0, max: 0.3 }
    - { name: stabilizationSeconds, default: 300, min: 0, max: 1800 }
    - { name: minWorkers, default: 2, min: 1, max: 10 }
    - { name: maxWorkers, default: 100 }
  values:
    - name: ratio
      value: pipeline.utilization / params.target
    - name: needed
      value: >-
        math.abs(values.ratio - 1.0) <= params.tolerance
        ? pipeline.workers : int(math.ceil(values.ratio * double(pipeline.ready)))
    - name: wanted
      value: math.least(params.maxWorkers, math.greatest(params.minWorkers, values.needed))
  windows:
    - { name: wanted, seconds: params.stabilizationSeconds, of: values.wanted, seed: pipeline.workers }
  rules:
    - name: scale-up
      when: values.wanted > pipeline.workers
      do: scale(values.wanted)
    - name: scale-down
      when: has(values.wanted) && windows.wanted.max < pipeline.workers
      do: scale(windows.wanted.max)
