{{- with .Values.podMonitor }}
{{- if .enabled }}
{{- if not (regexMatch "^(([1-9][0-9]?|1[0-4][0-9]|150)s|[12]m)$" .interval) }}
{{- fail (printf "podMonitor.interval is %q: give whole seconds or minutes from 1s to 150s. Above that, rate(...[5m]) in the rules has gaps" .interval) }}
{{- end }}
{{- $attachMetadata := deepCopy (.attachMetadata | default dict) }}
{{- if .nodeLabels }}
{{- $_ := set $attachMetadata "node" true }}
{{- end }}
{{- range $own := list "port" "interval" "params" "relabelings" }}
{{- if hasKey ($.Values.podMonitor.endpoint | default dict) $own }}
{{- fail (printf "podMonitor.endpoint.%s cannot be set: the chart writes that field" $own) }}
{{- end }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "gpupulse.fullname" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "gpupulse.labels" (list $ .labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "gpupulse.selectorLabels" $ | nindent 6 }}
  {{- with $attachMetadata }}
  attachMetadata: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if .nativeHistograms }}
  scrapeNativeHistograms: true
  {{- end }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .interval }}
      params:
        window: [{{ .interval }}]
      relabelings:
        - action: replace
          targetLabel: job
          replacement: gpupulse
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
        {{- range $target, $source := .nodeLabels }}
        - action: replace
          sourceLabels: [__meta_kubernetes_node_label_{{ regexReplaceAll "[^a-zA-Z0-9_]" $source "_" }}]
          targetLabel: {{ quote $target }}
        {{- end }}
        {{- with .relabelings }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .endpoint }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}
{{- end }}
