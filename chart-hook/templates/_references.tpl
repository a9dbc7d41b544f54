{{/*
Where the plan's users are read, as a JSON list of {resource, namespaces}: those of its own references,
those of the `in-use` guard, and the owners between a Pod and what a phase deletes.
*/}}
{{- define "upgrade-sweep.userReads" -}}
  {{- $plan := .plan -}}
  {{- $deleting := list -}}
  {{- $guarded := list -}}
  {{- $phases := $plan.phases | default list -}}
  {{- with $plan.inventory -}}
    {{- $phases = append $phases (dict "resource" "configmaps" "namespaces" (list .namespace)) -}}
  {{- end -}}
  {{- range $phases -}}
    {{- if not (or (hasKey . "patch") (hasKey . "remove") (hasKey . "expect")) -}}
      {{- $deleting = append $deleting . -}}
      {{- $allowed := concat ($plan.allow | default list) (.allow | default list) -}}
      {{- if not (has "in-use" $allowed) -}}
        {{- $isConfined := and (not (empty .namespaces)) (has "cluster-wide-users" $allowed) -}}
        {{- $guarded = append $guarded (dict "resource" .resource "namespaces" .namespaces "isConfined" $isConfined) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}

  {{- $reads := list -}}
  {{- $builtIn := ternary (.Files.Get "in-use.yaml") "" (not (empty $guarded)) | fromYaml -}}
  {{- $sets := list (dict "references" $plan.references "phases" $deleting) (dict "references" $builtIn.references "phases" $guarded) -}}
  {{- range $set := $sets -}}
    {{- range $reference := $set.references -}}
      {{- range $set.phases -}}
        {{- if and (eq .resource $reference.to) (not (and .isConfined (has $reference.from $builtIn.clusterScoped))) -}}
          {{- $isNear := not (empty (or $reference.sameNamespace .isConfined)) -}}
          {{- $reads = append $reads (dict "resource" $reference.from "namespaces" ($reference.namespaces | default (ternary .namespaces list $isNear))) -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}

  {{- $readsPods := false -}}
  {{- range concat $reads $phases }}{{ $readsPods = or $readsPods (eq .resource "pods") }}{{ end -}}
  {{- $between := dict "deployments.apps" "replicasets.apps" "cronjobs.batch" "jobs.batch" -}}
  {{- range $deleting -}}
    {{- if and $readsPods (hasKey $between .resource) -}}
      {{- $reads = append $reads (dict "resource" (get $between .resource) "namespaces" .namespaces) -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $reads -}}
{{- end -}}
