# The API and the pages, on the database that the sidecars write to.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spangate
spec:
  replicas: 2
  selector:
    matchLabels: {app: spangate}
  template:
    metadata:
      labels: {app: spangate}
    spec:
      # Or the Service below would add SPANGATE_* variables of its own.
      enableServiceLinks: false
      containers:
        - name: spangate
          image: spangate:local
          # Both roles, since `spangate run --url` sends its spans to the address that it asks.
          args: [serve, --role, all]
          env:
            - name: SPANGATE_DB
              valueFrom:
                secretKeyRef: {name: spangate, key: database-url}
            - name: SPANGATE_TOKEN
              valueFrom:
                secretKeyRef: {name: spangate, key: token}
          ports:
            - {name: grpc, containerPort: 4317}
            - {name: http, containerPort: 4318}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: spangate
spec:
  selector: {app: spangate}
  ports:
    - {name: grpc, port: 4317, targetPort: grpc}
    - {name: http, port: 4318, targetPort: http}
