apiVersion: apps/v1
kind: Deployment
metadata: {name: evalkit-gateway}
spec:
  replicas: 2
  selector:
    matchLabels: {app: evalkit-gateway}
  template:
    metadata:
      labels: {app: evalkit-gateway}
    spec:
      containers:
        - name: evalkit
          args: [serve, --only, gateway]
          env:
            - name: EVALKIT_SECRET_KEY
              valueFrom:
                secretKeyRef: {name: evalkit, key: EVALKIT_SECRET_KEY}
          resources:
            requests: {cpu: "0.5", memory: 512Mi}
            limits: {memory: 2Gi}
---
# The API, the web UI and OTLP/HTTP. Point your ingress here.
apiVersion: v1
kind: Service
metadata: {name: evalkit}
spec:
  selector: {app: evalkit-gateway}
  ports:
    - {name: http, port: 4318}
