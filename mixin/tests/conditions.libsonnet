local t = import 'cases.libsonnet';
local s = import 'series.libsonnet';

local always = s.lasting(41, 1);
local condition(name, severity='problem', states=always) =
  s.gauge('gpupulse_condition_info', s.of(0, { condition: name, severity: severity, action: 'reset' }), states);
local slowdown = s.counter('gpupulse_clock_event_seconds_total', s.of(0, { reason: 'hw_thermal_slowdown' }), always);
local hot = s.healthy + s.cause('thermal', 1, 0.1);

local alerts = {
  row_remap_pending: 'GPURowRemapPending',
  nvlink_down: 'GPUNVLinkDown',
  pcie_degraded: 'GPUPCIeDegraded',
  power_sensor_fault: 'GPUPowerSensorFault',
  memory_thermal: 'GPUMemoryThermalThrottling',
  thermal_flag_when_cool: 'GPUThermalFlagWhenCool',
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
  running_hot: 'GPURunningHot',
};

std.flattenArrays([
  [
    t.fires(name, s.gpu(s.healthy) + condition(name), [t.alert(alerts[name])]),
    t.spares(alerts[name], name + ' as a notice', s.gpu(s.healthy) + condition(name, 'notice')),
  ]
  for name in std.objectFields(alerts)
] + [
  [
    t.fires(name, s.gpu(s.healthy) + condition(name, 'notice'), [t.alert(notices[name])]),
    t.spares(notices[name], name + ' for a few minutes', s.gpu(s.healthy) + condition(name, 'notice', [s.gone(10), s.lasting(7, 1), s.gone(1)])),
  ]
  for name in std.objectFields(notices)
]) + [
  t.fires('readings fail', s.gpu(s.healthy) + condition('unreadable', 'unknown'), [t.alert('GPUUnreadable')]),
  t.spares(
    'GPUUnreadable',
    'readings fail for a few minutes',
    s.gpu(s.healthy) + condition('unreadable', 'unknown', [s.gone(10), s.lasting(7, 1), s.gone(1)]),
  ),
  t.fires(
    'a condition lasts through a restart',
    s.gpu(s.healthy) + condition('memory_clock_low', states=[s.lasting(30, 1), s.gone(2), always]),
    [t.alert('GPUMemoryClockLow')],
  ),

  t.fires('an idle GPU overheats', s.gpu(hot { busy: 0 }) + condition('thermal') + slowdown, [t.alert('GPUOverheated')]),
  t.spares(
    'GPUOverheated',
    'a busy GPU overheats',
    s.gpu(hot) + condition('thermal') + slowdown,
    [t.alert('GPUThermalThrottling/warning', '10%', s.place() { cause: 'thermal' })],
  ),
  t.spares('GPUOverheated', 'mild heat, under a threshold that was raised', s.gpu(s.healthy) + condition('thermal')),
]
