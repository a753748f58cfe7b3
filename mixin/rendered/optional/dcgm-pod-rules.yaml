groups:
  - name: "gpupulse-dcgm-pods.rules"
    rules:
      - expr: |
          group by (cluster, uuid, namespace, pod) (label_replace(label_replace(label_replace(DCGM_FI_DEV_FB_USED{exported_pod!=""} and count_over_time(DCGM_FI_DEV_FB_USED{exported_pod!=""}[5m]) > 1, "namespace", "$1", "exported_namespace", "(.*)"), "pod", "$1", "exported_pod", "(.*)"), "uuid", "$1", "UUID", "(.*)"))
        record: "gpu_namespace_pod:gpupulse_holder:present"
      - expr: |
          sum by (cluster, namespace, pod) (
            group by (cluster, uuid, namespace, pod) (gpu_namespace_pod:gpupulse_holder:present)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_busy_seconds_total - gpupulse_busy_seconds_total offset 60s) / (timestamp(gpupulse_busy_seconds_total) - timestamp(gpupulse_busy_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_busy_seconds_total[5m]) and gpupulse_busy_seconds_total) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_busy_seconds_total[5m]) and gpupulse_busy_seconds_total)
          )
        record: "namespace_pod:gpupulse_busy_seconds:irate"
      - expr: |
          sum by (cluster, namespace, pod) (
            group by (cluster, uuid, namespace, pod) (gpu_namespace_pod:gpupulse_holder:present)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_sm_clock_observed_busy_seconds_total - gpupulse_sm_clock_observed_busy_seconds_total offset 60s) / (timestamp(gpupulse_sm_clock_observed_busy_seconds_total) - timestamp(gpupulse_sm_clock_observed_busy_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_sm_clock_observed_busy_seconds_total[5m]) and gpupulse_sm_clock_observed_busy_seconds_total) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_sm_clock_observed_busy_seconds_total[5m]) and gpupulse_sm_clock_observed_busy_seconds_total)
          )
        record: "namespace_pod:gpupulse_sm_clock_observed_busy_seconds:irate"
      - expr: |
          sum by (cluster, namespace, pod) (
            group by (cluster, uuid, namespace, pod) (gpu_namespace_pod:gpupulse_holder:present)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="hw_slowdown"} - gpupulse_clock_lost_seconds_total{cause="hw_slowdown"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="hw_slowdown"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="hw_slowdown"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="hw_slowdown"}[5m]) and gpupulse_clock_lost_seconds_total{cause="hw_slowdown"}) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="hw_slowdown"}[5m]) and gpupulse_clock_lost_seconds_total{cause="hw_slowdown"})
          ) > 0
        labels:
          cause: "hw_slowdown"
        record: "namespace_pod_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, namespace, pod) (
            group by (cluster, uuid, namespace, pod) (gpu_namespace_pod:gpupulse_holder:present)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="other"} - gpupulse_clock_lost_seconds_total{cause="other"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="other"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="other"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="other"}[5m]) and gpupulse_clock_lost_seconds_total{cause="other"}) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="other"}[5m]) and gpupulse_clock_lost_seconds_total{cause="other"})
          ) > 0
        labels:
          cause: "other"
        record: "namespace_pod_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, namespace, pod) (
            group by (cluster, uuid, namespace, pod) (gpu_namespace_pod:gpupulse_holder:present)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="power_brake"} - gpupulse_clock_lost_seconds_total{cause="power_brake"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="power_brake"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="power_brake"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="power_brake"}[5m]) and gpupulse_clock_lost_seconds_total{cause="power_brake"}) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="power_brake"}[5m]) and gpupulse_clock_lost_seconds_total{cause="power_brake"})
          ) > 0
        labels:
          cause: "power_brake"
        record: "namespace_pod_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, namespace, pod) (
            group by (cluster, uuid, namespace, pod) (gpu_namespace_pod:gpupulse_holder:present)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="power_cap"} - gpupulse_clock_lost_seconds_total{cause="power_cap"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="power_cap"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="power_cap"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="power_cap"}[5m]) and gpupulse_clock_lost_seconds_total{cause="power_cap"}) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="power_cap"}[5m]) and gpupulse_clock_lost_seconds_total{cause="power_cap"})
          ) > 0
        labels:
          cause: "power_cap"
        record: "namespace_pod_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, namespace, pod) (
            group by (cluster, uuid, namespace, pod) (gpu_namespace_pod:gpupulse_holder:present)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="setting"} - gpupulse_clock_lost_seconds_total{cause="setting"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="setting"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="setting"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="setting"}[5m]) and gpupulse_clock_lost_seconds_total{cause="setting"}) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="setting"}[5m]) and gpupulse_clock_lost_seconds_total{cause="setting"})
          ) > 0
        labels:
          cause: "setting"
        record: "namespace_pod_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, namespace, pod) (
            group by (cluster, uuid, namespace, pod) (gpu_namespace_pod:gpupulse_holder:present)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="sync_boost"} - gpupulse_clock_lost_seconds_total{cause="sync_boost"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="sync_boost"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="sync_boost"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="sync_boost"}[5m]) and gpupulse_clock_lost_seconds_total{cause="sync_boost"}) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="sync_boost"}[5m]) and gpupulse_clock_lost_seconds_total{cause="sync_boost"})
          ) > 0
        labels:
          cause: "sync_boost"
        record: "namespace_pod_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, namespace, pod) (
            group by (cluster, uuid, namespace, pod) (gpu_namespace_pod:gpupulse_holder:present)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="thermal"} - gpupulse_clock_lost_seconds_total{cause="thermal"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="thermal"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="thermal"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="thermal"}[5m]) and gpupulse_clock_lost_seconds_total{cause="thermal"}) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="thermal"}[5m]) and gpupulse_clock_lost_seconds_total{cause="thermal"})
          ) > 0
        labels:
          cause: "thermal"
        record: "namespace_pod_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, namespace, pod) (
            group by (cluster, uuid, namespace, pod) (gpu_namespace_pod:gpupulse_holder:present)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="unexplained"} - gpupulse_clock_lost_seconds_total{cause="unexplained"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="unexplained"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="unexplained"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="unexplained"}[5m]) and gpupulse_clock_lost_seconds_total{cause="unexplained"}) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="unexplained"}[5m]) and gpupulse_clock_lost_seconds_total{cause="unexplained"})
          ) > 0
        labels:
          cause: "unexplained"
        record: "namespace_pod_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, namespace, pod) (
            group by (cluster, uuid, namespace, pod) (gpu_namespace_pod:gpupulse_holder:present)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="unknown"} - gpupulse_clock_lost_seconds_total{cause="unknown"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="unknown"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="unknown"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="unknown"}[5m]) and gpupulse_clock_lost_seconds_total{cause="unknown"}) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="unknown"}[5m]) and gpupulse_clock_lost_seconds_total{cause="unknown"})
          ) > 0
        labels:
          cause: "unknown"
        record: "namespace_pod_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          group by (cluster, uuid, namespace, pod) (gpu_namespace_pod:gpupulse_holder:present)
          * on (cluster, uuid) group_left ()
          (
            max by (cluster, uuid) (sum without (cause) (((gpupulse_clock_lost_seconds_total - gpupulse_clock_lost_seconds_total offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total) - timestamp(gpupulse_clock_lost_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total[5m]) and gpupulse_clock_lost_seconds_total) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_clock_lost_seconds_total[5m]) and gpupulse_clock_lost_seconds_total))
            * max by (cluster, uuid) (((gpupulse_busy_seconds_total - gpupulse_busy_seconds_total offset 60s) / (timestamp(gpupulse_busy_seconds_total) - timestamp(gpupulse_busy_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_busy_seconds_total[5m]) and gpupulse_busy_seconds_total) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_busy_seconds_total[5m]) and gpupulse_busy_seconds_total)
            / clamp_min(max by (cluster, uuid) (((gpupulse_sm_clock_observed_busy_seconds_total - gpupulse_sm_clock_observed_busy_seconds_total offset 60s) / (timestamp(gpupulse_sm_clock_observed_busy_seconds_total) - timestamp(gpupulse_sm_clock_observed_busy_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_sm_clock_observed_busy_seconds_total[5m]) and gpupulse_sm_clock_observed_busy_seconds_total) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_sm_clock_observed_busy_seconds_total[5m]) and gpupulse_sm_clock_observed_busy_seconds_total), 1e-9)
          )
        record: "gpu_namespace_pod:gpupulse_clock_lost_seconds:irate"
      - expr: |
          count by (cluster, namespace, pod) (group by (cluster, uuid, namespace, pod) (gpu_namespace_pod:gpupulse_holder:present))
          * max by (cluster, namespace, pod) (gpu_namespace_pod:gpupulse_clock_lost_seconds:irate)
        record: "namespace_pod:gpupulse_synchronous_clock_lost_seconds:irate"
      - expr: |
          topk by (cluster, namespace, pod) (1, gpu_namespace_pod:gpupulse_clock_lost_seconds:irate > 0)
          * on (cluster, uuid) group_left (cause) group by (cluster, uuid, cause) (topk by (cluster, uuid) (1, ((gpupulse_clock_lost_seconds_total - gpupulse_clock_lost_seconds_total offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total) - timestamp(gpupulse_clock_lost_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total[5m]) and gpupulse_clock_lost_seconds_total) unless on (cluster, uuid) (gpu_namespace_pod:gpupulse_holder:present unless on (cluster, uuid, namespace, pod) gpu_namespace_pod:gpupulse_holder:present offset 60s)
          or irate(gpupulse_clock_lost_seconds_total[5m]) and gpupulse_clock_lost_seconds_total))
          * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
        record: "gpu_namespace_pod_cause:gpupulse_slowest_clock_lost_seconds:irate"
