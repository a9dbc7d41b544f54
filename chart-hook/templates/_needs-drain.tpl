{{/* What the `phase` with a drain adds to the needs of `hook`, as JSON: {reads, writes}. */}}
{{- define "upgrade-sweep.drainNeeds" -}}
  {{- $values := .hook.Values -}}
  {{- $moves := has (toString $values.busy) (list "move" "handover") -}}
  {{- $follows := include "upgrade-sweep.followUpSchedule" .hook | empty | not -}}
  {{- $forwards := ne ($values.forward | default (or $moves $follows | ternary "used" "none")) "none" -}}
  {{- $planName := .hook.plan.name | default (trimSuffix ".yaml" .hook.source.file) -}}
  {{- $records := list -}}
  {{- range ternary (list "forwarding" "names") (list "forwarding") $forwards -}}
    {{- $records = append $records (printf "upgrade-sweep-%s-%s" . (sha256sum $planName | trunc 10)) -}}
  {{- end -}}
  {{- $record := dict "resource" "configmaps" "namespaces" (list .hook.Release.Namespace) "names" $records -}}

  {{- $reads := list $record -}}
  {{- range list "localqueues" "clusterqueues" "cohorts" "workloads" -}}
    {{- $reads = append $reads (dict "resource" (print . ".kueue.x-k8s.io")) -}}
  {{- end -}}
  {{- if or $moves $follows -}}
    {{- range list "pods" "namespaces" "resourceflavors.kueue.x-k8s.io" }}{{ $reads = append $reads (dict "resource" .) }}{{ end -}}
  {{- end -}}
  {{- if or $follows (eq (toString $values.busy) "handover") }}{{ $reads = append $reads (dict "resource" "nodes") }}{{ end -}}

  {{- /* The patches are granted whatever `busy` is, since any run undoes the stops of an earlier one. */ -}}
  {{- $writes := list
    (dict "resource" .phase.resource "verbs" (list "patch") "names" .names)
    (dict "resource" "workloads.kueue.x-k8s.io" "verbs" (list "patch"))
    (merge (dict "verbs" (list "patch" "delete")) $record)
  -}}
  {{- if $forwards -}}
    {{- $writes = append $writes (dict "resource" "localqueues.kueue.x-k8s.io" "verbs" (list "create")) -}}
  {{- else if $moves -}}
    {{- fail (printf "busy: %s moves work by forwarding, which forward: none turns off; set it to used or all" $values.busy) -}}
  {{- end -}}
  {{- dict "reads" $reads "writes" $writes | toJson -}}
{{- end -}}
