{{/*
The Helm controller of k3s and RKE2 uninstalls a failed release, unless its failure policy is abort.
That would delete the CRDs that the plan wants kept, whatever their marker, so the render fails first.
*/}}
{{- define "upgrade-sweep.checkInstaller" -}}
  {{- $group := "helm.cattle.io/v1" -}}
  {{- if and .plan.keepCrds (.Capabilities.APIVersions.Has (print $group "/HelmChart")) -}}
    {{- range $chart := (lookup $group "HelmChart" "" "").items -}}
      {{- $own := $chart.metadata -}}
      {{- $target := dig "spec" "targetNamespace" "" $chart | default $own.namespace -}}
      {{- if and (eq $own.name $.Release.Name) (eq $target $.Release.Namespace) -}}
        {{- $kind := "HelmChart" -}}
        {{- $policy := dig "spec" "failurePolicy" "" $chart -}}
        {{- if $.Capabilities.APIVersions.Has (print $group "/HelmChartConfig") -}}
          {{- with lookup $group "HelmChartConfig" $own.namespace $own.name | dig "spec" "failurePolicy" "" -}}
            {{- $kind = "HelmChartConfig" -}}
            {{- $policy = . -}}
          {{- end -}}
        {{- end -}}
        {{- if ne $policy "abort" -}}
          {{- fail (printf "if the hook failed, this release would be retried without a pause, or uninstalled, which deletes its CRDs with all their objects. Set `failurePolicy: abort` in the spec of the %s %s/%s" $kind $own.namespace $own.name) -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
