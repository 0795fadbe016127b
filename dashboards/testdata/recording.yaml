# For promtool test rules.
rule_files: [watchbill-recording.rules.yaml]
evaluation_interval: 15s
fuzzy_compare: true

tests:
  # The pipeline makes a read a second. After 10 minutes it moves from node a to node b, where
  # its counters start again. For one scrape both nodes show it.
  - name: a counter that moves to another instance neither doubles nor spikes
    interval: 15s
    input_series:
      - series: watchbill_reads_total{job="east", instance="a", ruleset="five", pipeline="p", field="pipeline.latency"}
        values: 1000000+15x40 stale
      - series: watchbill_reads_total{job="east", instance="b", ruleset="five", pipeline="p", field="pipeline.latency"}
        values: _x40 0+15x40
      - series: watchbill_rounds_total{job="east", instance="a", ruleset="five", pipeline="p"}
        values: 1000000+15x40 stale
      - series: watchbill_rounds_total{job="east", instance="b", ruleset="five", pipeline="p"}
        values: _x40 0+15x40
    promql_expr_test:
      # Prometheus extends a series that ends by half a scrape interval, which is 2.5% of the window.
      - expr: max_over_time(ruleset_field:watchbill_reads:rate5m[14m]) < bool 1.051
        eval_time: 20m
        exp_samples: &once [{ labels: '{job="east", ruleset="five", field="pipeline.latency"}', value: 1 }]
      - expr: min_over_time(ruleset_field:watchbill_reads:rate5m[14m]) > bool 0.949
        eval_time: 20m
        exp_samples: *once
      - expr: count(watchbill_rounds_total)
        eval_time: 10m
        exp_samples: [{ labels: "{}", value: 2 }]
      - expr: max(max_over_time(ruleset:watchbill_pipelines:count[20m]))
        eval_time: 20m
        exp_samples: [{ labels: "{}", value: 1 }]
      - expr: max_over_time(ruleset_metric:watchbill_series:count[20m])
        eval_time: 20m
        exp_samples:
          - { labels: '{job="east", ruleset="five", metric="watchbill_reads_total"}', value: 1 }
          - { labels: '{job="east", ruleset="five", metric="watchbill_rounds_total"}', value: 1 }

  - name: without the pipeline label every node's series count, and pipelines are not guessed
    interval: 15s
    input_series:
      - series: watchbill_rounds_total{job="east", instance="a", ruleset="five"}
        values: 0+1500x40
      - series: watchbill_rounds_total{job="east", instance="b", ruleset="five"}
        values: 0+1500x40
    promql_expr_test:
      - expr: sum(ruleset_metric:watchbill_series:count)
        eval_time: 10m
        exp_samples: [{ labels: "{}", value: 2 }]
      - expr: round(sum(ruleset:watchbill_rounds:rate5m))
        eval_time: 10m
        exp_samples: [{ labels: "{}", value: 200 }]
      - expr: ruleset:watchbill_pipelines:count
        eval_time: 10m

  # Every member runs a round per scrape. After 10 minutes shop-1 moves to the ruleset new, under which it
  # stays over the limit. shop-0 was over it until then, and never is again. other-0 always is, and has no canary.
  - name: a canary is compared with the rest of its own set, from its start
    interval: 15s
    input_series:
      - { series: 'watchbill_rounds_total{job="east", ruleset="old", pipeline="shop-0"}', values: 0+1x80 }
      - { series: 'watchbill_rounds_total{job="east", ruleset="old", pipeline="shop-1"}', values: 0+1x39 stale }
      - { series: 'watchbill_rounds_total{job="east", ruleset="new", pipeline="shop-1"}', values: _x40 0+1x40 }
      - { series: 'watchbill_rounds_total{job="east", ruleset="old", pipeline="other-0"}', values: 0+1x80 }
      - { series: 'watchbill_exceeded_rounds_total{job="east", ruleset="old", pipeline="shop-0"}', values: 0+1x40 40x39 }
      - { series: 'watchbill_exceeded_rounds_total{job="east", ruleset="old", pipeline="shop-1"}', values: 0+1x39 stale }
      - { series: 'watchbill_exceeded_rounds_total{job="east", ruleset="new", pipeline="shop-1"}', values: _x40 0+1x40 }
      - { series: 'watchbill_exceeded_rounds_total{job="east", ruleset="old", pipeline="other-0"}', values: 0+1x80 }
      - { series: 'watchbill_pipeline_workers{job="east", ruleset="old", pipeline="shop-0"}', values: 4x80 }
      - { series: 'watchbill_pipeline_workers{job="east", ruleset="old", pipeline="shop-1"}', values: 100x39 stale }
      - { series: 'watchbill_pipeline_workers{job="east", ruleset="new", pipeline="shop-1"}', values: _x40 6x40 }
      - { series: 'watchbill_pipeline_workers{job="east", ruleset="old", pipeline="other-0"}', values: 50x80 }
    promql_expr_test:
      - expr: '{__name__=~"set_ruleset:.*"}'
        eval_time: 9m
      - expr: sum_over_time(set_ruleset:watchbill_exceeded_rounds:rate5m[1h]) / sum_over_time(set_ruleset:watchbill_rounds:rate5m[1h])
        eval_time: 20m
        exp_samples:
          - { labels: '{job="east", set="shop", ruleset="old"}', value: 0 }
          - { labels: '{job="east", set="shop", ruleset="new"}', value: 1 }
      - expr: avg_over_time(set_ruleset:watchbill_pipeline_workers:avg[1h])
        eval_time: 20m
        exp_samples:
          - { labels: '{job="east", set="shop", ruleset="old"}', value: 4 }
          - { labels: '{job="east", set="shop", ruleset="new"}', value: 6 }

  # a-0 and a-1 share one environment, and b-0 has another. lone has none. For one scrape two nodes show a-1.
  - name: what members share is never summed, and a pipeline that moves counts once
    interval: 15s
    input_series:
      - { series: 'watchbill_pipeline_pending_workers{job="east", ruleset="six", pipeline="a-0", instance="x"}', values: 2x8 }
      - { series: 'watchbill_pipeline_pending_workers{job="east", ruleset="six", pipeline="a-1", instance="x"}', values: 3x4 stale }
      - { series: 'watchbill_pipeline_pending_workers{job="east", ruleset="six", pipeline="a-1", instance="y"}', values: _x4 3x4 }
      - { series: 'watchbill_environment_free_workers{job="east", ruleset="six", pipeline="a-0"}', values: 7x8 }
      - { series: 'watchbill_environment_free_workers{job="east", ruleset="six", pipeline="a-1"}', values: 7x8 }
      - { series: 'watchbill_environment_free_workers{job="east", ruleset="six", pipeline="b-0"}', values: 40x8 }
      - { series: 'watchbill_environment_free_workers{job="east", ruleset="five", pipeline="lone"}', values: 1000000x8 }
      - { series: 'watchbill_target_load_percent{job="east", ruleset="six", pipeline="a-0"}', values: 120x8 }
      - { series: 'watchbill_target_load_percent{job="east", ruleset="six", pipeline="a-1"}', values: 120x8 }
      - { series: 'watchbill_target_load_percent{job="east", ruleset="six", pipeline="b-0"}', values: 30x8 }
      - { series: 'watchbill_target_connections{job="east", ruleset="six", pipeline="a-0"}', values: 9x8 }
      - { series: 'watchbill_target_connections{job="east", ruleset="six", pipeline="a-1"}', values: 9x8 }
      # These are a node's greatest values, without the pipeline label.
      - { series: 'watchbill_pipeline_pending_workers{job="west", ruleset="six"}', values: 5x8 }
      - { series: 'watchbill_environment_free_workers{job="west", ruleset="six"}', values: 40x8 }
      - { series: 'watchbill_target_load_percent{job="west", ruleset="six"}', values: 80x8 }
    promql_expr_test:
      - expr: '{__name__=~"ruleset:.*:(sum|min|max)"}'
        eval_time: 1m
        exp_samples:
          - { labels: 'ruleset:watchbill_pipeline_pending_workers:sum{job="east", ruleset="six"}', value: 5 }
          - { labels: 'ruleset:watchbill_environment_free_workers:min{job="east", ruleset="six"}', value: 7 }
          - { labels: 'ruleset:watchbill_target_load_percent:max{job="east", ruleset="six"}', value: 120 }
          - { labels: 'ruleset:watchbill_target_load_percent:max{job="west", ruleset="six"}', value: 80 }
          - { labels: 'ruleset:watchbill_target_connections:max{job="east", ruleset="six"}', value: 9 }
