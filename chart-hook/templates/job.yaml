{{- define "upgrade-sweep.jobs" }}
{{- include "upgrade-sweep.checkInstaller" . }}
{{- /* A finished Job stays, and so does its log, unless the hook is to leave nothing after an uninstall. */}}
{{- $deletePolicy := has "post-delete" .events | ternary "before-hook-creation,hook-succeeded" "before-hook-creation" }}
{{- range $event := .events }}
{{- $annotations := dict "helm.sh/hook" $event "helm.sh/hook-delete-policy" $deletePolicy }}
{{- /* This annotation crashes Flux's helm-controller 1.4.0 to 1.6.3. */}}
{{- if not ($.Capabilities.APIVersions.Has "helm.toolkit.fluxcd.io/v2") }}
{{- $_ := set $annotations "helm.sh/hook-output-log-policy" "hook-failed,hook-succeeded" }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "upgrade-sweep.jobName" (dict "hook" $ "event" $event) | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "upgrade-sweep.labels" $ | nindent 4 }}
  annotations:
    {{- merge $annotations ($.Values.jobAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  backoffLimit: 0
  {{- /* Only a backstop: it deletes the Pod with its log, and also counts scheduling and the image pull. */}}
  activeDeadlineSeconds: {{ include "upgrade-sweep.timeoutSeconds" $ | add 600 }}
  {{- with include "upgrade-sweep.text" $.Values.ttlSecondsAfterFinished }}
  ttlSecondsAfterFinished: {{ . }}
  {{- end }}
  template:
    {{- /* The Pod sees only its own event, which decides whether its gate is on. */}}
    {{- include "upgrade-sweep.pod" (set (omit $ "events") "events" (list $event)) | nindent 4 }}
{{- end }}
{{- end }}

{{- include "upgrade-sweep.defaultHook" (dict "chart" . "part" "jobs") }}
