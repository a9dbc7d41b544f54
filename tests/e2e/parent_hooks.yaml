# A template of the parent chart: two hooks, whose plans use the parent's own value `prefix`.
{{- define "operator.plan" -}}
apiVersion: upgrade-sweep/v1
phases:
  - resource: configmaps
    namespaces: [{{ .root.Release.Namespace }}]
    match: '^{{ .root.Values.prefix }}.*-{{ .suffix }}$'
{{- end }}

{{ include "upgrade-sweep.hook" (dict "chart" (index .Subcharts "upgrade-sweep") "name" "caches"
     "plan" (include "operator.plan" (dict "root" . "suffix" "cache"))) }}

{{ include "upgrade-sweep.hook" (dict "chart" (index .Subcharts "upgrade-sweep") "name" "locks"
     "values" (dict "hook" "post-delete" "backup" false)
     "plan" (include "operator.plan" (dict "root" . "suffix" "lock"))) }}
