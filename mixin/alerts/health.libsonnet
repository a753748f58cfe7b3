// GPUs that are gone or damaged.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local alert = (import '../lib/alert.libsonnet')(config);
  local reported = (import '../lib/reported.libsonnet')(config);
  local seriousXids = [std.toString(xid.code) for xid in (import '../diagnosis.json').xids if xid.severity == 'problem'];

  [
    // If the driver is down too, only GPUDriverDown fires. But a GPUDown that fires already goes on.
    reported(
      ['no_answer'],
      'GPUDown',
      'critical',
      '2m',
      grade=|||
        %(holds)s
        unless on (%(slot)s) %(up)s == 1
        unless on (%(key)s) %(upByUUID)s == 1
        unless on (%(slot)s) (
          %(holds)s
          and on (%(node)s) node:gpupulse_driver_up:last == 0
          unless on (%(slot)s) ALERTS{alertname="GPUDown", severity="critical", alertstate="firing"}
        )
      |||,
      more={ up: q.raw('gpu_up'), upByUUID: q.raw('gpu_up', 'uuid!=""') },
      summary='A GPU has stopped answering.',
      finding='%(theGPU)s does not answer.',
      action='Drain the node, and look for an Xid in its kernel log.',
    ),
    // For a GPU that comes and goes, the exporter reports no_answer even while the GPU answers.
    reported(
      ['no_answer'],
      'GPUDown',
      'warning',
      '5m',
      grade=|||
        %(holds)s
        and on (%(slot)s) (max_over_time(%(up)s[3m]) == 1 and ignoring (condition, severity, action) %(reported)s)
      |||,
      more={ up: q.raw('gpu_up'), reported: q.raw('condition_info', 'condition="no_answer"') },
      summary='A GPU keeps failing to answer for a time.',
      finding='%(theGPU)s has stopped answering and come back several times.',
      action='Drain the node, and look for an Xid in its kernel log.',
    ),
    alert(
      'GPUMissing',
      'critical',
      '1m',
      expr=q.confirmed('node:gpupulse_gpus_missing:last > 0', 'GPUMissing', q.node, q.raw('driver_up') + ' == 1'),
      summary='A node has fewer GPUs than it should have.',
      finding='%(theNode)s lacks %(number)s of the GPUs that it should have.',
      action='Compare nvidia-smi -L with lspci on the node.',
    ),
    // After a boot, the driver can take some minutes to load.
    alert(
      'GPUDriverDown',
      'critical',
      '5m',
      expr=q.confirmed('node:gpupulse_driver_up:last == 0', 'GPUDriverDown', q.node, q.raw('driver_up')),
      summary='The NVIDIA driver of a node does not answer.',
      finding='The exporter on %(theNode)s cannot reach the NVIDIA driver, so none of its GPUs is watched.',
      action='Read the log of the exporter, which names the error and its remedy.',
    ),
    reported(
      ['fabric_not_ready'],
      'GPUFabricNotReady',
      'critical',
      '2m',
      summary='A GPU is not a working part of its NVLink fabric.',
      finding='%(theGPU)s has not joined its NVLink fabric, or the fabric is unhealthy, so CUDA jobs may not start.',
      action='Check the Fabric Manager and its log.',
    ),
    // This alert is for a bad rollout. It must come after GPUDriverDown and GPUFabricNotReady in its group,
    // so that it starts in the same evaluation as the first of them, and inhibits them all.
    alert(
      'GPUManyNodesFailing',
      'critical',
      null,
      expr=|||
        count by (%(fault)s) (group by (%(node)s, fault) (%(raised)s)) >= %(manyNodes)s
        and group by (%(fault)s) (%(firing)s)
      |||,
      more={
        local alerts(more) = q.copyLabels(q.select('ALERTS', ['alertname=~"GPUDriverDown|GPUFabricNotReady"', more]), { fault: 'alertname' }),
        fault: q.list([q.fleet, 'fault']),
        raised: alerts(''),
        firing: alerts('alertstate="firing"'),
      },
      summary='The driver or the NVLink fabric has failed on many nodes at once.',
      finding='%(number)s nodes have the fault {{ $labels.fault }}.',
      action='Stop any rollout of the driver or the Fabric Manager, and look at one of the nodes.',
    ),
    // One fault can raise several Xids. So there is an alert for each code that came within a minute of the latest.
    // If no code is known, the alert fires without the label.
    reported(
      ['serious_xid'],
      'GPUSeriousXid',
      'critical',
      null,
      grade=|||
        group by (%(key)s, xid) (%(raised)s > on (%(key)s) group_left () max by (%(key)s) (%(raised)s) - 60)
        * on (%(key)s) group_left (%(place)s) topk by (%(key)s) (1, %(holds)s)
        or on (%(key)s) %(holds)s
      |||,
      more={
        raised: 'max_over_time(%s[%s])' % [q.raw('xid_last_timestamp_seconds', 'xid=~"%s"' % std.join('|', seriousXids)), config.nodeLookback],
      },
      summary='A GPU has reported an Xid error that points at hardware or firmware.',
      finding='%(theGPU)s has reported a serious Xid{{ with $labels.xid }}: {{ . }}{{ end }}.',
      action='Drain the node, and save the output of nvidia-bug-report.sh before any reset.',
    ),
    reported(
      ['uncorrectable_ecc'],
      'GPUUncorrectableECC',
      'critical',
      null,
      summary='The memory of a GPU has had an uncorrectable error.',
      finding='%(theGPU)s has had an uncorrectable ECC error since it was last reset.',
      action='Drain the GPU and reset it.',
    ),
    reported(
      ['row_remap_failed'],
      'GPURowRemapFailed',
      'critical',
      null,
      summary='A GPU could not replace a faulty memory row.',
      finding='%(theGPU)s has failed to remap a memory row, and a reset will not fix that.',
      action='Take it out of service and have it replaced.',
    ),
    reported(
      ['recovery_pending'],
      'GPURecoveryPending',
      'warning',
      null,
      summary='The driver asks for a GPU to be reset or its node to be rebooted.',
      finding='The driver asks for a recovery of %(theGPU)s.',
      action='Drain the node, and do what gpupulse_exporter check says.',
    ),
  ]
