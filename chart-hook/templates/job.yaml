{{- if .Values.enabled }}
{{- /* With no hook-succeeded or hook-failed delete policy the Job stays, and so does its log. */}}
{{- $hook := dict
  "helm.sh/hook" .Values.hook
  "helm.sh/hook-delete-policy" "before-hook-creation"
  "helm.sh/hook-output-log-policy" "hook-failed,hook-succeeded"
}}
{{- /* An injected sidecar would keep the Job from ever finishing. */}}
{{- $noSidecarLabels := dict "sidecar.istio.io/inject" "false" }}
{{- $noSidecarAnnotations := dict "sidecar.istio.io/inject" "false" "linkerd.io/inject" "disabled" }}
{{- $labels := include "upgrade-sweep.labels" . | fromYaml }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "upgrade-sweep.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
  annotations:
    {{- merge $hook (.Values.jobAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  backoffLimit: 0
  {{- /* Only a backstop: it deletes the Pod with its log, and also counts scheduling and the image pull. */}}
  activeDeadlineSeconds: {{ include "upgrade-sweep.timeoutSeconds" . | add 600 }}
  {{- with include "upgrade-sweep.text" .Values.ttlSecondsAfterFinished }}
  ttlSecondsAfterFinished: {{ . }}
  {{- end }}
  template:
    metadata:
      labels:
        {{- merge (pick $labels "app.kubernetes.io/name") (.Values.podLabels | default dict) $labels $noSidecarLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge dict (.Values.podAnnotations | default dict) $noSidecarAnnotations | toYaml | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- /* A Service named sweep would add SWEEP_* variables, which the binary refuses. */}}
      enableServiceLinks: false
      serviceAccountName: {{ include "upgrade-sweep.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      {{- with include "upgrade-sweep.imagePullSecrets" . }}
      imagePullSecrets:
        {{- . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: upgrade-sweep
          image: {{ include "upgrade-sweep.image" . | quote }}
          imagePullPolicy: {{ include "upgrade-sweep.imagePullPolicy" . | quote }}
          env:
            {{- include "upgrade-sweep.env" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - name: plan
              mountPath: /etc/upgrade-sweep
              readOnly: true
      volumes:
        - name: plan
          configMap:
            name: {{ include "upgrade-sweep.planConfigMapName" . | quote }}
{{- end }}
