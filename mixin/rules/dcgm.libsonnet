// dcgm-exporter's default series, with its names, labels and units. See ../README.md.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local holders = (import '../lib/holders.libsonnet')(config);

  // dcgm-exporter's pod labels get the prefix exported_ unless it is scraped
  // with honor_labels. Both forms are served, so queries of either kind work.
  local podLabels = {
    exported_namespace: 'namespace',
    exported_pod: 'pod',
    exported_container: 'container',
  } + { [config.dcgmNamespaceLabel]: 'namespace' } + { [config.dcgmPodLabel]: 'pod' };
  local gpuLabels = {
    UUID: 'uuid',
    modelName: 'model',
    DCGM_FI_DRIVER_VERSION: 'driver_version',
    instance: config.nodeLabel,
  };
  local hostNames(expr) = std.foldl(
    function(inner, label) 'label_replace(%s, "%s", "$1", "%s", "(.+?)(?::[0-9]+)?")' % [inner, label, config.nodeLabel],
    ['Hostname', 'hostname'],
    expr,
  );
  local described = q.format('%(info)s and on (%(slot)s) %(current)s', {
    info: q.raw('gpu_info'),
    current: q.onePerGPU('gpu:gpupulse_gpu_info:current'),
  });

  // Records one of dcgm-exporter's series. `value` is PromQL with this exporter's labels, and `keep` a label of it that stays.
  local series(name, value, keep='') = q.record('DCGM_FI_' + name, |||
    max without (uuid) (
      %(labels)s
      * on (%(key)s) group_left (%(keep)s)
      max by (%(by)s) (%(value)s)
    )
  |||, { labels: q.onePerGPU('gpu:gpupulse_dcgm_labels:info'), value: value, keep: keep, by: q.list([q.key, keep]) });
  local scaled(name, metric, scale, matchers='') = series(name, std.stripChars('%s %s' % [q.raw(metric, matchers), scale], ' '));
  local percent(name, metric) = series(name, 'round(100 * %s)' % q.raw(metric));
  local rate(metric, matchers='') = '(%s)' % q.latestRate(q.raw(metric, matchers));
  local share(metric, known) = 'clamp_max(%s / ignoring (signal) (%s > 0), 1)' % [rate(metric), known];
  local utilization = share('utilization_seconds_total', rate('signal_observed_seconds_total', 'signal="utilization"'));
  local mebibytes = '/ 1048576';

  // PromQL has no function that turns a label into a number. But a quantile
  // that falls in a histogram's +Inf bucket is the bound of the bucket before it.
  local lastXid = q.format(|||

    histogram_quantile(1,
      label_replace(0 * %(last)s, "le", "$1", "err_code", "(.*)")
      or label_replace(%(last)s, "le", "+Inf", "", "")
    )
    or on (%(key)s) label_replace(0 * (%(watched)s == 1 and on (%(node)s) %(kernelLog)s == 1), "err_code", "0", "", "")
  |||, {
    last: q.format('group by (%(key)s, err_code) (%(xids)s)', {
      xids: q.onePerGPU(q.copyLabels(q.raw('xid_last_timestamp_seconds'), { err_code: 'xid' })),
    }),
    // "No Xid" can be said only by an exporter that would see every Xid.
    watched: q.raw('collector_success', 'collector="health"'),
    kernelLog: q.raw('kernel_log_up'),
  });

  // NVML's mask, with each bit that was set at any time in the latest scrape interval.
  local reasons = [
    'gpu_idle',
    'applications_clocks_setting',
    'sw_power_cap',
    'hw_slowdown',
    'sync_boost',
    'sw_thermal_slowdown',
    'hw_thermal_slowdown',
    'hw_power_brake_slowdown',
    'display_clocks_setting',
  ];
  local reasonBits = 'sum without (reason) (%s)' % std.join(' or ', std.mapWithIndex(
    function(bit, reason) '%d * (%s > bool 0)' % [std.pow(2, bit), rate('clock_event_seconds_total', 'reason="%s"' % reason)],
    reasons,
  ));

  {
    labels: [
      // A shared GPU gets one of its pods, so that sums over GPUs stay right.
      // Of pods that are known only by their processes, that is the one with the most memory.
      // Its container is known only if it is the pod's only one with a GPU.
      q.record('gpu_pod:gpupulse_dcgm_labels:info', |||
        %(allocated)s
        or on (%(key)s)
        group by (%(key)s, uid) (%(holder)s)
        * on (uid) group_left (namespace, pod, container)
        topk by (uid) (1, group by (uid, namespace, pod, container) (
          %(limits)s and on (uid) count by (uid) (group by (uid, container) (%(limits)s)) == 1
          or on (uid) group by (uid, namespace, pod) (kube_pod_info)
        ))
      |||, {
        // The pod that was chosen before stays, because a change would end every series of the GPU.
        // Adding the last result gives that pod the highest value.
        allocated: q.format('group without () (%(chosen)s)', {
          chosen: q.onePerGPU(q.fragment(|||
            %(containers)s + on (%(key)s, namespace, pod, container) gpu_pod:gpupulse_dcgm_labels:info
            or %(containers)s
          |||, { containers: holders.containers })),
        }),
        holder: q.copyLabels(
          q.onePerGPU('sum without (command, mig_instance) (%s)' % q.raw('workload_memory_bytes', 'pod_uid!=""')),
          { uid: 'pod_uid' },
        ),
        limits: '(kube_pod_container_resource_limits{resource=~"nvidia_com_.+"} > 0)',
      }),
      // recorded_by tells these series from dcgm-exporter's own.
      q.record('gpu:gpupulse_dcgm_labels:info', |||
        max without (model, serial, driver_version) (%(renamed)s)
        unless on (UUID) {__name__=~"DCGM_FI_.+", recorded_by=""}
      |||, {
        renamed: hostNames(q.copyLabels(q.format(|||
          label_replace(
            group by (%(gpu)s, pci_bus_id, driver_version) (%(described)s)
            * on (%(key)s) group_left (namespace, pod, container)
            (%(pods)s or on (%(key)s) group by (%(key)s) (gpu:gpupulse_gpu_info:current)),
            "device", "nvidia$1", "gpu", "(.*)"
          )
        |||, { described: described, pods: q.onePerGPU('gpu_pod:gpupulse_dcgm_labels:info') }), gpuLabels + podLabels)),
      }) { labels: { job: 'gpupulse' } + config.dcgmSeriesLabels + { recorded_by: 'gpupulse' } },
    ],

    readings: [
      scaled('DEV_SM_CLOCK', 'sm_clock_hertz', '/ 1e6'),
      scaled('DEV_MEM_CLOCK', 'memory_clock_hertz', '/ 1e6'),
      scaled('DEV_GPU_TEMP', 'temperature_celsius', ''),
      scaled('DEV_MEMORY_TEMP', 'memory_temperature_celsius', ''),
      // A mean, because a single 20 ms reading of a healthy GPU can be far above its limit.
      series('DEV_POWER_USAGE', '%s / (%s > 0)' % [rate('power_window_watts_sum'), rate('power_window_watts_count')]),
      scaled('DEV_TOTAL_ENERGY_CONSUMPTION', 'energy_joules_total', '* 1000'),
      series('DEV_GPU_UTIL', 'round(100 * %s)' % utilization),
      percent('DEV_MEM_COPY_UTIL', 'memory_utilization_ratio'),
      percent('DEV_ENC_UTIL', 'encoder_utilization_ratio'),
      percent('DEV_DEC_UTIL', 'decoder_utilization_ratio'),
      scaled('DEV_FB_USED', 'memory_used_bytes', mebibytes),
      scaled('DEV_FB_RESERVED', 'memory_reserved_bytes', mebibytes),
      series('DEV_FB_FREE', '(%(rest)s - %(reserved)s or %(rest)s) %(mebibytes)s' % {
        rest: '%s - %s' % [q.raw('memory_total_bytes'), q.raw('memory_used_bytes')],
        reserved: q.raw('memory_reserved_bytes'),
        mebibytes: mebibytes,
      }),
      series('PROF_GR_ENGINE_ACTIVE', utilization),
      series('PROF_PIPE_TENSOR_ACTIVE', share('tensor_active_seconds_total', rate('observed_seconds_total'))),
      series('PROF_SM_ACTIVE', share('sm_active_seconds_total', rate('observed_seconds_total'))),
      series('PROF_SM_OCCUPANCY', share('sm_occupancy_seconds_total', rate('observed_seconds_total'))),
      series('PROF_DRAM_ACTIVE', share('dram_active_seconds_total', rate('observed_seconds_total'))),
    ],

    health: [
      series('DEV_XID_ERRORS', lastXid, keep='err_code'),
      scaled('DEV_ECC_SBE_VOL_TOTAL', 'ecc_errors_total', '', 'type="correctable"'),
      scaled('DEV_ECC_DBE_VOL_TOTAL', 'ecc_errors_total', '', 'type="uncorrectable"'),
      // DCGM has renamed this field.
      series('DEV_CLOCK_THROTTLE_REASONS', reasonBits),
      series('DEV_CLOCKS_EVENT_REASONS', reasonBits),
      scaled('DEV_CORRECTABLE_REMAPPED_ROWS', 'remapped_rows_total', '', 'type="correctable"'),
      scaled('DEV_UNCORRECTABLE_REMAPPED_ROWS', 'remapped_rows_total', '', 'type="uncorrectable"'),
      scaled('DEV_ROW_REMAP_FAILURE', 'row_remap_failed', ''),
      scaled('DEV_PCIE_REPLAY_COUNTER', 'pcie_replays_total', ''),
      series('PROF_PCIE_TX_BYTES', rate('pcie_bytes_total', 'direction="transmit"')),
      series('PROF_PCIE_RX_BYTES', rate('pcie_bytes_total', 'direction="receive"')),
      // DCGM's unit is 1000 KiB a second.
      series('DEV_NVLINK_BANDWIDTH_TOTAL', 'sum without (direction) %s / 1024000' % rate('nvlink_bytes_total')),
    ],
  }
