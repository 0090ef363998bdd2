# Three nodes and two routers. UNTESTED: this has never been applied to a Kubernetes cluster.
# docs/install.md says how to make the image and the secret `roundel-certs` first.
apiVersion: v1
kind: Service
metadata:
  name: roundel-node
spec:
  clusterIP: None
  # Nodes must find each other before any is ready.
  publishNotReadyAddresses: true
  selector: {app: roundel-node}
  ports: [{name: peers, port: 7001}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: roundel-node
spec:
  serviceName: roundel-node
  replicas: 3
  # Time for a restarted node to catch up before an update stops the next.
  minReadySeconds: 30
  selector:
    matchLabels: {app: roundel-node}
  template:
    metadata:
      labels: {app: roundel-node}
    spec:
      automountServiceAccountToken: false
      # The links are variables such as ROUNDEL_PORT, which `roundel` would take for flags.
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: roundel-node}
      containers:
        - name: node
          image: roundel:0.2.0
          args:
            - node
            # Below the root of the volume, which may hold lost+found.
            - --data-dir=/data/node
            - --listen=0.0.0.0:7001
            - --advertise=$(POD).roundel-node:7001
            - --seeds=roundel-node-0.roundel-node:7001,roundel-node-1.roundel-node:7001,roundel-node-2.roundel-node:7001
            - --certs=/certs
            - --metrics=0.0.0.0:9100
            - --memory=1GiB
            - --threads=2
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: peers, containerPort: 7001}
            - {name: metrics, containerPort: 9100}
          readinessProbe:
            exec: {command: [roundel, ping, "--node=127.0.0.1:7001", --certs=/certs]}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: certs, mountPath: /certs, readOnly: true}
      volumes:
        - name: certs
          secret: {secretName: roundel-certs, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: roundel-node
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: roundel-node}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: roundel-init
spec:
  # A Job cannot be changed, so it must be gone before another image is applied. It is safe to repeat.
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      containers:
        - name: init
          image: roundel:0.2.0
          args:
            - init
            - --seeds=roundel-node-0.roundel-node:7001,roundel-node-1.roundel-node:7001,roundel-node-2.roundel-node:7001
            - --certs=/certs
          volumeMounts:
            - {name: certs, mountPath: /certs, readOnly: true}
      volumes:
        - name: certs
          secret: {secretName: roundel-certs, defaultMode: 0440}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: roundel-router
spec:
  replicas: 2
  selector:
    matchLabels: {app: roundel-router}
  template:
    metadata:
      labels: {app: roundel-router}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      containers:
        - name: router
          image: roundel:0.2.0
          args:
            - router
            - --seeds=roundel-node-0.roundel-node:7001,roundel-node-1.roundel-node:7001,roundel-node-2.roundel-node:7001
            - --certs=/certs
            - --http=0.0.0.0:8000
            - --grpc=0.0.0.0:8001
            - --metrics=0.0.0.0:9100
            - --threads=2
            - --jobs
          # AWS's variables, for scheduled backups, exports and imports.
          envFrom:
            - secretRef: {name: roundel-s3, optional: true}
          ports:
            - {name: dynamodb, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 9100}
          readinessProbe:
            exec: {command: [roundel, ping, --ca=/certs/ca.pem]}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: certs, mountPath: /certs, readOnly: true}
      volumes:
        - name: certs
          secret: {secretName: roundel-certs, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: roundel
spec:
  selector: {app: roundel-router}
  ports:
    - {name: dynamodb, port: 8000}
    - {name: grpc, port: 8001}
