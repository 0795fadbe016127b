# A plain HPA, which each stage runs for itself.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: stage
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: stage }
  minReplicas: 2
  maxReplicas: 100
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stage
spec:
  selector:
    matchLabels: { app: stage }
  template:
    metadata:
      labels: { app: stage }
    spec:
      containers:
        - name: stage
          image: example.com/stage:1.0
          resources:
            requests: { cpu: "1" }
            limits: { cpu: "1" }
