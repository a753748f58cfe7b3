local t = import 'cases.libsonnet';
local s = import 'series.libsonnet';

local mebibyte = 1048576;
local steady(value) = s.lasting(41, value);
local gauge(name, value, more={}, index=0) = s.gauge('gpupulse_' + name, s.of(index, more), steady(value));
local counter(name, rate, more={}) = s.counter('gpupulse_' + name, s.of(0, more), steady(rate));
local warm(index=0, more={}) = s.gpu(s.healthy, index, more=more) + gauge('temperature_celsius', 60, more, index);
local value(name, want) = t.gives('sum(DCGM_FI_%s)' % name, if want == null then [] else [[{}, want]]);
local values(wanted) = std.foldl(function(all, name) all + value(name, wanted[name]), std.objectFields(wanted), {});

local labels = {
  job: 'gpupulse',
  recorded_by: 'gpupulse',
  instance: 'a',
  Hostname: 'a',
  hostname: 'a',
  gpu: '0',
  UUID: 'GPU-a0',
  device: 'nvidia0',
  modelName: 'H100',
};
local inPod(pod, container=null) =
  local own = { namespace: 'team', pod: pod } + if container == null then {} else { container: container };
  labels + own + { ['exported_' + label]: own[label] for label in std.objectFields(own) };
local kube(name, pod, more={}) = s.gauge('kube_pod_' + name, { namespace: 'team', pod: pod, uid: 'uid-' + pod } + more, steady(1));
local limit(pod, container, resource='nvidia_com_gpu') = kube('container_resource_limits', pod, { container: container, resource: resource });
local process(pod, bytes, command='python') = gauge('workload_memory_bytes', bytes, { pod_uid: 'uid-' + pod, command: command });
local xid(code, at) = gauge('xid_last_timestamp_seconds', at, { xid: code });
local watched(success, kernelLog=1) = gauge('collector_success', success, { collector: 'health' }) + s.process('gpupulse_kernel_log_up', kernelLog);
local allocation(pod, story=steady(1)) = s.gauge('gpupulse_allocation_info', s.of(0, { namespace: 'team', pod: pod, container: 'main' }), story);
local lastXid = 'sum by (err_code) (DCGM_FI_DEV_XID_ERRORS)';

