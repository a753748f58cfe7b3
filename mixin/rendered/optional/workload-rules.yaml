groups:
  - name: "gpupulse-workloads.rules"
    rules:
      - expr: |
          sum by (cluster, slurm_job) (
            group by (cluster, uuid, slurm_job) (gpu_holder:gpupulse_holder:present and on (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""} and count_over_time(gpupulse_allocation_info{slurm_job!=""}[5m]) > 1 or gpupulse_workload_memory_bytes{slurm_job!=""} and count_over_time(gpupulse_workload_memory_bytes{slurm_job!=""}[5m]) > 1))
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_busy_seconds_total - gpupulse_busy_seconds_total offset 60s) / (timestamp(gpupulse_busy_seconds_total) - timestamp(gpupulse_busy_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_busy_seconds_total[5m]) and gpupulse_busy_seconds_total) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_busy_seconds_total[5m]) and gpupulse_busy_seconds_total)
          )
        record: "slurm_job:gpupulse_busy_seconds:irate"
      - expr: |
          sum by (cluster, slurm_job) (
            group by (cluster, uuid, slurm_job) (gpu_holder:gpupulse_holder:present and on (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""} and count_over_time(gpupulse_allocation_info{slurm_job!=""}[5m]) > 1 or gpupulse_workload_memory_bytes{slurm_job!=""} and count_over_time(gpupulse_workload_memory_bytes{slurm_job!=""}[5m]) > 1))
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_sm_clock_observed_busy_seconds_total - gpupulse_sm_clock_observed_busy_seconds_total offset 60s) / (timestamp(gpupulse_sm_clock_observed_busy_seconds_total) - timestamp(gpupulse_sm_clock_observed_busy_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_sm_clock_observed_busy_seconds_total[5m]) and gpupulse_sm_clock_observed_busy_seconds_total) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_sm_clock_observed_busy_seconds_total[5m]) and gpupulse_sm_clock_observed_busy_seconds_total)
          )
        record: "slurm_job:gpupulse_sm_clock_observed_busy_seconds:irate"
      - expr: |
          sum by (cluster, slurm_job) (
            group by (cluster, uuid, slurm_job) (gpu_holder:gpupulse_holder:present and on (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""} and count_over_time(gpupulse_allocation_info{slurm_job!=""}[5m]) > 1 or gpupulse_workload_memory_bytes{slurm_job!=""} and count_over_time(gpupulse_workload_memory_bytes{slurm_job!=""}[5m]) > 1))
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="hw_slowdown"} - gpupulse_clock_lost_seconds_total{cause="hw_slowdown"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="hw_slowdown"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="hw_slowdown"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="hw_slowdown"}[5m]) and gpupulse_clock_lost_seconds_total{cause="hw_slowdown"}) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="hw_slowdown"}[5m]) and gpupulse_clock_lost_seconds_total{cause="hw_slowdown"})
          ) > 0
        labels:
          cause: "hw_slowdown"
        record: "slurm_job_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, slurm_job) (
            group by (cluster, uuid, slurm_job) (gpu_holder:gpupulse_holder:present and on (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""} and count_over_time(gpupulse_allocation_info{slurm_job!=""}[5m]) > 1 or gpupulse_workload_memory_bytes{slurm_job!=""} and count_over_time(gpupulse_workload_memory_bytes{slurm_job!=""}[5m]) > 1))
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="other"} - gpupulse_clock_lost_seconds_total{cause="other"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="other"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="other"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="other"}[5m]) and gpupulse_clock_lost_seconds_total{cause="other"}) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="other"}[5m]) and gpupulse_clock_lost_seconds_total{cause="other"})
          ) > 0
        labels:
          cause: "other"
        record: "slurm_job_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, slurm_job) (
            group by (cluster, uuid, slurm_job) (gpu_holder:gpupulse_holder:present and on (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""} and count_over_time(gpupulse_allocation_info{slurm_job!=""}[5m]) > 1 or gpupulse_workload_memory_bytes{slurm_job!=""} and count_over_time(gpupulse_workload_memory_bytes{slurm_job!=""}[5m]) > 1))
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="power_brake"} - gpupulse_clock_lost_seconds_total{cause="power_brake"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="power_brake"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="power_brake"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="power_brake"}[5m]) and gpupulse_clock_lost_seconds_total{cause="power_brake"}) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="power_brake"}[5m]) and gpupulse_clock_lost_seconds_total{cause="power_brake"})
          ) > 0
        labels:
          cause: "power_brake"
        record: "slurm_job_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, slurm_job) (
            group by (cluster, uuid, slurm_job) (gpu_holder:gpupulse_holder:present and on (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""} and count_over_time(gpupulse_allocation_info{slurm_job!=""}[5m]) > 1 or gpupulse_workload_memory_bytes{slurm_job!=""} and count_over_time(gpupulse_workload_memory_bytes{slurm_job!=""}[5m]) > 1))
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="power_cap"} - gpupulse_clock_lost_seconds_total{cause="power_cap"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="power_cap"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="power_cap"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="power_cap"}[5m]) and gpupulse_clock_lost_seconds_total{cause="power_cap"}) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="power_cap"}[5m]) and gpupulse_clock_lost_seconds_total{cause="power_cap"})
          ) > 0
        labels:
          cause: "power_cap"
        record: "slurm_job_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, slurm_job) (
            group by (cluster, uuid, slurm_job) (gpu_holder:gpupulse_holder:present and on (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""} and count_over_time(gpupulse_allocation_info{slurm_job!=""}[5m]) > 1 or gpupulse_workload_memory_bytes{slurm_job!=""} and count_over_time(gpupulse_workload_memory_bytes{slurm_job!=""}[5m]) > 1))
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="setting"} - gpupulse_clock_lost_seconds_total{cause="setting"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="setting"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="setting"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="setting"}[5m]) and gpupulse_clock_lost_seconds_total{cause="setting"}) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="setting"}[5m]) and gpupulse_clock_lost_seconds_total{cause="setting"})
          ) > 0
        labels:
          cause: "setting"
        record: "slurm_job_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, slurm_job) (
            group by (cluster, uuid, slurm_job) (gpu_holder:gpupulse_holder:present and on (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""} and count_over_time(gpupulse_allocation_info{slurm_job!=""}[5m]) > 1 or gpupulse_workload_memory_bytes{slurm_job!=""} and count_over_time(gpupulse_workload_memory_bytes{slurm_job!=""}[5m]) > 1))
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="sync_boost"} - gpupulse_clock_lost_seconds_total{cause="sync_boost"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="sync_boost"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="sync_boost"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="sync_boost"}[5m]) and gpupulse_clock_lost_seconds_total{cause="sync_boost"}) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="sync_boost"}[5m]) and gpupulse_clock_lost_seconds_total{cause="sync_boost"})
          ) > 0
        labels:
          cause: "sync_boost"
        record: "slurm_job_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, slurm_job) (
            group by (cluster, uuid, slurm_job) (gpu_holder:gpupulse_holder:present and on (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""} and count_over_time(gpupulse_allocation_info{slurm_job!=""}[5m]) > 1 or gpupulse_workload_memory_bytes{slurm_job!=""} and count_over_time(gpupulse_workload_memory_bytes{slurm_job!=""}[5m]) > 1))
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="thermal"} - gpupulse_clock_lost_seconds_total{cause="thermal"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="thermal"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="thermal"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="thermal"}[5m]) and gpupulse_clock_lost_seconds_total{cause="thermal"}) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="thermal"}[5m]) and gpupulse_clock_lost_seconds_total{cause="thermal"})
          ) > 0
        labels:
          cause: "thermal"
        record: "slurm_job_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, slurm_job) (
            group by (cluster, uuid, slurm_job) (gpu_holder:gpupulse_holder:present and on (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""} and count_over_time(gpupulse_allocation_info{slurm_job!=""}[5m]) > 1 or gpupulse_workload_memory_bytes{slurm_job!=""} and count_over_time(gpupulse_workload_memory_bytes{slurm_job!=""}[5m]) > 1))
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="unexplained"} - gpupulse_clock_lost_seconds_total{cause="unexplained"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="unexplained"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="unexplained"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="unexplained"}[5m]) and gpupulse_clock_lost_seconds_total{cause="unexplained"}) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="unexplained"}[5m]) and gpupulse_clock_lost_seconds_total{cause="unexplained"})
          ) > 0
        labels:
          cause: "unexplained"
        record: "slurm_job_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, slurm_job) (
            group by (cluster, uuid, slurm_job) (gpu_holder:gpupulse_holder:present and on (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""} and count_over_time(gpupulse_allocation_info{slurm_job!=""}[5m]) > 1 or gpupulse_workload_memory_bytes{slurm_job!=""} and count_over_time(gpupulse_workload_memory_bytes{slurm_job!=""}[5m]) > 1))
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="unknown"} - gpupulse_clock_lost_seconds_total{cause="unknown"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="unknown"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="unknown"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="unknown"}[5m]) and gpupulse_clock_lost_seconds_total{cause="unknown"}) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="unknown"}[5m]) and gpupulse_clock_lost_seconds_total{cause="unknown"})
          ) > 0
        labels:
          cause: "unknown"
        record: "slurm_job_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          group by (cluster, uuid, slurm_job) (gpu_holder:gpupulse_holder:present and on (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""} and count_over_time(gpupulse_allocation_info{slurm_job!=""}[5m]) > 1 or gpupulse_workload_memory_bytes{slurm_job!=""} and count_over_time(gpupulse_workload_memory_bytes{slurm_job!=""}[5m]) > 1))
          * on (cluster, uuid) group_left ()
          (
            max by (cluster, uuid) (sum without (cause) (((gpupulse_clock_lost_seconds_total - gpupulse_clock_lost_seconds_total offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total) - timestamp(gpupulse_clock_lost_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total[5m]) and gpupulse_clock_lost_seconds_total) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total[5m]) and gpupulse_clock_lost_seconds_total))
            * max by (cluster, uuid) (((gpupulse_busy_seconds_total - gpupulse_busy_seconds_total offset 60s) / (timestamp(gpupulse_busy_seconds_total) - timestamp(gpupulse_busy_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_busy_seconds_total[5m]) and gpupulse_busy_seconds_total) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_busy_seconds_total[5m]) and gpupulse_busy_seconds_total)
            / clamp_min(max by (cluster, uuid) (((gpupulse_sm_clock_observed_busy_seconds_total - gpupulse_sm_clock_observed_busy_seconds_total offset 60s) / (timestamp(gpupulse_sm_clock_observed_busy_seconds_total) - timestamp(gpupulse_sm_clock_observed_busy_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_sm_clock_observed_busy_seconds_total[5m]) and gpupulse_sm_clock_observed_busy_seconds_total) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_sm_clock_observed_busy_seconds_total[5m]) and gpupulse_sm_clock_observed_busy_seconds_total), 1e-9)
          )
        record: "gpu_slurm_job:gpupulse_clock_lost_seconds:irate"
      - expr: |
          count by (cluster, slurm_job) (group by (cluster, uuid, slurm_job) (gpu_holder:gpupulse_holder:present and on (cluster, uuid, slurm_job) (gpupulse_allocation_info{slurm_job!=""} and count_over_time(gpupulse_allocation_info{slurm_job!=""}[5m]) > 1 or gpupulse_workload_memory_bytes{slurm_job!=""} and count_over_time(gpupulse_workload_memory_bytes{slurm_job!=""}[5m]) > 1)))
          * max by (cluster, slurm_job) (gpu_slurm_job:gpupulse_clock_lost_seconds:irate)
        record: "slurm_job:gpupulse_synchronous_clock_lost_seconds:irate"
      - expr: |
          topk by (cluster, slurm_job) (1, gpu_slurm_job:gpupulse_clock_lost_seconds:irate > 0)
          * on (cluster, uuid) group_left (cause) group by (cluster, uuid, cause) (topk by (cluster, uuid) (1, ((gpupulse_clock_lost_seconds_total - gpupulse_clock_lost_seconds_total offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total) - timestamp(gpupulse_clock_lost_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total[5m]) and gpupulse_clock_lost_seconds_total) unless on (cluster, uuid) (gpu_holder:gpupulse_holder:present{slurm_job!=""} unless on (cluster, uuid, slurm_job) gpu_holder:gpupulse_holder:present{slurm_job!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total[5m]) and gpupulse_clock_lost_seconds_total))
          * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
        record: "gpu_slurm_job_cause:gpupulse_slowest_clock_lost_seconds:irate"
  - name: "gpupulse-pod-uids.rules"
    rules:
      - expr: |
          sum by (cluster, pod_uid) (
            group by (cluster, uuid, pod_uid) (gpupulse_workload_memory_bytes{pod_uid!=""} and count_over_time(gpupulse_workload_memory_bytes{pod_uid!=""}[5m]) > 1)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_busy_seconds_total - gpupulse_busy_seconds_total offset 60s) / (timestamp(gpupulse_busy_seconds_total) - timestamp(gpupulse_busy_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_busy_seconds_total[5m]) and gpupulse_busy_seconds_total) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_busy_seconds_total[5m]) and gpupulse_busy_seconds_total)
          )
        record: "pod_uid:gpupulse_busy_seconds:irate"
      - expr: |
          sum by (cluster, pod_uid) (
            group by (cluster, uuid, pod_uid) (gpupulse_workload_memory_bytes{pod_uid!=""} and count_over_time(gpupulse_workload_memory_bytes{pod_uid!=""}[5m]) > 1)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_sm_clock_observed_busy_seconds_total - gpupulse_sm_clock_observed_busy_seconds_total offset 60s) / (timestamp(gpupulse_sm_clock_observed_busy_seconds_total) - timestamp(gpupulse_sm_clock_observed_busy_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_sm_clock_observed_busy_seconds_total[5m]) and gpupulse_sm_clock_observed_busy_seconds_total) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_sm_clock_observed_busy_seconds_total[5m]) and gpupulse_sm_clock_observed_busy_seconds_total)
          )
        record: "pod_uid:gpupulse_sm_clock_observed_busy_seconds:irate"
      - expr: |
          sum by (cluster, pod_uid) (
            group by (cluster, uuid, pod_uid) (gpupulse_workload_memory_bytes{pod_uid!=""} and count_over_time(gpupulse_workload_memory_bytes{pod_uid!=""}[5m]) > 1)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="hw_slowdown"} - gpupulse_clock_lost_seconds_total{cause="hw_slowdown"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="hw_slowdown"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="hw_slowdown"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="hw_slowdown"}[5m]) and gpupulse_clock_lost_seconds_total{cause="hw_slowdown"}) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="hw_slowdown"}[5m]) and gpupulse_clock_lost_seconds_total{cause="hw_slowdown"})
          ) > 0
        labels:
          cause: "hw_slowdown"
        record: "pod_uid_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, pod_uid) (
            group by (cluster, uuid, pod_uid) (gpupulse_workload_memory_bytes{pod_uid!=""} and count_over_time(gpupulse_workload_memory_bytes{pod_uid!=""}[5m]) > 1)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="other"} - gpupulse_clock_lost_seconds_total{cause="other"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="other"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="other"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="other"}[5m]) and gpupulse_clock_lost_seconds_total{cause="other"}) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="other"}[5m]) and gpupulse_clock_lost_seconds_total{cause="other"})
          ) > 0
        labels:
          cause: "other"
        record: "pod_uid_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, pod_uid) (
            group by (cluster, uuid, pod_uid) (gpupulse_workload_memory_bytes{pod_uid!=""} and count_over_time(gpupulse_workload_memory_bytes{pod_uid!=""}[5m]) > 1)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="power_brake"} - gpupulse_clock_lost_seconds_total{cause="power_brake"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="power_brake"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="power_brake"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="power_brake"}[5m]) and gpupulse_clock_lost_seconds_total{cause="power_brake"}) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="power_brake"}[5m]) and gpupulse_clock_lost_seconds_total{cause="power_brake"})
          ) > 0
        labels:
          cause: "power_brake"
        record: "pod_uid_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, pod_uid) (
            group by (cluster, uuid, pod_uid) (gpupulse_workload_memory_bytes{pod_uid!=""} and count_over_time(gpupulse_workload_memory_bytes{pod_uid!=""}[5m]) > 1)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="power_cap"} - gpupulse_clock_lost_seconds_total{cause="power_cap"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="power_cap"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="power_cap"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="power_cap"}[5m]) and gpupulse_clock_lost_seconds_total{cause="power_cap"}) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="power_cap"}[5m]) and gpupulse_clock_lost_seconds_total{cause="power_cap"})
          ) > 0
        labels:
          cause: "power_cap"
        record: "pod_uid_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, pod_uid) (
            group by (cluster, uuid, pod_uid) (gpupulse_workload_memory_bytes{pod_uid!=""} and count_over_time(gpupulse_workload_memory_bytes{pod_uid!=""}[5m]) > 1)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="setting"} - gpupulse_clock_lost_seconds_total{cause="setting"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="setting"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="setting"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="setting"}[5m]) and gpupulse_clock_lost_seconds_total{cause="setting"}) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="setting"}[5m]) and gpupulse_clock_lost_seconds_total{cause="setting"})
          ) > 0
        labels:
          cause: "setting"
        record: "pod_uid_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, pod_uid) (
            group by (cluster, uuid, pod_uid) (gpupulse_workload_memory_bytes{pod_uid!=""} and count_over_time(gpupulse_workload_memory_bytes{pod_uid!=""}[5m]) > 1)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="sync_boost"} - gpupulse_clock_lost_seconds_total{cause="sync_boost"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="sync_boost"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="sync_boost"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="sync_boost"}[5m]) and gpupulse_clock_lost_seconds_total{cause="sync_boost"}) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="sync_boost"}[5m]) and gpupulse_clock_lost_seconds_total{cause="sync_boost"})
          ) > 0
        labels:
          cause: "sync_boost"
        record: "pod_uid_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, pod_uid) (
            group by (cluster, uuid, pod_uid) (gpupulse_workload_memory_bytes{pod_uid!=""} and count_over_time(gpupulse_workload_memory_bytes{pod_uid!=""}[5m]) > 1)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="thermal"} - gpupulse_clock_lost_seconds_total{cause="thermal"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="thermal"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="thermal"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="thermal"}[5m]) and gpupulse_clock_lost_seconds_total{cause="thermal"}) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="thermal"}[5m]) and gpupulse_clock_lost_seconds_total{cause="thermal"})
          ) > 0
        labels:
          cause: "thermal"
        record: "pod_uid_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, pod_uid) (
            group by (cluster, uuid, pod_uid) (gpupulse_workload_memory_bytes{pod_uid!=""} and count_over_time(gpupulse_workload_memory_bytes{pod_uid!=""}[5m]) > 1)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="unexplained"} - gpupulse_clock_lost_seconds_total{cause="unexplained"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="unexplained"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="unexplained"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="unexplained"}[5m]) and gpupulse_clock_lost_seconds_total{cause="unexplained"}) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="unexplained"}[5m]) and gpupulse_clock_lost_seconds_total{cause="unexplained"})
          ) > 0
        labels:
          cause: "unexplained"
        record: "pod_uid_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          sum by (cluster, pod_uid) (
            group by (cluster, uuid, pod_uid) (gpupulse_workload_memory_bytes{pod_uid!=""} and count_over_time(gpupulse_workload_memory_bytes{pod_uid!=""}[5m]) > 1)
            * on (cluster, uuid) group_left ()
            max by (cluster, uuid) (((gpupulse_clock_lost_seconds_total{cause="unknown"} - gpupulse_clock_lost_seconds_total{cause="unknown"} offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total{cause="unknown"}) - timestamp(gpupulse_clock_lost_seconds_total{cause="unknown"} offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total{cause="unknown"}[5m]) and gpupulse_clock_lost_seconds_total{cause="unknown"}) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total{cause="unknown"}[5m]) and gpupulse_clock_lost_seconds_total{cause="unknown"})
          ) > 0
        labels:
          cause: "unknown"
        record: "pod_uid_cause:gpupulse_clock_lost_seconds:irate"
      - expr: |
          group by (cluster, uuid, pod_uid) (gpupulse_workload_memory_bytes{pod_uid!=""} and count_over_time(gpupulse_workload_memory_bytes{pod_uid!=""}[5m]) > 1)
          * on (cluster, uuid) group_left ()
          (
            max by (cluster, uuid) (sum without (cause) (((gpupulse_clock_lost_seconds_total - gpupulse_clock_lost_seconds_total offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total) - timestamp(gpupulse_clock_lost_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total[5m]) and gpupulse_clock_lost_seconds_total) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total[5m]) and gpupulse_clock_lost_seconds_total))
            * max by (cluster, uuid) (((gpupulse_busy_seconds_total - gpupulse_busy_seconds_total offset 60s) / (timestamp(gpupulse_busy_seconds_total) - timestamp(gpupulse_busy_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_busy_seconds_total[5m]) and gpupulse_busy_seconds_total) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_busy_seconds_total[5m]) and gpupulse_busy_seconds_total)
            / clamp_min(max by (cluster, uuid) (((gpupulse_sm_clock_observed_busy_seconds_total - gpupulse_sm_clock_observed_busy_seconds_total offset 60s) / (timestamp(gpupulse_sm_clock_observed_busy_seconds_total) - timestamp(gpupulse_sm_clock_observed_busy_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_sm_clock_observed_busy_seconds_total[5m]) and gpupulse_sm_clock_observed_busy_seconds_total) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_sm_clock_observed_busy_seconds_total[5m]) and gpupulse_sm_clock_observed_busy_seconds_total), 1e-9)
          )
        record: "gpu_pod_uid:gpupulse_clock_lost_seconds:irate"
      - expr: |
          count by (cluster, pod_uid) (group by (cluster, uuid, pod_uid) (gpupulse_workload_memory_bytes{pod_uid!=""} and count_over_time(gpupulse_workload_memory_bytes{pod_uid!=""}[5m]) > 1))
          * max by (cluster, pod_uid) (gpu_pod_uid:gpupulse_clock_lost_seconds:irate)
        record: "pod_uid:gpupulse_synchronous_clock_lost_seconds:irate"
      - expr: |
          topk by (cluster, pod_uid) (1, gpu_pod_uid:gpupulse_clock_lost_seconds:irate > 0)
          * on (cluster, uuid) group_left (cause) group by (cluster, uuid, cause) (topk by (cluster, uuid) (1, ((gpupulse_clock_lost_seconds_total - gpupulse_clock_lost_seconds_total offset 60s) / (timestamp(gpupulse_clock_lost_seconds_total) - timestamp(gpupulse_clock_lost_seconds_total offset 60s) > 0) >= 0
          or irate(gpupulse_clock_lost_seconds_total[5m]) and gpupulse_clock_lost_seconds_total) unless on (cluster, uuid) (gpupulse_workload_memory_bytes{pod_uid!=""} unless on (cluster, uuid, pod_uid) gpupulse_workload_memory_bytes{pod_uid!=""} offset 60s)
          or irate(gpupulse_clock_lost_seconds_total[5m]) and gpupulse_clock_lost_seconds_total))
          * on (cluster, uuid) group_left (rack, instance, gpu, model, serial) topk by (cluster, uuid) (1, gpu:gpupulse_gpu_info:current)
        record: "gpu_pod_uid_cause:gpupulse_slowest_clock_lost_seconds:irate"
