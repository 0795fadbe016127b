# What watchbill convert gives for an HPA with a CPU target and a behavior, less its comments.
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata:
  name: hpa
spec:
  params:
    - {name: minReplicas, default: 1, min: 1, max: 60}
    - {name: maxReplicas, default: 60}
    - {name: cpuTarget, default: 50, min: 10, max: 100}
    - {name: cpuRequest, default: 40}
    - {name: upTolerance, type: double, default: 0.1}
    - {name: downTolerance, type: double, default: 0.1}
    - {name: upWindow, default: 60, min: 0, max: 3600}
    - {name: downWindow, default: 300, min: 0, max: 3600}
    - {name: upPods, default: 4}
    - {name: period, default: 15}
    - {name: upPercent, default: 100}
    - {name: downPercent, default: 100}
  values:
    - name: current
      value: 'pipeline.workers == 0 && pipeline.status == "stopped" ? spec.workers : pipeline.workers'
    - name: syncs
      value: values.current >= params.minReplicas && values.current <= params.maxReplicas
    - name: cpuReadyRatio
      when: pipeline.ready > 0 && params.cpuRequest > 0
      value: double(100 * pipeline.arrivals / (pipeline.ready * params.cpuRequest)) / double(params.cpuTarget)
    - name: cpuRatio
      value: |-
        values.cpuReadyRatio > 1.0 && values.current > pipeline.ready
        ? double(100 * pipeline.arrivals / (values.current * params.cpuRequest)) / double(params.cpuTarget) : values.cpuReadyRatio
    - name: needed
      value: |-
        values.cpuReadyRatio > 1.0
        ? math.greatest(values.current, int(math.ceil(values.cpuRatio * double(values.current))))
        : int(math.ceil(values.cpuRatio * double(pipeline.ready)))
    - name: proposal
      when: values.syncs
      value: |-
        values.current > 0 && values.cpuRatio >= 1.0 - params.downTolerance && values.cpuRatio <= 1.0 + params.upTolerance
        ? values.current : values.needed
    - name: wish
      when: has(values.proposal)
      value: math.least(math.greatest(values.current, windows.up.min), windows.down.max)
    - name: upLimit
      when: values.wish > values.current
      value: |-
        math.greatest(
          values.current - windows.changes.sum + params.upPods,
          int(math.ceil(double(values.current - windows.changes.sum) * (1.0 + double(params.upPercent) / 100.0))))
    - name: downLimit
      when: values.wish < values.current
      value: int(double(values.current - windows.changes.sum) * (1.0 - double(params.downPercent) / 100.0))
    - name: allowed
      value: |-
        has(values.upLimit) ? math.least(values.wish, math.greatest(values.upLimit, values.current))
        : has(values.downLimit) ? math.greatest(values.wish, math.least(values.downLimit, values.current))
        : values.current
    - name: desired
      when: values.current > 0 || params.minReplicas == 0
      value: math.least(math.greatest(values.allowed, params.minReplicas), params.maxReplicas)
    - name: limitedBy
      value: |-
        !values.syncs ? (values.current > params.maxReplicas ? "max" : values.current > 0 ? "min" : "disabled")
        : !has(values.proposal) ? "failed metric"
        : values.desired == values.proposal ? (values.proposal == values.needed ? "none" : "tolerance")
        : values.desired == params.maxReplicas && values.proposal > values.desired ? "max"
        : values.desired == params.minReplicas && values.proposal < values.desired ? "min"
        : values.allowed != values.wish ? "policy"
        : "window"
  windows:
    - {name: up, seconds: params.upWindow, of: values.proposal, seed: values.current}
    - {name: down, seconds: params.downWindow, of: values.proposal, seed: values.current}
    - {name: changes, seconds: params.period}
  rules:
    - name: deploy
      when: pipeline.workers != values.current
      do: scale(values.current)
    - name: start
      when: pipeline.status == "stopped"
      do: start()
    - name: scale-up
      when: values.desired > values.current
      do: scale(values.desired)
      record:
        changes: values.desired - values.current
    - name: scale-down
      when: values.desired < values.current
      do: scale(values.desired)
      record:
        changes: values.desired - values.current
