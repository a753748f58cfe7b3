local t = import 'cases.libsonnet';
local s = import 'series.libsonnet';

local hot = s.healthy + s.cause('thermal', 0.5, 0.2, 1) + s.reports('thermal');
local a = { instance: 'a' };
local b = { instance: 'b' };
local thermal = { cause: 'thermal' };
local throughout(minutes, expr, samples) = std.foldl(function(all, minute) all + t.gives(expr, samples, minute + 'm'), minutes, {});

// Whichever targets serve the GPU, it is counted once and its alert never resolves.
local counted(minutes) =
  throughout(minutes, 'count(gpu:gpupulse_busy_seconds:rate5m)', [[{}, 1]])
  + throughout(minutes, 'sum(gpu_cause:gpupulse_clock_lost:ratio_rate5m)', [[{}, 0.1]])
  + throughout(minutes, 'count(ALERTS{alertstate="firing"})', [[{}, 1]]);
local old(more={}) = s.gpu([hot { minutes: 22 }, s.gone(1)], more={ pod: 'old' } + more);
local new(from, more={}) = s.gpu([s.gone(from), hot], more={ pod: 'new' } + more);
local warning(place) = t.alert('GPUThermalThrottling/warning', '10%', place + thermal);

// All the time is spent between 256 and 512 W.
local classic = std.flattenArrays([
  s.counter('gpupulse_power_sampled_watts_bucket', s.target() { le: bucket[0] }, s.lasting(41, bucket[1]))
  for bucket in [['256', 0], ['512', 1000], ['+Inf', 1000]]
]);
local native = [{
  series: 'gpupulse_power_sampled_watts{instance="a"}',
  values: '{{schema:0 count:0 sum:0}}+{{schema:0 count:30000 sum:1e7 offset:9 buckets:[30000]}}x81',
  changes:: false,
}];
local powerIs(value) =
  local byQuantile(labels) = [[labels { quantile: q }, value(std.parseJson(q))] for q in ['0.5', '0.9', '0.99']];
  t.gives('node:gpupulse_power_watts:quantile5m', byQuantile(a)) + t.gives('fleet:gpupulse_power_watts:quantile5m', byQuantile({}));

