{{- $labels := include "roundel.labels" (list . "node") -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-node
  labels: {{- $labels | nindent 4 }}
spec:
  clusterIP: None
  # Nodes must find each other before any is ready.
  publishNotReadyAddresses: true
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: peers, port: 7001}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-node
  labels: {{- $labels | nindent 4 }}
spec:
  serviceName: {{ .Release.Name }}-node
  replicas: {{ .Values.node.replicas }}
  # Otherwise a first node that cannot start keeps the majority from starting. Updates still take one
  # node at a time.
  podManagementPolicy: Parallel
  # Time for a restarted node to catch up before an update stops the next.
  minReadySeconds: 30
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations: {{ toJson .Values.node.podAnnotations }}
    spec:
      {{- include "roundel.pod" . | nindent 6 }}
      {{- include "roundel.placement" .Values.node | nindent 6 }}
      {{- if .Values.node.onePerHost }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- $labels | nindent 18 }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
      containers:
        - name: node
          {{- include "roundel.container" . | nindent 10 }}
          args:
            - node
            # Below the root of the volume, which may hold lost+found.
            - --data-dir=/data/node
            - --listen={{ include "roundel.everywhere" . }}:7001
            - --advertise=$(POD).{{ include "roundel.nodeDomain" . }}:7001
            - --metrics={{ include "roundel.everywhere" . }}:9100
            {{- if .Values.encryption.enabled }}
            - --encryption-key=/encryption/key
            {{- end }}
            {{- range .Values.node.flags }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "roundel.clusterEnv" . | nindent 12 }}
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            # Empty, unless Kubernetes copies this label from the machine to its pods.
            - name: ROUNDEL_ZONE
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
          ports:
            - {name: peers, containerPort: 7001}
            - {name: metrics, containerPort: 9100}
          # There is no liveness probe. A node that cannot go on exits, and one that is slow to start
          # is recovering, which a restart would only make it begin again.
          readinessProbe:
            exec: {command: [roundel, ping, "--node=127.0.0.1:7001"]}
            timeoutSeconds: 5
          resources: {{ toJson .Values.node.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: certs, mountPath: /certs, readOnly: true}
            {{- if .Values.encryption.enabled }}
            - {name: encryption, mountPath: /encryption, readOnly: true}
            {{- end }}
      volumes:
        {{- include "roundel.certsVolume" (list .) | nindent 8 }}
        {{- if .Values.encryption.enabled }}
        - name: encryption
          secret: {secretName: {{ quote .Values.encryption.secret }}, defaultMode: 0440}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.node.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.node.storage }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-node
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
