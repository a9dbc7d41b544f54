{{/* The text of `inlinePlan`, after tpl. */}}
{{- define "upgrade-sweep.inlinePlan" -}}
  {{- $inline := dict "value" .Values.inlinePlan "root" . -}}
  {{- if kindIs "string" .Values.inlinePlan -}}
    {{- include "upgrade-sweep.tpl" $inline | trimPrefix "\uFEFF" -}}
  {{- else -}}
    {{- (include "upgrade-sweep.tplStrings" $inline | fromJson).value | toYaml -}}
  {{- end -}}
{{- end -}}

{{/*
Runs tpl on each string within `value`, and gives {"value": ...} as JSON. Running it on the whole of
toYaml's output would break on the quotes and line folds that toYaml puts inside an action.
*/}}
{{- define "upgrade-sweep.tplStrings" -}}
  {{- $result := .value -}}
  {{- if kindIs "string" .value -}}
    {{- if contains "{{" .value }}{{ $result = include "upgrade-sweep.tpl" . }}{{ end -}}
  {{- else if kindIs "slice" .value -}}
    {{- $result = list -}}
    {{- range .value -}}
      {{- $result = append $result (include "upgrade-sweep.tplStrings" (dict "value" . "root" $.root) | fromJson).value -}}
    {{- end -}}
  {{- else if kindIs "map" .value -}}
    {{- $result = dict -}}
    {{- range $key, $value := .value -}}
      {{- $entry := (include "upgrade-sweep.tplStrings" (dict "value" (list $key $value) "root" $.root) | fromJson).value -}}
      {{- $_ := set $result (first $entry) (last $entry) -}}
    {{- end -}}
  {{- end -}}
  {{- dict "value" $result | toJson -}}
{{- end -}}

{{- define "upgrade-sweep.tpl" -}}
  {{- include "upgrade-sweep.refuseForeignValues" . -}}
  {{- tpl .value .root -}}
{{- end -}}
