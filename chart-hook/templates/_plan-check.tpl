{{/*
Fails the render on those mistakes in the plan `value` that would widen the RBAC or silently drop the
hook, such as a misspelt or empty `namespaces`. All other mistakes are left to the binary and its --check.
*/}}
{{- define "upgrade-sweep.checkPlan" -}}
  {{- $schema := .files.Get "plan.schema.json" | required "the chart lacks plan.schema.json" | mustFromJson -}}
  {{- include "upgrade-sweep.checkKeys" (dict "place" .place "value" .value "schema" $schema) -}}
  {{- if not (hasKey .value "phases") }}{{ fail (printf "%s needs the key phases" .place) }}{{ end -}}

  {{- $resource := dict "type" "string" "pattern" "^[a-z][-.a-z0-9]*$" -}}
  {{- $namespace := dict "type" "string" "pattern" "^[-a-z0-9]+$" -}}
  {{- $name := dict "type" "string" "pattern" "." -}}
  {{- $rbacKeys := dict
    "resource" $resource "from" $resource "to" $resource "namespace" $namespace "name" $name
    "namespaces" (dict "type" "array" "minItems" 1 "items" $namespace)
    "names" (dict "type" "array" "minItems" 1 "items" $name)
  -}}
  {{- with .value.keepCrds -}}
    {{- include "upgrade-sweep.checkValue" (dict "place" (print $.place ".keepCrds") "value" . "schema" $rbacKeys.names "definitions" dict) -}}
  {{- end -}}
  {{- $parts := list -}}
  {{- range $key, $definition := dict "phases" "Phase" "references" "Reference" -}}
    {{- range $index, $part := get $.value $key | default list -}}
      {{- $parts = append $parts (dict "place" (printf "%s.%s[%d]" $.place $key $index) "value" $part "definition" $definition) -}}
    {{- end -}}
  {{- end -}}
  {{- with .value.inventory -}}
    {{- $parts = append $parts (dict "place" (print $.place ".inventory") "value" . "definition" "Inventory") -}}
  {{- end -}}
  {{- range $parts -}}
    {{- $rules := deepCopy (get $schema.definitions .definition) -}}
    {{- range $key, $_ := $rules.properties }}{{ $_ := set $rules.properties $key (get $rbacKeys $key) }}{{ end -}}
    {{- include "upgrade-sweep.checkValue" (dict "place" .place "value" .value "schema" $rules "definitions" dict) -}}
  {{- end -}}
{{- end -}}
