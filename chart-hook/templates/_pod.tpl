{{/* The Job's Pod template. */}}
{{- define "upgrade-sweep.pod" -}}
{{- /* An injected sidecar would keep the Job from ever finishing. */ -}}
{{- $noSidecarLabels := dict "sidecar.istio.io/inject" "false" -}}
{{- $noSidecarAnnotations := dict "sidecar.istio.io/inject" "false" "linkerd.io/inject" "disabled" -}}
{{- $labels := include "upgrade-sweep.labels" . | fromYaml -}}
metadata:
  labels:
    {{- merge (pick $labels "app.kubernetes.io/name") (.Values.podLabels | default dict) $labels $noSidecarLabels | toYaml | nindent 4 }}
  annotations:
    {{- merge dict (.Values.podAnnotations | default dict) $noSidecarAnnotations | toYaml | nindent 4 }}
spec:
  restartPolicy: Never
  {{- /* A Service named sweep would add SWEEP_* variables, which the binary refuses. */}}
  enableServiceLinks: false
  serviceAccountName: {{ include "upgrade-sweep.serviceAccountName" . | quote }}
  automountServiceAccountToken: true
  {{- if .Values.hostNetwork }}
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  {{- end }}
  {{- with include "upgrade-sweep.imagePullSecrets" . }}
  imagePullSecrets:
    {{- . | nindent 4 }}
  {{- end }}
  {{- range $key, $value := include "upgrade-sweep.scheduling" . | fromJson }}
  {{- with $value }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- with .Values.affinity }}
  affinity:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with .Values.podSecurityContext }}
  securityContext:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  containers:
    - name: upgrade-sweep
      image: {{ include "upgrade-sweep.image" . | quote }}
      imagePullPolicy: {{ include "upgrade-sweep.imagePullPolicy" . | quote }}
      env:
        {{- include "upgrade-sweep.env" . | nindent 8 }}
      terminationMessagePolicy: FallbackToLogsOnError
      {{- with .Values.resources }}
      resources:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.securityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      volumeMounts:
        - name: plan
          mountPath: /etc/upgrade-sweep
          readOnly: true
  volumes:
    - name: plan
      configMap:
        name: {{ include "upgrade-sweep.planConfigMapName" . | quote }}
{{- end -}}
