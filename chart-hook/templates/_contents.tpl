{{/*
What the `contents` guard lists, as a JSON list of {resource, namespaces}. It lists only where the phase
itself acts, a CRD's objects only if the phase names the CRD, and never Secrets.
*/}}
{{- define "upgrade-sweep.contentReads" -}}
  {{- $plan := .plan -}}
  {{- $dotted := `^[a-z0-9-]+(\.[a-z0-9-]+){2,}$` -}}
  {{- $builtIn := `^[^.]+\.(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|internal\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io$` -}}
  {{- $kinds := list "persistentvolumeclaims" "deployments.apps" "statefulsets.apps" -}}
  {{- /* A phase without `namespaces` lists its kind everywhere already. */ -}}
  {{- range $plan.phases }}{{ if .namespaces }}{{ $kinds = append $kinds .resource }}{{ end }}{{ end -}}
  {{- with $plan.inventory }}{{ $kinds = append $kinds "configmaps" }}{{ end -}}
  {{- $kinds = without (uniq $kinds) "secrets" -}}

  {{- $reads := list -}}
  {{- range $phase := $plan.phases -}}
    {{- $allowed := concat ($plan.allow | default list) (.allow | default list) -}}
    {{- $isCustom := and (regexMatch $dotted .resource) (not (regexMatch $builtIn .resource)) -}}
    {{- $owns := and (or $isCustom (eq .resource "statefulsets.apps")) (ne (lower (.propagation | default "")) "orphan") -}}
    {{- $isCrds := eq .resource "customresourcedefinitions.apiextensions.k8s.io" -}}
    {{- $deletes := not (or (hasKey . "patch") (hasKey . "remove") (hasKey . "expect")) -}}
    {{- if and $deletes (eq $plan.apiVersion "upgrade-sweep/v2") (not (has "contents" $allowed)) (or $owns $isCrds (eq .resource "namespaces")) -}}
      {{- range $kinds }}{{ $reads = append $reads (dict "resource" . "namespaces" $phase.namespaces) }}{{ end -}}
      {{- range ternary .names list (and $isCrds (not (hasKey . "nameFrom"))) -}}
        {{- if and (regexMatch $dotted (toString .)) (not (regexMatch $builtIn (toString .))) -}}
          {{- $reads = append $reads (dict "resource" . "namespaces" $phase.namespaces) -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $reads -}}
{{- end -}}
