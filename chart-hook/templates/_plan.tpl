{{/* The hook's plan, parsed and checked, as JSON. */}}
{{- define "upgrade-sweep.plan" -}}
  {{- $place := .source.place -}}
  {{- /* A ConfigMap holds no more. */ -}}
  {{- if gt (len .source.text) 1048576 }}{{ fail (printf "%s is larger than 1 MiB" $place) }}{{ end -}}
  {{- $plan := fromYaml .source.text -}}
  {{- if not $plan }}{{ fail (printf "%s is empty" $place) }}{{ end -}}
  {{- /* fromYaml does not fail. It returns its error as a key. */ -}}
  {{- with $plan.Error -}}
    {{- fail (printf "%s is not a YAML map: %s" $place .) -}}
  {{- end -}}
  {{- include "upgrade-sweep.checkPlan" (dict "place" $place "value" $plan "files" .Files) -}}
  {{- toJson $plan -}}
{{- end -}}

{{/*
The shipped plan that the values ask for, or "none". GPUStack's is the default only where it can be meant,
since --reuse-values hides a plan that another parent has newly set.
*/}}
{{- define "upgrade-sweep.planName" -}}
  {{- $isGpuStacks := or .Chart.IsRoot (regexMatch "(^|/)gpustack-operator/charts/[^/]+/templates$" .Template.BasePath) -}}
  {{- .Values.plan | default (ternary "gpustack-v0.5" "none" $isGpuStacks) -}}
{{- end -}}

{{/* The default hook's `source`, as JSON. A plan without a name is reported under its file's. */}}
{{- define "upgrade-sweep.planSource" -}}
  {{- if .Values.inlinePlan -}}
    {{- dict "text" (include "upgrade-sweep.inlinePlan" .) "file" "inline.yaml" "place" "inlinePlan" | toJson -}}
  {{- else -}}
    {{- $file := printf "%s.yaml" (include "upgrade-sweep.planName" .) -}}
    {{- dict "text" (include "upgrade-sweep.shippedPlan" .) "file" $file "place" (print "plans/" $file) "isShipped" true | toJson -}}
  {{- end -}}
{{- end -}}

{{- define "upgrade-sweep.shippedPlan" -}}
  {{- $text := .Files.Get (printf "plans/%s.yaml" (include "upgrade-sweep.planName" .)) -}}
  {{- if not $text -}}
    {{- $shipped := list -}}
    {{- range $path, $_ := .Files.Glob "plans/*.yaml" -}}
      {{- $shipped = append $shipped (base $path | trimSuffix ".yaml") -}}
    {{- end -}}
    {{- fail (printf "plan: %q is not shipped: choose one of %s or none, or set inlinePlan" .Values.plan (join ", " $shipped)) -}}
  {{- end -}}
  {{- $text -}}
{{- end -}}
