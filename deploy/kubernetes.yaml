apiVersion: v1
kind: Service
metadata:
  name: stream-er
spec:
  clusterIP: None
  # The API and the metrics are wanted most while the health check fails.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: stream-er}
  ports:
    - {name: http, port: 6066, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stream-er
spec:
  # Raise this only with STREAM_ER_SHARDS above 1. Without shards, two workers take the collection from each other.
  replicas: 1
  # No pod of a sharded collection is ready until every shard is served, so none may wait for another.
  podManagementPolicy: Parallel
  serviceName: stream-er
  selector:
    matchLabels: {app.kubernetes.io/name: stream-er}
  template:
    metadata:
      labels: {app.kubernetes.io/name: stream-er}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "6066"}
    spec:
      automountServiceAccountToken: false
      # Or the service would set STREAM_ER_* variables of its own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: stream-er
          envFrom:
            - configMapRef: {name: stream-er}
            - secretRef: {name: stream-er}
          ports:
            - {name: http, containerPort: 6066}
          # The first start compiles the matcher, and answers nothing meanwhile.
          startupProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 10
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: "2", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/stream-er}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
