# Size for the arrivals, and add what clears the backlog in a set time, as stream processors' autoscalers do.
# It has to be told how much one worker can do.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata:
  name: drain-time
spec:
  params:
    - { name: workerPerSecond, type: double, default: 20.0 }
    - { name: target, default: 0.85, min: 0.5, max: 1.0 }
    - { name: drainSeconds, default: 180, min: 30, max: 900 }
    - { name: stabilizationSeconds, default: 300, min: 0, max: 1800 }
    - { name: minWorkers, default: 2, min: 1, max: 10 }
    - { name: maxWorkers, default: 100 }
  values:
    - name: perSecond
      value: windows.arrivals.mean / double(time.roundLength) + double(pipeline.queue) / double(params.drainSeconds)
    - name: needed
      value: int(math.ceil(values.perSecond / (params.workerPerSecond * params.target)))
    - name: wanted
      value: math.least(params.maxWorkers, math.greatest(params.minWorkers, values.needed))
  windows:
    - { name: arrivals, seconds: 30, of: pipeline.arrivals }
    - { name: wanted, seconds: params.stabilizationSeconds, of: values.wanted, seed: pipeline.workers }
  rules:
    - name: scale-up
      when: values.wanted > pipeline.workers
      do: scale(values.wanted)
    - name: scale-down
      when: has(values.wanted) && windows.wanted.max < pipeline.workers
      do: scale(windows.wanted.max)
