// The mixin as the tests load it into a real server: every option on, and no
// long wait before an alert fires.
local files = import '../lib/files.libsonnet';
local mixin = import '../mixin.libsonnet';

function(config={})
  local full = mixin {
    _config+:: { enableStarvedAlert: true, enableFewSMsActiveAlert: true, enableDetailRules: true, enableWorkloadRules: true, enableDcgmPodRules: true, enableDcgmSeriesRules: true, accountSeconds:: 2 } + config,
  };
  local alerts = std.set([rule.alert for group in full.prometheusAlerts.groups for rule in group.rules]);
  files(full { _config+:: { alertOverrides: { [alert]: { 'for': '8s' } for alert in alerts } } })
