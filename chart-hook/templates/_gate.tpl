{{/*
The gate, as JSON. `namespace` is the worker's, and empty when there is no gate. `waits` says whether
the gate is on at any of the events, and `checksVersion` whether the run looks at the worker even when it is off.
*/}}
{{- define "upgrade-sweep.gate" -}}
  {{- $gate := .plan.gate | default dict -}}
  {{- $namespace := "" -}}
  {{- if or $gate .Values.workerDeployment -}}
    {{- /* A shipped plan can only guess where the parent chart is installed. */ -}}
    {{- $planned := ternary $gate.namespace "" (or .Chart.IsRoot (not .source.isShipped)) -}}
    {{- $namespace = coalesce .Values.workerNamespace $planned .Release.Namespace -}}
  {{- end -}}
  {{- dict
    "namespace" $namespace
    "waits" (and .Values.waitForWorker (or (has "post-install" .events) (has "post-upgrade" .events)))
    "checksVersion" (hasKey $gate "oldTags")
    | toJson
  -}}
{{- end -}}
