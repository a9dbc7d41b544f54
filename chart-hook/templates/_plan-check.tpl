{{/*
Fails the render unless `value` fits plan.schema.json. A misspelt or empty `namespaces` would otherwise
widen the RBAC. What the schema does not state, such as a regex's syntax, is left to the binary.
*/}}
{{- define "upgrade-sweep.checkPlan" -}}
  {{- $schema := .files.Get "plan.schema.json" | required "the chart lacks plan.schema.json" | mustFromJson -}}
  {{- $plan := .value -}}
  {{- /* Values may switch every phase off, and other keys with them. What is left must still be sound. */ -}}
  {{- if and (hasKey $plan "phases") (not $plan.phases) -}}
    {{- $_ := set $schema "required" (without $schema.required "phases") -}}
    {{- range $key, $value := $plan -}}
      {{- if and (not $value) (hasKey $schema.properties $key) }}{{ $plan = omit $plan $key }}{{ end -}}
    {{- end -}}
  {{- end -}}
  {{- include "upgrade-sweep.checkSchema" (dict "place" .place "value" $plan "schema" $schema "isPlan" true) -}}
{{- end -}}
