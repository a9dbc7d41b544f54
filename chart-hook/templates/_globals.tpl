{{/*
What the Pod takes from a parent's `global`. Parents give these keys other shapes too, and such a value is ignored.
*/}}

{{/* Takes (list hook key). The map global.<key> as JSON, without what is no label's value, such as a template. */}}
{{- define "upgrade-sweep.globalLabels" -}}
  {{- $labels := dict -}}
  {{- $given := get ((first .).Values.global | default dict) (last .) -}}
  {{- range $key, $value := kindIs "map" $given | ternary $given dict -}}
    {{- $text := include "upgrade-sweep.text" $value -}}
    {{- if and (not (kindIs "invalid" $value)) (regexMatch "^[-A-Za-z0-9_.]{0,63}$" $text) }}{{ $_ := set $labels $key $text }}{{ end -}}
  {{- end -}}
  {{- toJson $labels -}}
{{- end -}}

{{/* The Pod's priorityClassName, nodeSelector and tolerations, as JSON. A value of this chart wins, unless it is the default. */}}
{{- define "upgrade-sweep.scheduling" -}}
  {{- $global := .Values.global | default dict -}}
  {{- $class := .Values.priorityClassName -}}
  {{- $selector := .Values.nodeSelector | default dict -}}
  {{- $tolerations := .Values.tolerations | default list -}}

  {{- /* The release itself may make the class and label the nodes, so they count only once it is there. */ -}}
  {{- if or (has "post-install" .events) (has "post-upgrade" .events) -}}
    {{- if kindIs "string" $global.priorityClassName }}{{ $class = $class | default $global.priorityClassName }}{{ end -}}
    {{- if eq (keys $selector | join " ") "kubernetes.io/os" -}}
      {{- $selector = merge dict $selector (include "upgrade-sweep.globalLabels" (list . "nodeSelector") | fromJson) -}}
    {{- end -}}
  {{- end -}}

  {{- $taints := list -}}
  {{- range $tolerations }}{{ $taints = append $taints .key }}{{ end -}}
  {{- $areDefault := eq (join " " $taints) "node-role.kubernetes.io/control-plane node-role.kubernetes.io/master CriticalAddonsOnly" -}}
  {{- if and $areDefault (kindIs "slice" $global.tolerations) -}}
    {{- $tolerations = concat $tolerations $global.tolerations | uniq -}}
  {{- end -}}
  {{- dict "priorityClassName" $class "nodeSelector" $selector "tolerations" $tolerations | toJson -}}
{{- end -}}
