{{- define "upgrade-sweep.serviceAccount" }}
{{- if .Values.serviceAccount.create }}
{{- $lifetime := include "upgrade-sweep.lifetimeAnnotations" (dict "hook" . "stepsBeforeJob" 2) | fromJson }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "upgrade-sweep.serviceAccountName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "upgrade-sweep.labels" . | nindent 4 }}
  {{- with merge $lifetime (.Values.serviceAccount.annotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
{{- end }}

{{- include "upgrade-sweep.defaultHook" (dict "chart" . "part" "serviceAccount") }}
