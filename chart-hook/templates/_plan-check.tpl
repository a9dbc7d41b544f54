{{/*
Fails the render unless `value` fits plan.schema.json. A misspelt or empty `namespaces` would otherwise
widen the RBAC. What the schema does not state, such as a regex's syntax, is left to the binary.
*/}}
{{- define "upgrade-sweep.checkPlan" -}}
  {{- $schema := .files.Get "plan.schema.json" | required "the chart lacks plan.schema.json" | mustFromJson -}}
  {{- include "upgrade-sweep.checkSchema" (dict "place" .place "value" .value "schema" $schema "isPlan" true) -}}
{{- end -}}
