{{/* The plan, parsed and checked, as JSON. */}}
{{- define "upgrade-sweep.plan" -}}
  {{- $source := ternary (printf "plans/%s.yaml" .Values.plan) "inlinePlan" (empty .Values.inlinePlan) -}}
  {{- $text := include "upgrade-sweep.planText" . -}}
  {{- if gt (len $text) 1048576 -}}
    {{- fail (printf "%s is larger than 1 MiB" $source) -}}
  {{- end -}}
  {{- $plan := fromYaml $text -}}
  {{- /* fromYaml does not fail. It returns its error as a key. */ -}}
  {{- with $plan.Error -}}
    {{- fail (printf "%s is not a YAML map: %s" $source .) -}}
  {{- end -}}
  {{- include "upgrade-sweep.checkPlan" (dict "place" $source "value" $plan "files" .Files) -}}
  {{- if and .Values.match (not ($plan.names | default dict).old) -}}
    {{- fail (printf "match replaces names.old, which %s does not have" $source) -}}
  {{- end -}}
  {{- toJson $plan -}}
{{- end -}}

{{/* The plan as the binary will read it. */}}
{{- define "upgrade-sweep.planText" -}}
  {{- $inline := .Values.inlinePlan -}}
  {{- if not $inline -}}
    {{- include "upgrade-sweep.shippedPlan" . -}}
  {{- else if kindIs "string" $inline -}}
    {{- tpl $inline . | trimPrefix "\uFEFF" -}}
  {{- else -}}
    {{- (include "upgrade-sweep.tplStrings" (dict "value" $inline "root" .) | fromJson).value | toYaml -}}
  {{- end -}}
{{- end -}}

{{/* A plan without a name is reported under its file's. */}}
{{- define "upgrade-sweep.planFileName" -}}
  {{- ternary .Values.plan "inline" (empty .Values.inlinePlan) }}.yaml
{{- end -}}

{{- define "upgrade-sweep.shippedPlan" -}}
  {{- $text := .Files.Get (printf "plans/%s.yaml" (.Values.plan | default "")) -}}
  {{- if not $text -}}
    {{- $shipped := list -}}
    {{- range $path, $_ := .Files.Glob "plans/*.yaml" -}}
      {{- $shipped = append $shipped (base $path | trimSuffix ".yaml") -}}
    {{- end -}}
    {{- fail (printf "plan: %q is not shipped: choose one of %s, or set inlinePlan" (.Values.plan | default "") (join ", " $shipped)) -}}
  {{- end -}}
  {{- $text -}}
{{- end -}}

{{/*
Runs tpl on each string within `value`, and gives {"value": ...} as JSON. Running it on the whole of
toYaml's output would break on the quotes and line folds that toYaml puts inside an action.
*/}}
{{- define "upgrade-sweep.tplStrings" -}}
  {{- $result := .value -}}
  {{- if kindIs "string" .value -}}
    {{- if contains "{{" .value }}{{ $result = tpl .value .root }}{{ end -}}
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
