# Kafka to Pub/Sub: each replica is a Vector in front of a vector-gcp. Set the image here and the
# names in config.yaml, then `kubectl apply -f packaging/kubernetes`. Needs Kubernetes 1.29.
#
# These files are checked against Kubernetes' schemas, but have not been run on a cluster.

# With Workload Identity on GKE there is no key. Grant this account the role:
#
#   gcloud pubsub topics add-iam-policy-binding events --role=roles/pubsub.publisher \
#     --member=principal://iam.googleapis.com/projects/PROJECT_NUMBER/locations/global/workloadIdentityPools/PROJECT_ID.svc.id.goog/subject/ns/NAMESPACE/sa/vector-gcp
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vector-gcp
---
apiVersion: v1
kind: Service
metadata:
  name: vector-gcp
spec:
  clusterIP: None
  selector: { app: vector-gcp }
  ports:
    - { name: metrics, port: 9598 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vector-gcp
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: vector-gcp }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: vector-gcp
spec:
  # A replica that is scaled away keeps its volume, and its backlog waits there until it returns.
  replicas: 3
  serviceName: vector-gcp
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: vector-gcp }
  template:
    metadata:
      labels: { app: vector-gcp }
    spec:
      serviceAccountName: vector-gcp
      nodeSelector:
        # Remove this on Autopilot, where every node has Workload Identity.
        iam.gke.io/gke-metadata-server-enabled: "true"
      # The two containers drain one after the other, so this is above the sum of their limits.
      terminationGracePeriodSeconds: 130
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        # As a sidecar, it is up before Vector starts and until Vector has stopped.
        - name: vector-gcp
          restartPolicy: Always
          image: vector-gcp:0.1.0 # Build packaging/Dockerfile and push it to your registry.
          args: [--watch-config, --log-format=json]
          env:
            - { name: VECTOR_CONFIG, value: /config/vector-gcp.toml }
            - &shutdown-limit { name: VECTOR_GRACEFUL_SHUTDOWN_LIMIT_SECS, value: "60" }
          ports:
            - { name: health, containerPort: 8686 }
            - { name: metrics, containerPort: 9598 }
          startupProbe:
            httpGet: &health { path: /health, port: health }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: *health
          livenessProbe:
            httpGet: *health
            # Longer than a reload may take to drain.
            periodSeconds: 10
            failureThreshold: 9
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 512Mi }
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - &config { name: config, mountPath: /config, readOnly: true }
            - { name: data, mountPath: /var/lib/vector }
      containers:
        - name: vector
          image: timberio/vector:0.57.0-distroless-libc
          env:
            - { name: VECTOR_CONFIG, value: /config/vector.toml }
            - *shutdown-limit
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext: *restricted
          volumeMounts:
            - *config
      volumes:
        - name: config
          configMap: { name: vector-gcp }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
