# Critical GPU alerts go to the receiver "page", and warnings to "ticket".
# Nothing is sent until you add your own integrations to those two.
inhibit_rules:
  - equal:
      - "cluster"
      - "rack"
      - "cause"
    source_matchers:
      - "alertname=~\"GPU(RackThrottlingSevere)\""
    target_matchers:
      - "alertname=~\"GPU(RackThrottling)\""
  - equal:
      - "cluster"
      - "rack"
      - "cause"
    source_matchers:
      - "alertname=~\"GPU(RackThrottling|RackThrottlingSevere)\""
    target_matchers:
      - "alertname=~\"GPU(NodeThrottling|ThermalThrottling|ThermalBursts|HardwareSlowdown)\""
  - equal:
      - "cluster"
      - "rack"
    source_matchers:
      - "alertname=~\"GPU(RackThrottling|RackThrottlingSevere)\""
      - "cause=\"thermal\""
    target_matchers:
      - "alertname=~\"GPU(ThermalMarginLow|MemoryThermalThrottling|Overheated)\""
  - equal:
      - "cluster"
      - "rack"
      - "instance"
      - "cause"
    source_matchers:
      - "alertname=~\"GPU(NodeThrottling)\""
    target_matchers:
      - "alertname=~\"GPU(ThermalThrottling|ThermalBursts|HardwareSlowdown)\""
      - "severity=\"warning\""
  - equal:
      - "cluster"
      - "rack"
      - "instance"
    source_matchers:
      - "alertname=~\"GPU(NodeThrottling)\""
      - "cause=\"thermal\""
    target_matchers:
      - "alertname=~\"GPU(ThermalMarginLow|MemoryThermalThrottling|Overheated)\""
  - equal:
      - "cluster"
      - "rack"
      - "instance"
      - "uuid"
      - "cause"
    source_matchers:
      - "alertname=~\"GPU(ThermalThrottling|ThermalBursts|HardwareSlowdown)\""
      - "severity=\"critical\""
    target_matchers:
      - "alertname=~\"GPU(ThermalThrottling|ThermalBursts|HardwareSlowdown)\""
      - "severity=\"warning\""
  - equal:
      - "cluster"
      - "rack"
      - "instance"
      - "uuid"
    source_matchers:
      - "alertname=~\"GPU(ThermalThrottling)\""
    target_matchers:
      - "alertname=~\"GPU(ThermalBursts|ThermalMarginLow)\""
  - equal:
      - "cluster"
      - "rack"
      - "instance"
      - "uuid"
    source_matchers:
      - "alertname=~\"GPU(MemoryThermalThrottling|ThermalFlagWhenCool)\""
    target_matchers:
      - "alertname=~\"GPU(ThermalThrottling)\""
      - "severity=\"warning\""
  - equal:
      - "cluster"
      - "rack"
      - "instance"
      - "uuid"
    source_matchers:
      - "alertname=~\"GPU(SeriousXid)\""
    target_matchers:
      - "alertname=~\"GPU(Down|UncorrectableECC|RecoveryPending|RowRemapPending|RepairPending|NVLinkDown|ErrorsRising|Unreadable)\""
  - equal:
      - "cluster"
      - "rack"
      - "instance"
      - "uuid"
    source_matchers:
      - "alertname=~\"GPU(Down|RowRemapFailed|MemoryUnrepairable)\""
    target_matchers:
      - "alertname=~\"GPU(UncorrectableECC|RecoveryPending|RowRemapPending|RepairPending|NVLinkDown|ErrorsRising|Unreadable)\""
  - equal:
      - "cluster"
      - "rack"
      - "instance"
      - "uuid"
    source_matchers:
      - "alertname=~\"GPU(UncorrectableECC)\""
    target_matchers:
      - "alertname=~\"GPU(RecoveryPending|RowRemapPending)\""
  - equal:
      - "cluster"
      - "rack"
      - "instance"
    source_matchers:
      - "alertname=~\"GPU(SwitchError|FabricNotReady)\""
    target_matchers:
      - "alertname=~\"GPU(NVLinkDown)\""
  - equal:
      - "cluster"
      - "rack"
      - "instance"
    source_matchers:
      - "alertname=~\"GPU(DriverDown)\""
    target_matchers:
      - "alertname=~\"GPU(Unreadable)\""
  - equal:
      - "cluster"
    source_matchers:
      - "alertname=~\"GPU(ManyNodesFailing)\""
      - "fault=\"GPUDriverDown\""
    target_matchers:
      - "alertname=~\"GPU(DriverDown)\""
  - equal:
      - "cluster"
    source_matchers:
      - "alertname=~\"GPU(ManyNodesFailing)\""
      - "fault=\"GPUFabricNotReady\""
    target_matchers:
      - "alertname=~\"GPU(FabricNotReady)\""
  - equal:
      - "cluster"
      - "rack"
      - "instance"
      - "uuid"
    source_matchers:
      - "alertname=~\"GPU(Down)\""
      - "severity=\"critical\""
    target_matchers:
      - "alertname=~\"GPU(Down)\""
      - "severity=\"warning\""
