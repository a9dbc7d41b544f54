{{/*
Fails the render at the first place where `value` does not fit the JSON `schema`. `place` is what the
message calls the value. With `isPlan`, an empty value is a mistake and a choice may be in lower case,
as in the binary.
*/}}
{{- define "upgrade-sweep.checkSchema" -}}
  {{- with include "upgrade-sweep.mistakes" (set (omit . "definitions") "definitions" .schema.definitions) -}}
    {{- splitList "\n" . | first | fail -}}
  {{- end -}}
{{- end -}}

{{/* One line for each mistake in `value`. */}}
{{- define "upgrade-sweep.mistakes" -}}
  {{- $schema := .schema -}}
  {{- if and .isPlan (empty .value) (not (has (kindOf .value) (list "bool" "float64"))) -}}
    {{- printf "%s is empty: give it a value or leave it out\n" .place -}}
  {{- else if not (kindIs "map" $schema) -}}
    {{- /* The schema `true` takes anything. */ -}}
  {{- else if not (include "upgrade-sweep.hasType" .) -}}
    {{- include "upgrade-sweep.mustBe" . -}}
  {{- else -}}
    {{- with get $schema "$ref" -}}
      {{- $target := required (printf "the schema does not define %s" .) (get $.definitions (base .)) -}}
      {{- include "upgrade-sweep.mistakes" (set (omit $ "schema") "schema" $target) -}}
    {{- end -}}
    {{- range $schema.allOf }}{{ include "upgrade-sweep.mistakes" (set (omit $ "schema") "schema" .) }}{{ end -}}
    {{- if or $schema.anyOf $schema.oneOf }}{{ include "upgrade-sweep.optionMistakes" . }}{{ end -}}
    {{- if kindIs "map" .value -}}
      {{- /* Without `properties` the map is free-form, and may hold null, [] and {}. */ -}}
      {{- if $schema.properties }}{{ include "upgrade-sweep.mapMistakes" . }}{{ end -}}
    {{- else if kindIs "slice" .value -}}
      {{- if $schema.items }}{{ include "upgrade-sweep.listMistakes" . }}{{ end -}}
    {{- else -}}
      {{- include "upgrade-sweep.scalarMistakes" . -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- define "upgrade-sweep.mapMistakes" -}}
  {{- $known := .schema.properties -}}
  {{- range $key, $value := .value -}}
    {{- $schema := dig $key (dig "additionalProperties" true $.schema) $known -}}
    {{- if and (kindIs "bool" $schema) (not $schema) -}}
      {{- printf "%s has the unknown key %q: its keys are %s\n" $.place $key (keys $known | sortAlpha | join ", ") -}}
    {{- else -}}
      {{- include "upgrade-sweep.mistakes" (dict
        "place" (printf "%s.%s" $.place $key) "value" $value "schema" $schema "definitions" $.definitions "isPlan" $.isPlan)
      -}}
    {{- end -}}
  {{- end -}}
  {{- range .schema.required -}}
    {{- if not (hasKey $.value .) }}{{ printf "%s needs the key %s\n" $.place . }}{{ end -}}
  {{- end -}}
{{- end -}}

{{- define "upgrade-sweep.listMistakes" -}}
  {{- range $index, $item := .value -}}
    {{- include "upgrade-sweep.mistakes" (dict
      "place" (printf "%s[%d]" $.place $index) "value" $item "schema" $.schema.items "definitions" $.definitions "isPlan" $.isPlan)
    -}}
  {{- end -}}
{{- end -}}

{{- define "upgrade-sweep.scalarMistakes" -}}
  {{- $choices := include "upgrade-sweep.choices" .schema | fromJsonArray -}}
  {{- if .isPlan }}{{ $choices = concat $choices (toJson $choices | lower | fromJsonArray) }}{{ end -}}
  {{- if and $choices (not (has .value $choices)) -}}
    {{- include "upgrade-sweep.mustBe" . -}}
  {{- else if and .schema.pattern (kindIs "string" .value) -}}
    {{- if not (regexMatch .schema.pattern .value) }}{{ include "upgrade-sweep.mustBe" . }}{{ end -}}
  {{- end -}}
{{- end -}}

{{/* `anyOf` and `oneOf`. If no option fits, the one of the value's own type tells best what is wrong. */}}
{{- define "upgrade-sweep.optionMistakes" -}}
  {{- $fits := false -}}
  {{- $choices := list -}}
  {{- $ofThisType := list -}}
  {{- $all := list -}}
  {{- range .schema.anyOf | default .schema.oneOf -}}
    {{- $option := set (omit $) "schema" (get $.definitions (get . "$ref" | base) | default .) -}}
    {{- $mistakes := include "upgrade-sweep.mistakes" $option -}}
    {{- $fits = or $fits (not $mistakes) -}}
    {{- $all = append $all $mistakes -}}
    {{- if include "upgrade-sweep.hasType" $option -}}
      {{- $ofThisType = append $ofThisType $mistakes -}}
      {{- $choices = concat $choices (include "upgrade-sweep.choices" $option.schema | fromJsonArray) -}}
    {{- end -}}
  {{- end -}}
  {{- if $fits -}}
  {{- else if $choices -}}
    {{- include "upgrade-sweep.mustBe" (set (omit . "schema") "schema" (dict "enum" $choices)) -}}
  {{- else -}}
    {{- concat $ofThisType $all | first -}}
  {{- end -}}
{{- end -}}

{{/* Not empty if `schema` allows the type of `value`. */}}
{{- define "upgrade-sweep.hasType" -}}
  {{- $types := dict "map" "object" "slice" "array" "string" "string" "bool" "boolean" "float64" "number" "invalid" "null" -}}
  {{- $type := get $types (kindOf .value) -}}
  {{- $allowed := .schema.type | default $type | toStrings -}}
  {{- if has $type $allowed -}}
    yes
  {{- else if and (eq $type "number") (has "integer" $allowed) -}}
    {{- if eq .value (floor .value) }}yes{{ end -}}
  {{- end -}}
{{- end -}}

{{/* The values that a schema's `enum` or `const` allows, as a JSON list. */}}
{{- define "upgrade-sweep.choices" -}}
  {{- ternary (list .const) (.enum | default list) (hasKey . "const") | toJson -}}
{{- end -}}

{{/* The line that says what `schema` wants in place of `value`. */}}
{{- define "upgrade-sweep.mustBe" -}}
  {{- $words := dict
    "object" "a map" "array" "a list" "string" "a string" "boolean" "true or false" "number" "a number" "integer" "a whole number"
    "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$" "a namespace's name"
    "^[a-z][-a-z0-9]*(\\.[a-z0-9][-a-z0-9]*)*$" "a plural and its group, such as deployments.apps or services"
  -}}
  {{- $types := without (toStrings .schema.type) "null" -}}
  {{- $wanted := include "upgrade-sweep.choices" .schema | fromJsonArray -}}
  {{- if $wanted -}}
  {{- else if .schema.pattern -}}
    {{- $wanted = list (get $words .schema.pattern | default (printf "a string that matches %s" .schema.pattern)) -}}
  {{- else -}}
    {{- range $types }}{{ $wanted = append $wanted (get $words .) }}{{ end -}}
  {{- end -}}
  {{- printf "%s must be %s, not %s" .place (join " or " $wanted) (toRawJson .value) -}}
  {{- if and (has "string" $types) (has (kindOf .value) (list "bool" "float64")) -}}
    : a number or a word such as no or on needs quotes
  {{- end -}}
  {{- "\n" -}}
{{- end -}}