[
  t.records('rollups weigh GPUs by time', s.node([hot, s.healthy { busy: 0.25 }, s.idle]) + s.node([s.healthy, s.idle], 'b'))
  + t.gives('gpu_cause:gpupulse_throttled:ratio_rate5m > 0', [[s.place() + thermal, 0.5]])
  + t.gives('node_cause:gpupulse_throttled:ratio_rate5m{cause="thermal"}', [[a + thermal, 0.5 / 3], [b + thermal, 0]])
  + t.gives('fleet_cause:gpupulse_throttled:ratio_rate5m > 0', [[thermal, 0.1]])
  + t.gives('node_cause:gpupulse_clock_lost:ratio_rate5m > 0', [[a + thermal, 0.08]])
  + t.gives('fleet_cause:gpupulse_clock_lost:ratio_rate5m > 0', [[thermal, 0.1 / 2.25]])
  + t.gives('node_cause:gpupulse_clock_lost_seconds:rate5m > 0', [[a + thermal, 0.1]])
  + t.gives('fleet_cause:gpupulse_clock_lost_seconds:rate5m > 0', [[thermal, 0.1]])
  + t.gives('gpu:gpupulse_sm_busy_clock_hertz:mean5m / 1e9', [[s.place(), 1.8], [s.place(1), 2], [s.place(0, 'b'), 2]])
  + t.gives('node:gpupulse_sm_busy_clock_hertz:mean5m / 1e9', [[a, 1.84], [b, 2]])
  + t.gives('fleet:gpupulse_sm_busy_clock_hertz:mean5m / 1e9', [[{}, 4.3 / 2.25]])
  + t.gives('gpu:gpupulse_sm_busy_clock:ratio_to_model_median', [[s.place(), 1.8 / 1.9], [s.place(1), 2 / 1.9], [s.place(0, 'b'), 2 / 1.9]]),

  t.records('a GPU without reasons stays out of the shares', s.gpu(hot) + [
    series
    for series in s.gpu(s.healthy, 1)
    if std.findSubstr('cause=', series.series) == []
  ])
  + t.gives('node_cause:gpupulse_throttled:ratio_rate5m > 0', [[a + thermal, 0.5]])
  + t.gives('node_cause:gpupulse_clock_lost:ratio_rate5m > 0', [[a + thermal, 0.1]]),

  t.records('an idle and a dead GPU give no NaN', s.node([s.idle, s.healthy { up: 0 }]))
  + t.gives('count(label_replace({__name__=~".+:gpupulse_.+"}, "name", "$1", "__name__", "(.+)") > -Inf) - count({__name__=~".+:gpupulse_.+"})', [[{}, 0]]),

  t.fires('a rollout in which two targets overlap', old() + new(20), [warning(s.place())])
  + counted(std.range(19, 28))
  + throughout(std.range(19, 28), 'sum(fleet_cause:gpupulse_clock_lost_seconds:rate5m)', [[{}, 0.1]]),
  t.fires('two replicas scrape one exporter', s.gpu(hot, more={ replica: '0' }) + s.gpu(hot, more={ replica: '1' }), [warning(s.place())])
  + t.gives('gpu:gpupulse_observed_seconds:rate5m', [[s.place(), 1]])
  + t.gives('gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m', [[s.place(), 1]])
  + t.gives('fleet_cause:gpupulse_clock_lost_seconds:rate5m > 0', [[thermal, 0.1]]),
  t.records('two clusters have a node of the same name', s.gpu(hot, more={ cluster: 'x' }) + s.gpu(s.healthy, more={ cluster: 'y', uuid: 'GPU-y' }))
  + t.gives('node_cause:gpupulse_clock_lost:ratio_rate5m{cause="thermal"}', [[a + thermal { cluster: 'x' }, 0.1], [a + thermal { cluster: 'y' }, 0]]),
  t.fires('a rollout with a gap', old() + new(23), [warning(s.place())]) + counted(std.range(21, 29)),
  t.fires(
    'a rollout that changes the instance and the index',
    old() + new(20, { instance: 'b', gpu: '3' }),
    [warning(s.place() { instance: 'b', gpu: '3' })],
    earlier=[warning(s.place())],
  )
  + throughout(std.range(19, 28), 'count(gpu:gpupulse_busy_seconds:rate5m)', [[{}, 1]])
  + throughout(std.range(19, 28), 'sum(fleet_cause:gpupulse_clock_lost_seconds:rate5m)', [[{}, 0.1]]),
  t.records(
    'two GPUs swap their indexes',
    s.node([[hot { minutes: 20 }, s.gone(1)], [s.healthy { minutes: 20 }, s.gone(1)]])
    + s.gpu([s.gone(21), hot], 0, more={ gpu: '1' })
    + s.gpu([s.gone(21), s.healthy], 1, more={ gpu: '0' }),
  )
  + throughout(std.range(21, 27), 'gpu_cause:gpupulse_clock_lost:ratio_rate5m > 0', [[s.place() + thermal { gpu: '1' }, 0.1]]),

  t.records('the time account', s.node([hot, s.healthy { busy: 0.25 }, s.down]))
  + t.gives('sum by (state) (gpu_state:gpupulse_time_seconds:rate5m)', [
    [{ state: 'working' }, 1.15],
    [{ state: 'slowed_by_fault' }, 0.1],
    [{ state: 'idle' }, 0.75],
    [{ state: 'down' }, 1],
  ]),
  t.records('a node is down for 20 minutes', s.gpu([s.healthy { minutes: 10 }, s.gone(20), s.healthy { restart: true }]) + s.process('up', [s.lasting(10, 1), s.lasting(20, 0), s.lasting(11, 1)]))
  + throughout([9, 11, 14, 25, 31, 34, 39], 'sum(gpu_state:gpupulse_time_seconds:rate5m)', [[{}, 1]])
  + t.gives('round(sum_over_time(sum(gpu_state:gpupulse_time_seconds:rate5m{state="down"})[40m:1m]) / 2)', [[{}, 10]]),
  t.records('a node that was given back is not down', s.gpu([s.healthy { minutes: 10 }, s.gone(1)]) + s.process('up', [s.lasting(10, 1), s.gone(1)]))
  + t.gives('last_over_time(gpu_state:gpupulse_time_seconds:rate5m{state="down"}[1h])', []),
  t.records('a GPU that is dead at the start is down', s.gpu(s.down, more={ uuid: '', model: '' }))
  + t.gives('gpu_state:gpupulse_time_seconds:rate5m', [[a { gpu: '0', state: 'down' }, 1]]),

  // Prometheus interpolates linearly in a classic bucket, and exponentially in a native one.
  t.records('power from classic buckets', classic) + powerIs(function(q) 256 + 256 * q),
  t.records('power from native buckets', native) + powerIs(function(q) 256 * std.pow(2, q)),
  t.records(
    "a GPU's power quantiles are the exporter's",
    s.gpu(s.healthy) + s.gauge('gpupulse_power_window_watts', s.target() { gpu: '0', uuid: 'GPU-a0', quantile: '0.99' }, s.lasting(41, 688)),
  )
  + t.gives('gpu:gpupulse_power_window_watts:quantile', [[s.place() { quantile: '0.99' }, 688]]),
]
