{{/* The values of a parent's hook, as JSON: the dependency's, overridden by the hook's own. */}}
{{- define "upgrade-sweep.hookValues" -}}
  {{- /* JSON makes a copy, with one type for all numbers and one for all lists. */ -}}
  {{- $values := toJson .chart.Values | fromJson -}}
  {{- $own := .values | default dict | toJson | fromJson -}}
  {{- range pick $own "plan" "inlinePlan" | keys -}}
    {{- fail (printf "%s.values.%s has no effect: this hook's plan is the argument `plan`" $.name .) -}}
  {{- end -}}

  {{- /* Names that come from the dependency get the hook's name added, so that no two hooks share an object. */ -}}
  {{- $_ := set $values "fullnameOverride" (printf "%s-%s" (include "upgrade-sweep.fullname" .chart) .name) -}}
  {{- include "upgrade-sweep.override" (dict "base" $values "with" $own) -}}
  {{- $schema := include "upgrade-sweep.valuesSchema" .chart | fromJson -}}
  {{- include "upgrade-sweep.checkValue" (dict "place" (print .name ".values") "value" $values "schema" $schema "definitions" $schema.definitions) -}}
  {{- $account := $values.serviceAccount -}}
  {{- if and $account.create $account.name (not (dig "serviceAccount" "name" "" $own)) -}}
    {{- $_ = set $account "name" (printf "%s-%s" $account.name .name) -}}
  {{- end -}}
  {{- toJson $values -}}
{{- end -}}

{{/* Changes `base` as Helm merges values: maps are merged, null removes a key, and anything else replaces. */}}
{{- define "upgrade-sweep.override" -}}
  {{- range $key, $value := .with -}}
    {{- if and (kindIs "map" $value) (kindIs "map" (get $.base $key)) -}}
      {{- include "upgrade-sweep.override" (dict "base" (get $.base $key) "with" $value) -}}
    {{- else if and (kindIs "invalid" $value) (hasKey $.base $key) -}}
      {{- $_ := unset $.base $key -}}
    {{- else -}}
      {{- $_ := set $.base $key $value -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/* Helm hides values.schema.json from templates, so they read a copy. A test keeps the two the same. */}}
{{- define "upgrade-sweep.valuesSchema" -}}
  {{- .Files.Get "values.schema.copy.json" | required "the chart lacks values.schema.copy.json" -}}
{{- end -}}

{{/* The values of a hook's pre-delete Job, as JSON. Its objects get names of their own. */}}
{{- define "upgrade-sweep.preDeleteValues" -}}
  {{- $values := toJson .Values | fromJson -}}
  {{- $_ := set $values "fullnameOverride" (include "upgrade-sweep.jobName" (dict "hook" . "events" (list "pre-delete"))) -}}
  {{- $account := $values.serviceAccount -}}
  {{- if and $account.create $account.name }}{{ $_ = set $account "name" (print $account.name "-pre-delete") }}{{ end -}}
  {{- toJson $values -}}
{{- end -}}
