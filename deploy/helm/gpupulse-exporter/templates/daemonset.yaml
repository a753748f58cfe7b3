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
{{- $user := dig "runAsUser" (dig "runAsUser" 65532 (.Values.podSecurityContext | default dict)) $securityContext | int }}
{{- $ownsState := and .Values.state.hostPath $user }}
{{- $relays := or .Values.kernelLog.enabled (.Values.allocations).enabled -}}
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
      affinity: {{- include "gpupulse.affinity" . | nindent 8 }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- if or $ownsState $relays }}
      initContainers:
        {{- if $ownsState }}
        # The kubelet makes a host's directory for root alone. If this cannot change that, the pod still starts.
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
        {{- if $relays }}
        # The exporter's first answer must include the faults from before it started.
        - name: relay-once
          {{- include "gpupulse.relay" (list . "--once") | nindent 10 }}
        {{- end }}
      {{- end }}
      containers:
        - name: exporter
          image: {{ include "gpupulse.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --web.listen-address=:{{ .Values.port }}
            - --state.dir=/var/lib/gpupulse_exporter
            {{- if .Values.kernelLog.enabled }}
            - --path.kmsg=/run/gpupulse/kmsg
            {{- end }}
            {{- if (.Values.allocations).enabled }}
            - --kubelet.socket=/run/gpupulse/pod-resources
            {{- end }}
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
            {{- if $relays }}
            - name: relay
              mountPath: /run/gpupulse
              readOnly: true
            {{- end }}
            {{- if .Values.webConfigSecret }}
            - name: web-config
              mountPath: /etc/gpupulse_exporter
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- if $relays }}
        - name: relay
          {{- include "gpupulse.relay" (list . "") | nindent 10 }}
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
        {{- if $relays }}
        # A directory on disk would outlive a reboot, and bring the last boot's faults back.
        - name: relay
          emptyDir: {medium: Memory, sizeLimit: 32Mi}
        {{- end }}
        {{- if (.Values.allocations).enabled }}
        # The kubelet makes a new socket when it restarts. With a wrong path, the pod still starts.
        - name: pod-resources
          hostPath:
            path: {{ quote .Values.allocations.hostPath }}
            type: DirectoryOrCreate
        {{- end }}
        {{- with .Values.webConfigSecret }}
        - name: web-config
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
