local t = import 'cases.libsonnet';
local s = import 'series.libsonnet';

local under(loss) = s.healthy + s.cause('unexplained', 1, loss);
local capped(loss) = s.healthy + s.cause('power_cap', 1, loss);
local healthy(count) = std.repeat([s.healthy], count);
local slower(figure, index=0) = t.alert('GPUSlowerThanPeers', figure, s.place(index));

// Only the clocks of a large fleet, which keeps the test quick. groups has [count, MHz] pairs.
local clocks(groups) = std.flattenArrays(std.mapWithIndex(
  function(index, mhz)
    s.gauge('gpupulse_gpu_info', s.of(index) { model: 'H100' }, s.lasting(41, 1))
    + s.gauge('gpupulse_gpu_up', s.of(index), s.lasting(41, 1))
    + s.counter('gpupulse_observed_seconds_total', s.of(index), s.lasting(41, 1))
    + s.counter('gpupulse_busy_seconds_total', s.of(index), s.lasting(41, 1))
    + s.counter('gpupulse_sm_clock_observed_busy_seconds_total', s.of(index), s.lasting(41, 1))
    + s.counter('gpupulse_sm_busy_cycles_total', s.of(index), s.lasting(41, mhz * 1e6)),
  std.flattenArrays([std.repeat([group[1]], group[0]) for group in groups]),
));

[
  t.fires('4% slower than three others', s.node([under(0.04)] + healthy(3)), [slower('1.04')]),
  t.spares('GPUSlowerThanPeers', '2% slower', s.node([under(0.02)] + healthy(3))),
  t.spares('GPUSlowerThanPeers', 'too few peers', s.node([under(0.2)] + healthy(2))),
  t.spares('GPUSlowerThanPeers', 'a peer that is not busy enough', s.node([under(0.2), s.healthy { busy: 0.45 }] + healthy(2))),
  t.spares('GPUSlowerThanPeers', 'peers of another model', s.node(healthy(3)) + s.gpu(under(0.2), 3, more={ model: 'A100' })),
  t.spares('GPUSlowerThanPeers', 'within a wide spread', s.node([under(loss) for loss in [0, 0.04, 0.08, 0.12, 0.16]])),
  t.spares('GPUSlowerThanPeers', 'the only GPU with a heavy job', s.node([capped(0.2)] + healthy(4))),
  t.fires('slow among the capped', s.node([capped(0.36)] + std.repeat([capped(0.2)], 3) + healthy(4)), [slower('1.25')]),
  t.fires(
    'capped by a lowered limit',
    s.node([capped(0.2) + s.reports('power_limit_lowered')] + healthy(4)),
    [slower('1.25'), t.alert('GPUPowerLimitLowered')],
  ),
  t.spares('GPUSlowerThanPeers', 'capped by a limit that costs little more', s.node([capped(0.2) + s.reports('power_limit_lowered', 'notice')] + healthy(4))),

  t.fires(
    'many slow neighbours hide neither a slower GPU nor each other',
    clocks([[1, 990], [16, 1400], [47, 1980]]),
    [slower('2.00')] + [slower('1.41', index) for index in std.range(1, 16)],
  ),
  t.fires('a slower GPU when most are slow', clocks([[1, 990], [32, 1400], [31, 1980]]), [slower('1.41')]),
  t.fires('half of the GPUs are slow', clocks([[4, 1000], [4, 1980]]), [slower('1.49', index) for index in std.range(0, 3)]),
  t.spares('GPUSlowerThanPeers', 'half of the capped GPUs have a heavier job', s.node([capped(0.5), capped(0.5), capped(0.1), capped(0.1)])),
]
