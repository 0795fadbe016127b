# Runs of KEDA 2.20.2. README.md says how they were made.
usual: &usual
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 0
      policies: [{type: Pods, value: 4, periodSeconds: 2}, {type: Percent, value: 100, periodSeconds: 2}]
    scaleDown:
      stabilizationWindowSeconds: 8
      policies: [{type: Percent, value: 100, periodSeconds: 2}]
runs:
- name: activation-above-threshold
  setup: {start: "2027-01-02T11:35:06.520Z", stepSeconds: 2, steps: 80, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", activationThreshold: "50"}}
  inputs:
  - 40 x8, 60 x10, 40 x20, 60 x10, 0 x32
  changes: [[16.01,1], [16.15,5], [18.19,6], [42.55,4], [48.3,0], [76.04,1], [77.15,5], [79.24,6], [101.99,1], [108.05,0]]
- name: activation-threshold
  setup: {start: "2027-01-02T11:35:06.859Z", stepSeconds: 2, steps: 80, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", activationThreshold: "5"}}
  inputs:
  - 0 x4, 5 x8, 5.5 x8, 30 x8, 4 x16, 0 x4, 40 x10, 0 x22
  changes: [[24.03,1], [40.23,3], [64.72,1], [68.04,0], [96.1,1], [97.0,4], [121.41,1], [128.04,0]]
- name: cached
  setup: {start: "2027-01-02T11:35:07.438Z", stepSeconds: 2, steps: 80, replicas: 0}
  spec:
    pollingInterval: 16
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, useCachedMetrics: true, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x4, 30 x8, 80 x8, 20 x5, 90 x2, 20 x13, 60 x10, 0 x30
  changes: [[16.01,1], [16.15,3], [32.33,7], [34.38,8], [55.94,2], [80.26,6], [112.02,0]]
- name: cached-fails
  setup: {start: "2027-01-02T11:35:47.859Z", stepSeconds: 2, steps: 90, replicas: 3}
  spec:
    pollingInterval: 16
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, useCachedMetrics: true, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 30 x6, empty x4, 80 x14, empty x3, 20 x23, 0 x40
  changes: [[19.56,7], [21.86,8], [54.55,2], [112.02,0]]
- name: cooldown-60-real-time
  setup: {start: "2027-01-02T11:35:08.019Z", stepSeconds: 15, steps: 32, replicas: 0}
  spec:
    pollingInterval: 30
    cooldownPeriod: 60
    maxReplicaCount: 20
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x2, 5 x2, 0 x8, 5 x2, 0 x8, 5 x2, 0 x8
  changes: [[30.04,1], [90.04,0], [180.02,1], [240.04,0], [330.02,1], [390.03,0]]
- name: cooldown-interrupted
  setup: {start: "2027-01-02T11:35:08.639Z", stepSeconds: 2, steps: 80, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 38
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x2, 50 x8, 0 x14, 5 x2, 0 x30, 50 x4, 0 x20
  changes: [[4.03,1], [6.04,5], [26.23,1], [88.12,0], [112.05,1], [113.53,5], [125.67,1], [156.05,0]]
- name: cooldown-not-multiple
  setup: {start: "2027-01-02T11:35:09.766Z", stepSeconds: 2, steps: 80, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x2, 30 x6, 0 x14, 30 x6, 0 x14, 30 x6, 0 x14, 30 x6, 0 x12
  changes: [[4.05,1], [6.07,3], [22.2,1], [28.06,0], [44.1,1], [44.56,3], [61.79,1], [68.29,0], [84.07,1], [84.21,3], [103.0,1], [108.05,0], [124.04,1], [125.18,3], [141.3,1], [148.05,0]]
- name: cooldown-zero
  setup: {start: "2027-01-02T11:35:10.316Z", stepSeconds: 2, steps: 80, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 0
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x2, 30 x6, 0 x14, 30 x6, 0 x14, 30 x6, 0 x14, 30 x6, 0 x12
  changes: [[4.04,1], [4.17,3], [16.05,0], [44.2,1], [44.77,3], [56.04,0], [84.09,1], [85.87,3], [96.06,0], [124.11,1], [124.39,3], [136.05,0]]
- name: cpu-and-prometheus
  setup: {start: "2027-01-02T11:35:10.976Z", stepSeconds: 2, steps: 80, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
    - {type: cpu, metricType: Utilization, metadata: {value: "50"}}
  inputs:
  - 0 x4, 10 x30, 0 x24, 30 x22
  - 0 x10, 2 x10, 3.5 x30, 0.4 x30
  changes: [[8.02,1], [20.31,4], [40.68,7], [80.07,0], [116.07,1], [117.05,3]]
- name: cron-and-prometheus
  setup: {start: "2027-01-02T11:38:18.359Z", stepSeconds: 2, steps: 85, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
    - {type: cron, metadata: {start: "39 11 * * *", end: "40 11 * * *", timezone: UTC, desiredReplicas: "5"}}
  inputs:
  - 20 x30, 90 x10, 20 x30, 0 x15
  changes: [[0.05,1], [2.0,2], [42.38,5], [60.51,9], [86.74,5], [109.0,2], [145.21,1], [152.04,0]]
- name: cron-kolkata
  setup: {start: "2027-01-02T11:38:18.798Z", stepSeconds: 2, steps: 85, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: cron, metadata: {start: "9 17 * * *", end: "10 17 * * *", timezone: Asia/Kolkata, desiredReplicas: "5"}}
  changes: [[44.19,1], [44.36,5], [108.72,1], [116.2,0]]
- name: cron-no-behavior
  setup: {start: "2027-01-02T11:38:19.357Z", stepSeconds: 2, steps: 85, replicas: 2}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    minReplicaCount: 2
    triggers:
    - {type: cron, metadata: {start: "39 11 * * *", end: "40 11 * * *", timezone: UTC, desiredReplicas: "12"}}
  changes: [[42.36,4], [44.39,8], [46.41,12], [138.84,2]]
- name: cron-overlap
  setup: {start: "2027-01-02T11:38:19.928Z", stepSeconds: 2, steps: 85, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: cron, metadata: {start: "33 11 * * *", end: "40 11 * * *", timezone: UTC, desiredReplicas: "3"}}
    - {type: cron, metadata: {start: "39 12 * * *", end: "40 12 * * *", timezone: Europe/Berlin, desiredReplicas: "30"}}
  changes: [[0.11,1], [2.11,3], [40.52,7], [42.55,14], [44.57,20], [106.98,1], [112.12,0]]
- name: cron-tolerance
  setup: {start: "2027-01-02T11:38:20.549Z", stepSeconds: 2, steps: 85, replicas: 10}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: cron, metadata: {start: "33 11 * * *", end: "39 11 * * *", timezone: UTC, desiredReplicas: "10"}}
    - {type: cron, metadata: {start: "39 11 * * *", end: "47 11 * * *", timezone: UTC, desiredReplicas: "11"}}
  changes: []
- name: cron-wraps-midnight
  setup: {start: "2027-01-02T11:38:21.240Z", stepSeconds: 2, steps: 85, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: cron, metadata: {start: "40 6 * * *", end: "39 6 * * *", timezone: America/New_York, desiredReplicas: "5"}}
  changes: [[0.55,1], [2.52,5], [46.82,1], [52.53,0], [100.55,1], [100.97,5]]
- name: defaults-real-time
  setup: {start: "2027-01-02T11:35:11.481Z", stepSeconds: 15, steps: 32, replicas: 0}
  spec:
    maxReplicaCount: 20
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x2, 5 x4, 0 x26
  changes: [[30.01,1], [360.02,0]]
- name: fallback-at-zero
  setup: {start: "2027-01-02T11:35:48.663Z", stepSeconds: 2, steps: 90, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 0 x6, empty x24, 0 x20, empty x4, 0 x10, empty x16, 0 x10
  changes: [[24.06,1], [25.13,5], [29.39,6], [68.92,1], [72.06,0], [140.05,1], [141.28,5], [143.32,6], [165.83,1], [172.04,0]]
- name: fallback-cached
  setup: {start: "2027-01-02T11:35:49.474Z", stepSeconds: 2, steps: 90, replicas: 3}
  spec:
    pollingInterval: 16
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, useCachedMetrics: true, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 30 x12, empty x40, 30 x38
  changes: [[37.75,6], [110.94,3]]
- name: fallback-current
  setup: {start: "2027-01-02T11:35:50.444Z", stepSeconds: 2, steps: 90, replicas: 9}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6, behavior: currentReplicas}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 90 x10, empty x20, 90 x6, 30 x14, empty x16, 30 x6, 0 x18
  changes: [[79.01,3], [149.78,1], [156.04,0]]
- name: fallback-current-at-zero
  setup: {start: "2027-01-02T11:35:49.947Z", stepSeconds: 2, steps: 90, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6, behavior: currentReplicas}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 0 x6, empty x24, 0 x20, empty x4, 0 x10, empty x16, 0 x10
  changes: [[24.06,1], [72.03,0], [140.05,1], [172.04,0]]
- name: fallback-if-higher
  setup: {start: "2027-01-02T11:35:50.903Z", stepSeconds: 2, steps: 90, replicas: 9}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6, behavior: currentReplicasIfHigher}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 90 x10, empty x20, 90 x6, 30 x14, empty x16, 30 x6, 0 x18
  changes: [[78.61,3], [104.92,6], [137.4,3], [149.59,1], [156.1,0]]
- name: fallback-if-lower
  setup: {start: "2027-01-02T11:35:51.769Z", stepSeconds: 2, steps: 90, replicas: 9}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6, behavior: currentReplicasIfLower}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 90 x10, empty x20, 90 x6, 30 x14, empty x16, 30 x6, 0 x18
  changes: [[26.2,6], [59.91,9], [78.17,3], [151.1,1], [156.05,0]]
- name: fallback-static
  setup: {start: "2027-01-02T11:35:52.827Z", stepSeconds: 2, steps: 90, replicas: 9}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6, behavior: static}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 90 x10, empty x20, 90 x6, 30 x14, empty x16, 30 x6, 0 x18
  changes: [[27.64,6], [60.99,9], [77.19,3], [103.47,6], [138.09,3], [150.31,1], [156.06,0]]
- name: fallback-threshold-12
  setup: {start: "2027-01-02T11:35:53.350Z", stepSeconds: 2, steps: 90, replicas: 3}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 12, replicas: 6}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 30 x6, empty x24, 30 x14, empty x6, 30 x10, empty x20, 30 x10
  changes: [[28.9,6], [66.18,3], [136.95,6], [165.59,3]]
- name: fallback-value
  setup: {start: "2027-01-02T11:35:53.881Z", stepSeconds: 2, steps: 90, replicas: 3}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metricType: Value, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 10 x10, empty x20, 10 x10, 5 x10, empty x20, 0 x20
  changes: [[23.91,6], [85.66,3], [93.71,2], [104.01,6], [146.67,1], [152.04,0]]
- name: fallback-zero-replicas
  setup: {start: "2027-01-02T11:35:54.187Z", stepSeconds: 2, steps: 90, replicas: 9}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 0}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 90 x10, empty x20, 90 x6, 30 x14, empty x16, 30 x6, 0 x18
  changes: [[26.4,1], [59.81,5], [61.87,9], [78.07,3], [106.35,1], [132.71,3], [151.0,1], [156.07,0]]
- name: force-activation
  setup: {start: "2027-01-02T11:38:21.850Z", stepSeconds: 2, steps: 85, replicas: 4}
  pause: {annotation: autoscaling.keda.sh/force-activation, value: "true", from: 8, to: 54}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 40 x14, 90 x12, 20 x12, 0 x22, 60 x10, 0 x15
  changes: [[28.21,8], [30.23,9], [58.38,2], [82.58,1], [120.86,5], [122.88,6], [147.03,1], [152.04,0]]
- name: formula-activation
  setup: {start: "2027-01-02T11:38:22.315Z", stepSeconds: 2, steps: 85, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual, scalingModifiers: {formula: "(a + b) / 2", target: "10", activationTarget: "15"}}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
    - {type: prometheus, name: b, metadata: {query: b, threshold: "1000"}}
  inputs:
  - 0 x4, 30 x20, 0 x20, 4 x10, 60 x10, 0 x21
  - 0 x12, 50 x20, 0 x12, 4 x10, 20 x10, 0 x21
  changes: [[24.04,1], [24.16,4], [54.31,3], [70.4,1], [76.04,0], [108.03,1], [108.64,4], [134.82,1], [140.04,0]]
- name: formula-and-cron
  setup: {start: "2027-01-02T11:38:22.912Z", stepSeconds: 2, steps: 85, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual, scalingModifiers: {formula: "a + c * 10", target: "10"}}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
    - {type: cron, name: c, metadata: {start: "39 11 * * *", end: "40 11 * * *", timezone: UTC, desiredReplicas: "5"}}
  inputs:
  - 20 x70, 0 x15
  changes: [[0.02,1], [2.01,2], [38.29,6], [40.32,7], [104.69,2], [146.79,1], [152.04,0]]
- name: formula-divide-by-zero
  setup: {start: "2027-01-02T11:38:23.477Z", stepSeconds: 2, steps: 85, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual, scalingModifiers: {formula: "a / b * 10", target: "10"}}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
    - {type: prometheus, name: b, metadata: {query: b, threshold: "1000"}}
  inputs:
  - 0 x4, 30 x20, 0 x20, 4 x10, 60 x10, 0 x21
  - 0 x12, 50 x20, 0 x12, 4 x10, 20 x10, 0 x21
  changes: [[24.01,1], [60.02,0], [88.04,1], [108.45,3], [134.59,1], [140.03,0]]
- name: formula-fails
  setup: {start: "2027-01-02T11:38:24.282Z", stepSeconds: 2, steps: 85, replicas: 4}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual, scalingModifiers: {formula: "a + b", target: "10"}}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
    - {type: prometheus, name: b, metadata: {query: b, threshold: "10"}}
  inputs:
  - 30 x10, empty x40, 30 x10, 0 x25
  - 10 x20, 90 x15, 10 x25, 0 x25
  changes: [[126.84,1], [132.04,0]]
