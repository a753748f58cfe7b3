groups:
  - name: "gpupulse.rules"
    rules:
      - expr: |
          max by (cluster, uuid, rack, instance, gpu, model, serial) (
            last_over_time(gpupulse_gpu_info{uuid!=""}[5m])
            and on (cluster, rack, instance, gpu, uuid)
            topk by (cluster, uuid) (1, last_over_time(gpupulse_gpu_up[5m]) + 1 / (2 + last_over_time(gpupulse_observed_seconds_total[5m])))
          )
        record: "gpu:gpupulse_gpu_info:current"
      - expr: |
          max by (cluster, rack, instance) (gpupulse_driver_up)
          or (node:gpupulse_driver_up:last and on (cluster, rack, instance) last_over_time(up{job="gpupulse"}[3600s]))
        record: "node:gpupulse_driver_up:last"
      - expr: |
          (
            max by (cluster, rack, instance) (gpupulse_gpus_expected)
            or max by (cluster, rack, instance) (gpupulse_gpus) and max by (cluster, rack, instance) (gpupulse_state_saved) == 1
            or max by (cluster, rack, instance) (max_over_time(gpupulse_gpus[1d]))
          )
          - max by (cluster, rack, instance) (gpupulse_gpus)
          and max by (cluster, rack, instance) (gpupulse_driver_up) == 1
          or (node:gpupulse_gpus_missing:last and on (cluster, rack, instance) last_over_time(up{job="gpupulse"}[3600s]))
        record: "node:gpupulse_gpus_missing:last"
      - expr: |
          topk by (cluster, uuid) (1, group by (cluster, uuid, rack, instance, gpu, model, serial, pci_bus_id) (
            last_over_time(gpupulse_gpu_info{uuid!=""}[10m]) or last_over_time(gpu:gpupulse_gpu_absent:info[10m])
          ))
          unless on (cluster, uuid) gpupulse_gpu_up
          unless on (cluster, rack, instance, pci_bus_id) gpupulse_gpu_info{pci_bus_id!=""}
          and on (cluster, rack, instance) (
            max by (cluster, rack, instance) (up{job="gpupulse"}) == 0
            or node:gpupulse_driver_up:last == 0 and on (cluster, rack, instance) up{job="gpupulse"}
            or node:gpupulse_gpus_missing:last > 0 and on (cluster, rack, instance) up{job="gpupulse"}
          )
        record: "gpu:gpupulse_gpu_absent:info"
      - expr: |
          group by (cluster, uuid, condition, severity) (gpupulse_condition_info{uuid!="", severity!="notice"} or gpupulse_condition_info{uuid!="", condition=~"thermal|running_hot|errors_rising|inforom_corrupt|stalled|starved|few_sms_active"}) * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
          or group by (cluster, rack, instance, gpu, uuid, condition, severity) (gpupulse_condition_info{uuid="", severity!="notice"} or gpupulse_condition_info{uuid="", condition=~"thermal|running_hot|errors_rising|inforom_corrupt|stalled|starved|few_sms_active"})
          or (
            gpu_condition:gpupulse_condition_info:last
            unless on (cluster, uuid) gpupulse_gpu_up{uuid!=""}
            and on (cluster, uuid) gpu:gpupulse_gpu_absent:info
          )
          or (
            gpu_condition:gpupulse_condition_info:last
            unless on (cluster, uuid) gpupulse_gpu_up{uuid!=""}
            and on (cluster, rack, instance) (last_over_time(up{job="gpupulse"}[3600s]) unless on (cluster, rack, instance) (gpupulse_gpu_up or gpupulse_driver_up == 1))
          )
        record: "gpu_condition:gpupulse_condition_info:last"
      - expr: |
          group by (cluster, uuid, condition) (
            max by (cluster, uuid, condition) (max_over_time(gpupulse_incidents_total{uuid!="", condition=~"serious_xid|uncorrectable_ecc|switch_error"}[5m]))
            unless
              max by (cluster, uuid, condition) (max_over_time(gpupulse_incidents_total{uuid!="", condition=~"serious_xid|uncorrectable_ecc|switch_error"}[5m]))
              <= max by (cluster, uuid, condition) (max_over_time(gpupulse_incidents_total{uuid!="", condition=~"serious_xid|uncorrectable_ecc|switch_error"}[1d] offset 5m))
            and on (cluster, uuid, condition) time() - max_over_time(gpupulse_incident_last_timestamp_seconds{uuid!="", condition=~"serious_xid|uncorrectable_ecc|switch_error"}[5m]) < 24 * 3600
          ) * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
        record: "gpu_condition:gpupulse_incidents:new5m"
      - expr: |
          label_replace(
            ((group by (cluster, uuid, namespace, pod) (group by (cluster, uuid, namespace, pod, container) (gpupulse_allocation_info{slurm_job="", pod!="", exported_pod=""} or label_replace(label_replace(label_replace(gpupulse_allocation_info{slurm_job="", exported_pod!=""}, "container", "$1", "exported_container", "(.*)"), "namespace", "$1", "exported_namespace", "(.*)"), "pod", "$1", "exported_pod", "(.*)"))) or group by (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""}))
          or on (cluster, uuid) (
            group by (cluster, uuid, slurm_job, pod_uid) (gpupulse_workload_memory_bytes{slurm_job!=""} or gpupulse_workload_memory_bytes{pod_uid!=""})
            * on (pod_uid) group_left (namespace, pod) topk by (pod_uid) (1, group by (pod_uid, namespace, pod) (label_replace((kube_pod_info{uid!="", pod!="", exported_pod=""} or label_replace(label_replace(label_replace(kube_pod_info{uid!="", exported_pod!=""}, "container", "$1", "exported_container", "(.*)"), "namespace", "$1", "exported_namespace", "(.*)"), "pod", "$1", "exported_pod", "(.*)")), "pod_uid", "$1", "uid", "(.*)")))
            or on (cluster, uuid, slurm_job, pod_uid) group by (cluster, uuid, slurm_job, pod_uid) (gpupulse_workload_memory_bytes{slurm_job!=""} or gpupulse_workload_memory_bytes{pod_uid!=""})
          )
          ) * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current),
            "pod_group", "$1", "pod", "(.+?)(-(master|worker|launcher|chief))?(-[0-9]+)?(-[b-df-hj-np-tv-xz24-9]{5})?"
          )
        record: "gpu_holder:gpupulse_holder:present"
      - expr: |
          group by (cluster, uuid, rack, instance, gpu, model, serial, cause) (
            label_replace(gpu_condition:gpupulse_condition_info:last{condition=~"thermal|memory_thermal|thermal_flag_when_cool", severity!="notice"}, "cause", "thermal", "", "")
            or label_replace(gpu_condition:gpupulse_condition_info:last{condition=~"power_brake|hw_slowdown", severity!="notice"}, "cause", "$1", "condition", "(.*)")
          )
        record: "gpu_cause:gpupulse_harmful_throttling:present"
      - expr: |
          clamp_min(sum by (cluster, uuid) (rate(gpupulse_observed_seconds_total[5m])), 1)
          * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
        record: "gpu:gpupulse_exporter_overlap:ratio_rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_observed_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_observed_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_busy_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_busy_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_sm_busy_cycles_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_sm_busy_cycles:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_sm_clock_observed_busy_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid, cause) (rate(gpupulse_clock_lost_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu_cause:gpupulse_clock_lost_seconds:rate5m"
      - expr: |
          gpu:gpupulse_busy_seconds:rate5m
          / (gpu:gpupulse_observed_seconds:rate5m > 0)
        record: "gpu:gpupulse_busy:ratio_rate5m"
      - expr: |
          gpu:gpupulse_sm_busy_cycles:rate5m
          / (gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m > 0)
        record: "gpu:gpupulse_sm_busy_clock_hertz:mean5m"
      - expr: |
          sum by (cluster, cause) (gpu_cause:gpupulse_clock_lost_seconds:rate5m)
        record: "fleet_cause:gpupulse_clock_lost_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid, state) (rate(gpupulse_time_seconds_total{state!="down"}[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
          > 0
        record: "gpu_state:gpupulse_time_seconds:rate5m"
      - expr: |
          (
            topk by (cluster, uuid) (1, group by (cluster, uuid, rack, instance, gpu, model, serial) (last_over_time(gpu:gpupulse_gpu_absent:info[6m]))) - on (cluster, uuid) group_left () sum by (cluster, uuid) (gpu_state:gpupulse_time_seconds:rate5m{state!="down"})
            or on (cluster, uuid) topk by (cluster, uuid) (1, group by (cluster, uuid, rack, instance, gpu, model, serial) (last_over_time(gpu:gpupulse_gpu_absent:info[6m])))
            or on (cluster, uuid) max by (cluster, uuid) (rate(gpupulse_time_seconds_total{state="down"}[5m])) * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
            or max by (cluster, rack, instance, gpu, uuid) (rate(gpupulse_time_seconds_total{state="down", uuid=""}[5m])) unless on (cluster, rack, instance) gpu:gpupulse_gpu_absent:info
          ) > 0
        labels:
          state: "down"
        record: "gpu_state:gpupulse_time_seconds:rate5m"
      - expr: |
          sum without (state) (gpu_state:gpupulse_time_seconds:rate5m{state="slowed_by_fault"})
          / (sum without (state) (gpu_state:gpupulse_time_seconds:rate5m{state=~"working|slowed_by_fault"}) >= 0.05)
        record: "gpu:gpupulse_work_lost_to_faults:ratio_rate5m"
  - interval: "60s"
    name: "gpupulse-account.rules"
    rules:
      - expr: |
          sum by (cluster, uuid, state) (((gpupulse_time_seconds_total{uuid!=""} - gpupulse_time_seconds_total{uuid!=""} offset 60s) / (timestamp(gpupulse_time_seconds_total{uuid!=""}) - timestamp(gpupulse_time_seconds_total{uuid!=""} offset 60s) > 0) >= 0
          or irate(gpupulse_time_seconds_total{uuid!=""}[5m]) and gpupulse_time_seconds_total{uuid!=""}) > 0) / on (cluster, uuid) group_left () sum by (cluster, uuid) (((gpupulse_time_seconds_total{uuid!=""} - gpupulse_time_seconds_total{uuid!=""} offset 60s) / (timestamp(gpupulse_time_seconds_total{uuid!=""}) - timestamp(gpupulse_time_seconds_total{uuid!=""} offset 60s) > 0) >= 0
          or irate(gpupulse_time_seconds_total{uuid!=""}[5m]) and gpupulse_time_seconds_total{uuid!=""}) > 0) * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
          or on (cluster, uuid) label_replace(topk by (cluster, uuid) (1, group by (cluster, uuid, rack, instance, gpu, model, serial) (
            gpu:gpupulse_gpu_absent:info
            or last_over_time(gpu:gpupulse_gpu_absent:info[90s]) and on (cluster, uuid) gpupulse_gpu_up
          )), "state", "down", "", "")
          or label_replace(group by (cluster, rack, instance, gpu, uuid) (gpupulse_gpu_up{uuid=""}), "state", "down", "", "") unless on (cluster, rack, instance) gpu:gpupulse_gpu_absent:info
        record: "gpu_state:gpupulse_time:ratio1m"
      - expr: |
          60 * (
            group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present)
            / on (cluster, uuid) group_left () count by (cluster, uuid) (group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present))
            * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu_state:gpupulse_time:ratio1m{state="working"})
            or on (cluster, uuid) gpu_state:gpupulse_time:ratio1m{state="working"}
          )
        labels:
          state: "working"
        record: "gpu_holder_state:gpupulse_time_seconds:increase1m"
      - expr: |
          60 * (
            group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present)
            / on (cluster, uuid) group_left () count by (cluster, uuid) (group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present))
            * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu_state:gpupulse_time:ratio1m{state="slowed_by_fault"})
            or on (cluster, uuid) gpu_state:gpupulse_time:ratio1m{state="slowed_by_fault"}
          )
        labels:
          state: "slowed_by_fault"
        record: "gpu_holder_state:gpupulse_time_seconds:increase1m"
      - expr: |
          60 * (
            group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present)
            / on (cluster, uuid) group_left () count by (cluster, uuid) (group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present))
            * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu_state:gpupulse_time:ratio1m{state="slowed_by_design"})
            or on (cluster, uuid) gpu_state:gpupulse_time:ratio1m{state="slowed_by_design"}
          )
        labels:
          state: "slowed_by_design"
        record: "gpu_holder_state:gpupulse_time_seconds:increase1m"
      - expr: |
          60 * (
            group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present)
            / on (cluster, uuid) group_left () count by (cluster, uuid) (group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present))
            * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu_state:gpupulse_time:ratio1m{state="stalled"})
            or on (cluster, uuid) gpu_state:gpupulse_time:ratio1m{state="stalled"}
          )
        labels:
          state: "stalled"
        record: "gpu_holder_state:gpupulse_time_seconds:increase1m"
      - expr: |
          60 * (
            group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present)
            / on (cluster, uuid) group_left () count by (cluster, uuid) (group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present))
            * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu_state:gpupulse_time:ratio1m{state="waiting"})
            or on (cluster, uuid) gpu_state:gpupulse_time:ratio1m{state="waiting"}
          )
        labels:
          state: "waiting"
        record: "gpu_holder_state:gpupulse_time_seconds:increase1m"
      - expr: |
          60 * (
            group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present)
            / on (cluster, uuid) group_left () count by (cluster, uuid) (group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present))
            * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu_state:gpupulse_time:ratio1m{state="idle"})
            or on (cluster, uuid) gpu_state:gpupulse_time:ratio1m{state="idle"}
          )
        labels:
          state: "idle"
        record: "gpu_holder_state:gpupulse_time_seconds:increase1m"
      - expr: |
          60 * (
            group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present)
            / on (cluster, uuid) group_left () count by (cluster, uuid) (group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present))
            * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu_state:gpupulse_time:ratio1m{state="down"})
            or on (cluster, uuid) gpu_state:gpupulse_time:ratio1m{state="down"}
          )
        labels:
          state: "down"
        record: "gpu_holder_state:gpupulse_time_seconds:increase1m"
      - expr: |
          60 * (
            group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present)
            / on (cluster, uuid) group_left () count by (cluster, uuid) (group by (cluster, uuid, slurm_job, namespace, pod, pod_uid) (gpu_holder:gpupulse_holder:present))
            * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu_state:gpupulse_time:ratio1m{state="unknown"})
            or on (cluster, uuid) gpu_state:gpupulse_time:ratio1m{state="unknown"}
          )
        labels:
          state: "unknown"
        record: "gpu_holder_state:gpupulse_time_seconds:increase1m"
      - expr: |
          sum by (cluster, rack, model, namespace, slurm_job, state) (gpu_holder_state:gpupulse_time_seconds:increase1m)
        record: "rack_holder_state:gpupulse_time_seconds:increase1m"
      - expr: |
          60 * group by (cluster) (gpu_state:gpupulse_time:ratio1m)
        record: "fleet:gpupulse_accounted_seconds:increase1m"
  - name: "gpupulse-peers.rules"
    rules:
      - expr: |
          label_replace(gpu:gpupulse_sm_busy_clock_hertz:mean5m > 0 and gpu:gpupulse_busy:ratio_rate5m >= 0.5, "peers", "all", "", "")
          or
          label_replace(
            gpu:gpupulse_sm_busy_clock_hertz:mean5m > 0 and gpu:gpupulse_busy:ratio_rate5m >= 0.5
            and on (cluster, uuid) (
              rate(gpupulse_throttled_busy_seconds_total{cause="power_cap"}[5m]) / ignoring (cause) (rate(gpupulse_busy_seconds_total[5m]) / rate(gpupulse_observed_seconds_total[5m]) * ignoring (signal) rate(gpupulse_signal_observed_seconds_total{signal="reasons"}[5m]))
              >= 0.1
            )
            unless on (cluster, uuid) gpu_condition:gpupulse_condition_info:last{condition=~"power_brake|hw_slowdown|power_sensor_fault|.*thermal.*|clock_held|power_limit_lowered|capped_below_limit|memory_clock_low|vgpu_unlicensed", severity!="notice"},
            "peers", "power_capped", "", ""
          )
        record: "gpu_peers:gpupulse_sm_busy_clock_hertz:mean5m"
      - expr: |
          quantile by (model, peers) (0.5, gpu_peers:gpupulse_sm_busy_clock_hertz:mean5m)
        record: "model_peers:gpupulse_sm_busy_clock_hertz:median5m"
      - expr: |
          gpu:gpupulse_sm_busy_clock_hertz:mean5m
          / on (model) group_left ()
          max by (model) (model_peers:gpupulse_sm_busy_clock_hertz:median5m{peers="all"})
        record: "gpu:gpupulse_sm_busy_clock:ratio_to_model_median"
      - expr: |
          max by (model, peers) (model_peers:gpupulse_sm_busy_clock_hertz:median5m)
          / on (model, peers) group_right ()
          gpu_peers:gpupulse_sm_busy_clock_hertz:mean5m
        record: "gpu_peers:gpupulse_peer_score:ratio5m"
      - expr: |
          (
            clamp_max(1 + 4 * quantile by (model, peers) (0.5, abs(gpu_peers:gpupulse_peer_score:ratio5m{peers="all"} - 1)), 1.25)
            or
            1 + 4 * quantile by (model, peers) (0.5, abs(gpu_peers:gpupulse_peer_score:ratio5m{peers!="all"} - 1))
          )
          and count by (model, peers) (gpu_peers:gpupulse_peer_score:ratio5m) >= 4
        record: "model_peers:gpupulse_peer_score:fence5m"
