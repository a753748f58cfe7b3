// The contents of rendered/: the defaults, and each optional part as a file to load beside them.
local mixin = import 'mixin.libsonnet';
local files = (import 'lib/files.libsonnet')(mixin);

local optional(part, config) =
  local always = [group.name for group in mixin[part].groups];
  files.yaml({ groups: [group for group in (mixin { _config+:: config })[part].groups if !std.member(always, group.name)] });

files {
  'optional/efficiency-alerts.yaml': optional('prometheusAlerts', { enableStarvedAlert: true, enableFewSMsActiveAlert: true }),
  'optional/detail-rules.yaml': optional('prometheusRules', { enableDetailRules: true }),
  'optional/workload-rules.yaml': optional('prometheusRules', { enableWorkloadRules: true }),
  'optional/dcgm-pod-rules.yaml': optional('prometheusRules', { enableDcgmPodRules: true }),
  'optional/dcgm-series-rules.yaml': optional('prometheusRules', { enableDcgmSeriesRules: true }),
}