receivers:
  - name: "page"
  - name: "ticket"
  - name: "discard"
route:
  receiver: "discard"
  routes:
    - group_by:
        - "cluster"
        - "rack"
        - "instance"
      group_interval: "1m"
      group_wait: "30s"
      matchers:
        - "alertname=~\"GPU(.+)\""
        - "severity=\"critical\""
      receiver: "page"
      repeat_interval: "12h"
      routes:
        - group_by:
            - "cluster"
            - "rack"
            - "cause"
          group_interval: "5m"
          group_wait: "2m"
          matchers:
            - "cause!=\"\""
            - "rack!=\"\""
        - group_by:
            - "cluster"
            - "rack"
            - "instance"
            - "cause"
          group_interval: "5m"
          matchers:
            - "cause!=\"\""
        - group_by:
            - "cluster"
            - "alertname"
          matchers:
            - "alertname=~\"GPU(DriverDown|FabricNotReady|ExporterDown|NodeGone|PowerLimitLowered|VGPUUnlicensed|SamplerMissingTicks|WindowShorterThanScrapeInterval)\""
        - group_by:
            - "cluster"
            - "fault"
          matchers:
            - "alertname=~\"GPU(ManyNodesFailing)\""
        - group_by:
            - "cluster"
            - "rack"
            - "instance"
            - "slurm_job"
            - "namespace"
            - "pod_group"
          matchers:
            - "alertname=~\"GPU(Stalled)\""
    - group_by:
        - "cluster"
        - "rack"
        - "instance"
      group_interval: "5m"
      group_wait: "30s"
      matchers:
        - "alertname=~\"GPU(.+)\""
        - "severity=\"warning\""
      receiver: "ticket"
      repeat_interval: "24h"
      routes:
        - group_by:
            - "cluster"
            - "rack"
            - "cause"
          group_interval: "5m"
          group_wait: "2m"
          matchers:
            - "cause!=\"\""
            - "rack!=\"\""
        - group_by:
            - "cluster"
            - "rack"
            - "instance"
            - "cause"
          group_interval: "5m"
          matchers:
            - "cause!=\"\""
        - group_by:
            - "cluster"
            - "alertname"
          matchers:
            - "alertname=~\"GPU(DriverDown|FabricNotReady|ExporterDown|NodeGone|PowerLimitLowered|VGPUUnlicensed|SamplerMissingTicks|WindowShorterThanScrapeInterval)\""
        - group_by:
            - "cluster"
            - "fault"
          matchers:
            - "alertname=~\"GPU(ManyNodesFailing)\""
        - group_by:
            - "cluster"
            - "rack"
            - "instance"
            - "slurm_job"
            - "namespace"
            - "pod_group"
          matchers:
            - "alertname=~\"GPU(Stalled)\""
