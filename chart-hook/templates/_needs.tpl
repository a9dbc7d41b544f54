{{/*
What a run of the plan asks of the API server, as a JSON list of {resource, verbs, namespaces, names}.
No namespaces means the whole cluster, and no names means any object. The binary reads only by `list`.

A phase may list and delete or patch its kind, in its `namespaces` or else everywhere. Without a
`nameFrom`, `names` limits the writes, and for Secrets the reads too. The guards may list what they need.
The backup creates Secrets in the release's namespace, and the report creates ConfigMaps.
*/}}
{{- define "upgrade-sweep.needs" -}}
  {{- $plan := .plan -}}
  {{- $reads := list -}}
  {{- $writes := list -}}
  {{- $backUp := dict "resource" "secrets" "verbs" (list "create") "namespaces" (list .Release.Namespace) -}}
  {{- $remove := list "delete" -}}
  {{- if and $plan.finalizers .Values.stripFinalizers }}{{ $remove = append $remove "patch" }}{{ end -}}

  {{- range $plan.phases -}}
    {{- /* Under nameFrom, `names` are values of that field and say nothing about the objects' own. */ -}}
    {{- $names := ternary list .names (hasKey . "nameFrom") -}}
    {{- $isReadByName := eq .resource "secrets" -}}
    {{- $verbs := ternary (list "patch") $remove (or (hasKey . "patch") (hasKey . "remove")) -}}
    {{- $reads = append $reads (dict "resource" .resource "namespaces" .namespaces "names" (ternary $names list $isReadByName)) -}}
    {{- if not (hasKey . "expect") -}}
      {{- $writes = append $writes (dict "resource" .resource "verbs" $verbs "namespaces" .namespaces "names" $names) -}}
    {{- end -}}
    {{- if and $.Values.backup (ne (toString .backup) "false") (not (hasKey . "expect")) -}}
      {{- $writes = append $writes $backUp -}}
      {{- if and (eq .resource "services") (has "delete" $verbs) -}}
        {{- $reads = concat $reads (list (dict "resource" "endpoints" "namespaces" .namespaces) (dict "resource" "endpointslices.discovery.k8s.io" "namespaces" .namespaces)) -}}
      {{- end -}}
    {{- end -}}
    {{- if .drain -}}
      {{- $drain := include "upgrade-sweep.drainNeeds" (dict "hook" $ "phase" . "names" $names) | fromJson -}}
      {{- $reads = concat $reads $drain.reads -}}
      {{- $writes = concat $writes $drain.writes -}}
    {{- end -}}
  {{- end -}}

  {{- $reads = concat $reads (include "upgrade-sweep.userReads" . | fromJsonArray) (include "upgrade-sweep.contentReads" . | fromJsonArray) -}}

  {{- with $plan.inventory -}}
    {{- if $.Values.backup }}{{ $writes = append $writes $backUp }}{{ end -}}
    {{- $reads = append $reads (dict "resource" "configmaps" "namespaces" (list .namespace)) -}}
    {{- $writes = append $writes (dict "resource" "configmaps" "verbs" $remove "namespaces" (list .namespace) "names" (list .name)) -}}
  {{- end -}}

  {{- /* For the report. */ -}}
  {{- $writes = append $writes (dict "resource" "configmaps" "verbs" (list "create") "namespaces" (list .Release.Namespace)) -}}

  {{- $gate := include "upgrade-sweep.gate" . | fromJson -}}
  {{- /* With the gate off the read is optional, so it is not worth a Role in a namespace that may be missing. */ -}}
  {{- if and $gate.namespace (or $gate.waits (and $gate.checksVersion (eq $gate.namespace .Release.Namespace))) -}}
    {{- $reads = append $reads (dict "resource" "deployments.apps" "namespaces" (list $gate.namespace)) -}}
  {{- end -}}

  {{- if $plan.staleNodeLabels -}}
    {{- $reads = append $reads (dict "resource" "nodes") -}}
  {{- end -}}

  {{- with $plan.keepCrds -}}
    {{- $crds := "customresourcedefinitions.apiextensions.k8s.io" -}}
    {{- $reads = append $reads (dict "resource" $crds) -}}
    {{- $writes = append $writes (dict "resource" $crds "verbs" (list "patch") "names" .) -}}
  {{- end -}}

  {{- range $reads }}{{ $_ := set . "verbs" (list "list") }}{{ end -}}
  {{- ternary $reads (concat $reads $writes) .Values.dryRun | toJson -}}
{{- end -}}
