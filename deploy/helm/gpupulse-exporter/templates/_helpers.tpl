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
The chart's own label takes the pod off one node, whatever else selects it.

The GPU Operator also sets its client label on nodes that give their GPUs to
virtual machines, where the exporter cannot read them. Only those nodes have the
sandbox validator's label. Terms are alternatives, so each one gets the conditions.
*/}}
{{- define "gpupulse.affinity" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) }}
{{- $conditions := list (dict "key" "gpupulse-exporter/paused" "operator" "NotIn" "values" (list "true")) }}
{{- if eq (include "gpupulse.nodeLabel" .) "nvidia.com/gpu.deploy.client" }}
  {{- $conditions = append $conditions (dict "key" "nvidia.com/gpu.deploy.sandbox-validator" "operator" "NotIn" "values" (list "true")) }}
{{- end }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $terms := dig "nodeAffinity" $required "nodeSelectorTerms" list $affinity | default (list dict) }}
{{- range $terms }}
  {{- $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $conditions) }}
{{- end }}
{{- $_ := mergeOverwrite $affinity (dict "nodeAffinity" (dict $required (dict "nodeSelectorTerms" $terms))) }}
{{- toYaml $affinity }}
{{- end }}

{{/* A relay's container, without its name. Takes the root and one more flag. Only a privileged container gets /dev/kmsg. */}}
{{- define "gpupulse.relay" -}}
{{- $root := first . }}
{{- $kernelLog := $root.Values.kernelLog.enabled }}
{{- $allocations := ($root.Values.allocations).enabled -}}
image: {{ include "gpupulse.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
args:
  - relay
  - /run/gpupulse
  {{- if $kernelLog }}
  - --path.kmsg=/dev/kmsg
  {{- end }}
  {{- if $allocations }}
  - --kubelet.socket=/var/lib/kubelet/pod-resources/kubelet.sock
  {{- end }}
  {{- with last . }}
  - {{ . }}
  {{- end }}
env:
  - name: NVIDIA_VISIBLE_DEVICES
    value: void
resources: {{- toYaml (($root.Values.relay).resources | default dict) | nindent 2 }}
securityContext:
  runAsNonRoot: false
  runAsUser: 0
  readOnlyRootFilesystem: true
  {{- if $kernelLog }}
  privileged: true
  {{- else }}
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  {{- end }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - name: relay
    mountPath: /run/gpupulse
  {{- if $allocations }}
  - name: pod-resources
    mountPath: /var/lib/kubelet/pod-resources
    readOnly: true
  {{- end }}
{{- end }}
