global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - /etc/prometheus/rules/*.rules.yaml

scrape_configs:
  - job_name: watchbill
    static_configs:
      - targets: ["node-1:9478", "node-2:9478", "node-3:9478"]
