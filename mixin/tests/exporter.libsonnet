local t = import 'cases.libsonnet';
local s = import 'series.libsonnet';

local node = { instance: 'a' };
local window(seconds) = s.process('gpupulse_window_seconds', seconds);
local interrupted(minutes, value) = [s.lasting(20, value), s.gone(minutes), s.lasting(21, value)];
local up(value, more={}) = s.process('up', value, more);
local leaves = [s.lasting(10, 1), s.gone(1)];
local arrives = [s.gone(11), s.lasting(30, 1)];
local gpuLeaves = [s.healthy { minutes: 10 }, s.gone(1)];
local capped = s.healthy + s.cause('power_cap', 0.9, 0.2, 60) + s.cause('hw_slowdown', 0.001, 0.5, 2);

[
  t.fires('the exporter is gone', s.process('up', [s.lasting(10, 1), s.lasting(31, 0)]), [t.alert('GPUExporterDown', labels=node)]),
  t.spares('GPUExporterDown', 'a reboot', s.process('up', [s.lasting(10, 1), s.lasting(18, 0), s.lasting(13, 1)])),
  t.spares('GPUExporterDown', 'another job is down', s.process('up', 0, { job: 'node' })),

  t.fires('a node leaves discovery', up(leaves) + s.gpu(gpuLeaves), [t.alert('GPUNodeGone', labels=node)]),
  t.fires('a node without a driver leaves discovery', up(leaves), [t.alert('GPUNodeGone', labels=node)]),
  t.fires(
    'a node leaves, and another cluster has one of the same name',
    up(leaves, { cluster: 'x' }) + up(1, { cluster: 'y' }),
    [t.alert('GPUNodeGone', labels=node { cluster: 'x' })],
  ),
  t.spares('GPUNodeGone', 'a pod is replaced', up(leaves, { pod: 'old' }) + up([s.gone(18), s.lasting(23, 1)], { pod: 'new' })),
  t.spares('GPUNodeGone', 'a node gets a rack label', up(leaves) + up(arrives, { rack: 'r1' })),
  t.spares(
    'GPUNodeGone',
    'the same GPUs are served at a new address',
    up(leaves) + s.gpu(gpuLeaves) + up(arrives, { instance: 'b' }) + s.gpu([s.gone(11), s.healthy], more={ instance: 'b' }),
  ),
  t.spares('GPUNodeGone', 'one of two replicas stops', up(leaves, { replica: '0' }) + up(1, { replica: '1' })),

  t.fires('11% of ticks missed', s.gpu(s.healthy { samples: 89, missed: 11 }), [t.alert('GPUSamplerMissingTicks', '11%', node)]),
  t.spares('GPUSamplerMissingTicks', '9% of ticks missed', s.gpu(s.healthy { samples: 91, missed: 9 })),
  t.silent('an interval lengthened to 100 ms', s.gpu(s.healthy { samples: 10 })),

  t.fires('a window of 15 s, scraped every 30 s', s.gpu(s.healthy) + window(15), [t.alert('GPUWindowShorterThanScrapeInterval', '15', node)]),
  t.spares('GPUWindowShorterThanScrapeInterval', 'a window as long as the interval', s.gpu(s.healthy) + window(30)),
  t.spares(
    'GPUWindowShorterThanScrapeInterval',
    'some scrapes fail',
    s.gpu([s.healthy { minutes: 20 }, s.gone(3), s.healthy]) + window(interrupted(3, 30)),
  ),

  t.silent(
    'an exporter restart',
    s.node(std.repeat([[capped { minutes: 20 }, s.gone(1), capped { restart: true }]], 4))
    + window(interrupted(1, 30))
    + s.process('gpupulse_gpus', interrupted(1, 4))
    + s.process('gpupulse_driver_up', interrupted(1, 1)),
  ),
]
