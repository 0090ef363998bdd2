{{- $labels := include "roundel.labels" (list . "init") -}}
{{- define "roundel.initPod" -}}
restartPolicy: OnFailure
{{ include "roundel.pod" . }}
{{ include "roundel.placement" .Values.router }}
containers:
  - name: init
    {{- include "roundel.container" . | nindent 4 }}
    args: {{ prepend .Values.init.flags "init" | toJson }}
    env: {{- include "roundel.clusterEnv" . | nindent 6 }}
    resources:
      limits: {cpu: 200m, memory: 128Mi}
    volumeMounts:
      - {name: certs, mountPath: /certs, readOnly: true}
volumes: {{- include "roundel.certsVolume" (list .) | nindent 2 }}
{{- end -}}
{{- $pod := include "roundel.initPod" . -}}
# Not a hook: `helm install --wait` runs those once the routers are ready, and they wait for this.
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed, so each new form has a new name. It is safe to repeat.
  name: {{ .Release.Name }}-init-{{ sha256sum $pod | trunc 6 }}
  labels: {{- $labels | nindent 4 }}
spec:
  # Each try waits five minutes for the nodes, which may themselves wait for volumes or machines.
  backoffLimit: 1000
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec: {{- $pod | nindent 6 }}
