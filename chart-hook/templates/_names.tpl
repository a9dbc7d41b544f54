{{- define "upgrade-sweep.fullname" -}}
  {{- $name := .Values.fullnameOverride | default (printf "%s-%s" .Release.Name (include "upgrade-sweep.name" .)) -}}
  {{- eq $name "upgrade-sweep-upgrade-sweep" | ternary "upgrade-sweep" $name | include "upgrade-sweep.shorten" -}}
{{- end -}}

{{/*
The name of the Job for some `events` of `hook`. Adding events to a post-upgrade hook does not rename its Job,
so the next run still replaces the last one.
*/}}
{{- define "upgrade-sweep.jobName" -}}
  {{- $name := include "upgrade-sweep.fullname" .hook -}}
  {{- if and (rest .hook.events) (not (has "post-upgrade" .events)) }}{{ $name = printf "%s-%s" $name (first .events) }}{{ end -}}
  {{- include "upgrade-sweep.shorten" $name -}}
{{- end -}}

{{/* A Job's name becomes a label, so 63 characters at most. The hash keeps two long names apart. */}}
{{- define "upgrade-sweep.shorten" -}}
  {{- if gt (len .) 63 -}}
    {{- printf "%s-%s" (trunc 54 . | trimAll "-.") (sha256sum . | trunc 8) -}}
  {{- else -}}
    {{- . -}}
  {{- end -}}
{{- end -}}

{{/* The chart's name is its alias if it has one, and an alias may be camelCase or snake_case. */}}
{{- define "upgrade-sweep.name" -}}
  {{- .Chart.Name | lower | replace "_" "-" -}}
{{- end -}}

{{/* Roles live outside the release's namespace, where a release of the same name may have its own. */}}
{{- define "upgrade-sweep.roleName" -}}
  {{- printf "%s:%s" .Release.Namespace (include "upgrade-sweep.fullname" .) -}}
{{- end -}}

{{- define "upgrade-sweep.serviceAccountName" -}}
  {{- if .Values.serviceAccount.create -}}
    {{- .Values.serviceAccount.name | default (include "upgrade-sweep.fullname" .) -}}
  {{- else -}}
    {{- required "serviceAccount.name is required when serviceAccount.create is false" .Values.serviceAccount.name -}}
  {{- end -}}
{{- end -}}

{{/* Named after its content, so that a kubelet's cache can never hand the Job the previous plan. */}}
{{- define "upgrade-sweep.planConfigMapName" -}}
  {{- $content := print .source.file .source.text -}}
  {{- printf "%s-plan-%s" (include "upgrade-sweep.fullname" .) ($content | sha256sum | trunc 8) -}}
{{- end -}}

{{/* The binary never selects an object with this name label, so an alias must not change it. */}}
{{- define "upgrade-sweep.labels" -}}
  {{- $own := dict
    "app.kubernetes.io/name" "upgrade-sweep"
    "app.kubernetes.io/instance" .Release.Name
    "app.kubernetes.io/component" "hook"
    "app.kubernetes.io/version" (.Chart.AppVersion | replace "+" "_")
    "app.kubernetes.io/managed-by" .Release.Service
    "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_")
  -}}
  {{- merge $own (.Values.commonLabels | default (include "upgrade-sweep.globalLabels" (list . "commonLabels") | fromJson)) | toYaml -}}
{{- end -}}
