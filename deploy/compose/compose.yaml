# A fleet to look at: docker compose -f deploy/compose/compose.yaml up
# The fleet is then at http://127.0.0.1:9478, and Grafana at http://127.0.0.1:3000. Nothing here asks
# for a password, so ports are published on loopback only, and the host has no way to etcd.
name: watchbill

x-watchbill: &watchbill
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  read_only: true
  cap_drop: [ALL]
  environment: { WATCHBILL_ENDPOINTS: "etcd:2379" }
  networks: [etcd]
  depends_on:
    etcd:
      condition: service_healthy

x-node: &node
  <<: *watchbill
  networks: [etcd, default]
  restart: unless-stopped
  stop_grace_period: 30s

services:
  etcd:
    image: gcr.io/etcd-development/etcd:v3.7.4
    command:
      - etcd
      - --data-dir=/var/lib/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --listen-peer-urls=http://127.0.0.1:2380
      - --initial-advertise-peer-urls=http://127.0.0.1:2380
      - --initial-cluster=default=http://127.0.0.1:2380
      - --auto-compaction-mode=periodic
      - --auto-compaction-retention=1m
      - --log-level=warn
    healthcheck:
      test: [CMD, etcdctl, endpoint, health]
      interval: 5s
      retries: 12
    networks: [etcd]
    volumes: ["etcd:/var/lib/etcd"]
    restart: unless-stopped

  node-1:
    <<: *node
    command: [node, --name=node-1, "--web.listen-address=0.0.0.0:9478"]
    ports: ["127.0.0.1:9478:9478"]
  node-2:
    <<: *node
    command: [node, --name=node-2, "--web.listen-address=0.0.0.0:9478"]
  node-3:
    <<: *node
    command: [node, --name=node-3, "--web.listen-address=0.0.0.0:9478"]

  apply:
    <<: *watchbill
    command: [apply, -f, /etc/watchbill/pipelines.yaml]
    volumes: ["./pipelines.yaml:/etc/watchbill/pipelines.yaml:ro"]
    restart: on-failure

  prometheus:
    image: prom/prometheus:v3.16.0
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ../helm/watchbill/files/rules:/etc/prometheus/rules:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.4.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/watchbill/dashboards/watchbill-read-cost.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/watchbill.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/watchbill.yaml:ro
      - ../helm/watchbill/files/dashboards:/etc/watchbill/dashboards:ro
    depends_on: [prometheus]
    restart: unless-stopped

networks:
  # On Linux, every user of the host can reach a container's own address, published or not. This mode, of
  # Docker Engine 28 and later, gives the host no address on the network.
  etcd:
    internal: true
    driver_opts: { com.docker.network.bridge.gateway_mode_ipv4: isolated }

volumes:
  etcd:
  prometheus:
