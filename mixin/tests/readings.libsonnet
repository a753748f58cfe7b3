// Readings that fail for a part of the time.
local t = import 'cases.libsonnet';
local s = import 'series.libsonnet';

local a = { instance: 'a' };
local thermal = { cause: 'thermal' };
local hot = s.healthy + s.cause('thermal', 0.5, 0.31, 1) + s.cause('unexplained', 0.5, 0.11);
local measuredAsHot(name, states) =
  t.records(name, s.gpu(states))
  + t.gives('gpu_cause:gpupulse_throttled:ratio_rate5m > 0', [[s.place() + thermal, 0.5]])
  + t.gives('node_cause:gpupulse_throttled:ratio_rate5m > 0', [[a + thermal, 0.5]])
  + t.gives('sum(gpu_cause:gpupulse_clock_lost:ratio_rate5m)', [[{}, 0.21]])
  + t.gives('sum(fleet_cause:gpupulse_clock_lost:ratio_rate5m)', [[{}, 0.21]]);
local bursty = s.healthy { utilization: 0.7, workLost: 0.21 };

[
  t.silent('failing clock reads make no outlier', s.node([s.healthy { clockKnown: 0.66 }, s.healthy, s.healthy, s.healthy]))
  + t.gives('min(gpu:gpupulse_sm_busy_clock_hertz:mean5m) / 1e9', [[{}, 2]])
  + t.gives('node:gpupulse_sm_busy_clock_hertz:mean5m / 1e9', [[a, 2]]),
  t.records('a clock that is never read gives no figure', s.gpu(hot { clockKnown: 0 }))
  + t.gives('gpu:gpupulse_sm_busy_clock_hertz:mean5m or gpu_cause:gpupulse_clock_lost:ratio_rate5m', []),

  measuredAsHot('heat, while most clock reads fail', hot { clockKnown: 0.1 }),
  measuredAsHot('heat, while most reads of the reasons fail', hot { reasonsKnown: 0.1 }),
  measuredAsHot('heat, through a restart', [hot { minutes: 20 }, hot { restart: true }])
  + t.gives('max_over_time(gpu:gpupulse_sm_busy_clock_hertz:mean5m[30m]) / 1e9', [[s.place(), 1.58]]),

  t.records('clock lost in work', s.node([bursty, bursty { clockKnown: 0.5 }, s.healthy { utilization: null }, s.idle]))
  + t.gives('gpu:gpupulse_work_clock_lost:ratio_rate5m', [[s.place(), 0.3], [s.place(1), 0.3]])
  + t.gives('node:gpupulse_work_clock_lost:ratio_rate5m', [[a, 0.3]])
  + t.gives('fleet:gpupulse_work_clock_lost:ratio_rate5m', [[{}, 0.3]]),
]
