{{/*
How long the ServiceAccount, the RBAC and the plan exist: `release` or `hook`. At some events the
release's ordinary resources are not there yet, are those of another revision, or are gone.
*/}}
{{- define "upgrade-sweep.lifetime" -}}
  {{- $lifetime := .Values.rbac.lifetime | default "release" -}}
  {{- range .events -}}
    {{- if has . (list "pre-install" "pre-upgrade" "pre-rollback" "post-delete") }}{{ $lifetime = "hook" }}{{ end -}}
  {{- end -}}
  {{- if and (has "pre-delete" .events) (not (rest .events)) }}{{ $lifetime = "hook" }}{{ end -}}
  {{- $lifetime -}}
{{- end -}}

{{/*
The annotations, as JSON, that give an object that lifetime. Helm makes it `stepsBeforeJob` weights
ahead of the Job, and deletes it when the event's hooks have ended, well or badly.
*/}}
{{- define "upgrade-sweep.lifetimeAnnotations" -}}
  {{- $annotations := dict -}}
  {{- if eq (include "upgrade-sweep.lifetime" .hook) "hook" -}}
    {{- $jobWeight := get (.hook.Values.jobAnnotations | default dict) "helm.sh/hook-weight" | toString | atoi -}}
    {{- $annotations = dict
      "helm.sh/hook" (join "," .hook.events)
      "helm.sh/hook-weight" (sub $jobWeight .stepsBeforeJob | toString)
      "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed"
    -}}
  {{- end -}}
  {{- toJson $annotations -}}
{{- end -}}
