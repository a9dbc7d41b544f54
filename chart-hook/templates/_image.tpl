{{- define "upgrade-sweep.image" -}}
  {{- $global := .Values.global | default dict -}}
  {{- $image := .Values.image -}}
  {{- $path := splitList "/" $image.repository -}}
  {{- $host := "" -}}
  {{- /* As in a container runtime, the first part is a host only if it looks like one. */ -}}
  {{- if and (rest $path) (regexMatch "[.:]|^localhost$" (first $path)) -}}
    {{- $host = first $path -}}
    {{- $path = rest $path -}}
  {{- end -}}
  {{- with $global.imageNamespace -}}
    {{- $path = list (trimAll "/" .) (last $path) -}}
  {{- end -}}
  {{- $globalImage := kindIs "map" $global.image | ternary $global.image dict -}}
  {{- $host = coalesce $global.imageRegistry $image.registry $host $globalImage.registry | default "" | trimSuffix "/" -}}
  {{- $name := prepend $path $host | compact | join "/" -}}
  {{- /* A parent's hub has a default of its own, which must not replace a place that someone has chosen. */ -}}
  {{- if and $global.hub (kindIs "string" $global.hub) (not (contains "/" $name)) -}}
    {{- $name = printf "%s/%s" (trimSuffix "/" $global.hub) $name -}}
  {{- end -}}
  {{- $tag := include "upgrade-sweep.text" $image.tag | default (.Chart.AppVersion | replace "+" "_") -}}
  {{- printf "%s:%s" $name $tag -}}
  {{- with $image.digest }}@{{ . }}{{ end -}}
{{- end -}}

{{- define "upgrade-sweep.imagePullPolicy" -}}
  {{- coalesce (.Values.global | default dict).imagePullPolicy .Values.image.pullPolicy "IfNotPresent" -}}
{{- end -}}

{{/* The parent's secrets and this chart's, as a YAML list. Empty if there is none. */}}
{{- define "upgrade-sweep.imagePullSecrets" -}}
  {{- $global := .Values.global | default dict -}}
  {{- $secrets := list -}}
  {{- range concat ($global.imagePullSecrets | default list) (.Values.imagePullSecrets | default list) -}}
    {{- $name := . -}}
    {{- if kindIs "map" . }}{{ $name = .name }}{{ end -}}
    {{- $secrets = append $secrets (dict "name" $name) -}}
  {{- end -}}
  {{- with $secrets }}{{ uniq . | toYaml }}{{ end -}}
{{- end -}}
