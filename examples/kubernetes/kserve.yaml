# The same image as a KServe predictor, from 3 to 100 replicas. See docs/serving.md.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: digits
  annotations:
    serving.kserve.io/deploymentMode: Standard # Knative's default autoscaler has no metric for the CPU
    serving.kserve.io/autoscalerClass: hpa
spec:
  predictor:
    minReplicas: 3
    maxReplicas: 100
    scaleMetric: cpu
    scaleTarget: 70
    containers:
      - name: kserve-container
        image: registry.example.com/ml/digits:1
        # KServe's URLs have the service's name for the model, so that name goes before the equals sign.
        args: [serve, digits=digits.mlpk, --host, "::", --port, "8080", --drain-delay, "5", --max-body, 256K]
        env:
          - {name: PROTOCOL, value: v2}
        ports:
          - {containerPort: 8080, protocol: TCP}
        readinessProbe:
          httpGet: {path: /v2/models/digits/ready, port: 8080}
        resources:
          requests: {cpu: 500m, memory: 32Mi}
          limits: {cpu: "1", memory: 128Mi}
        securityContext:
          runAsNonRoot: true
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
