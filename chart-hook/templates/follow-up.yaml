{{/* The follow-up's schedule. Empty if there is none: it needs a drain to follow, and rights that outlast the hook. */}}
{{- define "upgrade-sweep.followUpSchedule" -}}
  {{- $schedule := .Values.followUp -}}
  {{- if kindIs "invalid" $schedule }}{{ $schedule = eq (.Values.busy | default "handover") "handover" | ternary "*/10 * * * *" "" }}{{ end -}}
  {{- $drains := false -}}
  {{- range .plan.phases }}{{ $drains = or $drains .drain }}{{ end -}}
  {{- $followsUpgrade := or (has "post-upgrade" .events) (has "post-install" .events) -}}
  {{- if and $drains $followsUpgrade (not .Values.dryRun) (eq (include "upgrade-sweep.lifetime" .) "release") -}}
    {{- trim $schedule -}}
  {{- end -}}
{{- end -}}

{{- define "upgrade-sweep.followUp" }}
{{- with include "upgrade-sweep.followUpSchedule" . }}
{{- /* A CronJob's name has 52 characters at most. */}}
{{- $name := include "upgrade-sweep.fullname" $ }}
{{- if gt (len $name) 42 }}{{ $name = printf "%s-%s" (trunc 33 $name | trimAll "-.") (sha256sum $name | trunc 8) }}{{ end }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ printf "%s-follow-up" $name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "upgrade-sweep.labels" $ | nindent 4 }}
  annotations:
    {{- /* Argo CD rates a CronJob whose last Job failed as degraded, and would then never run the hook. */}}
    argocd.argoproj.io/sync-options: Force=true,Replace=true
spec:
  schedule: {{ quote . }}
  concurrencyPolicy: Replace
  successfulJobsHistoryLimit: 1
  jobTemplate:
    metadata:
      labels:
        {{- include "upgrade-sweep.labels" $ | nindent 8 }}
    spec:
      backoffLimit: 0
      template:
        {{- include "upgrade-sweep.pod" (set (set (omit $ "events") "events" (list "post-upgrade")) "isFollowUp" true) | nindent 8 }}
{{- end }}
{{- end }}

{{- include "upgrade-sweep.defaultHook" (dict "chart" . "part" "followUp") }}
