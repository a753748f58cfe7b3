groups:
  - name: "gpupulse-dcgm-readings.rules"
    rules:
      - expr: |
          group without () (topk by (cluster, uuid) (1, group by (cluster, uuid, namespace, pod, container) (gpupulse_allocation_info{slurm_job="", pod!="", exported_pod=""} or label_replace(label_replace(label_replace(gpupulse_allocation_info{slurm_job="", exported_pod!=""}, "container", "$1", "exported_container", "(.*)"), "namespace", "$1", "exported_namespace", "(.*)"), "pod", "$1", "exported_pod", "(.*)")) + on (cluster, uuid, namespace, pod, container) gpu_pod:gpupulse_dcgm_labels:info
          or group by (cluster, uuid, namespace, pod, container) (gpupulse_allocation_info{slurm_job="", pod!="", exported_pod=""} or label_replace(label_replace(label_replace(gpupulse_allocation_info{slurm_job="", exported_pod!=""}, "container", "$1", "exported_container", "(.*)"), "namespace", "$1", "exported_namespace", "(.*)"), "pod", "$1", "exported_pod", "(.*)"))))
          or on (cluster, uuid)
          group by (cluster, uuid, uid) (label_replace(topk by (cluster, uuid) (1, sum without (command, mig_instance) (gpupulse_workload_memory_bytes{pod_uid!=""})), "uid", "$1", "pod_uid", "(.*)"))
          * on (uid) group_left (namespace, pod, container)
          topk by (uid) (1, group by (uid, namespace, pod, container) (
            (kube_pod_container_resource_limits{resource=~"nvidia_com_.+"} > 0) and on (uid) count by (uid) (group by (uid, container) ((kube_pod_container_resource_limits{resource=~"nvidia_com_.+"} > 0))) == 1
            or on (uid) group by (uid, namespace, pod) (kube_pod_info)
          ))
        record: "gpu_pod:gpupulse_dcgm_labels:info"
      - expr: |
          max without (model, serial, driver_version) (label_replace(label_replace(label_replace(label_replace(label_replace(label_replace(label_replace(label_replace(label_replace(
            group by (cluster, uuid, rack, instance, gpu, model, serial, pci_bus_id, driver_version) (gpupulse_gpu_info and on (cluster, rack, instance, gpu, uuid) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current))
            * on (cluster, uuid) group_left (namespace, pod, container)
            (topk by (cluster, uuid) (1, gpu_pod:gpupulse_dcgm_labels:info) or on (cluster, uuid) group by (cluster, uuid) (gpu:gpupulse_gpu_info:current)),
            "device", "nvidia$1", "gpu", "(.*)"
          )
          , "DCGM_FI_DRIVER_VERSION", "$1", "driver_version", "(.*)"), "UUID", "$1", "uuid", "(.*)"), "exported_container", "$1", "container", "(.*)"), "exported_namespace", "$1", "namespace", "(.*)"), "exported_pod", "$1", "pod", "(.*)"), "modelName", "$1", "model", "(.*)"), "Hostname", "$1", "instance", "(.+?)(?::[0-9]+)?"), "hostname", "$1", "instance", "(.+?)(?::[0-9]+)?"))
          unless on (UUID) {__name__=~"DCGM_FI_.+", recorded_by=""}
        labels:
          job: "gpupulse"
          recorded_by: "gpupulse"
        record: "gpu:gpupulse_dcgm_labels:info"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (gpupulse_sm_clock_hertz / 1e6)
          )
        record: "DCGM_FI_DEV_SM_CLOCK"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (gpupulse_memory_clock_hertz / 1e6)
          )
        record: "DCGM_FI_DEV_MEM_CLOCK"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (gpupulse_temperature_celsius)
          )
        record: "DCGM_FI_DEV_GPU_TEMP"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (gpupulse_memory_temperature_celsius)
          )
        record: "DCGM_FI_DEV_MEMORY_TEMP"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) ((irate(gpupulse_power_window_watts_sum[5m]) and gpupulse_power_window_watts_sum) / ((irate(gpupulse_power_window_watts_count[5m]) and gpupulse_power_window_watts_count) > 0))
          )
        record: "DCGM_FI_DEV_POWER_USAGE"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (gpupulse_energy_joules_total * 1000)
          )
        record: "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (round(100 * clamp_max((irate(gpupulse_utilization_seconds_total[5m]) and gpupulse_utilization_seconds_total) / ignoring (signal) ((irate(gpupulse_signal_observed_seconds_total{signal="utilization"}[5m]) and gpupulse_signal_observed_seconds_total{signal="utilization"}) > 0), 1)))
          )
        record: "DCGM_FI_DEV_GPU_UTIL"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (round(100 * gpupulse_memory_utilization_ratio))
          )
        record: "DCGM_FI_DEV_MEM_COPY_UTIL"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (round(100 * gpupulse_encoder_utilization_ratio))
          )
        record: "DCGM_FI_DEV_ENC_UTIL"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (round(100 * gpupulse_decoder_utilization_ratio))
          )
        record: "DCGM_FI_DEV_DEC_UTIL"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (gpupulse_memory_used_bytes / 1048576)
          )
        record: "DCGM_FI_DEV_FB_USED"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (gpupulse_memory_reserved_bytes / 1048576)
          )
        record: "DCGM_FI_DEV_FB_RESERVED"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) ((gpupulse_memory_total_bytes - gpupulse_memory_used_bytes - gpupulse_memory_reserved_bytes or gpupulse_memory_total_bytes - gpupulse_memory_used_bytes) / 1048576)
          )
        record: "DCGM_FI_DEV_FB_FREE"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (clamp_max((irate(gpupulse_utilization_seconds_total[5m]) and gpupulse_utilization_seconds_total) / ignoring (signal) ((irate(gpupulse_signal_observed_seconds_total{signal="utilization"}[5m]) and gpupulse_signal_observed_seconds_total{signal="utilization"}) > 0), 1))
          )
        record: "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (clamp_max((irate(gpupulse_tensor_active_seconds_total[5m]) and gpupulse_tensor_active_seconds_total) / ignoring (signal) ((irate(gpupulse_observed_seconds_total[5m]) and gpupulse_observed_seconds_total) > 0), 1))
          )
        record: "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (clamp_max((irate(gpupulse_sm_active_seconds_total[5m]) and gpupulse_sm_active_seconds_total) / ignoring (signal) ((irate(gpupulse_observed_seconds_total[5m]) and gpupulse_observed_seconds_total) > 0), 1))
          )
        record: "DCGM_FI_PROF_SM_ACTIVE"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (clamp_max((irate(gpupulse_sm_occupancy_seconds_total[5m]) and gpupulse_sm_occupancy_seconds_total) / ignoring (signal) ((irate(gpupulse_observed_seconds_total[5m]) and gpupulse_observed_seconds_total) > 0), 1))
          )
        record: "DCGM_FI_PROF_SM_OCCUPANCY"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (clamp_max((irate(gpupulse_dram_active_seconds_total[5m]) and gpupulse_dram_active_seconds_total) / ignoring (signal) ((irate(gpupulse_observed_seconds_total[5m]) and gpupulse_observed_seconds_total) > 0), 1))
          )
        record: "DCGM_FI_PROF_DRAM_ACTIVE"
  - name: "gpupulse-dcgm-health.rules"
    rules:
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left (err_code)
            max by (cluster, uuid, err_code) (
          histogram_quantile(1,
            label_replace(0 * group by (cluster, uuid, err_code) (topk by (cluster, uuid) (1, label_replace(gpupulse_xid_last_timestamp_seconds, "err_code", "$1", "xid", "(.*)"))), "le", "$1", "err_code", "(.*)")
            or label_replace(group by (cluster, uuid, err_code) (topk by (cluster, uuid) (1, label_replace(gpupulse_xid_last_timestamp_seconds, "err_code", "$1", "xid", "(.*)"))), "le", "+Inf", "", "")
          )
          or on (cluster, uuid) label_replace(0 * (gpupulse_collector_success{collector="health"} == 1 and on (cluster, rack, instance) gpupulse_kernel_log_up == 1), "err_code", "0", "", "")
          )
          )
        record: "DCGM_FI_DEV_XID_ERRORS"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (gpupulse_ecc_errors_total{type="correctable"})
          )
        record: "DCGM_FI_DEV_ECC_SBE_VOL_TOTAL"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (gpupulse_ecc_errors_total{type="uncorrectable"})
          )
        record: "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (sum without (reason) (1 * ((irate(gpupulse_clock_event_seconds_total{reason="gpu_idle"}[5m]) and gpupulse_clock_event_seconds_total{reason="gpu_idle"}) > bool 0) or 2 * ((irate(gpupulse_clock_event_seconds_total{reason="applications_clocks_setting"}[5m]) and gpupulse_clock_event_seconds_total{reason="applications_clocks_setting"}) > bool 0) or 4 * ((irate(gpupulse_clock_event_seconds_total{reason="sw_power_cap"}[5m]) and gpupulse_clock_event_seconds_total{reason="sw_power_cap"}) > bool 0) or 8 * ((irate(gpupulse_clock_event_seconds_total{reason="hw_slowdown"}[5m]) and gpupulse_clock_event_seconds_total{reason="hw_slowdown"}) > bool 0) or 16 * ((irate(gpupulse_clock_event_seconds_total{reason="sync_boost"}[5m]) and gpupulse_clock_event_seconds_total{reason="sync_boost"}) > bool 0) or 32 * ((irate(gpupulse_clock_event_seconds_total{reason="sw_thermal_slowdown"}[5m]) and gpupulse_clock_event_seconds_total{reason="sw_thermal_slowdown"}) > bool 0) or 64 * ((irate(gpupulse_clock_event_seconds_total{reason="hw_thermal_slowdown"}[5m]) and gpupulse_clock_event_seconds_total{reason="hw_thermal_slowdown"}) > bool 0) or 128 * ((irate(gpupulse_clock_event_seconds_total{reason="hw_power_brake_slowdown"}[5m]) and gpupulse_clock_event_seconds_total{reason="hw_power_brake_slowdown"}) > bool 0) or 256 * ((irate(gpupulse_clock_event_seconds_total{reason="display_clocks_setting"}[5m]) and gpupulse_clock_event_seconds_total{reason="display_clocks_setting"}) > bool 0)))
          )
        record: "DCGM_FI_DEV_CLOCK_THROTTLE_REASONS"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (sum without (reason) (1 * ((irate(gpupulse_clock_event_seconds_total{reason="gpu_idle"}[5m]) and gpupulse_clock_event_seconds_total{reason="gpu_idle"}) > bool 0) or 2 * ((irate(gpupulse_clock_event_seconds_total{reason="applications_clocks_setting"}[5m]) and gpupulse_clock_event_seconds_total{reason="applications_clocks_setting"}) > bool 0) or 4 * ((irate(gpupulse_clock_event_seconds_total{reason="sw_power_cap"}[5m]) and gpupulse_clock_event_seconds_total{reason="sw_power_cap"}) > bool 0) or 8 * ((irate(gpupulse_clock_event_seconds_total{reason="hw_slowdown"}[5m]) and gpupulse_clock_event_seconds_total{reason="hw_slowdown"}) > bool 0) or 16 * ((irate(gpupulse_clock_event_seconds_total{reason="sync_boost"}[5m]) and gpupulse_clock_event_seconds_total{reason="sync_boost"}) > bool 0) or 32 * ((irate(gpupulse_clock_event_seconds_total{reason="sw_thermal_slowdown"}[5m]) and gpupulse_clock_event_seconds_total{reason="sw_thermal_slowdown"}) > bool 0) or 64 * ((irate(gpupulse_clock_event_seconds_total{reason="hw_thermal_slowdown"}[5m]) and gpupulse_clock_event_seconds_total{reason="hw_thermal_slowdown"}) > bool 0) or 128 * ((irate(gpupulse_clock_event_seconds_total{reason="hw_power_brake_slowdown"}[5m]) and gpupulse_clock_event_seconds_total{reason="hw_power_brake_slowdown"}) > bool 0) or 256 * ((irate(gpupulse_clock_event_seconds_total{reason="display_clocks_setting"}[5m]) and gpupulse_clock_event_seconds_total{reason="display_clocks_setting"}) > bool 0)))
          )
        record: "DCGM_FI_DEV_CLOCKS_EVENT_REASONS"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (gpupulse_remapped_rows_total{type="correctable"})
          )
        record: "DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (gpupulse_remapped_rows_total{type="uncorrectable"})
          )
        record: "DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (gpupulse_row_remap_failed)
          )
        record: "DCGM_FI_DEV_ROW_REMAP_FAILURE"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (gpupulse_pcie_replays_total)
          )
        record: "DCGM_FI_DEV_PCIE_REPLAY_COUNTER"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) ((irate(gpupulse_pcie_bytes_total{direction="transmit"}[5m]) and gpupulse_pcie_bytes_total{direction="transmit"}))
          )
        record: "DCGM_FI_PROF_PCIE_TX_BYTES"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) ((irate(gpupulse_pcie_bytes_total{direction="receive"}[5m]) and gpupulse_pcie_bytes_total{direction="receive"}))
          )
        record: "DCGM_FI_PROF_PCIE_RX_BYTES"
      - expr: |
          max without (uuid) (
            topk by (cluster, uuid) (1, gpu:gpupulse_dcgm_labels:info)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (sum without (direction) (irate(gpupulse_nvlink_bytes_total[5m]) and gpupulse_nvlink_bytes_total) / 1024000)
          )
        record: "DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL"
