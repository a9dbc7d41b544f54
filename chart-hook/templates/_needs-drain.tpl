{{/* What the `phase` with a drain adds to the needs of `hook`, as JSON: {reads, writes}. */}}
{{- define "upgrade-sweep.drainNeeds" -}}
  {{- $values := .hook.Values -}}
  {{- $busy := $values.busy | default "handover" -}}
  {{- $forwards := ne (toString $values.forward) "none" -}}
  {{- if and (not $forwards) (has $busy (list "move" "handover")) -}}
    {{- fail (printf "busy: %s moves work by forwarding, which forward: none turns off; set busy to evict, wait or skip, or leave forward unset" $busy) -}}
  {{- end -}}
  {{- $planName := .hook.plan.name | default (trimSuffix ".yaml" .hook.source.file) -}}
  {{- $records := list -}}
  {{- range ternary (list "forwarding" "names") (list "forwarding") $forwards -}}
    {{- $records = append $records (printf "upgrade-sweep-%s-%s" . (sha256sum $planName | trunc 10)) -}}
  {{- end -}}
  {{- $record := dict "resource" "configmaps" "namespaces" (list .hook.Release.Namespace) "names" $records -}}

  {{- $listed := list -}}
  {{- range list "localqueues" "clusterqueues" "cohorts" "workloads" }}{{ $listed = append $listed (print . ".kueue.x-k8s.io") }}{{ end -}}
  {{- /* The patches are granted whatever `busy` is, since any run undoes the stops of an earlier one. */ -}}
  {{- $writes := list
    (dict "resource" .phase.resource "verbs" (list "patch") "names" .names)
    (dict "resource" "workloads.kueue.x-k8s.io" "verbs" (list "patch" "watch"))
    (dict "resource" "events" "verbs" (list "create"))
    (merge (dict "verbs" (list "patch" "delete")) $record)
  -}}
  {{- if $forwards -}}
    {{- $listed = concat $listed (list "cronjobs.batch" "deployments.apps" "statefulsets.apps") -}}
    {{- $writes = append $writes (dict "resource" "localqueues.kueue.x-k8s.io" "verbs" (list "create" "delete")) -}}
  {{- end -}}
  {{- if or $forwards (include "upgrade-sweep.followUpSchedule" .hook) -}}
    {{- $listed = concat $listed (list "pods" "namespaces" "nodes" "resourceflavors.kueue.x-k8s.io") -}}
    {{- if .hook.plan.staleNodeLabels }}{{ $writes = append $writes (dict "resource" "nodes" "verbs" (list "patch")) }}{{ end -}}
  {{- end -}}

  {{- $reads := list $record -}}
  {{- range $listed }}{{ $reads = append $reads (dict "resource" .) }}{{ end -}}
  {{- dict "reads" $reads "writes" $writes | toJson -}}
{{- end -}}
