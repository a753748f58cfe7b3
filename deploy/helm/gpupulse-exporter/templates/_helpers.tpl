{{- define "gpupulse.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "gpupulse.fullname" -}}
{{- $name := include "gpupulse.name" . }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "gpupulse.selectorLabels" -}}
app.kubernetes.io/name: {{ include "gpupulse.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* A map with every value quoted: --set reads 1 and true as other types, which Kubernetes refuses. */}}
{{- define "gpupulse.strings" -}}
{{- $strings := dict }}
{{- range $key, $value := . }}
{{- if not (kindIs "invalid" $value) }}
{{- $_ := set $strings $key (toString $value) }}
{{- end }}
{{- end }}
{{- toYaml $strings }}
{{- end }}

{{/* Takes the root and an object's own labels. The selector's cannot be overridden. */}}
{{- define "gpupulse.labels" -}}
{{- $root := first . }}
{{- $chart := dict
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") }}
{{- $selector := include "gpupulse.selectorLabels" $root | fromYaml }}
{{- include "gpupulse.strings" (mergeOverwrite $chart ($root.Values.commonLabels | default dict) (last . | default dict) $selector) }}
{{- end }}

{{/* Takes the root and a path. With TLS or passwords the kubelet cannot authenticate, so it checks only the port. */}}
{{- define "gpupulse.probe" -}}
{{- if (first .).Values.webConfigSecret -}}
tcpSocket:
  port: metrics
{{- else -}}
httpGet:
  port: metrics
  path: {{ last . }}
{{- end }}
{{- end }}

{{- define "gpupulse.image" -}}
{{- with .Values.image }}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "gpupulse.serviceAccountName" -}}
{{- if .Values.serviceAccount.name }}{{ .Values.serviceAccount.name }}
{{- else if .Values.serviceAccount.create }}{{ include "gpupulse.fullname" . }}
{{- end }}
{{- end }}

{{- define "gpupulse.nodeLabel" -}}
{{- if .Values.dra.enabled }}{{ .Values.dra.nodeLabel | default "" }}{{ else }}{{ .Values.gpuOperatorNodeLabel | default "" }}{{ end }}
{{- end }}

{{/*
The GPU Operator also sets its client label on nodes that give their GPUs to
virtual machines, where the exporter cannot read them. Only those nodes have the
sandbox validator's label. Terms are alternatives, so each one gets the condition.
*/}}
{{- define "gpupulse.affinity" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) }}
{{- if eq (include "gpupulse.nodeLabel" .) "nvidia.com/gpu.deploy.client" }}
  {{- $noVMs := dict "key" "nvidia.com/gpu.deploy.sandbox-validator" "operator" "NotIn" "values" (list "true") }}
  {{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
  {{- $terms := dig "nodeAffinity" $required "nodeSelectorTerms" list $affinity | default (list dict) }}
  {{- range $terms }}
    {{- $_ := set . "matchExpressions" (append (.matchExpressions | default list) $noVMs) }}
  {{- end }}
  {{- $_ := mergeOverwrite $affinity (dict "nodeAffinity" (dict $required (dict "nodeSelectorTerms" $terms))) }}
{{- end }}
{{- toYaml $affinity }}
{{- end }}
