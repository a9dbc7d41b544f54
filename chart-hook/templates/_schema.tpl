{{/*
Helm checks a chart's values against values.schema.json, but not those that a parent gives to
"upgrade-sweep.hook". There a misspelt `dryRun` would make a real run, and the binary could not know.
This fails the render unless `value` fits `schema`. It knows only the keywords that values.schema.json uses.
*/}}
{{- define "upgrade-sweep.checkValue" -}}
  {{- $value := .value -}}
  {{- $schema := get .definitions (get .schema "$ref" | base) | default .schema -}}
  {{- $type := get (dict "map" "object" "slice" "array" "string" "string" "bool" "boolean" "float64" "number" "invalid" "null") (kindOf $value) -}}
  {{- $types := $schema.type | default $type | toStrings -}}
  {{- $isInteger := and (eq $type "number") (has "integer" $types) (eq $value (floor $value)) -}}
  {{- $broken := "" -}}
  {{- $inner := list -}}

  {{- if not (or (has $type $types) $isInteger) }}{{ $broken = "type" -}}
  {{- else if and $schema.enum (not (has $value $schema.enum)) }}{{ $broken = "enum" -}}
  {{- else if eq $type "number" -}}
    {{- if lt $value (dig "minimum" $value $schema) }}{{ $broken = "minimum" }}{{ end -}}
    {{- if gt $value (dig "maximum" $value $schema) }}{{ $broken = "maximum" }}{{ end -}}
  {{- else if eq $type "string" -}}
    {{- if not (regexMatch (get $schema "pattern") $value) }}{{ $broken = "pattern" }}{{ end -}}
  {{- else if eq $type "array" -}}
    {{- if lt (len $value) (int $schema.minItems) }}{{ $broken = "minItems" }}{{ end -}}
    {{- range $index, $item := $value -}}
      {{- $inner = append $inner (dict "place" (printf "%s[%d]" $.place $index) "value" $item "schema" $schema.items) -}}
    {{- end -}}
  {{- else if eq $type "object" -}}
    {{- range $schema.required -}}
      {{- if not (hasKey $value .) }}{{ fail (printf "%s needs the key %s" $.place .) }}{{ end -}}
    {{- end -}}
    {{- if eq (toJson $schema.additionalProperties) "false" -}}
      {{- include "upgrade-sweep.checkKeys" (dict "place" .place "value" $value "schema" $schema) -}}
    {{- end -}}
    {{- range $key, $item := $value -}}
      {{- $place := printf "%s.%s" $.place $key -}}
      {{- $inner = append $inner (dict "place" $place "value" $key "schema" $schema.propertyNames) -}}
      {{- $inner = append $inner (dict "place" $place "value" $item "schema" (dig "properties" $key $schema.additionalProperties $schema)) -}}
    {{- end -}}
  {{- end -}}

  {{- with $broken -}}
    {{- fail (printf "%s is %s, but its schema has %s: %s" $.place (toRawJson $value) . (get $schema . | toRawJson)) -}}
  {{- end -}}
  {{- range $inner -}}
    {{- if .schema }}{{ include "upgrade-sweep.checkValue" (set . "definitions" $.definitions) }}{{ end -}}
  {{- end -}}
{{- end -}}

{{/* Fails the render if the map `value` has a key that is not among the properties of `schema`. */}}
{{- define "upgrade-sweep.checkKeys" -}}
  {{- $known := keys .schema.properties | sortAlpha -}}
  {{- range $key, $_ := .value -}}
    {{- if not (has $key $known) -}}
      {{- fail (printf "%s has the unknown key %q: its keys are %s" $.place $key (join ", " $known)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
