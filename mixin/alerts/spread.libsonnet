// One cause of throttling on several GPUs of a node or a rack.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local alert = (import '../lib/alert.libsonnet')(config);

  local harmful = 'gpu_cause:gpupulse_harmful_throttling:present';
  local hasRack = config.rackLabel + '!=""';
  local critical(names) = q.select('ALERTS', ['alertname=~"%s"' % std.join('|', names), 'severity="critical", alertstate="firing"', hasRack]);
  local perGPU = ['GPUThermalThrottling', 'GPUHardwareSlowdown'];
  local acrossRack(gpus) = q.format(|||
    count by (%(rack)s, cause) (
      group by (%(rack)s, uuid, cause) (%(gpus)s)
    ) >= %(rackThrottlingMinGPUs)s
    and
    count by (%(rack)s, cause) (
      group by (%(node)s, cause) (%(gpus)s)
    ) >= %(rackThrottlingMinNodes)s
  |||, { gpus: gpus });
  local inRack = q.select(harmful, [hasRack]);

  [
    alert(
      'GPUNodeThrottling',
      'warning',
      '10m',
      expr=|||
        count by (%(node)s, cause) (
          group by (%(node)s, uuid, cause) (%(harmful)s)
        ) >= %(nodeThrottlingMinGPUs)s
      |||,
      more={ harmful: harmful },
      summary='Several GPUs of one node are throttling together.',
      finding='%(number)s GPUs of %(theNode)s are throttled by {{ $labels.cause }} together.',
      action='Check the cooling and the power supplies of the node before any card.',
    ),
  ] + if config.rackLabel == '' then [] else [
    alert(
      'GPURackThrottling',
      'critical',
      '10m',
      expr=acrossRack(inRack),
      summary='GPUs in several nodes of one rack are throttling together.',
      finding='%(number)s GPUs in rack %(theRack)s are throttled by {{ $labels.cause }} together.',
      action='Check the cooling and the power feed of the rack before any node.',
    ),
    // An alert can only inhibit others while it fires. This one starts in the same
    // evaluation as the first critical alert of a GPU. It then reads its own state, and goes on
    // for as long as the rack is affected, so that nothing pages during recovery.
    alert(
      'GPURackThrottlingSevere',
      'critical',
      null,
      expr=acrossRack('%s or %s' % [inRack, critical(perGPU)]) + |||
        and on (%(rack)s, cause) %(paging)s
      |||,
      more={ paging: critical(perGPU + ['GPURackThrottlingSevere']) },
      summary='GPUs in several nodes of one rack are throttling together, and at least one of them severely.',
      finding='%(number)s GPUs in rack %(theRack)s are throttled by {{ $labels.cause }} together, at least one of them severely.',
      action='Check the cooling and the power feed of the rack before any node.',
    ),
  ]
