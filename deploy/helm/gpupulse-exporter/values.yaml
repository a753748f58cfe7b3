image:
  # A release's chart names that release's image. From a clone, use `make image` and your own registry.
  repository: gpupulse_exporter
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:... pins the image, and takes precedence over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
# Labels for every object. kube-prometheus-stack selects by `release: ITS_RELEASE_NAME`.
commonLabels: {}
podLabels: {}
podAnnotations: {}

# The exporter never calls the Kubernetes API, so no token is mounted. An account
# is useful for pull secrets, and for admission rules such as OpenShift's SCCs.
serviceAccount:
  create: false
  # Empty means the release's full name if create is true, and "default" otherwise.
  name: ""
  annotations: {}

# The runtime that mounts the GPUs and libnvidia-ml.so.1. Empty means the node's default.
runtimeClassName: nvidia

# Pods run where this node label is "true". The GPU Operator changes it during a
# driver upgrade or a change of MIG, which evicts them. With Operator 26.7 or newer,
# prefer nvidia.com/gpu.deploy.client. That label is also set on nodes that give their
# GPUs to virtual machines, so the chart then keeps the pods off those nodes.
# Without the Operator, set it to "" and set nodeSelector.
# In any case, the label gpupulse-exporter/paused=true takes the pod off a node.
gpuOperatorNodeLabel: nvidia.com/gpu.deploy.gpu-feature-discovery
nodeSelector: {}
affinity: {}
# Tainted GPU nodes must be monitored too.
tolerations:
  - operator: Exists
    effect: NoSchedule
priorityClassName: ""
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%

# For Dynamic Resource Allocation (Kubernetes 1.34 or newer). The pod gets every
# GPU through an admin claim, which leaves the GPUs free for jobs. The namespace
# needs the label resource.kubernetes.io/admin-access=true.
# runtimeClassName and gpuOperatorNodeLabel are then not used.
dra:
  enabled: false
  deviceClassName: gpu.nvidia.com
  # The GPU Operator's label in DRA mode. Without the Operator, set it to "".
  nodeLabel: nvidia.com/gpu.deploy.dra-validator

port: 10101
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# A Service that leads each client to the exporter on its own node, for
# `check --url` in node-problem-detector or in a job's init container.
localService:
  enabled: false

# The node's directory for what must outlive a pod: incidents, and the GPUs and
# links that the node has had. An init container gives it to the exporter's user.
# With "", each rollout makes the exporter forget.
state:
  hostPath: /var/lib/gpupulse_exporter

# Reads the kernel log, the only place where some Xids and all SXids show. Only a
# privileged container gets /dev/kmsg, so this makes the relay privileged.
kernelLog:
  enabled: true

# Names the pods that hold each GPU. The relay asks the kubelet, which only root can do.
allocations:
  enabled: true
  # The directory of the kubelet's pod-resources socket, under its --root-dir.
  hostPath: /var/lib/kubelet/pod-resources

# The pod's second container, which is there if kernelLog or allocations is enabled.
# It listens on nothing, and passes both on to the exporter in files.
relay:
  resources:
    requests:
      cpu: 5m
      memory: 32Mi
    limits:
      memory: 96Mi

metrics:
  # full, or lean for large fleets. That has under half the series, and all that the alerts and the fleet dashboard need.
  profile: full

# Reports the processes and pods that hold GPU memory. It sets hostPID, because
# the driver lists no processes outside the caller's PID namespace.
workloads:
  enabled: false

# Sets NVIDIA_MIG_MONITOR_DEVICES, and adds SYS_ADMIN, which the NVIDIA Container
# Toolkit requires for it. Leave this off under a GPU Operator that uses CDI (the
# default since 25.10): the pod then sees MIG instances without either.
mig:
  enabled: false

# A Secret with the key web.yml, for TLS or passwords, and the files that it
# names. It is mounted at /etc/gpupulse_exporter.
webConfigSecret: ""

# docs/figures.md has the measured use. The memory limit leaves room for
# NVIDIA's library, and for the child process that tests the driver during an
# upgrade. There is no CPU limit, because an exhausted quota stops the sampler
# for up to 100 ms, which is ten samples.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 128Mi

# These are the exporter's. The relay and the init containers run as root.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# The probes do not depend on the driver, so a node with a broken driver is still scraped.
livenessProbe:
  periodSeconds: 20
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  periodSeconds: 10
  timeoutSeconds: 5

# For the Prometheus Operator. Targets get job="gpupulse", and the node's name as instance.
podMonitor:
  enabled: false
  labels: {}
  # In whole seconds or minutes, up to 150s. It is also the window of the minima and maxima.
  interval: 15s
  # Target labels to copy from the node's labels, such as rack: example.com/rack.
  # Prometheus needs permission to list and watch nodes.
  nodeLabels: {}
  # {node: true} makes the node's labels available to your own relabelings. nodeLabels implies it.
  attachMetadata: {}
  # Needs Prometheus 3.8, and an Operator that knows scrapeNativeHistograms.
  nativeHistograms: false
  relabelings: []
  # More fields of the endpoint, such as scheme, tlsConfig, basicAuth or metricRelabelings.
  endpoint: {}

# The mixin's recording rules and alerts, for the Prometheus Operator.
prometheusRule:
  enabled: false
  labels: {}
  # Files of mixin/rendered/optional to add, such as workload-rules.yaml.
  optional: []
  # Changes to single alerts, by name. For example:
  #   GPUClockLow: {enabled: false}
  #   GPUDown: {labels: {team: datacenter}, for: 10m}
  alerts: {}

# The mixin's dashboards, as ConfigMaps for Grafana's sidecar.
dashboards:
  enabled: false
  # Empty means the release's.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
