groups:
  - name: "gpupulse-throttling"
    rules:
      - alert: "GPUThermalThrottling"
        annotations:
          conditions: "thermal"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} is throttled for heat.{{ with $value }} Faults took {{ . | humanizePercentage }} of its work in the last 5 minutes.{{ end }} Check its airflow or coolant, and compare its temperature with its neighbours."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gputhermalthrottling"
          summary: "A GPU is losing clock to heat."
        expr: |
          (
            group by (cluster, uuid, rack, instance, gpu, model, serial, cause) (label_replace((
            gpu_condition:gpupulse_condition_info:last{condition=~"thermal", severity!="notice"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up
            or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~"thermal", severity!="notice"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname="GPUThermalThrottling", alertstate="firing"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120
          ), "cause", "thermal", "condition", "(.*)")) * on (cluster, uuid) group_left () max by (cluster, uuid) (gpu:gpupulse_work_lost_to_faults:ratio_rate5m)
            or 0 * group by (cluster, uuid, rack, instance, gpu, model, serial, cause) (label_replace((
            gpu_condition:gpupulse_condition_info:last{condition=~"thermal", severity!="notice"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up
            or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~"thermal", severity!="notice"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname="GPUThermalThrottling", alertstate="firing"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120
          ), "cause", "thermal", "condition", "(.*)"))
          )
          unless on (cluster, uuid) gpu:gpupulse_busy:ratio_rate5m < 0.05
        for: "10m"
        labels:
          severity: "warning"
      - alert: "GPUThermalThrottling"
        annotations:
          conditions: "thermal,memory_thermal,thermal_flag_when_cool"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} is throttled for heat.{{ with $value }} Faults took {{ . | humanizePercentage }} of its work in the last 5 minutes.{{ end }} Move work off it, then check its airflow or coolant."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gputhermalthrottling"
          summary: "A GPU is losing clock to heat."
        expr: |
          (
            group by (cluster, uuid, rack, instance, gpu, model, serial, cause) (label_replace((
            gpu_condition:gpupulse_condition_info:last{condition=~"thermal|memory_thermal|thermal_flag_when_cool", severity!="notice"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up
            or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~"thermal|memory_thermal|thermal_flag_when_cool", severity!="notice"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname="GPUThermalThrottling", alertstate="firing"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120
          ), "cause", "thermal", "condition", "(.*)")) * on (cluster, uuid) group_left () max by (cluster, uuid) (gpu:gpupulse_work_lost_to_faults:ratio_rate5m)
            or 0 * group by (cluster, uuid, rack, instance, gpu, model, serial, cause) (label_replace((
            gpu_condition:gpupulse_condition_info:last{condition=~"thermal|memory_thermal|thermal_flag_when_cool", severity!="notice"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up
            or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~"thermal|memory_thermal|thermal_flag_when_cool", severity!="notice"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname="GPUThermalThrottling", alertstate="firing"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120
          ), "cause", "thermal", "condition", "(.*)"))
          )
          and on (cluster, uuid) (gpu:gpupulse_work_lost_to_faults:ratio_rate5m >= 0.2 or (ALERTS{alertname="GPUThermalThrottling", severity="critical", alertstate="firing"} unless on (cluster, uuid) gpupulse_gpu_up == 1))
        for: "5m"
        labels:
          severity: "critical"
      - alert: "GPUOverheated"
        annotations:
          conditions: "thermal"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} is throttled for heat, although it is hardly busy. Keep work off it, and check its fan or coolant."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuoverheated"
          summary: "A GPU is so hot that it is slowed down, even with little or no load."
        expr: |
          group by (cluster, uuid, rack, instance, gpu, model, serial) ((
            gpu_condition:gpupulse_condition_info:last{condition=~"thermal", severity!="notice"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up
            or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~"thermal", severity!="notice"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname="GPUOverheated", alertstate="firing"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120
          ))
          and on (cluster, uuid) gpu:gpupulse_busy:ratio_rate5m < 0.05
        for: "10m"
        labels:
          severity: "warning"
      - alert: "GPUThermalBursts"
        annotations:
          conditions: "thermal"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} throttles for heat many times a minute, for under a second on average. Check its cooling before the bursts become continuous."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gputhermalbursts"
          summary: "Heat keeps cutting the clock of a GPU for fractions of a second."
        expr: |
          group by (cluster, uuid, rack, instance, gpu, model, serial, cause) (label_replace((
            gpu_condition:gpupulse_condition_info:last{condition=~"thermal"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up
            or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~"thermal"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname="GPUThermalBursts", alertstate="firing"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120
          ), "cause", "thermal", "condition", "(.*)"))
          and on (cluster, uuid) (60 * rate(gpupulse_throttle_episodes_total{cause="thermal"}[5m]) >= 3 and rate(gpupulse_throttled_seconds_total{cause="thermal"}[5m]) < rate(gpupulse_throttle_episodes_total{cause="thermal"}[5m]))
        for: "15m"
        labels:
          severity: "warning"
      - alert: "GPUThermalMarginLow"
        annotations:
          conditions: "running_hot"
          description: "A little more heat will slow GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} down. Check the inlet temperature and the fans."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gputhermalmarginlow"
          summary: "A loaded GPU is at or near its maximum operating temperature."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"running_hot\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"running_hot\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUThermalMarginLow\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "15m"
        labels:
          severity: "warning"
      - alert: "GPUHardwareSlowdown"
        annotations:
          conditions: "power_brake,hw_slowdown"
          description: "The clock of GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} is cut by {{ $labels.cause }}.{{ with $value }} Faults took {{ . | humanizePercentage }} of its work in the last 5 minutes.{{ end }} Look for power supply events in the BMC log."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuhardwareslowdown"
          summary: "A power brake or a hardware slowdown is cutting the clock of a GPU."
        expr: "(\n  group by (cluster, uuid, rack, instance, gpu, model, serial, cause) (label_replace(gpu_condition:gpupulse_condition_info:last{condition=~\"power_brake|hw_slowdown\", severity!=\"notice\"}, \"cause\", \"$1\", \"condition\", \"(.*)\")) * on (cluster, uuid) group_left () max by (cluster, uuid) (gpu:gpupulse_work_lost_to_faults:ratio_rate5m)\n  or 0 * group by (cluster, uuid, rack, instance, gpu, model, serial, cause) (label_replace(gpu_condition:gpupulse_condition_info:last{condition=~\"power_brake|hw_slowdown\", severity!=\"notice\"}, \"cause\", \"$1\", \"condition\", \"(.*)\"))\n)"
        labels:
          severity: "warning"
      - alert: "GPUHardwareSlowdown"
        annotations:
          conditions: "power_brake,hw_slowdown"
          description: "The clock of GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} is cut by {{ $labels.cause }}.{{ with $value }} Faults took {{ . | humanizePercentage }} of its work in the last 5 minutes.{{ end }} Look for power supply events in the BMC log, and check the power cables."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuhardwareslowdown"
          summary: "A power brake or a hardware slowdown holds a GPU down."
        expr: |
          (
            group by (cluster, uuid, rack, instance, gpu, model, serial, cause) (label_replace(gpu_condition:gpupulse_condition_info:last{condition=~"power_brake|hw_slowdown", severity!="notice"}, "cause", "$1", "condition", "(.*)")) * on (cluster, uuid) group_left () max by (cluster, uuid) (gpu:gpupulse_work_lost_to_faults:ratio_rate5m)
            or 0 * group by (cluster, uuid, rack, instance, gpu, model, serial, cause) (label_replace(gpu_condition:gpupulse_condition_info:last{condition=~"power_brake|hw_slowdown", severity!="notice"}, "cause", "$1", "condition", "(.*)"))
          )
          and on (cluster, uuid, cause) (rate(gpupulse_throttled_seconds_total{cause=~"power_brake|hw_slowdown"}[5m]) >= 0.2 or (ALERTS{alertname="GPUHardwareSlowdown", severity="critical", alertstate="firing"} unless on (cluster, uuid) gpupulse_gpu_up == 1))
        labels:
          severity: "critical"
      - alert: "GPUClockLow"
        annotations:
          conditions: "clock_held"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} runs far below its reference clock.{{ with $value }} Faults took {{ . | humanizePercentage }} of its work in the last 5 minutes.{{ end }} Look for locked or application clocks with nvidia-smi -q -d CLOCK,PERFORMANCE."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuclocklow"
          summary: "A loaded GPU runs far below its reference clock, and neither heat nor its power limit explains it."
        expr: "(\n  group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"clock_held\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"clock_held\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUClockLow\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n)) * on (cluster, uuid) group_left () max by (cluster, uuid) (gpu:gpupulse_work_lost_to_faults:ratio_rate5m)\n  or 0 * group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"clock_held\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"clock_held\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUClockLow\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))\n)"
        for: "15m"
        labels:
          severity: "warning"
      - alert: "GPUPowerLimitLowered"
        annotations:
          conditions: "power_limit_lowered"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} is held back by a lowered power limit.{{ with $value }} Faults took {{ . | humanizePercentage }} of its work in the last 5 minutes.{{ end }} Find out whether that is intended; nvidia-smi -q -d POWER shows both limits."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpupowerlimitlowered"
          summary: "A power limit that is set below its default holds a GPU back."
        expr: "(\n  group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"power_limit_lowered\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"power_limit_lowered\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUPowerLimitLowered\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n)) * on (cluster, uuid) group_left () max by (cluster, uuid) (gpu:gpupulse_work_lost_to_faults:ratio_rate5m)\n  or 0 * group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"power_limit_lowered\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"power_limit_lowered\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUPowerLimitLowered\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))\n)"
        for: "15m"
        labels:
          severity: "warning"
      - alert: "GPUNodeThrottling"
        annotations:
          description: "{{ $value | printf \"%.0f\" }} GPUs of {{ $labels.instance }} are throttled by {{ $labels.cause }} together. Check the cooling and the power supplies of the node before any card."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpunodethrottling"
          summary: "Several GPUs of one node are throttling together."
        expr: |
          count by (cluster, rack, instance, cause) (
            group by (cluster, rack, instance, uuid, cause) (gpu_cause:gpupulse_harmful_throttling:present)
          ) >= 3
        for: "10m"
        labels:
          severity: "warning"
      - alert: "GPURackThrottling"
        annotations:
          description: "{{ $value | printf \"%.0f\" }} GPUs in rack {{ $labels.rack }} are throttled by {{ $labels.cause }} together. Check the cooling and the power feed of the rack before any node."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpurackthrottling"
          summary: "GPUs in several nodes of one rack are throttling together."
        expr: |
          count by (cluster, rack, cause) (
            group by (cluster, rack, uuid, cause) (gpu_cause:gpupulse_harmful_throttling:present{rack!=""})
          ) >= 4
          and
          count by (cluster, rack, cause) (
            group by (cluster, rack, instance, cause) (gpu_cause:gpupulse_harmful_throttling:present{rack!=""})
          ) >= 2
        for: "10m"
        labels:
          severity: "critical"
      - alert: "GPURackThrottlingSevere"
        annotations:
          description: "{{ $value | printf \"%.0f\" }} GPUs in rack {{ $labels.rack }} are throttled by {{ $labels.cause }} together, at least one of them severely. Check the cooling and the power feed of the rack before any node."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpurackthrottlingsevere"
          summary: "GPUs in several nodes of one rack are throttling together, and at least one of them severely."
        expr: |
          count by (cluster, rack, cause) (
            group by (cluster, rack, uuid, cause) (gpu_cause:gpupulse_harmful_throttling:present{rack!=""} or ALERTS{alertname=~"GPUThermalThrottling|GPUHardwareSlowdown", severity="critical", alertstate="firing", rack!=""})
          ) >= 4
          and
          count by (cluster, rack, cause) (
            group by (cluster, rack, instance, cause) (gpu_cause:gpupulse_harmful_throttling:present{rack!=""} or ALERTS{alertname=~"GPUThermalThrottling|GPUHardwareSlowdown", severity="critical", alertstate="firing", rack!=""})
          ) >= 2
          and on (cluster, rack, cause) ALERTS{alertname=~"GPUThermalThrottling|GPUHardwareSlowdown|GPURackThrottlingSevere", severity="critical", alertstate="firing", rack!=""}
        labels:
          severity: "critical"
  - name: "gpupulse-fleet"
    rules:
      - alert: "GPUSlowerThanPeers"
        annotations:
          description: "The peers of GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} run at {{ $value | printf \"%.2f\" }} times its clock. See on the node dashboard which cause takes its clock."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuslowerthanpeers"
          summary: "A GPU runs slower than others of its model under like load."
        expr: |
          max without (peers) (
            (
              gpu_peers:gpupulse_peer_score:ratio5m{peers="power_capped"}
              or ignoring (peers) gpu_peers:gpupulse_peer_score:ratio5m{peers="all"}
            )
            > on (model, peers) group_left () max by (model, peers) (model_peers:gpupulse_peer_score:fence5m)
          ) >= 1.03
        for: "30m"
        labels:
          severity: "info"
      - alert: "GPUStalled"
        annotations:
          conditions: "stalled"
          description: "{{ if $labels.gpu }}GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} is fully utilised, but draws little power and moves no data.{{ else }}{{ with $labels.slurm_job }}Slurm job {{ . }}{{ else }}{{ $labels.namespace }}/{{ $labels.pod_group }}{{ end }} seems to hang on {{ $value | printf \"%.0f\" }} of its GPUs.{{ $job := printf `gpu_holder:gpupulse_holder:present{cluster=%q, slurm_job=%q, namespace=%q, pod_group=%q}` $labels.cluster $labels.slurm_job $labels.namespace $labels.pod_group }}{{ $stalled := printf `(%s and on (cluster, uuid) gpu_condition:gpupulse_condition_info:last{condition=~\"stalled\"})` $job }}{{ $others := printf `(%s unless on (cluster, uuid) gpu_condition:gpupulse_condition_info:last{condition=~\"stalled\"})` $job }}{{ range printf `topk(3, %[2]s and on () count(%[2]s) <= count(%[1]s) or %[1]s and on () count(%[1]s) < count(%[2]s))` $stalled $others | query }} GPU {{ .Labels.gpu }} of {{ .Labels.instance }} differs from the rest of the job.{{ end }}{{ end }} See whether the job still makes progress."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpustalled"
          summary: "The job on a GPU seems to hang."
        expr: |
          count by (cluster, slurm_job, namespace, pod_group) ((gpu_holder:gpupulse_holder:present{slurm_job!=""} or gpu_holder:gpupulse_holder:present{pod!=""}) and on (cluster, uuid) group by (cluster, uuid, rack, instance, gpu, model, serial) ((
            gpu_condition:gpupulse_condition_info:last{condition=~"stalled"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up
            or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~"stalled"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname="GPUStalled", alertstate="firing"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120
          )))
          or group by (cluster, uuid, rack, instance, gpu, model, serial) ((
            gpu_condition:gpupulse_condition_info:last{condition=~"stalled"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up
            or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~"stalled"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname="GPUStalled", alertstate="firing"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120
          )) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} or gpu_holder:gpupulse_holder:present{pod!=""})
        for: "10m"
        labels:
          severity: "warning"
  - name: "gpupulse-health"
    rules:
      - alert: "GPUDown"
        annotations:
          conditions: "no_answer"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} does not answer. Drain the node, and look for an Xid in its kernel log."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpudown"
          summary: "A GPU has stopped answering."
        expr: |
          group by (cluster, uuid, rack, instance, gpu, model, serial) ((
            gpu_condition:gpupulse_condition_info:last{condition=~"no_answer", severity!="notice"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up
            or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~"no_answer", severity!="notice"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname="GPUDown", alertstate="firing"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120
          ))
          unless on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up == 1
          unless on (cluster, uuid) gpupulse_gpu_up{uuid!=""} == 1
          unless on (cluster, rack, instance, gpu, uuid) (
            group by (cluster, uuid, rack, instance, gpu, model, serial) ((
            gpu_condition:gpupulse_condition_info:last{condition=~"no_answer", severity!="notice"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up
            or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~"no_answer", severity!="notice"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname="GPUDown", alertstate="firing"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120
          ))
            and on (cluster, rack, instance) node:gpupulse_driver_up:last == 0
            unless on (cluster, rack, instance, gpu, uuid) ALERTS{alertname="GPUDown", severity="critical", alertstate="firing"}
          )
        for: "2m"
        labels:
          severity: "critical"
      - alert: "GPUDown"
        annotations:
          conditions: "no_answer"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} has stopped answering and come back several times. Drain the node, and look for an Xid in its kernel log."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpudown"
          summary: "A GPU keeps failing to answer for a time."
        expr: |
          group by (cluster, uuid, rack, instance, gpu, model, serial) ((
            gpu_condition:gpupulse_condition_info:last{condition=~"no_answer", severity!="notice"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up
            or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~"no_answer", severity!="notice"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname="GPUDown", alertstate="firing"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120
          ))
          and on (cluster, rack, instance, gpu, uuid) (max_over_time(gpupulse_gpu_up[3m]) == 1 and ignoring (condition, severity, action) gpupulse_condition_info{condition="no_answer"})
        for: "5m"
        labels:
          severity: "warning"
      - alert: "GPUMissing"
        annotations:
          description: "{{ $labels.instance }} lacks {{ $value | printf \"%.0f\" }} of the GPUs that it should have. Compare nvidia-smi -L with lspci on the node."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpumissing"
          summary: "A node has fewer GPUs than it should have."
        expr: "(node:gpupulse_gpus_missing:last > 0 and on (cluster, rack, instance) (gpupulse_driver_up == 1 or ALERTS{alertname=\"GPUMissing\", alertstate=\"firing\"}))"
        for: "1m"
        labels:
          severity: "critical"
      - alert: "GPUDriverDown"
        annotations:
          description: "The exporter on {{ $labels.instance }} cannot reach the NVIDIA driver, so none of its GPUs is watched. Read the log of the exporter, which names the error and its remedy."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpudriverdown"
          summary: "The NVIDIA driver of a node does not answer."
        expr: "(node:gpupulse_driver_up:last == 0 and on (cluster, rack, instance) (gpupulse_driver_up or ALERTS{alertname=\"GPUDriverDown\", alertstate=\"firing\"}))"
        for: "5m"
        labels:
          severity: "critical"
      - alert: "GPUFabricNotReady"
        annotations:
          conditions: "fabric_not_ready"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} has not joined its NVLink fabric, or the fabric is unhealthy, so CUDA jobs may not start. Check the Fabric Manager and its log."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpufabricnotready"
          summary: "A GPU is not a working part of its NVLink fabric."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"fabric_not_ready\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"fabric_not_ready\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUFabricNotReady\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "2m"
        labels:
          severity: "critical"
      - alert: "GPUManyNodesFailing"
        annotations:
          description: "{{ $value | printf \"%.0f\" }} nodes have the fault {{ $labels.fault }}. Stop any rollout of the driver or the Fabric Manager, and look at one of the nodes."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpumanynodesfailing"
          summary: "The driver or the NVLink fabric has failed on many nodes at once."
        expr: |
          count by (cluster, fault) (group by (cluster, rack, instance, fault) (label_replace(ALERTS{alertname=~"GPUDriverDown|GPUFabricNotReady"}, "fault", "$1", "alertname", "(.*)"))) >= 4
          and group by (cluster, fault) (label_replace(ALERTS{alertname=~"GPUDriverDown|GPUFabricNotReady", alertstate="firing"}, "fault", "$1", "alertname", "(.*)"))
        labels:
          severity: "critical"
      - alert: "GPUSeriousXid"
        annotations:
          conditions: "serious_xid"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} has reported a serious Xid{{ with $labels.xid }}: {{ . }}{{ end }}. Drain the node, and save the output of nvidia-bug-report.sh before any reset."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuseriousxid"
          summary: "A GPU has reported an Xid error that points at hardware or firmware."
        expr: |
          group by (cluster, uuid, xid) (max_over_time(gpupulse_xid_last_timestamp_seconds{xid=~"46|48|54|62|64|74|79|95|109|110|119|120|136|140|143|144|145|146|149|150|151|155|156|158|167|169|172|173|175"}[1d]) > on (cluster, uuid) group_left () max by (cluster, uuid) (max_over_time(gpupulse_xid_last_timestamp_seconds{xid=~"46|48|54|62|64|74|79|95|109|110|119|120|136|140|143|144|145|146|149|150|151|155|156|158|167|169|172|173|175"}[1d])) - 60)
          * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, group by (cluster, uuid, rack, instance, gpu, model, serial) ((gpu_condition:gpupulse_condition_info:last{condition=~"serious_xid", severity!="notice"} or gpu_condition:gpupulse_incidents:new5m{condition="serious_xid"})))
          or on (cluster, uuid) group by (cluster, uuid, rack, instance, gpu, model, serial) ((gpu_condition:gpupulse_condition_info:last{condition=~"serious_xid", severity!="notice"} or gpu_condition:gpupulse_incidents:new5m{condition="serious_xid"}))
        labels:
          severity: "critical"
      - alert: "GPUUncorrectableECC"
        annotations:
          conditions: "uncorrectable_ecc"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} has had an uncorrectable ECC error since it was last reset. Drain the GPU and reset it."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuuncorrectableecc"
          summary: "The memory of a GPU has had an uncorrectable error."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((gpu_condition:gpupulse_condition_info:last{condition=~\"uncorrectable_ecc\", severity!=\"notice\"} or gpu_condition:gpupulse_incidents:new5m{condition=\"uncorrectable_ecc\"}))"
        labels:
          severity: "critical"
      - alert: "GPURowRemapFailed"
        annotations:
          conditions: "row_remap_failed"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} has failed to remap a memory row, and a reset will not fix that. Take it out of service and have it replaced."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpurowremapfailed"
          summary: "A GPU could not replace a faulty memory row."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) (gpu_condition:gpupulse_condition_info:last{condition=~\"row_remap_failed\", severity!=\"notice\"})"
        labels:
          severity: "critical"
      - alert: "GPURecoveryPending"
        annotations:
          conditions: "recovery_pending"
          description: "The driver asks for a recovery of GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }}. Drain the node, and do what gpupulse_exporter check says."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpurecoverypending"
          summary: "The driver asks for a GPU to be reset or its node to be rebooted."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) (gpu_condition:gpupulse_condition_info:last{condition=~\"recovery_pending\", severity!=\"notice\"})"
        labels:
          severity: "warning"
  - name: "gpupulse-conditions"
    rules:
      - alert: "GPURowRemapPending"
        annotations:
          conditions: "row_remap_pending"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} has a faulty memory row that stays in use until the GPU is reset. Drain the GPU and reset it."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpurowremappending"
          summary: "A GPU needs a reset to replace a faulty memory row."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) (gpu_condition:gpupulse_condition_info:last{condition=~\"row_remap_pending\", severity!=\"notice\"})"
        labels:
          severity: "warning"
      - alert: "GPUNVLinkDown"
        annotations:
          conditions: "nvlink_down"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} has fewer working NVLinks than it had, or than similar GPUs in its node. Drain the node, and run nvidia-smi nvlink --status."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpunvlinkdown"
          summary: "A GPU has lost NVLinks."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"nvlink_down\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"nvlink_down\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUNVLinkDown\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "2m"
        labels:
          severity: "critical"
      - alert: "GPUPCIeDegraded"
        annotations:
          conditions: "pcie_degraded"
          description: "Under load, the PCIe link of GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} is narrower or slower than it was, or than those of similar GPUs in its node. Have the card and its riser reseated."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpupciedegraded"
          summary: "The PCIe link of a GPU is slower than it should be."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"pcie_degraded\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"pcie_degraded\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUPCIeDegraded\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "2m"
        labels:
          severity: "warning"
      - alert: "GPUPowerSensorFault"
        annotations:
          conditions: "power_sensor_fault"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} keeps reporting a power draw far above its limit. Power-cycle the node, and check the firmware of the card."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpupowersensorfault"
          summary: "The power reading of a GPU cannot be right."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"power_sensor_fault\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"power_sensor_fault\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUPowerSensorFault\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "15m"
        labels:
          severity: "warning"
      - alert: "GPUMemoryThermalThrottling"
        annotations:
          conditions: "memory_thermal"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} is throttled by the temperature of its memory. Check its airflow or coolant, and then the thermal pads."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpumemorythermalthrottling"
          summary: "A GPU is throttled because its memory is too hot."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"memory_thermal\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"memory_thermal\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUMemoryThermalThrottling\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "10m"
        labels:
          severity: "warning"
      - alert: "GPUThermalFlagWhenCool"
        annotations:
          conditions: "thermal_flag_when_cool"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} loses clock to thermal throttling, but none of its sensors is hot. Check its target temperature and its firmware."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gputhermalflagwhencool"
          summary: "A GPU is throttled for heat although it is not hot."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"thermal_flag_when_cool\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"thermal_flag_when_cool\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUThermalFlagWhenCool\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "10m"
        labels:
          severity: "warning"
      - alert: "GPUCappedBelowLimit"
        annotations:
          conditions: "capped_below_limit"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} loses clock to the power cap under steady load, but draws far less than its limit. Check its firmware, and look for a power cap in the BMC."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpucappedbelowlimit"
          summary: "A GPU is power-capped while it draws far less than its limit."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"capped_below_limit\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"capped_below_limit\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUCappedBelowLimit\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "15m"
        labels:
          severity: "warning"
      - alert: "GPUMemoryClockLow"
        annotations:
          conditions: "memory_clock_low"
          description: "The memory of GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} runs far below its maximum clock under load. Look for a locked memory clock with nvidia-smi -q -d CLOCK."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpumemoryclocklow"
          summary: "The memory clock of a loaded GPU is far below its maximum."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"memory_clock_low\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"memory_clock_low\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUMemoryClockLow\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "15m"
        labels:
          severity: "warning"
      - alert: "GPUMemoryUnrepairable"
        annotations:
          conditions: "memory_unrepairable"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} has faulty memory that a reset will not fix. Take it out of service and have it replaced."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpumemoryunrepairable"
          summary: "The memory of a GPU is beyond repair."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) (gpu_condition:gpupulse_condition_info:last{condition=~\"memory_unrepairable\", severity!=\"notice\"})"
        labels:
          severity: "critical"
      - alert: "GPURepairPending"
        annotations:
          conditions: "repair_pending"
          description: "A memory channel or a group of SMs of GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} waits to be repaired. Drain the GPU and reset it."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpurepairpending"
          summary: "A GPU needs a reset to repair a part of itself."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) (gpu_condition:gpupulse_condition_info:last{condition=~\"repair_pending\", severity!=\"notice\"})"
        labels:
          severity: "warning"
      - alert: "GPUSwitchError"
        annotations:
          conditions: "switch_error"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} depends on an NVSwitch that has reported a fatal SXid. Drain the node, and save the output of nvidia-bug-report.sh."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuswitcherror"
          summary: "An NVSwitch has had a fatal error."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((gpu_condition:gpupulse_condition_info:last{condition=~\"switch_error\", severity!=\"notice\"} or gpu_condition:gpupulse_incidents:new5m{condition=\"switch_error\"}))"
        labels:
          severity: "critical"
      - alert: "GPUVGPUUnlicensed"
        annotations:
          conditions: "vgpu_unlicensed"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} has no licence, so the driver slows it down. Check nvidia-gridd and its licence server."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuvgpuunlicensed"
          summary: "A vGPU has no licence."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"vgpu_unlicensed\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"vgpu_unlicensed\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUVGPUUnlicensed\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "15m"
        labels:
          severity: "warning"
      - alert: "GPUErrorsRising"
        annotations:
          conditions: "errors_rising"
          description: "The corrected ECC errors, PCIe replays or NVLink errors of GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} keep growing. Have it checked when it is next drained."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuerrorsrising"
          summary: "A GPU corrects far more errors than a healthy one."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"errors_rising\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"errors_rising\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUErrorsRising\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "15m"
        labels:
          severity: "warning"
      - alert: "GPUInfoROMCorrupt"
        annotations:
          conditions: "inforom_corrupt"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} cannot keep its record of memory errors. Ask its vendor to restore the InfoROM."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuinforomcorrupt"
          summary: "The InfoROM of a GPU is corrupt."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"inforom_corrupt\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"inforom_corrupt\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUInfoROMCorrupt\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "15m"
        labels:
          severity: "warning"
      - alert: "GPUUnreadable"
        annotations:
          conditions: "unreadable"
          description: "Some readings of GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} fail or hang, so it may have a problem that raises no alert. Read the log of the exporter, which names the reading."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuunreadable"
          summary: "The health of a GPU cannot be judged."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"unreadable\", severity!=\"notice\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"unreadable\", severity!=\"notice\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUUnreadable\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "15m"
        labels:
          severity: "warning"
  - name: "gpupulse-exporter"
    rules:
      - alert: "GPUExporterDown"
        annotations:
          description: "The exporter on {{ $labels.instance }} cannot be scraped, so no other alert can fire for its GPUs. Check that the node is up and the exporter is running."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuexporterdown"
          summary: "A GPU exporter cannot be scraped."
        expr: |
          max by (cluster, rack, instance) (up{job="gpupulse"}) == 0
        for: "20m"
        labels:
          severity: "warning"
      - alert: "GPUNodeGone"
        annotations:
          description: "{{ $labels.instance }} has left service discovery or stopped sending data, so its GPUs are not watched. Find out whether it was removed on purpose, and which alerts it had before."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpunodegone"
          summary: "A GPU node is no longer a scrape target."
        expr: |
          group by (cluster, rack, instance) (last_over_time(up{job="gpupulse"}[1d]))
          unless on (cluster, instance) up{job="gpupulse"}
          unless on (cluster, instance) (last_over_time(gpu:gpupulse_gpu_info:current[1d]) and on (cluster, uuid) gpupulse_gpu_up)
        for: "20m"
        labels:
          severity: "warning"
      - alert: "GPUMonitoringIncomplete"
        annotations:
          description: "Nodes whose exporter cannot read the kernel log, save its state, or ask the scheduler for the holders of its GPUs: {{ $value | printf \"%.0f\" }}. Read the log of one such exporter, which names the error."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpumonitoringincomplete"
          summary: "Some GPU exporters cannot see every fault, remember faults, or tell who holds their GPUs."
        expr: |
          count by (cluster) (group by (cluster, rack, instance) (gpupulse_kernel_log_up == 0 or gpupulse_state_saved == 0 or gpupulse_allocation_source_up == 0))
        for: "15m"
        labels:
          severity: "warning"
      - alert: "GPUSamplerMissingTicks"
        annotations:
          description: "The exporter on {{ $labels.instance }} misses {{ $value | humanizePercentage }} of its ticks, so brief events can go unseen. Raise or remove its CPU limit."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpusamplermissingticks"
          summary: "A GPU exporter is too late for many of its samples."
        expr: |
          sum by (cluster, rack, instance) (rate(gpupulse_sampler_missed_ticks_total[5m]))
          / sum by (cluster, rack, instance) (rate(gpupulse_sampler_missed_ticks_total[5m]) + rate(gpupulse_sampler_samples_total[5m]))
          > 0.1
        for: "15m"
        labels:
          severity: "warning"
      - alert: "GPUWindowShorterThanScrapeInterval"
        annotations:
          description: "The window on {{ $labels.instance }} is {{ $value | printf \"%.0f\" }} s shorter than the scrape interval, so extremes fall between scrapes. Raise --aggregate.window, or scrape more often."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpuwindowshorterthanscrapeinterval"
          summary: "The window of a GPU exporter is shorter than its scrape interval."
        expr: |
          max by (cluster, rack, instance) (
            max without (gpu, uuid) (idelta(gpupulse_observed_seconds_total[15m])) - gpupulse_window_seconds
          ) > 1
        for: "15m"
        labels:
          severity: "warning"