[
  t.records(
    "every series has dcgm-exporter's unit",
    s.gpu(s.healthy { utilization: 0.734, utilizationKnown: 0.5, remapFailed: 1 })
    + gauge('sm_clock_hertz', 1.98e9) + gauge('memory_clock_hertz', 2.619e9)
    + gauge('temperature_celsius', 60) + gauge('memory_temperature_celsius', 70)
    + counter('power_window_watts_sum', 412500) + counter('power_window_watts_count', 1000) + gauge('energy_joules_total', 12)
    + gauge('memory_utilization_ratio', 0.29) + gauge('encoder_utilization_ratio', 0.07) + gauge('decoder_utilization_ratio', 0.57)
    + gauge('memory_total_bytes', 81559 * mebibyte) + gauge('memory_used_bytes', 1024 * mebibyte) + gauge('memory_reserved_bytes', 480 * mebibyte)
    + counter('tensor_active_seconds_total', 0.6) + counter('dram_active_seconds_total', 0.2)
    + gauge('remapped_rows_total', 3, { type: 'correctable' }) + gauge('remapped_rows_total', 4, { type: 'uncorrectable' })
    + gauge('pcie_replays_total', 5) + gauge('ecc_errors_total', 8, { type: 'correctable' }) + gauge('ecc_errors_total', 9, { type: 'uncorrectable' })
    + counter('sm_occupancy_seconds_total', 0.3) + counter('clock_event_seconds_total', 0, { reason: 'gpu_idle' })
    + counter('clock_event_seconds_total', 1, { reason: 'sw_power_cap' }) + counter('clock_event_seconds_total', 0.01, { reason: 'sw_thermal_slowdown' })
    + counter('pcie_bytes_total', 6000, { direction: 'transmit' }) + counter('pcie_bytes_total', 7000, { direction: 'receive' })
    + counter('nvlink_bytes_total', 1024000, { direction: 'transmit' }) + counter('nvlink_bytes_total', 2048000, { direction: 'receive' }),
  )
  + values({
    DEV_SM_CLOCK: 1980,
    DEV_MEM_CLOCK: 2619,
    DEV_GPU_TEMP: 60,
    DEV_MEMORY_TEMP: 70,
    DEV_POWER_USAGE: 412.5,
    DEV_TOTAL_ENERGY_CONSUMPTION: 12000,
    DEV_GPU_UTIL: 73,
    DEV_MEM_COPY_UTIL: 29,
    DEV_ENC_UTIL: 7,
    DEV_DEC_UTIL: 57,
    DEV_FB_USED: 1024,
    DEV_FB_RESERVED: 480,
    DEV_FB_FREE: 80055,
    PROF_GR_ENGINE_ACTIVE: 0.734,
    PROF_PIPE_TENSOR_ACTIVE: 0.6,
    PROF_DRAM_ACTIVE: 0.2,
    PROF_SM_ACTIVE: 0.85,
    PROF_SM_OCCUPANCY: 0.3,
    DEV_ECC_SBE_VOL_TOTAL: 8,
    DEV_ECC_DBE_VOL_TOTAL: 9,
    DEV_CLOCK_THROTTLE_REASONS: 36,
    DEV_CLOCKS_EVENT_REASONS: 36,
    DEV_CORRECTABLE_REMAPPED_ROWS: 3,
    DEV_UNCORRECTABLE_REMAPPED_ROWS: 4,
    DEV_ROW_REMAP_FAILURE: 1,
    DEV_PCIE_REPLAY_COUNTER: 5,
    PROF_PCIE_TX_BYTES: 6000,
    PROF_PCIE_RX_BYTES: 7000,
    DEV_NVLINK_BANDWIDTH_TOTAL: 3,
  })
  + t.gives('DCGM_FI_DEV_GPU_TEMP', [[labels, 60]]),

  t.records(
    'a driver that reports no reserved memory',
    s.gpu(s.healthy { utilization: 0.8 }) + gauge('memory_total_bytes', 10 * mebibyte) + gauge('memory_used_bytes', 4 * mebibyte),
  )
  + values({ DEV_GPU_UTIL: 80, DEV_FB_FREE: 6, DEV_FB_RESERVED: null }),
  t.records('a GPU that is down is not 0% utilised', s.gpu(s.healthy { up: 0 })) + value('DEV_GPU_UTIL', null),
  t.records('the host name has no port', warm(more={ instance: 'a:10101' }))
  + t.gives('DCGM_FI_DEV_GPU_TEMP', [[labels { instance: 'a:10101' }, 60]]),
  t.records('two replicas give one series', warm(more={ replica: '0' }) + warm(more={ replica: '1' }))
  + t.gives('DCGM_FI_DEV_GPU_TEMP', [[labels, 60]]),

  t.records(
    'the rules take over when dcgm-exporter stops',
    warm() + warm(1) + s.gauge('DCGM_FI_DEV_GPU_TEMP', { job: 'dcgm', UUID: 'GPU-a0' }, [s.lasting(20, 61), s.gone(1)]),
  )
  + t.gives('count by (job, UUID) (DCGM_FI_DEV_GPU_TEMP or DCGM_FI_DEV_GPU_UTIL)', [[{ job: 'dcgm', UUID: 'GPU-a0' }, 1], [{ job: 'gpupulse', UUID: 'GPU-a1' }, 1]], '19m')
  + t.gives('min_over_time(count(DCGM_FI_DEV_GPU_TEMP)[35m:1m])', [[{}, 2]])
  + t.gives('max_over_time(count(DCGM_FI_DEV_GPU_TEMP)[35m:1m])', [[{}, 2]]),

  t.records(
    'the pod and its container',
    warm() + s.gauge('gpupulse_memory_used_bytes', s.of(), [s.gone(10), steady(1)]) + process('train', 1) + kube('info', 'train') + limit('train', 'main') + limit('train', 'proxy', 'cpu'),
  )
  + t.gives('DCGM_FI_DEV_GPU_TEMP', [[inPod('train', 'main'), 60]])
  + t.gives('namespace_pod:gpupulse_busy_seconds:irate', [[{ namespace: 'team', pod: 'train' }, 1]]),
  t.records('a pod that runs nothing, without kube-state-metrics', warm() + allocation('idle')) + t.gives('DCGM_FI_DEV_GPU_TEMP', [[inPod('idle', 'main'), 60]]),
  t.records('a shared GPU keeps the pod that it had', warm() + allocation('a', [s.gone(10), steady(1)]) + allocation('b'))
  + t.gives('DCGM_FI_DEV_GPU_TEMP', [[inPod('b', 'main'), 60]]),
  t.records('a pod with two containers that have GPUs', warm() + process('train', 1) + kube('info', 'train') + limit('train', 'x') + limit('train', 'y'))
  + t.gives('DCGM_FI_DEV_GPU_TEMP', [[inPod('train'), 60]]),
  t.records(
    'a shared GPU goes to the pod with the most memory',
    warm() + process('small', 3) + process('large', 2) + process('large', 2, 'helper') + kube('info', 'small') + kube('info', 'large'),
  )
  + t.gives('DCGM_FI_DEV_GPU_TEMP', [[inPod('large'), 60]]),
  t.records("no kube-state-metrics, and the exporter's own pod labels", warm(more={ namespace: 'monitoring', pod: 'gpupulse' }) + process('train', 1))
  + t.gives('DCGM_FI_DEV_GPU_TEMP', [[labels, 60]]),

  t.records('the latest Xid', warm() + watched(1) + xid('119', 50) + xid('79', 90) + xid('13', 70)) + t.gives(lastXid, [[{ err_code: '79' }, 79]]),
  t.records('no Xid', warm() + watched(1)) + t.gives(lastXid, [[{ err_code: '0' }, 0]]),
  t.records('the kernel log cannot be read', warm() + watched(1, kernelLog=0)) + t.gives(lastXid, []),
  t.records('Xids cannot be read', warm() + watched(0)) + t.gives(lastXid, []),
]
