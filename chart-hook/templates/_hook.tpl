{{/*
A hook from a parent chart's own template. This is the only named template that is meant for parents.

  {{ include "upgrade-sweep.hook" (dict "chart" (index .Subcharts "upgrade-sweep") "name" "old-webhooks"
       "values" (dict "hook" "pre-delete") "plan" (include "mychart.cleanupPlan" .)) }}

  chart   The dependency, by its alias if it has one. If it has a condition, put the include under it too.
  name    A suffix for the names of the hook's objects.
  plan    The plan as text. It does not go through tpl.
  values  Optional overrides of the dependency's values.
*/}}
{{- define "upgrade-sweep.hook" -}}
  {{- include "upgrade-sweep.checkArguments" . -}}
  {{- $hook := pick .chart "Capabilities" "Chart" "Release" "Files" -}}
  {{- $_ := set $hook "Values" (include "upgrade-sweep.hookValues" . | fromJson) -}}
  {{- if $hook.Values.enabled -}}
    {{- $_ = set $hook "source" (dict "place" (print .name ".plan") "file" (print .name ".yaml") "text" .plan) -}}
    {{- include "upgrade-sweep.render" (dict "hook" $hook "parts" (list "serviceAccount" "planConfigMap" "rbac" "jobs" "followUp")) -}}
  {{- end -}}
{{- end -}}

{{/* One `part` of the hook that the values of `chart` describe. */}}
{{- define "upgrade-sweep.defaultHook" -}}
  {{- $values := .chart.Values -}}
  {{- if and $values.enabled (or $values.inlinePlan (ne (include "upgrade-sweep.planName" .chart) "none")) -}}
    {{- $hook := pick .chart "Capabilities" "Chart" "Release" "Files" "Values" -}}
    {{- $_ := set $hook "source" (include "upgrade-sweep.planSource" .chart | fromJson) -}}
    {{- include "upgrade-sweep.render" (dict "hook" $hook "parts" (list .part)) -}}
  {{- end -}}
{{- end -}}

{{/*
Renders the `parts` of `hook`, unless its plan has no phases. Each part, and each template that it
includes, sees .Capabilities, .Chart, .Release, .Files and .Values, and also:

  .source  the plan's `text`, its `file` name, its `place` in messages, and whether it `isShipped`
  .plan    the plan, parsed and checked
  .events  the Helm events, as a list
  .keepsJobs  whether a Job that succeeds stays, with its log
*/}}
{{- define "upgrade-sweep.render" -}}
  {{- $hook := .hook -}}
  {{- $events := $hook.Values.hook | toStrings | uniq -}}
  {{- $_ := set $hook "plan" (include "upgrade-sweep.plan" $hook | fromJson) -}}
  {{- $_ = set $hook "events" $events -}}
  {{- $_ = set $hook "keepsJobs" (not (has "post-delete" $events)) -}}
  {{- $hooks := list $hook -}}
  {{- /* A pre-delete Job needs rights of its own, since a failed install may not have made the release's. */ -}}
  {{- if and (has "pre-delete" $events) (rest $events) $hook.Values.rbac.create -}}
    {{- $uninstall := set (omit $hook "Values") "Values" (include "upgrade-sweep.preDeleteValues" $hook | fromJson) -}}
    {{- $hooks = list (set $hook "events" (without $events "pre-delete")) (set $uninstall "events" (list "pre-delete")) -}}
  {{- end -}}
  {{- range $own := $hook.plan.phases | empty | ternary list $hooks -}}
    {{- range $.parts }}{{ include (print "upgrade-sweep." .) $own }}{{ "\n" }}{{ end -}}
  {{- end -}}
{{- end -}}

{{- define "upgrade-sweep.checkArguments" -}}
  {{- with omit . "chart" "name" "values" "plan" | keys | sortAlpha -}}
    {{- fail (printf "upgrade-sweep.hook has the unknown argument %q: it takes chart, name, values and plan" (first .)) -}}
  {{- end -}}
  {{- if not (.chart | default dict).Chart -}}
    {{- fail "upgrade-sweep.hook needs chart: (index .Subcharts \"upgrade-sweep\"), or the dependency's alias in place of that name" -}}
  {{- else if not (regexMatch "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$" (.name | default "" | toString)) -}}
    {{- fail (printf "upgrade-sweep.hook needs a name of lower-case letters, digits and dashes, not %s" (toJson .name)) -}}
  {{- else if not (kindIs "string" .plan) -}}
    {{- fail (printf "%s.plan must be the plan's text, as include or toYaml gives it" .name) -}}
  {{- else if not (kindIs "map" (.values | default dict)) -}}
    {{- fail (printf "%s.values must be a map" .name) -}}
  {{- end -}}
{{- end -}}