- name: formula-fallback-modifiers
  setup: {start: "2027-01-02T11:38:24.567Z", stepSeconds: 2, steps: 85, replicas: 4}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6, behavior: scalingModifiers}
    advanced: {horizontalPodAutoscalerConfig: *usual, scalingModifiers: {formula: "a ?? b", target: "10"}}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
    - {type: prometheus, name: b, metadata: {query: b, threshold: "10"}}
  inputs:
  - 30 x10, empty x40, 30 x10, 0 x25
  - 10 x20, 90 x15, 10 x25, 0 x25
  changes: [[10.12,3], [26.3,1], [40.54,5], [42.58,9], [77.09,1], [99.32,3], [125.5,1], [132.04,0]]
- name: formula-fallback-static
  setup: {start: "2027-01-02T11:38:25.150Z", stepSeconds: 2, steps: 85, replicas: 4}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6}
    advanced: {horizontalPodAutoscalerConfig: *usual, scalingModifiers: {formula: "a + b", target: "10"}}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
    - {type: prometheus, name: b, metadata: {query: b, threshold: "10"}}
  inputs:
  - 30 x10, empty x40, 30 x10, 0 x25
  - 10 x20, 90 x15, 10 x25, 0 x25
  changes: [[24.34,6], [105.23,4], [125.4,1], [132.03,0]]
