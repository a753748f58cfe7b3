local t = import 'cases.libsonnet';
local s = import 'series.libsonnet';

local with(name, severity='problem') = s.healthy + s.reports(name, severity);
local briefly(state) = [s.healthy { minutes: 10 }, state { minutes: 7 }, s.healthy];

local alerts = {
  uncorrectable_ecc: 'GPUUncorrectableECC',
  row_remap_pending: 'GPURowRemapPending',
  row_remap_failed: 'GPURowRemapFailed',
  recovery_pending: 'GPURecoveryPending',
  serious_xid: 'GPUSeriousXid',
  nvlink_down: 'GPUNVLinkDown',
  pcie_degraded: 'GPUPCIeDegraded',
  power_sensor_fault: 'GPUPowerSensorFault',
  memory_thermal: 'GPUMemoryThermalThrottling',
  thermal_flag_when_cool: 'GPUThermalFlagWhenCool',
  clock_held: 'GPUClockLow',
  power_limit_lowered: 'GPUPowerLimitLowered',
  capped_below_limit: 'GPUCappedBelowLimit',
  memory_clock_low: 'GPUMemoryClockLow',
  memory_unrepairable: 'GPUMemoryUnrepairable',
  repair_pending: 'GPURepairPending',
  switch_error: 'GPUSwitchError',
  fabric_not_ready: 'GPUFabricNotReady',
  vgpu_unlicensed: 'GPUVGPUUnlicensed',
};
local notices = {
  errors_rising: 'GPUErrorsRising',
  inforom_corrupt: 'GPUInfoROMCorrupt',
  running_hot: 'GPUThermalMarginLow',
  starved: 'GPUStarved',
  few_sms_active: 'GPUFewSMsActive',
};

std.flattenArrays([
  [
    t.fires(name, s.gpu(with(name)), [t.alert(alerts[name])]),
    t.spares(alerts[name], name + ' as a notice', s.gpu(with(name, 'notice'))),
  ]
  for name in std.objectFields(alerts)
] + [
  [
    t.fires(name, s.gpu(with(name, 'notice')), [t.alert(notices[name])]),
    t.spares(notices[name], name + ' for a few minutes', s.gpu(briefly(with(name, 'notice')))),
  ]
  for name in std.objectFields(notices)
]) + [
  t.fires('readings fail', s.gpu(with('unreadable', 'unknown')), [t.alert('GPUUnreadable')]),
  t.spares('GPUUnreadable', 'readings fail for a few minutes', s.gpu(briefly(with('unreadable', 'unknown')))),
  t.fires(
    'a condition lasts through a restart that forgets it for a moment',
    s.gpu([with('memory_clock_low') { minutes: 30 }, s.gone(2), s.healthy { minutes: 1, restart: true }, with('memory_clock_low')]) + s.process('up', 1),
    [t.alert('GPUMemoryClockLow')],
  ),
  t.fires('an alert has the serial number', s.gpu(with('row_remap_failed'), more={ serial: '1652' }), [t.alert('GPURowRemapFailed', labels=s.place() { serial: '1652' })]),
  t.silent('readings that the exporter does not call a problem', s.gpu(s.healthy { limit: 400, remapFailed: 1, utilization: 0.3 } + s.cause('thermal', 1, 0.5))),
]
