{{- define "upgrade-sweep.planConfigMap" }}
{{- $annotations := include "upgrade-sweep.lifetimeAnnotations" (dict "hook" . "stepsBeforeJob" 2) | fromJson }}
{{- /* Argo CD does not sync a change to a hook alone. This makes it a change here too. */}}
{{- $_ := set $annotations "checksum/job" (include "upgrade-sweep.jobs" . | sha256sum) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "upgrade-sweep.planConfigMapName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "upgrade-sweep.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $annotations | nindent 4 }}
data:
  {{- dict .source.file .source.text | toYaml | nindent 2 }}
immutable: true
{{- end }}

{{- include "upgrade-sweep.defaultHook" (dict "chart" . "part" "planConfigMap") }}
