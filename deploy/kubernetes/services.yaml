apiVersion: apps/v1
kind: Deployment
metadata: {name: evalkit-services}
spec:
  replicas: 2
  selector:
    matchLabels: {app: evalkit-services}
  template:
    metadata:
      labels: {app: evalkit-services}
    spec:
      containers:
        - name: evalkit
          args: [serve, --only, services]
          envFrom:
            - secretRef: {name: evalkit}
          resources:
            requests: {cpu: "0.5", memory: 512Mi}
            limits: {memory: 2Gi}
---
# Headless, so that each gateway spreads its calls over all the pods.
apiVersion: v1
kind: Service
metadata: {name: evalkit-services-internal}
spec:
  clusterIP: None
  # Gateways see for themselves which pods are up, sooner than DNS would tell them.
  publishNotReadyAddresses: true
  selector: {app: evalkit-services}
  ports:
    - {name: tls, port: 4319}
