{{- define "upgrade-sweep.rbac" }}
{{- if .Values.rbac.create }}
{{- /* Bindings come last: when Helm cannot create a hook, it leaves the earlier ones behind. */}}
{{- $roleAnnotations := include "upgrade-sweep.lifetimeAnnotations" (dict "hook" . "stepsBeforeJob" 2) | fromJson }}
{{- $bindingAnnotations := include "upgrade-sweep.lifetimeAnnotations" (dict "hook" . "stepsBeforeJob" 1) | fromJson }}
{{- range $namespace, $rules := include "upgrade-sweep.rules" . | fromJson }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" (include "upgrade-sweep.roleName" $) "labels" (include "upgrade-sweep.labels" $ | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
  {{- with $roleAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
  {{- with $bindingAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $metadata.name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "upgrade-sweep.serviceAccountName" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- include "upgrade-sweep.defaultHook" (dict "chart" . "part" "rbac") }}
