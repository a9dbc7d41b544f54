{{/* The events of each Job, as JSON. Argo CD runs both post-install and post-upgrade in every sync, so they share one. */}}
{{- define "upgrade-sweep.eventsByJob" -}}
  {{- $jobs := list -}}
  {{- $shared := list -}}
  {{- range .events -}}
    {{- if has . (list "post-install" "post-upgrade") }}{{ $shared = append $shared . }}{{ else }}{{ $jobs = append $jobs (list .) }}{{ end -}}
  {{- end -}}
  {{- append $jobs $shared | compact | toJson -}}
{{- end -}}

{{- define "upgrade-sweep.jobs" }}
{{- include "upgrade-sweep.checkInstaller" . }}
{{- $deletePolicy := ternary "before-hook-creation" "before-hook-creation,hook-succeeded" .keepsJobs }}
{{- range $events := include "upgrade-sweep.eventsByJob" . | fromJsonArray }}
{{- $annotations := dict "helm.sh/hook" (join "," $events) "helm.sh/hook-delete-policy" $deletePolicy }}
{{- /* This annotation crashes Flux's helm-controller 1.4.0 to 1.6.3. */}}
{{- if not ($.Capabilities.APIVersions.Has "helm.toolkit.fluxcd.io/v2") }}
{{- $_ := set $annotations "helm.sh/hook-output-log-policy" "hook-failed,hook-succeeded" }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "upgrade-sweep.jobName" (dict "hook" $ "events" $events) | quote }}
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
    {{- /* The Pod sees only its own events, which decide whether its gate is on. */}}
    {{- include "upgrade-sweep.pod" (set (omit $ "events") "events" $events) | nindent 4 }}
{{- end }}
{{- end }}

{{- include "upgrade-sweep.defaultHook" (dict "chart" . "part" "jobs") }}
