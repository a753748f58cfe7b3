// The node dashboard reads the exporter's own series, to show them at full resolution.
local causes = import '../lib/causes.libsonnet';
local d = import '../lib/dashboard.libsonnet';
local p = import '../lib/panels.libsonnet';

function(config)
  local q = (import '../lib/promql.libsonnet')(config);

  local inCluster = if config.clusterLabel == '' then '' else config.clusterLabel + '=~"$cluster"';
  local onNode = q.list([inCluster, config.nodeLabel + '="$node"']);
  local selected = 'gpu="$gpu"';
  local raw(name, more='') = q.raw(name, q.list([onNode, more]));
  local over(func, name, more='', range='$__rate_interval') = '%s(%s[%s])' % [func, raw(name, more), range];

  // Every query aggregates, so that two targets of one node give one line.
  local latest(name, more='') = 'max by (gpu) (%s)' % raw(name, more);
  local highest(name, more='') = 'max by (gpu) (%s)' % over('max_over_time', name, more);
  local lowest(name, more='') = 'min by (gpu) (%s)' % over('min_over_time', name, more);
  local rate(name, more='', labels='gpu', range='$__rate_interval') = 'sum by (%s) (%s)' % [labels, over('rate', name + '_total', more, range)];
  local ratio(part, whole) = '%s / on (gpu) group_left () (%s > 0)' % [part, whole];

  // A ratio divides by the time in which its numerator was known.
  local known(signal, range='$__rate_interval') = rate('signal_observed_seconds', 'signal="%s"' % signal, range=range);
  local clockKnown(range='$__rate_interval') = rate('sm_clock_observed_busy_seconds', range=range);
  local share(name, more='', labels='gpu') = ratio(rate(name, more, labels), rate('observed_seconds'));

  // Causes that are zero throughout the time range are left out of the legend.
  local byCause(title, description, unit, name, whole) = p.timeseries(title, description, unit, [p.query(
    '(%s) and on (cause) increase(%s[$__range] @ end()) > 0' % [ratio(rate(name, selected, 'gpu, cause'), whole), raw(name + '_total', selected)],
    '{{cause}}',
  )]) + p.colors(causes) + p.whenEmpty('None was seen');
  local perGPU(expr, suffix='') = p.query(expr, 'GPU {{gpu}}' + suffix);
  local allGPUs(title, description, unit, queries) = p.timeseries(title, description, unit, queries) + p.gpuColors;

  local gpuLabel = { label: 'gpu', title: 'GPU', width: 60, links: [
    p.link('Select this GPU', '/d/%s?%s' % [d.uids.node, std.join('&', d.keptInLinks(config) + ['${node:queryparam}', 'var-gpu=' + p.cell('GPU')])]),
  ] };
  local verdicts = (import 'verdicts.libsonnet')(q, onNode, 'gpu', config.nodeLabel);
  local health = (import 'health.libsonnet')(q, onNode, [gpuLabel]);
  local host = (import 'host.libsonnet')(config, q, inCluster, onNode);

  local inRange(name, more='') = rate(name, more, range='$__range');
  local lossOver(range) = ratio(rate('clock_lost_seconds', range=range), clockKnown(range));
  local loss = lossOver('$__range');
  local overview = p.table(
    'GPUs, the worst first',
    'Verdict, cause and action are those at the end of the time range. The figures cover the whole range. Click a GPU to select it.',
    [gpuLabel] + verdicts.labels,
    [
      p.column('', 'none', '%s or max without (%s) (%s)' % [verdicts.gpus(loss), config.nodeLabel, verdicts.silentNodes]),
      p.column('Clock lost', 'percentunit', loss, { decimals: 1 }),
      p.column('Fault throttling', 'percentunit', ratio(inRange('throttled_seconds', q.faults), known('reasons', '$__range')), { decimals: 1 }),
      p.column('Busy', 'percentunit', ratio(inRange('busy_seconds'), inRange('observed_seconds')), { decimals: 0 }),
      p.column('Mean busy clock', 'rothz', ratio(inRange('sm_busy_cycles'), clockKnown('$__range'))),
      p.column('Lowest busy clock', 'rothz', 'min by (gpu) (%s)' % over('min_over_time', 'sm_clock_window_busy_min_hertz', range='$__range')),
      p.column('Peak power', 'watt', 'max by (gpu) (%s)' % over('max_over_time', 'power_window_max_watts', range='$__range'), { decimals: 0 }),
      p.column('Peak temperature', 'celsius', 'max by (gpu) (%s)' % over('max_over_time', 'temperature_window_max_celsius', range='$__range')),
    ],
  );

  local clock = p.timeseries(
    'SM clock',
    "The band runs from the lowest to the highest clock in the exporter's window, so it shows dips between scrapes. If the band falls but the lowest busy clock does not, the GPU was only idle.",
    'rothz',
    [
      p.query(latest('sm_clock_reference_hertz', selected), 'Reference'),
      p.query(highest('sm_clock_window_max_hertz', selected), 'Highest'),
      p.query(lowest('sm_clock_window_min_hertz', selected), 'Lowest'),
      p.query(lowest('sm_clock_window_busy_min_hertz', selected), 'Lowest busy'),
      p.query(ratio(rate('sm_busy_cycles', selected), clockKnown()), 'Mean busy'),
    ],
  ) + p.fromZero + p.dashed('A') + p.band('Highest', 'Lowest', 'Mean busy', 'green') + p.colors({ Reference: '#8e8e8e', 'Lowest busy': 'orange' });

  local power = p.timeseries(
    'Power',
    "The band runs from the lowest to the highest draw in the exporter's window. Brief peaks above the limit are normal.",
    'watt',
    [
      p.query(highest('power_window_max_watts', selected), 'Highest'),
      p.query(lowest('power_window_min_watts', selected), 'Lowest'),
      p.query(latest('power_window_watts', selected + ', quantile="0.5"'), 'Median'),
      p.query(latest('power_limit_watts', selected), 'Limit'),
    ],
  ) + p.fromZero + p.dashed('D') + p.band('Highest', 'Lowest', 'Median', 'blue') + p.colors({ Limit: '#8e8e8e' });

  local heat = p.timeseries(
    'Temperature',
    "The GPU's highest temperature in the exporter's window, and that of its memory.",
    'celsius',
    [
      p.query(highest('temperature_window_max_celsius', selected), 'GPU'),
      p.query(highest('memory_temperature_celsius', selected), 'Memory'),
    ],
  ) + p.upTo(100) + p.colors({ GPU: 'orange', Memory: 'purple' });

  local throttling = [
    byCause(
      'Clock lost, by cause',
      'The share of the reference clock that was not delivered while the GPU was busy. It includes clock settings, and loss for which the driver gives no reason.',
      'percentunit',
      'clock_lost_seconds',
      clockKnown(),
    ) + p.stacked + p.upTo(0.1),
    byCause(
      'Time throttled, by cause',
      'The share of time throttled, busy or not. Each moment has one cause, so the causes add up. Power capping is normal under heavy load.',
      'percentunit',
      'throttled_seconds',
      known('reasons'),
    ) + p.stacked + p.upTo(0.1),
    health.episodes('Episode length', selected),
  ];

  // Uses the native histogram if there is one, and the classic one otherwise. Both count milliseconds.
  local distribution(name) =
    local native = 'sum(%s)' % over('rate', name, selected);
    '(%s or (sum by (le) (%s) unless on () %s)) / 1000' % [native, over('rate', name + '_bucket', selected), native];
  local details = [
    p.heatmap(
      'Busy clock distribution',
      'The share of time spent busy at each SM clock. Two stripes mean that the GPU switches between two clocks.',
      'rothz',
      distribution('sm_clock_busy_hertz'),
    ),
    p.heatmap('Power distribution', 'The share of time spent at each power draw.', 'watt', distribution('power_sampled_watts')),
    byCause('Throttle episodes', 'How often an episode of throttling starts.', 'suffix:/min', 'throttle_episodes', known('reasons') + ' / 60') + p.upTo(5),
  ];

  local ofNode(aggregation, name, more='') = '%s(%s)' % [aggregation, over(aggregation + '_over_time', 'node_power_window_' + name, more)];
  local powerAndHeat = [
    d.line(7, [
      p.timeseries(
        'Node power',
        "The sum over the node's GPUs at each moment. The band runs from its lowest to its highest value in the exporter's window.",
        'watt',
        [
          p.query(ofNode('max', 'max_watts'), 'Highest'),
          p.query(ofNode('min', 'min_watts'), 'Lowest'),
          p.query('max(%s)' % raw('node_power_window_watts', 'quantile="0.5"'), 'Median'),
        ],
      ) + p.fromZero + p.band('Highest', 'Lowest', 'Median', 'blue'),
      p.timeseries(
        'Node power swing',
        "The largest rise or fall of the GPUs' summed power within one second. Synchronous jobs cause large swings, which power supplies must absorb.",
        'watt',
        [p.query(ofNode('max', 'max_swing_watts'), 'Largest swing')],
      ) + p.upTo(100),
    ]),
    d.line(7, [
      allGPUs('GPU temperature', "The highest temperature in the exporter's window.", 'celsius', [perGPU(highest('temperature_window_max_celsius'))]),
      allGPUs(
        'Thermal margin',
        'Degrees left to the maximum operating temperature. At zero the driver lowers the clock.',
        'celsius',
        [perGPU(lowest('thermal_margin_celsius'))],
      ),
    ]),
  ];

  local load = [
    d.line(7, [
      allGPUs(
        'Utilisation',
        'The share of time in which any kernel ran, however few SMs it used. A GPU under MIG does not report it.',
        'percentunit',
        [perGPU(ratio(rate('utilization_seconds'), known('utilization')))],
      ) + p.upTo(1),
      allGPUs(
        'SM activity',
        'The share of SMs at work. A value far below utilisation means small kernels or an MPS limit. Hopper and newer GPUs report it.',
        'percentunit',
        [perGPU(share('sm_active_seconds'))],
      ) + p.upTo(1),
      allGPUs(
        'Memory in use',
        "The share of the GPU's memory that is allocated.",
        'percentunit',
        [perGPU(ratio(latest('memory_used_bytes'), latest('memory_total_bytes')))],
      ) + p.upTo(1),
    ]),
    d.line(7, [
      allGPUs(
        'Idle gaps',
        'The share of time in pauses of under 30 s between busy periods. In these pauses a job waits for something other than its GPU.',
        'percentunit',
        [perGPU(share('idle_gap_seconds'))],
      ) + p.upTo(1),
      host.panel,
    ]),
  ];

  local sampler = [
    allGPUs(
      'Sampling interval',
      'The time between samples. It grows when driver calls exceed their budget. That protects the job, and is not a fault.',
      's',
      [perGPU(highest('sampler_interval_seconds'))],
    ) + p.upTo(0.02),
    allGPUs(
      'Missed ticks',
      'The share of samples that were skipped because the exporter was late, most often for lack of CPU.',
      'percentunit',
      [perGPU(ratio(rate('sampler_missed_ticks'), '(%s + %s)' % [rate('sampler_missed_ticks'), rate('sampler_samples')]))],
    ) + p.upTo(config.samplerMissedShare),
    allGPUs('Time in the driver', 'The share of time that sampling spends in driver calls.', 'percentunit', [perGPU(rate('driver_call_seconds'))]) + p.upTo(0.05),
    allGPUs(
      'Bad readings',
      'Readings that failed, or that were dropped because they were outside the physical range.',
      'suffix:/s',
      [perGPU('%s + %s' % [rate('read_errors'), rate('implausible_readings')])],
    ) + p.upTo(1),
  ];

  local values(name, matchers, label) = 'label_values(%s, %s)' % [q.raw(name, matchers), label];
  // Grafana selects the first option, so the dashboard opens on the worst GPU.
  local worstFirst = 'query_result(sort_desc(max by (gpu) (%s)))' % std.strReplace(verdicts.gpus(lossOver('5m')), '\n', ' ');

  d.new(
    config,
    d.uids.node,
    'Node',
    'What the GPUs of one node did between scrapes, and why.',
    variables=(if inCluster == '' then [] else [d.variable('cluster', 'Cluster', values('driver_up', '', config.clusterLabel)) + d.multiple]) + [
      d.variable('node', 'Node', values('driver_up', inCluster, config.nodeLabel)),
      d.variable('gpu', 'GPU', worstFirst) { regex: '/gpu="([^"]+)"/', sort: 0 },
      host.variable,
    ],
    lines=[
      d.line(10, [overview]),
      d.row('GPU $gpu'),
      d.line(7, [clock, power, heat]),
      d.line(7, throttling),
      d.folded('GPU $gpu: distributions and episodes', [d.line(7, details)]),
      d.folded('Xid, memory and link errors', [d.line(6, [health.xids]), d.line(10, [health.errorsOfEveryGPU])]),
      d.folded('Node power and heat', powerAndHeat),
      d.folded('Load and memory', load),
      d.folded('Sampler', [d.line(7, sampler)]),
    ],
  ) { links: [p.link('Fleet', '/d/%s?${datasource:queryparam}' % d.uids.fleet) { keepTime: true }] }
