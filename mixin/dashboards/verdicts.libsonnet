// The exporter's verdicts as table rows, for both dashboards.
local p = import '../lib/panels.libsonnet';

// Worst first. A GPU that cannot be read comes right after the faults.
local verdicts = [
  { name: 'lost', color: 'dark-purple' },
  { name: 'hardware', color: 'dark-red' },
  { name: 'thermal', color: 'dark-orange' },
  { name: 'slow_clock', color: 'dark-yellow' },
  { name: 'unknown', color: '#6e6e6e' },
  { name: 'starved', color: 'semi-dark-blue' },
  { name: 'power_limited', color: 'dark-blue' },
];
local rank = { [verdicts[index].name]: std.length(verdicts) - index for index in std.range(0, std.length(verdicts) - 1) };

// scope has the matchers that select the targets, and gpu the labels that identify a row.
function(q, scope, gpu, node)
  local raw(name, more='') = q.raw(name, q.list([scope, more]));
  // A row that no exporter gives. Its value is the rank of its verdict.
  local row(verdict, expr, cause, action) = std.foldl(
    function(inner, label) 'label_replace(%s, "%s", "%s", "", "")' % [inner, label[0], label[1]],
    [['verdict', verdict], ['condition', cause], ['action', action]],
    '%d * %s' % [rank[verdict], expr],
  );
  local ranked = 'topk by (%s) (1, %s)' % [gpu, std.join(' or ', [
    '%d * %s' % [rank[verdict.name], raw('verdict_info', 'verdict="%s"' % verdict.name)]
    for verdict in verdicts
  ] + ['0 * ' + raw('verdict_info')])];
  // Each GPU's worst condition. "or on" keeps only the first that it has.
  local cause = std.join(' or on (%s) ' % gpu, [
    'group by (%s, condition) (%s)' % [gpu, raw('condition_info', 'condition="%s", severity!="notice"' % name)]
    for name in import '../lib/conditions.libsonnet'
  ] + [
    'group by (%s, condition) (%s)' % [gpu, raw('condition_info', 'condition="%s"' % name)]
    for name in ['stalled', 'starved', 'power_capped']
  ]);
  local missing = q.format('node:gpupulse_gpus_missing:last > 0 and on (%(node)s) %(driver)s == 1', { driver: raw('driver_up') });
  local anyVerdict = raw('verdict_info');
  // A GPU whose verdict is dropped by a relabelling must not look healthy.
  local noVerdict = 'group by (%s) (%s unless on (%s) %s)' % [gpu, raw('gpu_info'), gpu, raw('verdict_info')];

  {
    // One series per GPU, with its verdict, condition and action. The value sorts
    // them: by verdict, and then by loss, which must be under 1.
    gpus(loss):: |||
      (
        max by (%(gpu)s, verdict, action) (%(ranked)s)
        * on (%(gpu)s) group_left (condition) (%(cause)s or on (%(gpu)s) group by (%(gpu)s) (%(anyVerdict)s))
        or %(noVerdict)s
      )
      + on (%(gpu)s) group_left () (clamp_max(%(loss)s, 0.99) or 0 * group by (%(gpu)s) (%(info)s))
    ||| % {
      gpu: gpu,
      ranked: ranked,
      cause: cause,
      anyVerdict: anyVerdict,
      noVerdict: row('unknown', noVerdict, 'no_verdict', 'check_scrape'),
      loss: loss,
      info: raw('gpu_info'),
    },

    // A node without an exporter or a driver has no GPU series, and must not look healthy.
    // A GPU that is missing has no series either.
    silentNodes:: '%s or %s or %s' % [
      row('lost', 'group by (%s) (%s)' % [node, missing], 'gpu_missing', 'check_node'),
      row('unknown', 'group by (%s) (max by (%s) (%s) == 0)' % [node, node, q.select('up', [q.targets, scope])], 'exporter_down', 'check_exporter'),
      row('unknown', 'group by (%s) (max by (%s) (%s) == 0)' % [node, node, raw('driver_up')], 'driver_down', 'check_driver'),
    ],
    needAction:: '(%s or %s)' % [raw('verdict_info', 'action!="none"'), noVerdict],
    capped:: raw('verdict_info', 'verdict="power_limited"'),

    labels:: [
      { label: 'verdict', title: 'Verdict', width: 120, cell: { type: 'color-background', mode: 'basic' } } + p.mapped(
        { [verdict.name]: { color: verdict.color } for verdict in verdicts } + { healthy: { color: 'dark-green' }, idle: { color: 'transparent' } }
      ),
      { label: 'condition', title: 'Cause', width: 180 },
      { label: 'action', title: 'Action', width: 140 },
    ],
  }
