groups:
  - name: "gpupulse.rules"
    rules:
      - expr: |
          max by (cluster, uuid, rack, instance, gpu, model) (
            last_over_time(gpupulse_gpu_info{uuid!=""}[5m])
            and on (cluster, rack, instance, gpu, uuid)
            topk by (cluster, uuid) (1, last_over_time(gpupulse_gpu_up[5m]) + 1 / (2 + last_over_time(gpupulse_observed_seconds_total[5m])))
          )
        record: "gpu:gpupulse_gpu_info:current"
      - expr: |
          clamp_min(sum by (cluster, uuid) (rate(gpupulse_observed_seconds_total[5m])), 1)
          * on (cluster, uuid) group_left (rack, instance, gpu, model) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
        record: "gpu:gpupulse_exporter_overlap:ratio_rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_observed_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_observed_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_busy_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_busy_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_sm_busy_cycles_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_sm_busy_cycles:rate5m"
      - expr: |
          sum by (cluster, uuid, cause) (rate(gpupulse_throttled_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu_cause:gpupulse_throttled_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid, cause) (rate(gpupulse_throttled_busy_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu_cause:gpupulse_throttled_busy_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid, cause) (rate(gpupulse_throttle_episodes_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu_cause:gpupulse_throttle_episodes:rate5m"
      - expr: |
          sum by (cluster, uuid, cause) (rate(gpupulse_clock_lost_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu_cause:gpupulse_clock_lost_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_sm_clock_observed_busy_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_signal_observed_seconds_total{signal="reasons"}[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_reasons_observed_seconds:rate5m"
      - expr: |
          gpu:gpupulse_busy_seconds:rate5m
          / (gpu:gpupulse_observed_seconds:rate5m > 0)
        record: "gpu:gpupulse_busy:ratio_rate5m"
      - expr: |
          gpu_cause:gpupulse_throttled_seconds:rate5m
          / ignoring (cause) group_left () (gpu:gpupulse_reasons_observed_seconds:rate5m > 0)
        record: "gpu_cause:gpupulse_throttled:ratio_rate5m"
      - expr: |
          gpu_cause:gpupulse_clock_lost_seconds:rate5m
          / ignoring (cause) group_left () (gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m > 0)
        record: "gpu_cause:gpupulse_clock_lost:ratio_rate5m"
      - expr: |
          gpu:gpupulse_sm_busy_cycles:rate5m
          / (gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m > 0)
        record: "gpu:gpupulse_sm_busy_clock_hertz:mean5m"
      - expr: |
          gpu:gpupulse_busy:ratio_rate5m * gpu:gpupulse_reasons_observed_seconds:rate5m
        record: "gpu:gpupulse_reasons_observed_busy_seconds:rate5m"
      - expr: |
          clamp_max(
            sum without (cause) (gpu_cause:gpupulse_clock_lost_seconds:rate5m{cause!~"thermal|power_brake|hw_slowdown", cause!="unknown"})
            / clamp_max((gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m > 0) / gpu:gpupulse_reasons_observed_busy_seconds:rate5m, 1)
            /
            clamp_min(
              gpu:gpupulse_reasons_observed_busy_seconds:rate5m
              - sum without (cause) (gpu_cause:gpupulse_throttled_busy_seconds:rate5m{cause=~"thermal|power_brake|hw_slowdown"}),
              1e-9
            ),
            0.15
          )
        record: "gpu:gpupulse_baseline_loss:ratio_rate5m"
      - expr: |
          clamp_min(
            gpu_cause:gpupulse_clock_lost_seconds:rate5m{cause=~"thermal|power_brake|hw_slowdown"}
            / ignoring (cause) group_left () clamp_max((gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m > 0) / gpu:gpupulse_reasons_observed_busy_seconds:rate5m, 1)
            - gpu_cause:gpupulse_throttled_busy_seconds:rate5m{cause=~"thermal|power_brake|hw_slowdown"}
            * ignoring (cause) group_left () gpu:gpupulse_baseline_loss:ratio_rate5m,
            0
          )
          / ignoring (cause) group_left ()
          (gpu:gpupulse_reasons_observed_busy_seconds:rate5m > 0 and gpu:gpupulse_busy:ratio_rate5m >= 0.05)
        record: "gpu_cause:gpupulse_throttle_cost:ratio_rate5m"
      - expr: |
          max by (cluster, uuid, cause) (
            label_replace(
              (label_replace(increase(gpupulse_clock_event_seconds_total{reason="hw_power_brake_slowdown"}[1m]), "cause", "power_brake", "", "") or increase(gpupulse_throttled_seconds_total{cause="hw_slowdown"}[1m]))
              / ignoring (reason) (increase(gpupulse_throttle_episodes_total{cause=~"power_brake|hw_slowdown"}[1m]) > 0),
              "window", "1m", "", ""
            )
            or
            (label_replace(increase(gpupulse_clock_event_seconds_total{reason="hw_power_brake_slowdown"}[5m]), "cause", "power_brake", "", "") or increase(gpupulse_throttled_seconds_total{cause="hw_slowdown"}[5m]))
            / ignoring (reason) (increase(gpupulse_throttle_episodes_total{cause=~"power_brake|hw_slowdown"}[5m]) > 0)
            or ignoring (reason)
            (label_replace(increase(gpupulse_clock_event_seconds_total{reason="hw_power_brake_slowdown"}[5m]), "cause", "power_brake", "", "") or increase(gpupulse_throttled_seconds_total{cause="hw_slowdown"}[5m])) > 5
          )
          * on (cluster, uuid) group_left (rack, instance, gpu, model) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
        record: "gpu_cause:gpupulse_hardware_hold_seconds:max5m"
      - expr: |
          group by (cluster, uuid, rack, instance, gpu, model, cause) (
            gpu_cause:gpupulse_throttle_cost:ratio_rate5m{cause="thermal"} >= 0.02
            or
            gpu_cause:gpupulse_throttle_cost:ratio_rate5m{cause!="thermal"} >= 0.01 / 2
            and ignoring (cause) sum without (cause) (gpu_cause:gpupulse_throttle_cost:ratio_rate5m{cause!="thermal"}) >= 0.01
            or
            gpu_cause:gpupulse_hardware_hold_seconds:max5m >= 1
          )
        record: "gpu_cause:gpupulse_harmful_throttling:present"
  - name: "gpupulse-load.rules"
    rules:
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_utilization_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_utilization_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_idle_gap_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_idle_gap_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_sm_active_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_sm_active_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_work_clock_lost_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_work_clock_lost_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_signal_observed_seconds_total{signal="utilization"}[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
          topk by (cluster, uuid) (1, gpu:gpupulse_exporter_overlap:ratio_rate5m)
        record: "gpu:gpupulse_utilization_observed_seconds:rate5m"
      - expr: |
          sum by (cluster, uuid) (rate(gpupulse_observed_seconds_total[5m]))
          / on (cluster, uuid) group_left (rack, instance, gpu, model)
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
          * on (cluster, uuid) group_left (rack, instance, gpu, model) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
        record: "gpu:gpupulse_power_limit:ratio_to_default"
      - expr: |
          max by (cluster, uuid, quantile) (gpupulse_power_window_watts)
          * on (cluster, uuid) group_left (rack, instance, gpu, model) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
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
  - name: "gpupulse-peers.rules"
    rules:
      - expr: |
          label_replace(gpu:gpupulse_sm_busy_clock_hertz:mean5m > 0 and gpu:gpupulse_busy:ratio_rate5m >= 0.5, "peers", "all", "", "")
          or
          label_replace(
            gpu:gpupulse_sm_busy_clock_hertz:mean5m > 0 and gpu:gpupulse_busy:ratio_rate5m >= 0.5
            and ignoring (cause) (
              gpu_cause:gpupulse_throttled_busy_seconds:rate5m{cause="power_cap"}
              / ignoring (cause) gpu:gpupulse_reasons_observed_busy_seconds:rate5m >= 0.1
            )
            unless sum without (cause) (gpu_cause:gpupulse_clock_lost:ratio_rate5m{cause=~"thermal|power_brake|hw_slowdown|setting"}) >= 0.01
            unless gpu:gpupulse_power_limit:ratio_to_default < 0.95,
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
          sum by (cluster, rack, instance, cause) (gpu_cause:gpupulse_clock_lost_seconds:rate5m)
        record: "node_cause:gpupulse_clock_lost_seconds:rate5m"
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
          sum by (cluster, cause) (gpu_cause:gpupulse_clock_lost_seconds:rate5m)
        record: "fleet_cause:gpupulse_clock_lost_seconds:rate5m"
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
  - name: "gpupulse-history.rules"
    rules:
      - expr: "gpu:gpupulse_gpu_info:current * time()"
        record: "gpu:gpupulse_gpu_info:timestamp"
