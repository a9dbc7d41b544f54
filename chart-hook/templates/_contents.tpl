{{/*
What the guards `contents` and `data` may list, as a JSON list of {resource, namespaces}. They list where
the phase itself acts, and never Secrets.
*/}}
{{- define "upgrade-sweep.contentReads" -}}
  {{- $plan := .plan -}}
  {{- $dotted := `^[a-z0-9-]+(\.[a-z0-9-]+){2,}$` -}}
  {{- $builtIn := `^[^.]+\.(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|internal\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io$` -}}
  {{- $snapshots := "volumesnapshots.snapshot.storage.k8s.io" -}}
  {{- $storageOf := dict "persistentvolumeclaims" "persistentvolumes" $snapshots "volumesnapshotcontents.snapshot.storage.k8s.io" -}}
  {{- $phases := $plan.phases | default list -}}
  {{- with $plan.inventory -}}
    {{- $phases = append $phases (dict "resource" "configmaps" "namespaces" (list .namespace)) -}}
  {{- end -}}
  {{- $kinds := list "persistentvolumeclaims" "deployments.apps" "statefulsets.apps" "daemonsets.apps" "replicasets.apps" "cronjobs.batch" "jobs.batch" "pods" -}}
  {{- /* A phase without `namespaces` lists its kind everywhere already. */ -}}
  {{- range $phases }}{{ if .namespaces }}{{ $kinds = append $kinds .resource }}{{ end }}{{ end -}}
  {{- $kinds = without (uniq $kinds) "secrets" -}}

  {{- $reads := list -}}
  {{- range $index, $phase := $phases -}}
    {{- $allowed := concat ($plan.allow | default list) (.allow | default list) -}}
    {{- $deletes := not (or (hasKey . "patch") (hasKey . "remove") (hasKey . "expect")) -}}
    {{- $guardsData := and $deletes (not (has "data" $allowed)) -}}
    {{- $isCrds := eq .resource "customresourcedefinitions.apiextensions.k8s.io" -}}
    {{- $takesAlong := and $deletes (or $isCrds (eq .resource "namespaces") (ne (lower (.propagation | default "")) "orphan")) -}}
    {{- if and $takesAlong (or $guardsData (not (has "contents" $allowed))) -}}
      {{- range $kinds }}{{ $reads = append $reads (dict "resource" . "namespaces" $phase.namespaces) }}{{ end -}}
      {{- if and $isCrds (or (not .names) (hasKey . "nameFrom")) -}}
        {{- fail (printf "phases[%d] selects CRDs that the chart cannot know, so it cannot let the guards list their objects. Give the phase `names`, lift the guards with `allow: [contents, data]`, or set rbac.create=false and grant that read yourself" $index) -}}
      {{- end -}}
      {{- range ternary .names list $isCrds -}}
        {{- if and (regexMatch $dotted (toString .)) (not (regexMatch $builtIn (toString .))) -}}
          {{- $reads = append $reads (dict "resource" .) -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
    {{- if and $guardsData (eq .resource "namespaces") }}{{ $reads = append $reads (dict "resource" $snapshots) }}{{ end -}}
    {{- if and $guardsData (hasKey $storageOf .resource) (not (and .namespaces (has "cluster-wide-users" $allowed))) -}}
      {{- $reads = append $reads (dict "resource" (get $storageOf .resource)) -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $reads -}}
{{- end -}}
