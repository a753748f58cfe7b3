{{- if .Values.localService.enabled -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "gpupulse.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpupulse.labels" (list . dict) | nindent 4 }}
spec:
  selector: {{- include "gpupulse.selectorLabels" . | nindent 4 }}
  internalTrafficPolicy: Local
  ports:
    - name: metrics
      port: {{ .Values.port }}
      targetPort: metrics
{{- end }}
