{
  local config = $._config,
  local override(rule) = std.get(config.alertOverrides, rule.alert, {}),

  local groups = [
    // One group, so that a rack's alerts start and end together with those that they inhibit.
    { name: 'gpupulse-throttling', rules: (import 'throttling.libsonnet')(config) + (import 'spread.libsonnet')(config) },
    { name: 'gpupulse-fleet', rules: (import 'fleet.libsonnet')(config) + (import 'stalled.libsonnet')(config) },
    { name: 'gpupulse-health', rules: (import 'health.libsonnet')(config) },
    { name: 'gpupulse-conditions', rules: (import 'conditions.libsonnet')(config) },
    { name: 'gpupulse-exporter', rules: (import 'exporter.libsonnet')(config) },
    { name: 'gpupulse-efficiency', rules: (import 'efficiency.libsonnet')(config) },
  ],
  local overridden = [
    group { rules: [rule + override(rule) for rule in group.rules if override(rule) != null] }
    for group in groups
  ],
  local unknown = std.setDiff(
    std.objectFields(config.alertOverrides),
    std.set([rule.alert for group in groups for rule in group.rules]),
  ),

  prometheusAlerts+:: {
    assert unknown == [] : 'alertOverrides names no enabled alert: ' + std.join(', ', unknown),
    groups+: [group for group in overridden if group.rules != []],
  },
}
