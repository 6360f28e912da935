# Needs the Secret `opwire-keys`, and the CUDA image in your registry. See docs/deployment.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: opwire
spec:
  # One server holds the state folder at a time, so the old pod must stop before the new one starts.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: opwire }
  template:
    metadata:
      labels: { app.kubernetes.io/name: opwire }
    spec:
      # Or the Service below would set OPWIRE_PORT to tcp://..., and the server would not start.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # OPWIRE_SHUTDOWN_SECONDS, and then time to write scratch to the disk.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001 # Lets that user read the keys, and write to the state folder.
        fsGroupChangePolicy: OnRootMismatch # Or each start would visit every stored file.
        seccompProfile: { type: RuntimeDefault }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: opwire
          image: opwire:cuda
          ports:
            - { name: http, containerPort: 8000 }
            - { name: grpc, containerPort: 8001 }
          env:
            - { name: OPWIRE_API_KEYS_FILE, value: /etc/opwire/keys }
            - { name: OPWIRE_GRPC_PORT, value: "8001" }
          resources:
            requests: { cpu: "2", memory: 16Gi }
            limits: { memory: 16Gi, nvidia.com/gpu: 1 }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          startupProbe: # The first pod of a version compiles its kernels.
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe: # Patient, since killing the server loses its clients' scratch.
            httpGet: { path: /health/live, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            # The whole folder: a subPath mount would never see new keys.
            - { name: keys, mountPath: /etc/opwire, readOnly: true }
            - { name: state, mountPath: /var/lib/opwire }
            - { name: kernels, mountPath: /var/cache/opwire }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: keys
          secret: { secretName: opwire-keys, defaultMode: 0440 }
        - name: state
          persistentVolumeClaim: { claimName: opwire-state }
        - name: kernels
          persistentVolumeClaim: { claimName: opwire-kernels }
        - name: tmp
          emptyDir: { sizeLimit: 64Mi }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: opwire-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    # Twice OPWIRE_MAX_TOTAL_RESIDENT_BYTES on an 80 GiB GPU: a new value is written before the old
    # one is deleted.
    requests: { storage: 64Gi }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: opwire-kernels # So that a new pod finds the kernels that earlier ones compiled.
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 4Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: opwire
spec:
  selector: { app.kubernetes.io/name: opwire }
  ports:
    - { name: http, port: 8000, targetPort: http }
    - { name: grpc, port: 8001, targetPort: grpc }
