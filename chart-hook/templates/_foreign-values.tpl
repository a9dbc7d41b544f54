{{/*
Fails the render if the template `value` reads a top-level value that this chart does not have.
tpl would render it as nothing, and that can widen a selector: ^{{ .Values.prefix }}.* becomes ^.*
*/}}
{{- define "upgrade-sweep.refuseForeignValues" -}}
  {{- $known := (include "upgrade-sweep.valuesSchema" .root | fromJson).properties -}}
  {{- $withoutComments := regexReplaceAll `(?s)\{\{(- )?/\*.*?\*/( -)?\}\}` .value "" -}}
  {{- $actions := regexFindAll `(?s)\{\{.*?\}\}` $withoutComments -1 | join " " | replace ".Values.AsMap" ".Values" -}}

  {{- /* .Values.x and index .Values "x" name the key on the spot. */ -}}
  {{- $direct := `\.Values\.(\w+)[\w.]*|(?:index|get|hasKey)\s+[$\w]*\.Values\s+"([^"]+)"` -}}
  {{- range regexFindAll $direct $actions -1 -}}
    {{- $key := regexReplaceAll $direct . "${1}${2}" -}}
    {{- if not (hasKey $known $key) }}{{ include "upgrade-sweep.failOnForeignValue" $key }}{{ end -}}
  {{- end -}}

  {{- /* Any other use of .Values (with, dig, a variable) may read any word of the template as a key. */ -}}
  {{- if regexMatch `\.Values\b` (regexReplaceAll $direct $actions "") -}}
    {{- $words := dict -}}
    {{- range regexFindAll `\w[-\w]*` $actions -1 }}{{ $_ := set $words . "probe" }}{{ end -}}
    {{- $probe := dict "value" .value "root" .root "content" $words -}}
    {{- $plain := tpl .value .root -}}
    {{- /* If even a key that nothing names changes the result (toYaml .Values, now), a change proves nothing. */ -}}
    {{- if eq $plain (include "upgrade-sweep.tplWithValue" (set $probe "key" "no such key")) -}}
      {{- range $key, $_ := $words -}}
        {{- if not (hasKey $known $key) -}}
          {{- if ne $plain (include "upgrade-sweep.tplWithValue" (set $probe "key" $key)) -}}
            {{- include "upgrade-sweep.failOnForeignValue" $key -}}
          {{- end -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/* What `value` would render to if the values also had `key`, set to `content`. */}}
{{- define "upgrade-sweep.tplWithValue" -}}
  {{- $values := deepCopy .root.Values -}}
  {{- $_ := set $values .key .content -}}
  {{- tpl .value (set (omit .root "Values") "Values" $values) -}}
{{- end -}}

{{- define "upgrade-sweep.failOnForeignValue" -}}
  {{- fail (print
    "inlinePlan reads .Values." . ", which this chart does not have. It sees only this chart's values and global. "
    "To use the parent's values, include the template \"upgrade-sweep.hook\" from one of the parent's own.")
  -}}
{{- end -}}
