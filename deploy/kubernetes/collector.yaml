apiVersion: apps/v1
kind: Deployment
metadata: {name: evalkit-collector}
spec:
  replicas: 2
  selector:
    matchLabels: {app: evalkit-collector}
  template:
    metadata:
      labels: {app: evalkit-collector}
    spec:
      containers:
        - name: evalkit
          args: [serve, --only, collector]
          envFrom:
            - secretRef: {name: evalkit}
          resources:
            requests: {cpu: "2", memory: 512Mi}
            limits: {memory: 2Gi}
---
# Headless, so that each gateway spreads its exports over all the pods.
apiVersion: v1
kind: Service
metadata: {name: evalkit-collector-internal}
spec:
  clusterIP: None
  # Gateways see for themselves which pods are up, sooner than DNS would tell them.
  publishNotReadyAddresses: true
  selector: {app: evalkit-collector}
  ports:
    - {name: tls, port: 4320}
---
# OTLP/gRPC.
apiVersion: v1
kind: Service
metadata: {name: evalkit-otlp}
spec:
  selector: {app: evalkit-collector}
  ports:
    - {name: grpc, port: 4317}
