# For promtool test rules. A check with no exp_alerts expects none to fire.
rule_files: [watchbill-alerts.rules.yaml]
evaluation_interval: 15s

tests:
  - name: a fleet is down when no node is ready, or none answers, but not while one is
    interval: 15s
    input_series:
      - series: watchbill_node_ready{job="east", instance="a"}
        values: 1x4 0x40
      - series: watchbill_node_ready{job="west", instance="a"}
        values: 1x4 stale
      - series: watchbill_node_ready{job="north", instance="a"}
        values: 1x4 stale
      - series: watchbill_node_ready{job="north", instance="b"}
        values: 1x44
    alert_rule_test:
      - eval_time: 3m
        alertname: WatchbillFleetDown
      - eval_time: 4m
        alertname: WatchbillFleetDown
        exp_alerts:
          - exp_labels: { severity: critical, job: east }
            exp_annotations:
              summary: No node of the fleet is ready.
              description: No node of east is both scraped and able to write to etcd.
              runbook_url: docs/alerts.md#watchbillfleetdown
          - exp_labels: { severity: critical, job: west }
            exp_annotations:
              summary: No node of the fleet is ready.
              description: No node of west is both scraped and able to write to etcd.
              runbook_url: docs/alerts.md#watchbillfleetdown

  - name: a takeover is no alert, and pipelines that stay leaderless are
    interval: 15s
    input_series:
      - series: watchbill_node_pipelines_leaderless{job="east", instance="a"}
        values: 0 100 100 0x20 30x20
      - series: watchbill_node_pipelines_leaderless{job="east", instance="b"}
        values: 0x23 12x20
    alert_rule_test:
      - eval_time: 2m30s
        alertname: WatchbillPipelinesLeaderless
      - eval_time: 9m
        alertname: WatchbillPipelinesLeaderless
        exp_alerts:
          - exp_labels: { severity: critical, job: east }
            exp_annotations:
              summary: Pipelines have no leader.
              description: 42 pipelines of east have no leader, and run no rounds.
              runbook_url: docs/alerts.md#watchbillpipelinesleaderless

  - name: a node that catches up is no alert, and one that stays behind is
    interval: 15s
    input_series:
      - series: watchbill_node_lag_seconds{job="east", instance="a"}
        values: 90x40
      - series: watchbill_node_lag_seconds{job="east", instance="b"}
        values: 300-30x10 0x30
    alert_rule_test:
      - eval_time: 4m
        alertname: WatchbillNodeLagging
      - eval_time: 6m
        alertname: WatchbillNodeLagging
        exp_alerts:
          - exp_labels: { severity: warning, job: east, instance: a }
            exp_annotations:
              summary: A node runs its rounds late.
              description: The most overdue round on a has been due for 1m 30s.
              runbook_url: docs/alerts.md#watchbillnodelagging

  - name: an oscillation is one alert, which counts a pipeline once through a failover and ends after it
    interval: 15s
    input_series:
      - series: watchbill_pipeline_workers{job="east", instance="a", ruleset="five", pipeline="stays"}
        values: 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4x40
      - series: watchbill_pipeline_workers{job="east", instance="a", ruleset="five", pipeline="moves"}
        values: 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 stale
      - series: watchbill_pipeline_workers{job="east", instance="b", ruleset="five", pipeline="moves"}
        values: _x33 4 5 6 4 5 6 4 5 6 4 5 6 4 5 6 4x40
    alert_rule_test:
      - eval_time: 5m
        alertname: WatchbillPipelinesOscillating
      - eval_time: 8m
        alertname: WatchbillPipelinesOscillating
        exp_alerts:
          - exp_labels: { severity: warning, job: east, ruleset: five }
            exp_annotations:
              summary: A ruleset keeps adding workers and taking them away.
              description: The workers of 2 pipelines under ruleset five go up and down without settling.
              runbook_url: docs/alerts.md#watchbillpipelinesoscillating
      - eval_time: 9m
        alertname: WatchbillPipelinesOscillating
        exp_alerts:
          - exp_labels: { severity: warning, job: east, ruleset: five }
            exp_annotations:
              summary: A ruleset keeps adding workers and taking them away.
              description: The workers of 2 pipelines under ruleset five go up and down without settling.
              runbook_url: docs/alerts.md#watchbillpipelinesoscillating
      - eval_time: 11m
        alertname: WatchbillPipelinesOscillating
        exp_alerts:
          - exp_labels: { severity: warning, job: east, ruleset: five }
            exp_annotations:
              summary: A ruleset keeps adding workers and taking them away.
              description: The workers of 2 pipelines under ruleset five go up and down without settling.
              runbook_url: docs/alerts.md#watchbillpipelinesoscillating
      - eval_time: 16m
        alertname: WatchbillPipelinesOscillating

  - name: pipelines that each climb and come down once, one after another, do not oscillate
    interval: 15s
    input_series:
      - series: watchbill_pipeline_workers{job="east", instance="a", ruleset="six", pipeline="p-0"}
        values: 4x4 5 6 7 8 7 6 5 4x60
      - series: watchbill_pipeline_workers{job="east", instance="a", ruleset="six", pipeline="p-1"}
        values: 4x12 5 6 7 8 7 6 5 4x60
      - series: watchbill_pipeline_workers{job="east", instance="a", ruleset="six", pipeline="p-2"}
        values: 4x20 5 6 7 8 7 6 5 4x60
      - series: watchbill_pipeline_workers{job="east", instance="a", ruleset="six", pipeline="p-3"}
        values: 4x28 5 6 7 8 7 6 5 4x60
      - series: watchbill_pipeline_workers{job="east", instance="a", ruleset="six", pipeline="p-4"}
        values: 4x36 5 6 7 8 7 6 5 4x60
    alert_rule_test:
      - eval_time: 6m
        alertname: WatchbillPipelinesOscillating
      - eval_time: 8m
        alertname: WatchbillPipelinesOscillating
      - eval_time: 10m
        alertname: WatchbillPipelinesOscillating
      - eval_time: 12m
        alertname: WatchbillPipelinesOscillating

  - name: stalled pipelines
    interval: 15s
    input_series:
      - series: watchbill_node_pipelines_stalled{job="east", instance="a"}
        values: 2x40
      - series: watchbill_node_pipelines_stalled{job="east", instance="b"}
        values: 1x40
      - series: watchbill_node_pipelines_stalled{job="west", instance="a"}
        values: 0x40
    alert_rule_test:
      - eval_time: 4m
        alertname: WatchbillPipelinesStalled
      - eval_time: 6m
        alertname: WatchbillPipelinesStalled
        exp_alerts:
          - exp_labels: { severity: warning, job: east }
            exp_annotations:
              summary: Pipelines cannot run a round.
              description: 3 pipelines of east have a leader but cannot run their next round.
              runbook_url: docs/alerts.md#watchbillpipelinesstalled

  - name: the budget is each fleet's, over all its nodes
    interval: 15s
    input_series:
      - series: watchbill_node_pipeline_series{job="east", instance="a"}
        values: 700000x60
      - series: watchbill_node_pipeline_series{job="east", instance="b"}
        values: 700000x60
      - series: watchbill_node_pipeline_series{job="west", instance="a"}
        values: 1000000x60
    alert_rule_test:
      - eval_time: 9m
        alertname: WatchbillSeriesOverBudget
      - eval_time: 11m
        alertname: WatchbillSeriesOverBudget
        exp_alerts:
          - exp_labels: { severity: warning, job: east }
            exp_annotations:
              summary: The pipelines export more series than their budget.
              description: The pipelines of east export 1.4M series.
              runbook_url: docs/alerts.md#watchbillseriesoverbudget
