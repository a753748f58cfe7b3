local shared = (import 'diagnosis.json').thresholds;

{
  _config+:: {
    // Selectors and labels

    // Matchers for the exporter's targets, such as 'job="gpupulse"'. If empty,
    // every target counts, and the alerts that read `up` watch job="gpupulse".
    gpupulseSelector: '',
    // The target label that names a node. It should not change with the exporter's pod.
    nodeLabel: 'instance',
    // Target labels that say where a node is. Targets may lack them.
    clusterLabel: 'cluster',
    rackLabel: 'rack',
    // For the host panels. A host is matched to a node by name, and the port is ignored.
    nodeExporterSelector: '',
    nodeExporterNodeLabel: 'instance',

    // Throttling. The exporter says what is wrong, and these keys say how severe that is.

    // A hot GPU that is busy for a smaller share of the time raises GPUOverheated in place of GPUThermalThrottling.
    minBusyShare: shared.minBusyShare,
    // Heat is critical when faults take this share of the work.
    thermalCostCritical: 0.2,
    // A power brake or a hardware slowdown is critical when it is on for this share of the time.
    hardwareShareCritical: 0.2,
    // Thermal throttling comes in bursts when its episodes are this frequent.
    thermalBurstsPerMinute: 3,
    // How many GPUs must throttle for the same cause before their node or rack is blamed.
    nodeThrottlingMinGPUs: 3,
    rackThrottlingMinGPUs: 4,
    rackThrottlingMinNodes: 2,

    // Peers. A GPU's score is its peers' median clock divided by its own.

    // Only GPUs that are busy for this share of the time are compared.
    peerMinBusyShare: shared.peerMinBusyShare,
    // A GPU that is power-capped for this share of its busy time, and has no
    // other trouble, is compared only with other capped GPUs.
    peerCappedShare: shared.cappedShare,
    // A lower score is never an outlier.
    peerMinScore: shared.peerMinScore,
    // The fence is this many median absolute deviations above 1. `fleet` has no flag for it, so it is hidden.
    peerFenceDeviations:: shared.peerFenceDeviations,
    // A higher score is always an outlier, except among capped GPUs.
    peerMaxFence: shared.peerMaxFence,
    // The smallest group of peers, the GPU itself included.
    peerMinCount: shared.peerMinCount,

    // Faults

    // How long an alert keeps firing after its node has left service discovery.
    eventAlertSeconds: shared.eventAlertSeconds,
    // How long the highest GPU count of a node is remembered.
    gpuCountLookback: '1d',
    // How long a node is remembered after it has left service discovery.
    nodeLookback: '1d',
    // From this many nodes of a cluster on, a failed driver or fabric is one alert for all of them.
    manyNodes: 4,
    // The share of its ticks that a node's sampler may miss.
    samplerMissedShare: 0.1,

    // Optional alerts. Both states are normal for inference.

    enableStarvedAlert: false,
    enableFewSMsActiveAlert: false,

    // Optional rules: rates, ratios and power quantiles for your own queries.

    enableDetailRules: false,

    // Optional rules: which jobs were hurt?

    // Per Slurm job and pod UID. Needs the exporter's --collector.workloads.
    enableWorkloadRules: false,
    // Per namespace and pod, from the labels of one of dcgm-exporter's metrics.
    enableDcgmPodRules: false,
    dcgmSelector: '',
    dcgmMetric: 'DCGM_FI_DEV_FB_USED',
    // Use 'namespace' and 'pod' if dcgm-exporter is scraped with honor_labels.
    dcgmNamespaceLabel: 'exported_namespace',
    dcgmPodLabel: 'exported_pod',

    // Optional rules: dcgm-exporter's series, for GPUs that it does not serve.

    enableDcgmSeriesRules: false,
    // Labels to add to them, such as the job that your queries select.
    dcgmSeriesLabels: {},

    // Presentation

    // By alert name: an object to merge into its rules, or null to drop them.
    alertOverrides: {},
    // %s is the alert's name in lower case.
    runbookURLPattern: 'https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#%s',
    dashboardNamePrefix: 'GPU Pulse / ',
    dashboardTags: ['gpupulse'],
    // The price that the fleet dashboard shows at first, in US dollars.
    gpuHourPrice: 2,

    // The interval of the rules that book the time account. Only tests change it.
    accountSeconds:: 60,
  },
}
