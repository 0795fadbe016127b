groups:
  - name: checkout
    rules:
      - alert: ManyErrors
        expr: sum(rate(http_requests_total{code="500"}[5m])) / sum(rate(http_requests_total[5m])) > 0.05
        for: 10m
      - alert: MuchMemory
        expr: process_resident_memory_bytes > 1e9
        for: 30m
