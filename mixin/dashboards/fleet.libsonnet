// The fleet dashboard reads recorded series where it can, so that it stays quick with many GPUs.
local causes = import '../lib/causes.libsonnet';
local d = import '../lib/dashboard.libsonnet';
local p = import '../lib/panels.libsonnet';
local states = import '../lib/states.libsonnet';

function(config)
  local q = (import '../lib/promql.libsonnet')(config);

  local filters = [
    filter
    for filter in [
      { name: 'cluster', title: 'Cluster', label: config.clusterLabel },
      { name: 'rack', title: 'Rack', label: config.rackLabel },
      { name: 'model', title: 'Model', label: 'model' },
    ]
    if filter.label != ''
  ];
  local matcher(filter) = '%s=~"$%s"' % [filter.label, filter.name];
  local chosen(metric, more='') = q.select(metric, std.map(matcher, filters) + [more]);
  // The exporter's own series have no model label, so they are filtered by a join.
  local targets = q.list([matcher(filter) for filter in filters if filter.name != 'model']);
  local models = q.raw('gpu_info', q.list([targets, 'model=~"$model"']));
  local ofModel = ' and on (%s) %s' % [q.slot, models];
  local inCluster(metric) = q.select(metric, [matcher(filter) for filter in filters if filter.name == 'cluster']);

  local info = 'gpu:gpupulse_gpu_info:current';
  local lost = chosen('gpu_cause:gpupulse_clock_lost_seconds:rate5m');
  local clockKnown = chosen('gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m');
  // The mean of the whole step, so that a long range hides no short fault.
  local meanGPUs(states) = 'sum_over_time(%s[$__interval]) / scalar(max(sum_over_time(%s[$__interval])))' % [
    chosen('rack_holder_state:gpupulse_time_seconds:increase1m', 'state=~"%s"' % states),
    inCluster('fleet:gpupulse_accounted_seconds:increase1m'),
  ];
  local faults = 'slowed_by_fault|down';
  local clock = chosen('gpu_peers:gpupulse_sm_busy_clock_hertz:mean5m', 'peers="all"');
  local lostShare(labels) = 'sum by (%s) (%s) / (sum by (%s) (%s and ignoring (cause) %s) > 0)' % [labels, lost, labels, clockKnown, lost];

  local account = (import 'account.libsonnet')(q, chosen, targets);
  // The options of a panel that sums over time. Its steps must not be shorter than the minute that the rules book.
  local overMinutes = { interval: '1m', maxDataPoints: 300 };
  // "or 0 * count" shows 0, and not "No data", for a fleet that has no time in those states.
  local total(matching) = '(sum(%s) or 0 * count(%s))' % [account.booked('rack_holder_state', matching), chosen(info)];
  local hoursWasted = total(account.wasted);
  local hoursLostToFaults = total(faults);

  local money = { unit: 'currencyUSD', decimals: 2 };

  local toNode(node, gpu=null) = [
    p.link('Node dashboard', '/d/%s?%s' % [d.uids.node, std.join('&', d.keptInLinks(config) + ['var-node=' + node, if gpu != null then 'var-gpu=' + gpu])]),
  ];
  local nodeAndGPU = [
    { label: config.nodeLabel, title: 'Node', width: 200, links: toNode(p.cell('Node')) },
    { label: 'gpu', title: 'GPU', width: 60, links: toNode(p.cell('Node'), p.cell('GPU')) },
    { label: 'uuid', title: '' },
  ];
  local serial = { label: 'serial', title: 'Serial', width: 130 };
  local place = [{ label: filter.label, title: filter.title, width: 100 } for filter in filters if filter.name != 'model'];
  local model = { label: 'model', title: 'Model', width: 220 };
  local perGPU(aggregation, expr) = '%s by (%s) (%s)' % [aggregation, q.gpu, expr];

  local verdicts = (import 'verdicts.libsonnet')(q, targets, q.slot, q.node);
  local health = (import 'health.libsonnet')(q, targets, nodeAndGPU + place, ofModel);

  local counts = [
    p.stat('GPUs', 'GPUs that an exporter serves, including those that are down.', 'none', 'count(group by (uuid) (%s))' % chosen(info)),
    p.stat(
      'Need action',
      'GPUs that have a problem or cannot be read, and nodes that lack a GPU, or whose exporter or driver is down.',
      'none',
      'count(group by (%s) (%s%s or %s)) or 0 * count(%s)' % [q.slot, verdicts.needAction, ofModel, verdicts.silentNodes, models],
    ) + p.redFrom(1),
  ];
  local costs = [
    p.stat(
      'GPU-hours lost to faults',
      'The work that faults took, beyond what each GPU loses anyway, and the time in which a GPU or its node was down. A repair would win this back.',
      'suffix: h',
      hoursLostToFaults,
    ) + overMinutes + p.decimals(1),
    p.stat('Cost of faults', 'GPU-hours lost to faults, at the price above.', money.unit, hoursLostToFaults + ' * $price') + overMinutes + p.decimals(money.decimals),
    p.stat(
      'GPU-hours wasted',
      'Those, and the time in which GPUs were stalled, waiting or idle.',
      'suffix: h',
      hoursWasted,
    ) + overMinutes + p.decimals(1),
    p.stat('Cost of waste', 'GPU-hours wasted, at the price above.', money.unit, hoursWasted + ' * $price') + overMinutes + p.decimals(money.decimals),
  ];
  local covered = p.stat(
    'Range covered',
    'The share of the time range for which the rules have booked time. Hours and costs leave out the rest.',
    'percentunit',
    'clamp_max(max(sum_over_time(%s[$__range])) / $__range_s, 1)' % inCluster('fleet:gpupulse_accounted_seconds:increase1m'),
  ) + p.decimals(0);

  local lossNow = lostShare(q.slot);
  local hoursByGPU = 'sum by (%s) (%s)' % [q.slot, account.booked('gpu_holder_state', faults)];
  local listed = ' and on (%s) (%s or %s)' % [q.slot, verdicts.needAction, verdicts.capped];
  // A node's row has the hours of the GPUs that it does not serve.
  local hoursOfRow = q.format('(%(hours)s%(listed)s or sum by (%(node)s) (%(ofAbsentGPUs)s) and on (%(node)s) (%(silentNodes)s))', {
    hours: hoursByGPU,
    listed: listed,
    ofAbsentGPUs: '%s and on (%s) gpu:gpupulse_gpu_absent:info' % [hoursByGPU, q.slot],
    silentNodes: verdicts.silentNodes,
  });
  local actionRows = q.fragment(|||
    ((%(gpus)s)%(listed)s) * on (%(slot)s) group_left (model, serial) topk by (%(slot)s) (1, %(models)s)
    or %(silentNodes)s
  |||, { gpus: verdicts.gpus(lossNow), listed: listed, models: models, silentNodes: verdicts.silentNodes });
  local actionTable = p.table(
    'What needs action: faults first, power capping last',
    'The verdict of each exporter at the end of the time range. Power capping is normal under heavy load, and needs no action. Clock lost covers the last 5 minutes. Hours and cost are those of faults and outages, in the time range. Click a node or a GPU to open its dashboard.',
    nodeAndGPU + verdicts.labels + [model, serial] + place,
    [
      p.column('', 'none', actionRows),
      p.column('Clock lost', 'percentunit', lossNow + listed, { decimals: 1 }),
      p.column('Hours lost', 'suffix: h', hoursOfRow, { decimals: 2 }),
      p.column('Cost', money.unit, '$price * ' + hoursOfRow, money),
    ],
  ) + overMinutes;

  local clockHours = 'sum_over_time(sum by (%s) (avg_over_time(%s[$__interval]))[$__range:$__interval]) * $__interval_ms / 3600000' % [q.key, lost];
  local everyGPU = p.table(
    'Clock lost by GPU',
    'Sorted by GPU-hours of clock lost in the time range. The other figures cover its last 5 minutes.',
    nodeAndGPU + [model, serial] + place,
    [
      p.column('Hours lost', 'suffix: h', '%s * %s' % [clockHours, q.withPlace], { decimals: 2 }),
      p.column('Clock lost', 'percentunit', lostShare(q.gpu), { decimals: 1 }),
      p.column('Work lost to faults', 'percentunit', perGPU('max', chosen('gpu:gpupulse_work_lost_to_faults:ratio_rate5m')), { decimals: 1 }),
      p.column('Busy', 'percentunit', perGPU('max', chosen('gpu:gpupulse_busy:ratio_rate5m')), { decimals: 0 }),
      p.column('Busy clock', 'rothz', perGPU('max', chosen('gpu:gpupulse_sm_busy_clock_hertz:mean5m'))),
      p.column('Of median', 'percentunit', perGPU('max', chosen('gpu:gpupulse_sm_busy_clock:ratio_to_model_median')), { decimals: 0 }),
    ],
  ) + overMinutes;

  local linkedByLegend = p.links(toNode('${__field.labels.%s:percentencode}' % config.nodeLabel));
  local topNodes(title, description, name) = p.timeseries(
    title,
    description + ' The ten highest nodes at each moment are shown. The model filter does not apply.',
    'watt',
    [p.query('topk(10, max by (%s) (max_over_time(%s[$__rate_interval])))' % [q.node, q.raw(name, targets)], '{{%s}}' % config.nodeLabel)],
  ) + p.upTo(100) + p.colorByName + linkedByLegend;
  local nodePower = [
    topNodes('Peak node power', "The highest sum of a node's GPU power at one moment.", 'node_power_window_max_watts'),
    topNodes('Node power swing', 'The largest rise or fall of that sum within one second.', 'node_power_window_max_swing_watts'),
  ];

  local byCause = p.timeseries(
    'Capacity lost in GPUs, by cause',
    "How many GPUs' worth of clock is not delivered. Power capping is normal under heavy load. Thermal, power_brake and hw_slowdown are faults.",
    'none',
    // Causes that are zero throughout the time range are left out of the legend.
    [p.query('sum by (cause) (%s) and on (cause) max_over_time(%s[$__range] @ end()) > 0' % [lost, inCluster('fleet_cause:gpupulse_clock_lost_seconds:rate5m')], '{{cause}}')],
  ) + p.stacked + p.upTo(0.1) + p.colors(causes) + p.whenEmpty('None was seen');

  local byState = p.timeseries(
    'Where the time goes, in GPUs',
    'The time account of all GPUs. One whose node cannot be scraped counts as down.',
    'none',
    [p.query('sum by (state) (%s)' % meanGPUs('.+'), '{{state}}')],
  ) + overMinutes + p.stacked + p.fromZero + p.colors({ [state.name]: state.color for state in states });
  local accountBy(title, labels) = account.table(title, 'A GPU whose node cannot be scraped counts as down.', labels);
  local clusters = [label for label in place if label.label == config.clusterLabel];

  local byNode = p.timeseries(
    'Clock lost, worst nodes',
    'The share of the reference clock that was not delivered while the GPUs were busy, for the ten worst nodes at each moment. Click a line to open its node.',
    'percentunit',
    [p.query('topk(10, %s)' % lostShare(q.node), '{{%s}}' % config.nodeLabel)],
  ) + p.upTo(0.1) + p.colorByName + linkedByLegend;

  local clockQuantile(title, quantile) = p.column(title, 'rothz', 'quantile by (model) (%s, %s)' % [quantile, clock]);
  local spreadNow = p.table(
    'Spread per model',
    'Mean busy clocks of the last 5 minutes, among the GPUs that are busy enough to compare. Spread is how far the slowest is below the median.',
    [model { width: 195 }],
    [
      p.column('Spread', 'percentunit', '1 - min by (model) (%s) / quantile by (model) (0.5, %s)' % [clock, clock]),
      p.column('GPUs', 'none', 'count by (model) (%s)' % clock),
      clockQuantile('Slowest', '0'),
      clockQuantile('Q1', '0.25'),
      clockQuantile('Median', '0.5'),
      clockQuantile('Q3', '0.75'),
      clockQuantile('Fastest', '1'),
    ],
  );

  local spread = p.timeseries(
    'Busy clock per model',
    'The median of the mean busy clocks of each model. The dashed line is the slowest GPU.',
    'rothz',
    [
      p.query('quantile by (model) (0.5, %s)' % clock, '{{model}} median'),
      p.query('min by (model) (%s)' % clock, '{{model}} slowest'),
    ],
  ) + p.fromZero + p.dashed('B');

  local rackLegend = 'rack {{%s}}' % config.rackLabel;
  local racks = if config.rackLabel == '' then [] else [
    d.folded('Racks', [d.line(8, [
      p.timeseries(
        'Clock lost by rack',
        'The share of the reference clock that was not delivered in busy time. Targets without the label "%s" form one nameless rack.' % config.rackLabel,
        'percentunit',
        [p.query(lostShare(q.rack), rackLegend)],
      ) + p.upTo(0.1) + p.colorByName,
      p.timeseries(
        'Capacity lost to faults in GPUs, by rack',
        "How many GPUs' worth of work faults and outages take. If only one rack rises, check its cooling and its power supply.",
        'none',
        [p.query('sum by (%s) (%s)' % [q.rack, meanGPUs(faults)], rackLegend)],
      ) + overMinutes + p.upTo(0.1) + p.colorByName,
    ])]),
  ];

  local jobTable(title, level, labels) =
    local by = q.list([label.label for label in labels]);
    local total(metric) = 'sum_over_time(sum by (%s) (%s)[$__range:1m]) / 60' % [by, inCluster(metric)];
    local jobLost = total(level + '_cause:gpupulse_clock_lost_seconds:irate');
    p.table(
      title,
      'Clock lost in the time range, on the GPUs that each job or pod held. A shared GPU counts in full for each. In a synchronous job, all GPUs wait for the slowest. Only the cluster filter applies.',
      labels,
      [
        p.column('Hours lost', 'suffix: h', jobLost, { decimals: 2 }),
        p.column('If synchronous', 'suffix: h', total(level + ':gpupulse_synchronous_clock_lost_seconds:irate') + ' > 0', { decimals: 2 }),
        p.column('Clock lost', 'percentunit', '(%s) / (%s > 0)' % [jobLost, total(level + ':gpupulse_sm_clock_observed_busy_seconds:irate')], { decimals: 1 }),
      ],
    ) + overMinutes;
  local jobTables =
    (if config.enableWorkloadRules then [
       jobTable('Slurm jobs', 'slurm_job', [{ label: 'slurm_job', title: 'Job' }]),
       jobTable('Pods by UID', 'pod_uid', [{ label: 'pod_uid', title: 'Pod UID', width: 320 }]),
     ] else []) +
    (if config.enableDcgmPodRules then [
       jobTable('Pods', 'namespace_pod', [{ label: 'namespace', title: 'Namespace' }, { label: 'pod', title: 'Pod' }]),
     ] else []);

  d.new(
    config,
    d.uids.fleet,
    'Fleet',
    'Which GPUs need action, why, and what it costs.',
    variables=[
      d.variable(filters[index].name, filters[index].title, 'label_values(%s, %s)' % [
        q.select(info, std.map(matcher, filters[:index])),
        filters[index].label,
      ]) + d.multiple
      for index in std.range(0, std.length(filters) - 1)
    ] + [d.textbox('price', 'Dollars per GPU-hour', '%g' % config.gpuHourPrice)],
    lines=[
      d.line(3, counts + [covered]),
      d.line(3, costs),
      d.line(11, [actionTable]),
      d.line(8, [byState, byCause]),
      d.line(4, [accountBy('Time of the fleet', clusters)]),
      d.folded('Time by rack, namespace and job', [
        d.line(7, [table])
        for table in (if config.rackLabel == '' then [] else [accountBy('Time by rack', place)]) + [account.namespaces, account.jobs]
      ]),
      d.row('Throttling'),
      d.line(8, [byNode, health.episodes('Thermal episode length', 'cause="thermal"')]),
      d.row('Xid, memory and link errors'),
      d.line(6, [health.xids]),
      d.line(6, [health.gpusWithErrors]),
      d.row('Node power'),
      d.line(8, nodePower),
      d.folded('Every GPU, and its peers', [d.line(11, [everyGPU]), d.line(8, [spreadNow, spread])]),
    ] + racks + if jobTables == [] then [] else [d.folded('Which jobs were hurt?', [d.line(8, [table]) for table in jobTables])],
  )
