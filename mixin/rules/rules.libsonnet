{
  local config = $._config,
  local workloads = (import 'workloads.libsonnet')(config),
  local dcgm = (import 'dcgm.libsonnet')(config),
  local group(name, rules) = [{ name: name + '.rules', rules: rules }],
  local details =
    group('gpupulse-load', (import 'detail.libsonnet')(config))
    + group('gpupulse-power', (import 'power.libsonnet')(config))
    + group('gpupulse-rollups', (import 'rollups.libsonnet')(config)),
  local optional(enabled, groups) = if enabled then groups else [],

  // Mimir accepts at most 20 rules in a group by default. A rule sees the results
  // of another group up to one evaluation interval late, so a GPU's ratio is in the
  // same group as the rates that it divides.
  prometheusRules+:: {
    groups+:
      group('gpupulse', (import 'presence.libsonnet')(config) + (import 'gpu.libsonnet')(config))
      + [{ name: 'gpupulse-account.rules', interval: '%ds' % config.accountSeconds, rules: (import 'account.libsonnet')(config) }]
      + group('gpupulse-peers', (import 'peers.libsonnet')(config))
      + optional(config.enableDetailRules, details)
      + optional(config.enableDcgmSeriesRules, group('gpupulse-dcgm-readings', dcgm.labels + dcgm.readings) + group('gpupulse-dcgm-health', dcgm.health))
      + optional(config.enableWorkloadRules, group('gpupulse-workloads', workloads.slurmJobs) + group('gpupulse-pod-uids', workloads.podUIDs))
      + optional(config.enableDcgmPodRules, group('gpupulse-dcgm-pods', workloads.dcgmPods)),
  },
}
