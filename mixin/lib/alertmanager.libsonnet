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
  // These have no cause label.
  local heat = ['ThermalMarginLow', 'MemoryThermalThrottling', 'Overheated'];
  local damage = ['UncorrectableECC', 'RecoveryPending', 'RowRemapPending', 'RepairPending', 'NVLinkDown', 'ErrorsRising', 'Unreadable'];

  // Throttling is grouped by rack, so that the first hot node and the rack alert
  // that follows it are one incident. The wait lets other nodes catch up.
  local throttlingByRack = if config.rackLabel == '' then [] else [
    { matchers: ['cause!=""', config.rackLabel + '!=""'], group_by: rack + ['cause'], group_wait: '2m', group_interval: '5m' },
  ];
  // One rollout, setting or outage raises these on many nodes.
  local shared = ['DriverDown', 'FabricNotReady', 'ExporterDown', 'NodeGone', 'PowerLimitLowered', 'VGPUUnlicensed', 'SamplerMissingTicks', 'WindowShorterThanScrapeInterval'];
  local routes = throttlingByRack + [
    { matchers: ['cause!=""'], group_by: node + ['cause'], group_interval: '5m' },
    { matchers: named(shared), group_by: cluster + ['alertname'] },
    { matchers: named(['ManyNodesFailing']), group_by: cluster + ['fault'] },
    { matchers: named(['Stalled']), group_by: node + ['slurm_job', 'namespace', 'pod_group'] },
  ];

  {
    route: {
      receiver: 'discard',
      routes: [
        { matchers: named(['.+']) + severity.matchers, receiver: severity.receiver, group_by: node, routes: routes }
        + { group_wait: '30s', group_interval: severity.next, repeat_interval: severity.repeat }
        // next is how long a second fault waits on a node that has had a notification.
        for severity in [
          { matchers: critical, receiver: 'page', next: '1m', repeat: '12h' },
          { matchers: warning, receiver: 'ticket', next: '5m', repeat: '24h' },
        ]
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
      inhibit(named(['SeriousXid']), named(['Down'] + damage), gpu),
      inhibit(named(['Down', 'RowRemapFailed', 'MemoryUnrepairable']), named(damage), gpu),
      inhibit(named(['UncorrectableECC']), named(['RecoveryPending', 'RowRemapPending']), gpu),
      inhibit(named(['SwitchError', 'FabricNotReady']), named(['NVLinkDown']), node),
      inhibit(named(['DriverDown']), named(['Unreadable']), node),
      inhibit(named(['ManyNodesFailing']) + ['fault="GPUDriverDown"'], named(['DriverDown']), cluster),
      inhibit(named(['ManyNodesFailing']) + ['fault="GPUFabricNotReady"'], named(['FabricNotReady']), cluster),
      inhibit(named(['Down']) + critical, named(['Down']) + warning, gpu),
    ],
  }
