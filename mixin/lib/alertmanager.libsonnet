// An Alertmanager configuration in which one fault pages once.
function(config)
  local present(labels) = [label for label in labels if label != ''];
  local cluster = present([config.clusterLabel]);
  local rack = cluster + present([config.rackLabel]);
  local node = rack + [config.nodeLabel];
  local gpu = node + ['uuid'];

  local named(names) = ['alertname=~"GPU(%s)"' % std.join('|', names)];
  local critical = ['severity="critical"'];
  local warning = ['severity="warning"'];
  local thermal = ['cause="thermal"'];
  local inhibit(source, target, equal) = { source_matchers: source, target_matchers: target, equal: equal };

  local rackAlerts = named(['RackThrottling', 'RackThrottlingSevere']);
  local throttling = ['ThermalThrottling', 'ThermalBursts', 'HardwareSlowdown'];
  // These alerts are about heat too, but have no cause label.
  local heat = ['ThermalMarginLow', 'MemoryThermalThrottling', 'Overheated'];
  // These alerts often follow from a worse fault of the same GPU.
  local consequences = ['UncorrectableECC', 'RecoveryPending', 'RowRemapPending', 'RepairPending', 'NVLinkDown', 'ErrorsRising', 'Unreadable'];

  // Throttling is grouped by rack, so that the first hot node and the rack alert
  // that follows it are one incident. The wait lets other nodes catch up.
  local throttlingByRack = if config.rackLabel == '' then [] else [
    { matchers: ['cause!=""', config.rackLabel + '!=""'], group_by: rack + ['cause'], group_wait: '2m', group_interval: '5m' },
  ];
  // One rollout, setting or outage raises these alerts on many nodes.
  local clusterWide = ['DriverDown', 'FabricNotReady', 'ExporterDown', 'NodeGone', 'PowerLimitLowered', 'VGPUUnlicensed', 'SamplerMissingTicks', 'WindowShorterThanScrapeInterval'];
  local routes = throttlingByRack + [
    { matchers: ['cause!=""'], group_by: node + ['cause'], group_interval: '5m' },
    { matchers: named(clusterWide), group_by: cluster + ['alertname'] },
    { matchers: named(['ManyNodesFailing']), group_by: cluster + ['fault'] },
    { matchers: named(['Stalled']), group_by: node + ['slurm_job', 'namespace', 'pod_group'] },
  ];

  // groupInterval is how long a second fault waits on a node that has had a notification.
  local routeTo(receiver, severity, groupInterval, repeatInterval) = {
    matchers: named(['.+']) + severity,
    receiver: receiver,
    group_by: node,
    group_wait: '30s',
    group_interval: groupInterval,
    repeat_interval: repeatInterval,
    routes: routes,
  };

  {
    route: {
      receiver: 'discard',
      routes: [
        routeTo('page', critical, groupInterval='1m', repeatInterval='12h'),
        routeTo('ticket', warning, groupInterval='5m', repeatInterval='24h'),
      ],
    },
    receivers: [{ name: name } for name in ['page', 'ticket', 'discard']],
    inhibit_rules: [
      inhibit(named(['RackThrottlingSevere']), named(['RackThrottling']), rack + ['cause']),
      inhibit(rackAlerts, named(['NodeThrottling'] + throttling), rack + ['cause']),
      inhibit(rackAlerts + thermal, named(heat), rack),
      inhibit(named(['NodeThrottling']), named(throttling) + warning, node + ['cause']),
      inhibit(named(['NodeThrottling']) + thermal, named(heat), node),
      inhibit(named(throttling) + critical, named(throttling) + warning, gpu + ['cause']),
      inhibit(named(['ThermalThrottling']), named(['ThermalBursts', 'ThermalMarginLow']), gpu),
      inhibit(named(['MemoryThermalThrottling', 'ThermalFlagWhenCool']), named(['ThermalThrottling']) + warning, gpu),
      inhibit(named(['SeriousXid']), named(['Down'] + consequences), gpu),
      inhibit(named(['Down', 'RowRemapFailed', 'MemoryUnrepairable']), named(consequences), gpu),
      inhibit(named(['UncorrectableECC']), named(['RecoveryPending', 'RowRemapPending']), gpu),
      inhibit(named(['SwitchError', 'FabricNotReady']), named(['NVLinkDown']), node),
      inhibit(named(['DriverDown']), named(['Unreadable']), node),
      inhibit(named(['ManyNodesFailing']) + ['fault="GPUDriverDown"'], named(['DriverDown']), cluster),
      inhibit(named(['ManyNodesFailing']) + ['fault="GPUFabricNotReady"'], named(['FabricNotReady']), cluster),
      inhibit(named(['Down']) + critical, named(['Down']) + warning, gpu),
    ],
  }
