// promtool's test files, by name. rendered is the path of ../rendered.
local cases = import 'cases.libsonnet';
local all = (import '../mixin.libsonnet') { _config+:: { enableStarvedAlert: true, enableFewSMsActiveAlert: true } };

local suites = {
  throttling: import 'throttling.libsonnet',
  month: import 'month.libsonnet',
  account: import 'account.libsonnet',
  fleet: import 'fleet.libsonnet',
  health: import 'health.libsonnet',
  exporter: import 'exporter.libsonnet',
  rules: import 'rules.libsonnet',
  readings: import 'readings.libsonnet',
  conditions: import 'conditions.libsonnet',
  spread: import 'spread.libsonnet',
  workloads: import 'workloads.libsonnet',
  dcgm: import 'dcgm.libsonnet',
};
// By suite, the optional files that it loads and the settings that render them.
local optionalRules = {
  rules: { 'detail-rules': 'enableDetailRules' },
  readings: { 'detail-rules': 'enableDetailRules' },
  workloads: { 'workload-rules': 'enableWorkloadRules', 'dcgm-pod-rules': 'enableDcgmPodRules' },
  dcgm: { 'dcgm-series-rules': 'enableDcgmSeriesRules', 'dcgm-pod-rules': 'enableDcgmPodRules' },
};
local lacking(kind) =
  std.setDiff(std.set(cases.ids), std.set([id for suite in std.objectValues(suites) for test in suite for id in test[kind]]));

assert lacking('fired') == [] : 'no test fires ' + lacking('fired');
assert lacking('spared') == [] : 'no test has a near miss of ' + lacking('spared');

// If no input changes, evaluating less often gives the same result much sooner.
local steady(test) = [series for series in test.input_series if series.changes] == [];
local groups(part) = [group.name for group in part.groups];

function(rendered)
  local file(suite, interval, tests) =
    local optional = std.get(optionalRules, suite, {});
    local mixin = all { _config+:: { [option]: true for option in std.objectValues(optional) } };
    {
      rule_files: [rendered + '/*.yaml'] + [rendered + '/optional/%s.yaml' % name for name in ['efficiency-alerts'] + std.objectFields(optional)],
      group_eval_order: groups(mixin.prometheusRules) + groups(mixin.prometheusAlerts),
      evaluation_interval: interval,
      tests: tests,
    };
  {
    [suite + '-' + interval + '.json']: file(suite, interval, tests)
    for suite in std.objectFields(suites)
    for interval in ['1m', '5m']
    for tests in [[test for test in suites[suite] if steady(test) == (interval == '5m')]]
    if tests != []
  }
