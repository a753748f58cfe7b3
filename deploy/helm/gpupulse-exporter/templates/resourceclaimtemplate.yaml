{{- if .Values.dra.enabled -}}
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: {{ include "gpupulse.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpupulse.labels" (list . dict) | nindent 4 }}
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: {{ .Values.dra.deviceClassName | required "dra.deviceClassName is not set" | quote }}
            allocationMode: All
            adminAccess: true
{{- end }}
