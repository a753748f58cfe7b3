groups:
  - name: "gpupulse-load.rules"
    rules:
      - expr: |
          sum by (cluster, uuid, cause) (rate(gpupulse_throttled_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu_cause:gpupulse_throttled_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid, cause) (rate(gpupulse_throttled_busy_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu_cause:gpupulse_throttled_busy_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid, cause) (rate(gpupulse_throttle_episodes_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu_cause:gpupulse_throttle_episodes:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_signal_observed_seconds_total{signal="reasons"}[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_reasons_observed_seconds:rate5m"
      - expr: |
          gpu_cause:gpupulse_throttled_seconds:rate5m
          / ignoring (cause) group_left () (gpu:gpupulse_reasons_observed_seconds:rate5m > 0)
        record: "gpu_cause:gpupulse_throttled:ratio_rate5m"
      - expr: |
          gpu_cause:gpupulse_clock_lost_seconds:rate5m
          / ignoring (cause) group_left () (gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m > 0)
        record: "gpu_cause:gpupulse_clock_lost:ratio_rate5m"
      - expr: |
          gpu:gpupulse_busy:ratio_rate5m * gpu:gpupulse_reasons_observed_seconds:rate5m
        record: "gpu:gpupulse_reasons_observed_busy_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_utilization_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_utilization_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_idle_gap_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_idle_gap_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_sm_active_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_sm_active_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_work_clock_lost_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_work_clock_lost_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_signal_observed_seconds_total{signal="utilization"}[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_utilization_observed_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_observed_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model, serial)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_sm_activity_observed_seconds:rate5m"
      - expr: |
          gpu:gpupulse_utilization_seconds:rate5m
          / (gpu:gpupulse_utilization_observed_seconds:rate5m > 0)
        record: "gpu:gpupulse_utilization:ratio_rate5m"
      - expr: |
          gpu:gpupulse_sm_active_seconds:rate5m
          / (gpu:gpupulse_sm_activity_observed_seconds:rate5m > 0)
        record: "gpu:gpupulse_sm_active:ratio_rate5m"
      - expr: |
          gpu:gpupulse_work_clock_lost_seconds:rate5m
          / ((gpu:gpupulse_utilization_seconds:rate5m * gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m / (gpu:gpupulse_busy_seconds:rate5m > 0)) > 0)
        record: "gpu:gpupulse_work_clock_lost:ratio_rate5m"
  - name: "gpupulse-power.rules"
    rules:
      - expr: |
          max by (cluster, uuid) (last_over_time(gpupulse_power_limit_watts[5m]) / last_over_time(gpupulse_power_default_limit_watts[5m]))
          * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
        record: "gpu:gpupulse_power_limit:ratio_to_default"
      - expr: |
          max by (cluster, uuid, quantile) (gpupulse_power_window_watts)
          * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
        record: "gpu:gpupulse_power_window_watts:quantile"
      - expr: |
          sum by (cluster, rack, instance) (rate(gpupulse_power_sampled_watts[5m]))
        record: "node:gpupulse_power_sampled_watts:rate5m"
      - expr: |
          sum by (cluster, rack, instance, le) (rate(gpupulse_power_sampled_watts_bucket[5m]))
        record: "node_le:gpupulse_power_sampled_watts_bucket:rate5m"
      - expr: |
          histogram_quantile(0.5, sum by (cluster, rack, instance) (node:gpupulse_power_sampled_watts:rate5m)) >= 0
          or
          histogram_quantile(0.5, sum by (cluster, rack, instance, le) (node_le:gpupulse_power_sampled_watts_bucket:rate5m)) >= 0
        labels:
          quantile: "0.5"
        record: "node:gpupulse_power_watts:quantile5m"
      - expr: |
          histogram_quantile(0.9, sum by (cluster, rack, instance) (node:gpupulse_power_sampled_watts:rate5m)) >= 0
          or
          histogram_quantile(0.9, sum by (cluster, rack, instance, le) (node_le:gpupulse_power_sampled_watts_bucket:rate5m)) >= 0
        labels:
          quantile: "0.9"
        record: "node:gpupulse_power_watts:quantile5m"
      - expr: |
          histogram_quantile(0.99, sum by (cluster, rack, instance) (node:gpupulse_power_sampled_watts:rate5m)) >= 0
          or
          histogram_quantile(0.99, sum by (cluster, rack, instance, le) (node_le:gpupulse_power_sampled_watts_bucket:rate5m)) >= 0
        labels:
          quantile: "0.99"
        record: "node:gpupulse_power_watts:quantile5m"
      - expr: |
          histogram_quantile(0.5, sum by (cluster) (node:gpupulse_power_sampled_watts:rate5m)) >= 0
          or
          histogram_quantile(0.5, sum by (cluster, le) (node_le:gpupulse_power_sampled_watts_bucket:rate5m)) >= 0
        labels:
          quantile: "0.5"
        record: "fleet:gpupulse_power_watts:quantile5m"
      - expr: |
          histogram_quantile(0.9, sum by (cluster) (node:gpupulse_power_sampled_watts:rate5m)) >= 0
          or
          histogram_quantile(0.9, sum by (cluster, le) (node_le:gpupulse_power_sampled_watts_bucket:rate5m)) >= 0
        labels:
          quantile: "0.9"
        record: "fleet:gpupulse_power_watts:quantile5m"
      - expr: |
          histogram_quantile(0.99, sum by (cluster) (node:gpupulse_power_sampled_watts:rate5m)) >= 0
          or
          histogram_quantile(0.99, sum by (cluster, le) (node_le:gpupulse_power_sampled_watts_bucket:rate5m)) >= 0
        labels:
          quantile: "0.99"
        record: "fleet:gpupulse_power_watts:quantile5m"
  - name: "gpupulse-rollups.rules"
    rules:
      - expr: |
          sum by (cluster, rack, instance, cause) (gpu_cause:gpupulse_throttled_seconds:rate5m)
          / ignoring (cause) group_left ()
          (sum by (cluster, rack, instance) (gpu:gpupulse_reasons_observed_seconds:rate5m and ignoring (cause) gpu_cause:gpupulse_throttled_seconds:rate5m) > 0)
        record: "node_cause:gpupulse_throttled:ratio_rate5m"
      - expr: |
          sum by (cluster, rack, instance, cause) (gpu_cause:gpupulse_clock_lost_seconds:rate5m)
          / ignoring (cause) group_left ()
          (sum by (cluster, rack, instance) (gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m and ignoring (cause) gpu_cause:gpupulse_clock_lost_seconds:rate5m) > 0)
        record: "node_cause:gpupulse_clock_lost:ratio_rate5m"
      - expr: |
          sum by (cluster, rack, instance) (gpu:gpupulse_sm_busy_cycles:rate5m)
          /
          (sum by (cluster, rack, instance) (gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m and gpu:gpupulse_sm_busy_cycles:rate5m) > 0)
        record: "node:gpupulse_sm_busy_clock_hertz:mean5m"
      - expr: |
          sum by (cluster, rack, instance) (gpu:gpupulse_work_clock_lost_seconds:rate5m)
          /
          (sum by (cluster, rack, instance) ((gpu:gpupulse_utilization_seconds:rate5m * gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m / (gpu:gpupulse_busy_seconds:rate5m > 0)) and gpu:gpupulse_work_clock_lost_seconds:rate5m) > 0)
        record: "node:gpupulse_work_clock_lost:ratio_rate5m"
      - expr: |
          sum by (cluster, cause) (gpu_cause:gpupulse_throttled_seconds:rate5m)
          / ignoring (cause) group_left ()
          (sum by (cluster) (gpu:gpupulse_reasons_observed_seconds:rate5m and ignoring (cause) gpu_cause:gpupulse_throttled_seconds:rate5m) > 0)
        record: "fleet_cause:gpupulse_throttled:ratio_rate5m"
      - expr: |
          sum by (cluster, cause) (gpu_cause:gpupulse_clock_lost_seconds:rate5m)
          / ignoring (cause) group_left ()
          (sum by (cluster) (gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m and ignoring (cause) gpu_cause:gpupulse_clock_lost_seconds:rate5m) > 0)
        record: "fleet_cause:gpupulse_clock_lost:ratio_rate5m"
      - expr: |
          sum by (cluster) (gpu:gpupulse_sm_busy_cycles:rate5m)
          /
          (sum by (cluster) (gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m and gpu:gpupulse_sm_busy_cycles:rate5m) > 0)
        record: "fleet:gpupulse_sm_busy_clock_hertz:mean5m"
      - expr: |
          sum by (cluster) (gpu:gpupulse_work_clock_lost_seconds:rate5m)
          /
          (sum by (cluster) ((gpu:gpupulse_utilization_seconds:rate5m * gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m / (gpu:gpupulse_busy_seconds:rate5m > 0)) and gpu:gpupulse_work_clock_lost_seconds:rate5m) > 0)
        record: "fleet:gpupulse_work_clock_lost:ratio_rate5m"
      - expr: |
          sum by (cluster, rack, instance, cause) (gpu_cause:gpupulse_clock_lost_seconds:rate5m)
        record: "node_cause:gpupulse_clock_lost_seconds:rate5m"
