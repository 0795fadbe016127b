# Run one worker for every so many waiting messages, as KEDA's queue scalers do.
# It needs a backlog to keep its workers, and so lets them go whenever it has caught up.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata:
  name: lag-threshold
spec:
  params:
    - { name: lagPerWorker, default: 500, min: 50, max: 5000 }
    - { name: stabilizationSeconds, default: 300, min: 0, max: 1800 }
    - { name: minWorkers, default: 2, min: 1, max: 10 }
    - { name: maxWorkers, default: 100 }
  values:
    - name: needed
      value: (pipeline.queue + params.lagPerWorker - 1) / params.lagPerWorker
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
