apiVersion: v2
name: watchbill
description: A fleet of simulated pipelines under leader-elected controllers, with its etcd, operator, alerts and dashboards
type: application
version: 0.3.0
appVersion: dev
kubeVersion: ">=1.27.0-0"
