groups:
  - name: "gpupulse-efficiency"
    rules:
      - alert: "GPUStarved"
        annotations:
          conditions: "starved"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} waits for much of its run. Compare its idle gaps with the CPU and I/O wait of the host on the node dashboard."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpustarved"
          summary: "A GPU spends much of a run waiting."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"starved\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"starved\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUStarved\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "30m"
        labels:
          severity: "info"
      - alert: "GPUFewSMsActive"
        annotations:
          conditions: "few_sms_active"
          description: "GPU {{ $labels.gpu }} of {{ $labels.instance }}{{ with $labels.serial }} (serial {{ . }}){{ end }} looks fully utilised with few of its SMs active. Look for an MPS limit, small batches, or a job that waits in a collective."
          runbook_url: "https://github.com/gpupulse/gpupulse_exporter/blob/main/mixin/runbook.md#gpufewsmsactive"
          summary: "A GPU looks fully utilised while most of its SMs are idle."
        expr: "group by (cluster, uuid, rack, instance, gpu, model, serial) ((\n  gpu_condition:gpupulse_condition_info:last{condition=~\"few_sms_active\"} and on (cluster, rack, instance, gpu, uuid) gpupulse_gpu_up\n  or last_over_time(gpu_condition:gpupulse_condition_info:last{condition=~\"few_sms_active\"}[4m]) and on (cluster, rack, instance, gpu, uuid) ALERTS{alertname=\"GPUFewSMsActive\", alertstate=\"firing\"} unless on (cluster, uuid) gpupulse_observed_seconds_total >= 120\n))"
        for: "30m"
        labels:
          severity: "info"
