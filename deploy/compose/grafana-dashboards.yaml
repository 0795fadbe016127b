apiVersion: 1
providers:
  - name: watchbill
    folder: Watchbill
    type: file
    options:
      path: /etc/watchbill/dashboards
