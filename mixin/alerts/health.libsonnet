// GPUs that are gone or damaged. These read the exporter's metrics directly.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local alert = (import '../lib/alert.libsonnet')(config);
  local recoveryActions = std.join(', ', ['%d: %s' % [action.code, action.meaning] for action in (import '../diagnosis.json').recoveryActions]);
  local metrics = { up: q.raw('gpu_up'), driver: q.raw('driver_up'), gpus: q.raw('gpus'), expected: q.raw('gpus_expected') };

  // The five-minute range keeps the alert firing while an exporter restarts.
  local aboveZero(metric) = q.format(|||
    (max by (%(key)s) (last_over_time(%(metric)s[5m])) > 0)
    * %(withPlace)s
  |||, { metric: metric });
  local state(name, severity, metric, conditions, summary, finding, action) =
    alert(name, severity, null, '%(expr)s', summary, finding, action, more={ expr: aboveZero(metric) }, conditions=conditions);

  [
    // A GPU that was dead at start has no UUID, and is identified by its index.
    alert(
      'GPUDown',
      'critical',
      '2m',
      expr=|||
        max by (%(gpu)s) (%(info)s and on (%(slot)s) %(up)s == 0)
        unless on (%(key)s) %(upByUUID)s == 1
        unless on (%(node)s) max by (%(node)s) (%(driver)s) == 0
      |||,
      more=metrics { info: q.raw('gpu_info'), upByUUID: q.raw('gpu_up', 'uuid!=""') },
      conditions=['no_answer'],
      summary='A GPU has stopped answering.',
      finding='%(theGPU)s does not answer, although the driver does.',
      action='Drain the node, and look for an Xid in its kernel log.',
    ),
    alert(
      'GPUMissing',
      'critical',
      '5m',
      expr=|||
        (max by (%(node)s) (%(expected)s) or max by (%(node)s) (max_over_time(%(gpus)s[%(gpuCountLookback)s])))
        - max by (%(node)s) (%(gpus)s) > 0
        and max by (%(node)s) (%(driver)s) == 1
      |||,
      more=metrics,
      summary='A node has fewer GPUs than it should have.',
      finding='%(theNode)s lacks %(number)s of the GPUs that it should have.',
      action='Compare nvidia-smi -L with lspci on the node.',
    ),
    alert(
      'GPUDriverDown',
      'critical',
      '5m',
      expr=|||
        max by (%(node)s) (%(driver)s) == 0
      |||,
      more=metrics,
      summary='The NVIDIA driver of a node does not answer.',
      finding='The exporter on %(theNode)s cannot reach the NVIDIA driver, so none of its GPUs is watched.',
      action='Read the log of the exporter, which names the error and its remedy.',
    ),
    // A code's counter starts at 1, so increase() misses the first error. The timestamp shows it.
    alert(
      'GPUSeriousXid',
      'critical',
      null,
      expr=|||
        (time() - max by (%(key)s, xid) (max_over_time(%(last)s[%(eventAlertSeconds)ss])) < %(eventAlertSeconds)s)
        * %(withLastPlace)s
      |||,
      more={ last: q.raw('xid_last_timestamp_seconds', 'xid=~"%s"' % std.join('|', std.map(std.toString, config.seriousXids))) },
      conditions=['serious_xid'],
      summary='A GPU has reported an Xid error that points at hardware or firmware.',
      finding='%(theGPU)s reported Xid {{ $labels.xid }}, {{ $value | humanizeDuration }} ago.',
      action='Drain the node, and save the output of nvidia-bug-report.sh before any reset.',
    ),
    // The count is since the driver was loaded, so it also shows errors from before the first scrape.
    state(
      'GPUUncorrectableECC',
      'critical',
      q.raw('ecc_errors_total', 'type="uncorrectable"'),
      conditions=['uncorrectable_ecc'],
      summary='The memory of a GPU has had an uncorrectable error.',
      finding='The count of uncorrectable ECC errors on %(theGPU)s is %(number)s since the driver was loaded.',
      action='Drain the GPU and reset it.',
    ),
    state(
      'GPURowRemapFailed',
      'critical',
      q.raw('row_remap_failed'),
      conditions=['row_remap_failed'],
      summary='A GPU could not replace a faulty memory row.',
      finding='%(theGPU)s ({{ $labels.uuid }}) has failed to remap a memory row, and a reset will not fix that.',
      action='Take it out of service and have it replaced.',
    ),
    state(
      'GPURecoveryPending',
      'warning',
      q.raw('recovery_action'),
      conditions=['recovery_pending'],
      summary='The driver asks for a GPU to be reset or its node to be rebooted.',
      finding='The driver asks for recovery action %(number)s on %(theGPU)s (' + recoveryActions + ').',
      action='Drain the node and carry it out.',
    ),
  ]
