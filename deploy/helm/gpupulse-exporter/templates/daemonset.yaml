{{- $nodeSelector := deepCopy (.Values.nodeSelector | default dict) }}
{{- with include "gpupulse.nodeLabel" . }}
{{- $_ := set $nodeSelector . "true" }}
{{- end }}
{{- $resources := deepCopy (.Values.resources | default dict) }}
{{- if .Values.dra.enabled }}
{{- $_ := set $resources "claims" (list (dict "name" "gpus")) }}
{{- end }}
{{- $securityContext := deepCopy (.Values.securityContext | default dict) }}
{{- if .Values.mig.enabled }}
{{- $added := append (dig "capabilities" "add" list $securityContext) "SYS_ADMIN" | uniq }}
{{- $_ := mergeOverwrite $securityContext (dict "capabilities" (dict "add" $added)) }}
{{- end }}
{{- if .Values.kernelLog.enabled }}
{{- range $key, $value := dict "privileged" true "allowPrivilegeEscalation" true "runAsNonRoot" false "runAsUser" 0 }}
{{- $_ := set $securityContext $key $value }}
{{- end }}
{{- end }}
{{- $user := dig "runAsUser" (dig "runAsUser" 65532 (.Values.podSecurityContext | default dict)) $securityContext | int -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "gpupulse.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpupulse.labels" (list . dict) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "gpupulse.selectorLabels" . | nindent 6 }}
  updateStrategy: {{- toYaml .Values.updateStrategy | nindent 4 }}
  template:
    metadata:
      labels: {{- include "gpupulse.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- include "gpupulse.strings" . | nindent 8 }}
      {{- end }}
    spec:
      {{- with include "gpupulse.serviceAccountName" . }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- if .Values.workloads.enabled }}
      hostPID: true
      {{- end }}
      {{- if .Values.dra.enabled }}
      resourceClaims:
        - name: gpus
          resourceClaimTemplateName: {{ include "gpupulse.fullname" . }}
      {{- else if .Values.runtimeClassName }}
      runtimeClassName: {{ quote .Values.runtimeClassName }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $nodeSelector }}
      nodeSelector: {{- include "gpupulse.strings" . | nindent 8 }}
      {{- end }}
      {{- with include "gpupulse.affinity" . | fromYaml }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- if and .Values.state.hostPath $user }}
      # The kubelet makes a host's directory for root alone.
      initContainers:
        - name: own-state
          image: {{ include "gpupulse.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [own-state, /var/lib/gpupulse_exporter, {{ quote $user }}]
          env:
            - name: NVIDIA_VISIBLE_DEVICES
              value: void
          resources: {{- toYaml (.Values.resources | default dict) | nindent 12 }}
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - name: state
              mountPath: /var/lib/gpupulse_exporter
      {{- end }}
      containers:
        - name: exporter
          image: {{ include "gpupulse.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --web.listen-address=:{{ .Values.port }}
            - --state.dir=/var/lib/gpupulse_exporter
            {{- if .Values.webConfigSecret }}
            - --web.config.file=/etc/gpupulse_exporter/web.yml
            {{- end }}
            {{- if eq .Values.metrics.profile "lean" }}
            - --metrics.profile=lean
            {{- end }}
            {{- if .Values.workloads.enabled }}
            - --collector.workloads
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if or .Values.mig.enabled .Values.extraEnv }}
          env:
            {{- if .Values.mig.enabled }}
            - name: NVIDIA_MIG_MONITOR_DEVICES
              value: all
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.port }}
          {{- with .Values.livenessProbe }}
          livenessProbe:
            {{- include "gpupulse.probe" (list $ "/-/healthy") | nindent 12 }}
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.readinessProbe }}
          readinessProbe:
            {{- include "gpupulse.probe" (list $ "/-/ready") | nindent 12 }}
            {{- toYaml . | nindent 12 }}
          {{- end }}
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext: {{- toYaml $securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: state
              mountPath: /var/lib/gpupulse_exporter
            {{- if .Values.webConfigSecret }}
            - name: web-config
              mountPath: /etc/gpupulse_exporter
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: state
          {{- with .Values.state.hostPath }}
          hostPath:
            path: {{ quote . }}
            type: DirectoryOrCreate
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- with .Values.webConfigSecret }}
        - name: web-config
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
