# From 3 to 100 replicas of the image that `mlpack image` makes of examples/digits. See docs/serving.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: digits
spec:
  # The autoscaler below owns the number of replicas.
  selector:
    matchLabels: {app: digits}
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  template:
    metadata:
      labels: {app: digits}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
        prometheus.io/path: /metrics
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      nodeSelector:
        kubernetes.io/arch: amd64 # that of the machine that made the image
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: digits}
      containers:
        - name: server
          image: registry.example.com/ml/digits:1
          # Requests still come for a moment after SIGTERM, until every proxy has dropped the pod.
          args: [serve, digits.mlpk, --host, "::", --drain-delay, "5", --timeout, "20", --max-body, 256K]
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
            periodSeconds: 10
          # The server starts a worker for each CPU of the limit.
          resources:
            requests: {cpu: 500m, memory: 32Mi}
            limits: {cpu: "1", memory: 128Mi}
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
  name: digits
spec:
  selector: {app: digits}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: digits
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: digits}
  minReplicas: 3
  maxReplicas: 100
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: digits
spec:
  maxUnavailable: 10%
  selector:
    matchLabels: {app: digits}