- name: formula-sum
  setup: {start: "2027-01-02T11:38:25.764Z", stepSeconds: 2, steps: 85, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual, scalingModifiers: {formula: "a + b", target: "10"}}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
    - {type: prometheus, name: b, metadata: {query: b, threshold: "1000"}}
  inputs:
  - 0 x4, 30 x20, 0 x20, 4 x10, 60 x10, 0 x21
  - 0 x12, 50 x20, 0 x12, 4 x10, 20 x10, 0 x21
  changes: [[8.02,1], [8.14,3], [24.25,7], [26.28,8], [54.46,5], [70.62,1], [76.03,0], [88.03,1], [108.86,5], [110.87,8], [135.01,1], [140.08,0]]
- name: from-zero-no-behavior
  setup: {start: "2027-01-02T11:35:12.041Z", stepSeconds: 2, steps: 80, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x4, 50 x10, 0 x16, 5 x6, 0 x16, 150 x10, 0 x18
  changes: [[8.02,1], [8.11,4], [10.16,5], [40.19,0], [60.03,1], [61.15,4], [63.2,5], [67.33,1], [84.49,0], [104.1,1], [106.12,4], [108.17,8], [110.21,15], [136.04,0]]
- name: idle-0-min-0
  setup: {start: "2027-01-02T11:35:12.602Z", stepSeconds: 2, steps: 60, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    idleReplicaCount: 0
    minReplicaCount: 0
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x4, 50 x10, 0 x16, 20 x10, 0 x20
  changes: [[8.03,1], [10.03,5], [34.32,1], [40.09,0], [60.04,1], [61.07,2], [86.1,1], [92.06,0]]
- name: idle-0-min-3
  setup: {start: "2027-01-02T11:35:13.205Z", stepSeconds: 2, steps: 80, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    idleReplicaCount: 0
    minReplicaCount: 3
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x4, 5 x10, 80 x10, 5 x10, 0 x16, 60 x10, 0 x20
  changes: [[8.02,3], [28.26,7], [32.24,8], [55.71,3], [80.04,0], [100.05,3], [100.29,6], [126.46,3], [132.05,0]]
- name: idle-1-min-3
  setup: {start: "2027-01-02T11:35:13.797Z", stepSeconds: 2, steps: 80, replicas: 3}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    idleReplicaCount: 1
    minReplicaCount: 3
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 50 x10, 0 x40, 50 x10, 0 x20
  changes: [[1.98,5], [26.23,3], [32.01,1], [32.32,3], [36.06,1], [36.43,3], [40.12,1], [40.85,3], [45.1,1], [45.68,3], [48.75,1], [49.87,3], [52.11,1], [54.01,3], [56.03,1], [57.78,3], [60.08,1], [61.8,3], [64.26,1], [65.97,3], [68.03,1], [68.08,3], [72.08,1], [72.17,3], [76.35,1], [76.35,3], [80.08,1], [80.48,3], [84.08,1], [84.99,3], [88.06,1], [89.1,3], [92.07,1], [93.18,3], [96.05,1], [97.27,3], [99.29,5], [125.49,3], [132.04,1], [133.55,3], [136.05,1], [137.6,3], [140.05,1], [141.65,3], [144.04,1], [145.69,3], [148.06,1], [149.72,3], [152.05,1], [153.73,3], [156.06,1], [157.74,3]]
- name: initial-cooldown
  setup: {start: "2027-01-02T11:35:15.527Z", stepSeconds: 2, steps: 80, replicas: 3}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    initialCooldownPeriod: 78
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x50, 30 x10, 0 x20
  changes: [[10.1,1], [80.41,0], [100.05,1], [100.67,3], [126.99,1], [132.07,0]]
- name: initial-cooldown-after-activity
  setup: {start: "2027-01-02T11:35:14.312Z", stepSeconds: 2, steps: 80, replicas: 1}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    initialCooldownPeriod: 118
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x4, 30 x6, 0 x70
  changes: [[8.05,3], [26.2,1], [32.02,0]]
- name: initial-cooldown-unset
  setup: {start: "2027-01-02T11:35:15.108Z", stepSeconds: 2, steps: 80, replicas: 3}
  spec:
    pollingInterval: 4
    cooldownPeriod: 38
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x40, 30 x10, 0 x30
  changes: [[0.03,0], [80.1,1], [81.54,3], [105.95,1], [136.04,0]]
- name: metrics-api
  setup: {start: "2027-01-02T11:35:55.757Z", stepSeconds: 2, steps: 90, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: metrics-api, metadata: {targetValue: "10"}}
  inputs:
  - 0 x4, 50 x10, empty x20, 20 x20, 0 x36
  changes: [[8.33,1], [8.82,5], [31.36,6], [74.44,2], [114.83,1], [120.05,0]]
- name: min-2-from-0
  setup: {start: "2027-01-02T11:35:16.067Z", stepSeconds: 2, steps: 80, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    minReplicaCount: 2
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x10, 90 x10, 0 x20, 300 x20, 0 x20
  changes: [[0.04,2], [20.17,6], [22.22,9], [47.6,2], [80.59,6], [82.72,12], [84.78,20], [125.17,2]]
- name: null-fails
  setup: {start: "2027-01-02T11:35:56.688Z", stepSeconds: 2, steps: 90, replicas: 9}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 90 x10, empty x20, 90 x6, 30 x14, empty x16, 30 x6, 0 x18
  changes: [[78.33,3], [150.91,1], [156.07,0]]
- name: null-fails-then-idle
  setup: {start: "2027-01-02T11:35:56.381Z", stepSeconds: 2, steps: 90, replicas: 3}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 30 x6, empty x20, 0 x14, empty x10, 30 x10, 0 x30
  changes: [[52.03,0], [100.03,1], [100.6,3], [126.8,1], [132.04,0]]
- name: null-ignored
  setup: {start: "2027-01-02T11:35:57.788Z", stepSeconds: 2, steps: 90, replicas: 9}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 90 x10, empty x20, 90 x6, 30 x14, empty x16, 30 x6, 0 x18
  changes: [[25.95,1], [32.14,0], [60.06,1], [60.53,5], [62.58,9], [78.73,3], [106.92,1], [112.04,0], [132.03,1], [133.07,3], [149.33,1], [156.06,0]]
- name: null-ignored-with-fallback
  setup: {start: "2027-01-02T11:35:57.048Z", stepSeconds: 2, steps: 90, replicas: 9}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 90 x10, empty x20, 90 x6, 30 x14, empty x16, 30 x6, 0 x18
  changes: [[28.5,1], [32.03,0], [60.03,1], [60.86,5], [62.91,9], [77.2,3], [105.4,1], [112.03,0], [132.03,1], [133.55,3], [149.76,1], [156.04,0]]
- name: paused
  setup: {start: "2027-01-02T11:38:30.542Z", stepSeconds: 2, steps: 85, replicas: 4}
  pause: {annotation: autoscaling.keda.sh/paused, value: "true", from: 8, to: 54}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 40 x14, 90 x12, 20 x12, 0 x22, 60 x10, 0 x15
  changes: [[107.11,0], [119.08,1], [119.09,5], [121.11,6], [145.26,1], [151.09,0]]
- name: paused-replicas
  setup: {start: "2027-01-02T11:38:28.089Z", stepSeconds: 2, steps: 85, replicas: 4}
  pause: {annotation: autoscaling.keda.sh/paused-replicas, value: "25", from: 8, to: 54}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 40 x14, 90 x12, 20 x12, 0 x22, 60 x10, 0 x15
  changes: [[15.04,25], [107.11,0], [119.11,1], [119.13,5], [121.15,6], [145.28,1], [151.11,0]]
- name: paused-replicas-0
  setup: {start: "2027-01-02T11:38:27.519Z", stepSeconds: 2, steps: 85, replicas: 4}
  pause: {annotation: autoscaling.keda.sh/paused-replicas, value: "0", from: 8, to: 54}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 40 x14, 90 x12, 20 x12, 0 x22, 60 x10, 0 x15
  changes: [[15.05,0], [119.09,1], [119.14,5], [121.17,6], [145.33,1], [151.09,0]]
- name: paused-scale-in
  setup: {start: "2027-01-02T11:38:28.622Z", stepSeconds: 2, steps: 85, replicas: 4}
  pause: {annotation: autoscaling.keda.sh/paused-scale-in, value: "true", from: 8, to: 54}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 40 x14, 90 x12, 20 x12, 0 x22, 60 x10, 0 x15
  changes: [[28.14,8], [30.18,9], [108.02,0], [120.03,1], [120.68,5], [122.7,6], [146.84,1], [152.03,0]]
- name: paused-scale-out
  setup: {start: "2027-01-02T11:38:29.944Z", stepSeconds: 2, steps: 85, replicas: 4}
  pause: {annotation: autoscaling.keda.sh/paused-scale-out, value: "true", from: 8, to: 54}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 40 x14, 90 x12, 20 x12, 0 x22, 60 x10, 0 x15
  changes: [[58.37,2], [82.67,1], [88.03,0], [120.02,1], [120.78,5], [122.8,6], [146.96,1], [152.03,0]]
- name: paused-scale-out-at-zero
  setup: {start: "2027-01-02T11:38:29.320Z", stepSeconds: 2, steps: 85, replicas: 0}
  pause: {annotation: autoscaling.keda.sh/paused-scale-out, value: "true", from: 0, to: 30}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x6, 50 x34, 0 x45
  changes: [[60.01,1], [60.11,5], [86.39,1], [92.02,0]]
- name: poll-equals-sync
  setup: {start: "2027-01-02T11:39:43.978Z", stepSeconds: 2, steps: 84, replicas: 0}
  spec:
    pollingInterval: 2
    cooldownPeriod: 16
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x3, 30 x6, 0 x15, 30 x6, 0 x15, 30 x6, 0 x15, 30 x6, 0 x12
  changes: [[6.04,1], [8.06,3], [24.15,1], [32.02,0], [48.03,1], [48.26,3], [66.35,1], [74.03,0], [90.04,1], [90.44,3], [108.52,1], [116.05,0], [132.06,1], [132.58,3], [150.69,1], [158.06,0]]
- name: poll-half-sync
  setup: {start: "2027-01-02T11:39:45.153Z", stepSeconds: 2, steps: 84, replicas: 0}
  spec:
    pollingInterval: 1
    cooldownPeriod: 16
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x3, 30 x6, 0 x15, 30 x6, 0 x15, 30 x6, 0 x15, 30 x6, 0 x12
  changes: [[5.01,1], [6.03,3], [24.13,1], [32.03,0], [47.04,1], [48.23,3], [66.38,1], [74.06,0], [89.07,1], [90.46,3], [108.54,1], [116.08,0], [131.09,1], [132.62,3], [150.69,1], [158.1,0]]
- name: poll-half-sync-fallback
  setup: {start: "2027-01-02T11:39:44.486Z", stepSeconds: 2, steps: 84, replicas: 3}
  spec:
    pollingInterval: 1
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 12, replicas: 6}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
  inputs:
  - 30 x6, empty x20, 30 x14, empty x20, 0 x24
  changes: [[20.24,6], [58.74,3], [88.99,6], [125.25,1], [132.09,0]]
- name: poll-one-and-a-half
  setup: {start: "2027-01-02T11:39:45.653Z", stepSeconds: 2, steps: 84, replicas: 0}
  spec:
    pollingInterval: 3
    cooldownPeriod: 16
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x3, 30 x6, 0 x15, 30 x6, 0 x15, 30 x6, 0 x15, 30 x6, 0 x12
  changes: [[6.01,1], [8.01,3], [24.13,1], [33.01,0], [48.02,1], [48.24,3], [66.36,1], [75.02,0], [90.03,1], [90.45,3], [108.52,1], [117.03,0], [132.03,1], [132.61,3], [150.7,1], [159.03,0]]
- name: server-down
  setup: {start: "2027-01-02T11:36:00.581Z", stepSeconds: 2, steps: 90, replicas: 9}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 90 x10, error x20, 90 x6, 30 x14, error x16, 30 x6, 0 x18
  changes: [[77.81,3], [150.44,1], [156.03,0]]
- name: server-down-with-fallback
  setup: {start: "2027-01-02T11:35:59.729Z", stepSeconds: 2, steps: 90, replicas: 9}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 90 x10, error x20, 90 x6, 30 x14, error x16, 30 x6, 0 x18
  changes: [[25.52,6], [60.74,9], [78.87,3], [105.08,6], [137.53,3], [149.88,1], [156.03,0]]
- name: two-cached-one-fails
  setup: {start: "2027-01-02T11:36:01.189Z", stepSeconds: 2, steps: 90, replicas: 3}
  spec:
    pollingInterval: 16
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
    - {type: prometheus, name: b, useCachedMetrics: true, metadata: {query: b, threshold: "10"}}
  inputs:
  - 30 x6, empty x44, 30 x40
  - 20 x17, 80 x6, 20 x10, 120 x6, 20 x51
  changes: [[33.16,7], [35.62,8], [66.15,12], [100.57,3]]
- name: two-one-fails
  setup: {start: "2027-01-02T11:36:03.632Z", stepSeconds: 2, steps: 90, replicas: 3}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
    - {type: prometheus, name: b, metadata: {query: b, threshold: "10"}}
  inputs:
  - 30 x10, empty x50, 0 x30
  - 20 x16, 80 x10, 10 x14, 0 x50
  changes: [[31.27,7], [33.54,8], [120.03,0]]
- name: two-one-fails-fallback
  setup: {start: "2027-01-02T11:36:01.683Z", stepSeconds: 2, steps: 90, replicas: 3}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    fallback: {failureThreshold: 3, replicas: 6}
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
    - {type: prometheus, name: b, metadata: {query: b, threshold: "10"}}
  inputs:
  - 30 x10, empty x50, 0 x30
  - 20 x16, 80 x10, 10 x14, 0 x50
  changes: [[25.19,6], [31.53,8], [58.68,6], [125.81,1], [132.05,0]]
- name: two-one-fails-while-active
  setup: {start: "2027-01-02T11:36:02.078Z", stepSeconds: 2, steps: 90, replicas: 3}
  spec:
    pollingInterval: 4
    cooldownPeriod: 38
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10", ignoreNullValues: "false"}}
    - {type: prometheus, name: b, metadata: {query: b, threshold: "10"}}
  inputs:
  - 30 x6, empty x30, 0 x54
  - 20 x36, 0 x54
  changes: [[71.85,1], [72.04,0]]
- name: two-triggers
  setup: {start: "2027-01-02T11:35:16.595Z", stepSeconds: 2, steps: 80, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
    - {type: prometheus, name: b, metadata: {query: b, threshold: "50"}}
  inputs:
  - 0 x4, 30 x20, 0 x26, 70 x10, 0 x20
  - 0 x12, 400 x6, 100 x18, 0 x44
  changes: [[8.02,1], [10.05,3], [24.18,7], [26.24,8], [43.34,3], [55.03,2], [77.96,1], [84.05,0], [100.05,1], [100.45,5], [102.5,7], [126.8,1], [132.05,0]]
- name: uncached-slow-poll
  setup: {start: "2027-01-02T11:35:17.182Z", stepSeconds: 2, steps: 80, replicas: 0}
  spec:
    pollingInterval: 16
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x4, 30 x8, 80 x8, 20 x5, 90 x2, 20 x13, 60 x10, 0 x30
  changes: [[16.01,1], [16.11,3], [24.22,7], [26.27,8], [47.6,2], [49.73,6], [51.86,9], [60.05,2], [80.52,6], [106.89,1], [112.02,0]]
- name: valid-cpu-cached
  setup: {start: "2027-01-02T11:39:46.179Z", stepSeconds: 2, steps: 8, replicas: 1}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    minReplicaCount: 1
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: cpu, metricType: Utilization, metadata: {value: "50"}, useCachedMetrics: true}
  inputs:
  - 2 x8
  changes: []
  neverReady: true
- name: valid-cpu-type-in-metadata
  setup: {start: "2027-01-02T11:39:46.672Z", stepSeconds: 2, steps: 8, replicas: 1}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    minReplicaCount: 1
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: cpu, metadata: {type: Utilization, value: "50"}}
  inputs:
  - 2 x8
  changes: []
  neverReady: true
- name: valid-idle-0-min-unset
  setup: {start: "2027-01-02T11:39:47.231Z", stepSeconds: 2, steps: 8, replicas: 1}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    idleReplicaCount: 0
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 50 x8
  changes: []
  neverReady: true
- name: valid-modifiers-without-formula
  setup: {start: "2027-01-02T11:39:47.806Z", stepSeconds: 2, steps: 8, replicas: 1}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {scalingModifiers: {target: "2"}}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 50 x8
  changes: [[2.18,4], [4.23,8], [6.3,16], [8.33,20]]
- name: valid-same-trigger-name
  setup: {start: "2027-01-02T11:39:48.372Z", stepSeconds: 2, steps: 8, replicas: 1}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
    - {type: prometheus, name: a, metadata: {query: a, threshold: "10"}}
  inputs:
  - 50 x8
  - 50 x8
  changes: []
  neverReady: true
- name: value
  setup: {start: "2027-01-02T11:35:17.760Z", stepSeconds: 2, steps: 80, replicas: 0}
  spec:
    pollingInterval: 4
    cooldownPeriod: 14
    maxReplicaCount: 20
    advanced: {horizontalPodAutoscalerConfig: *usual}
    triggers:
    - {type: prometheus, name: a, metricType: Value, metadata: {query: a, threshold: "10"}}
  inputs:
  - 0 x4, 20 x3, 10 x9, 5 x10, 10 x4, 15 x4, 10 x10, 0 x36
  changes: [[8.03,1], [10.05,2], [12.08,4], [38.67,2], [47.93,1], [60.1,2], [62.52,3], [64.65,5], [66.7,8], [93.23,1], [100.05,0]]
