{{/* The container's environment: each setting's value becomes SWEEP_<ITS_NAME>. */}}
{{- define "upgrade-sweep.env" -}}
  {{- $settings := pick .Values
    "dryRun" "timeout" "workerDeployment" "busy" "forward" "drainTimeout" "finalizerGrace" "stripFinalizers"
    "failOnResidue" "match" "protect" "maxDeletes" "concurrency" "qps" "burst" "backup" "maxBackup"
    "report" "pushgateway" "log" "logFormat"
  -}}
  {{- $gate := include "upgrade-sweep.gate" . | fromJson -}}
  {{- $_ := set $settings "waitForWorker" $gate.waits -}}
  {{- $_ = set $settings "workerNamespace" $gate.namespace -}}
  {{- $_ = set $settings "plan" (printf "/etc/upgrade-sweep/%s" .source.file) -}}
  {{- $_ = set $settings "followUp" .isFollowUp -}}
  {{- $successors := list -}}
  {{- range $old, $new := .Values.successors }}{{ $successors = append $successors (printf "%s=%s" $old $new) }}{{ end -}}
  {{- $_ = set $settings "successors" (join "," $successors) -}}
  {{- $env := list -}}
  {{- range $name, $value := $settings -}}
    {{- with include "upgrade-sweep.text" $value -}}
      {{- /* The kubelet expands $(NAME), and turns $$ back into $. */ -}}
      {{- $env = append $env (dict "name" (printf "SWEEP_%s" (snakecase $name | upper)) "value" (replace "$" "$$" .)) -}}
    {{- end -}}
  {{- end -}}
  {{- /* With two streams, the Pod's log could end in a warning, not in the summary. */ -}}
  {{- $env = append $env (dict "name" "UPGRADE_SWEEP_LOG_STREAM" "value" "stdout") -}}
  {{- if has "post-delete" .events -}}
    {{- $env = append $env (dict "name" "HOOK_EVENT" "value" "post-delete") -}}
  {{- end -}}
  {{- range .Values.extraEnv -}}
    {{- /* The RBAC is derived from the values, so a setting must not get past them. */ -}}
    {{- if hasPrefix "SWEEP_" .name -}}
      {{- fail (printf "extraEnv must not set %s: each setting has a value of its own" .name) -}}
    {{- end -}}
    {{- $env = append $env . -}}
  {{- end -}}
  {{- toYaml $env -}}
{{- end -}}
