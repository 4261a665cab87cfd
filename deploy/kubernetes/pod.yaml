# What the pods of all three parts share.
apiVersion: apps/v1
kind: Deployment
metadata: {name: every-part}
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      # Service links would set variables that look like settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: evalkit
          image: evalkit
          env:
            - {name: EVALKIT_CONFIG, value: /etc/evalkit/server.yaml}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # Migrations run before the port opens.
          startupProbe:
            httpGet: {path: /live, port: 9464}
            periodSeconds: 2
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /live, port: 9464}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /ready, port: 9464}
            periodSeconds: 5
            timeoutSeconds: 5
          # Callers need a moment to learn that the pod is going.
          lifecycle:
            preStop: {exec: {command: [sleep, "5"]}}
          volumeMounts:
            - {name: config, mountPath: /etc/evalkit, readOnly: true}
            - {name: data, mountPath: /var/lib/evalkit}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: evalkit}}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
