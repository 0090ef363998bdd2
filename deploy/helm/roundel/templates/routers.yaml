{{- $labels := include "roundel.labels" (list . "router") -}}
{{- $everywhere := include "roundel.everywhere" . -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- $labels | nindent 4 }}
  annotations: {{ toJson .Values.router.serviceAnnotations }}
spec:
  type: {{ .Values.router.serviceType }}
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: dynamodb, port: 8000}
    - {name: grpc, port: 8001}
    - {name: console, port: 8002}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-router
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ .Values.router.replicas }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations: {{ toJson .Values.router.podAnnotations }}
    spec:
      {{- include "roundel.pod" . | nindent 6 }}
      {{- include "roundel.placement" .Values.router | nindent 6 }}
      containers:
        - name: router
          {{- include "roundel.container" . | nindent 10 }}
          args:
            - router
            - --http={{ $everywhere }}:8000
            - --grpc={{ $everywhere }}:8001
            - --console={{ $everywhere }}:8002
            - --metrics={{ $everywhere }}:9100
            - --jobs
            {{- if .Values.router.tlsSecret }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
            {{- if .Values.router.backupKeySecret }}
            - --encryption-key=/encryption/key
            {{- end }}
            {{- range .Values.router.flags }}
            - {{ quote . }}
            {{- end }}
          env: {{- include "roundel.clusterEnv" . | nindent 12 }}
          envFrom:
            - secretRef: {name: {{ quote .Values.router.s3Secret }}, optional: true}
          ports:
            - {name: dynamodb, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: console, containerPort: 8002}
            - {name: metrics, containerPort: 9100}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: dynamodb, path: /health}
            periodSeconds: 5
            timeoutSeconds: 5
          # A router stops listening at SIGTERM, so the Service must drop it first.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ toJson .Values.router.resources }}
          volumeMounts:
            - {name: certs, mountPath: /certs, readOnly: true}
            {{- if .Values.router.tlsSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- if .Values.router.backupKeySecret }}
            - {name: encryption, mountPath: /encryption, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.router.backupKeySecret }}
        - name: encryption
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- with .Values.router.tlsSecret }}
        {{- include "roundel.certsVolume" (list $) | nindent 8 }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- else }}
        {{- include "roundel.certsVolume" (list . "router.pem" "router.key") | nindent 8 }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-router
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
