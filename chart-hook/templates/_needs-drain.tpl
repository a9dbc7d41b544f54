{{/* What the `phase` with a drain adds to the needs of `hook`, as JSON: {reads, writes}. */}}
{{- define "upgrade-sweep.drainNeeds" -}}
  {{- $values := .hook.Values -}}
  {{- $moves := eq (toString $values.busy) "move" -}}
  {{- $planName := .hook.plan.name | default (trimSuffix ".yaml" .hook.source.file) -}}
  {{- $record := dict
    "resource" "configmaps"
    "namespaces" (list .hook.Release.Namespace)
    "names" (list (printf "upgrade-sweep-forwarding-%s" (sha256sum $planName | trunc 10)))
  -}}

  {{- $reads := list $record -}}
  {{- range list "localqueues" "clusterqueues" "cohorts" "workloads" -}}
    {{- $reads = append $reads (dict "resource" (print . ".kueue.x-k8s.io")) -}}
  {{- end -}}
  {{- if $moves -}}
    {{- $reads = concat $reads (list (dict "resource" "pods") (dict "resource" "namespaces")) -}}
  {{- end -}}

  {{- /* The patches are granted whatever `busy` is, since any run undoes the stops of an earlier one. */ -}}
  {{- $writes := list
    (dict "resource" .phase.resource "verbs" (list "patch") "names" .names)
    (dict "resource" "workloads.kueue.x-k8s.io" "verbs" (list "patch"))
    (merge (dict "verbs" (list "patch" "delete")) $record)
  -}}
  {{- if ne ($values.forward | default (ternary "used" "none" $moves)) "none" -}}
    {{- $writes = append $writes (dict "resource" "localqueues.kueue.x-k8s.io" "verbs" (list "create")) -}}
  {{- else if $moves -}}
    {{- fail "busy: move moves work by forwarding, which forward: none turns off; set it to used or all" -}}
  {{- end -}}
  {{- dict "reads" $reads "writes" $writes | toJson -}}
{{- end -}}
