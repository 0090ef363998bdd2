{{/* Takes (list $ COMPONENT). Selectors use these, so they must never change. */}}
{{- define "roundel.labels" -}}
app.kubernetes.io/name: roundel
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "roundel.everywhere" -}}
{{ ternary "[::]" "0.0.0.0" .Values.ipv6 }}
{{- end }}

{{- define "roundel.nodeDomain" -}}
{{ .Release.Name }}-node.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Variables and not flags, so that commands which are run in a pod have them too. The seeds are
     the first three nodes however many there are, so that adding a node restarts nothing. */}}
{{- define "roundel.clusterEnv" -}}
- name: ROUNDEL_SEEDS
  value: {{ range $i := until 3 }}{{ if $i }},{{ end }}{{ $.Release.Name }}-node-{{ $i }}.{{ include "roundel.nodeDomain" $ }}:7001{{ end }}
- name: ROUNDEL_CERTS
  value: /certs
{{- end }}

{{/* What every pod has. With roundel.container, it meets the `restricted` Pod Security level. */}}
{{- define "roundel.pod" -}}
automountServiceAccountToken: false
{{- /* The links are variables such as ROUNDEL_PORT, which `roundel` could take for flags. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "roundel.container" -}}
image: {{ printf "%s:%s" (required "set image.repository to where you pushed the image" .Values.image.repository) (.Values.image.tag | default .Chart.AppVersion) | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes .Values.node or .Values.router. */}}
{{- define "roundel.placement" -}}
nodeSelector: {{ toJson .nodeSelector }}
tolerations: {{ toJson .tolerations }}
{{- end }}

{{/* Takes (list $ FILE...), which are the files that a pod needs besides the cluster's. A Secret's
     files belong to root, so the pod reads them by its group. */}}
{{- define "roundel.certsVolume" -}}
- name: certs
  secret:
    secretName: {{ (first .).Values.certsSecret | quote }}
    defaultMode: 0440
    items:
      {{- range concat (list "ca.pem" "cluster.pem" "cluster.key") (rest .) }}
      - {key: {{ . }}, path: {{ . }}}
      {{- end }}
{{- end }}
