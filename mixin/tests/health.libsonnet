local t = import 'cases.libsonnet';
local s = import 'series.libsonnet';

local node = { instance: 'a' };
local down = s.down;
local after(state) = [s.healthy { minutes: 10 }, state];
local driver(value) = s.process('gpupulse_driver_up', value);
local gpus(value) = s.process('gpupulse_gpus', value);
local change(from, to) = [s.lasting(10, from), s.lasting(31, to)];
local onGPU(more) = s.of(0, more);

local target(story) = s.process('up', story);
local dies = [s.lasting(15, 1), s.lasting(26, 0)];
local until15(value) = [s.lasting(15, value), s.gone(1)];
local exporterDown = t.alert('GPUExporterDown', labels=node);

local raised(code, story) = s.gauge('gpupulse_xid_last_timestamp_seconds', onGPU({ xid: code }), story);
local serious = s.reports('serious_xid');
local xid(code) = t.alert('GPUSeriousXid', labels=s.place() { xid: code });
local firingAt(minute, name, count) = t.gives('count(ALERTS{alertname="%s", alertstate="firing"}) or vector(0)' % name, [[{}, count]], minute + 'm');

[
  t.fires('a GPU falls silent', driver(1) + s.node([after(down), s.healthy]), [t.alert('GPUDown/critical')]),
  t.fires(
    'a GPU is dead at start',
    driver(1) + s.gpu(down, more={ uuid: '', model: '' }) + s.gpu(s.healthy, 1),
    [t.alert('GPUDown/critical', labels=node { gpu: '0' })],
  ),
  t.spares('GPUDown/critical', 'down for a minute', driver(1) + s.gpu(after(down { minutes: 1 }) + [s.healthy])),
  t.spares('GPUDown/critical', 'down only for the old exporter', driver(1) + s.gpu(down, more={ pod: 'old' }) + s.gpu(s.healthy, more={ pod: 'new' })),
  t.fires(
    'a GPU keeps hanging',
    driver(1) + s.gpu(std.flattenArrays(std.repeat([[down { minutes: 1 }, down { minutes: 1, up: 1 }]], 21))),
    [t.alert('GPUDown/warning')],
  ),
  t.spares('GPUDown/warning', 'a GPU was down once', driver(1) + s.gpu(after(down { minutes: 1 }) + [s.healthy])),
  t.fires(
    'a GPU is down, and then the driver too',
    driver([s.lasting(15, 1), s.lasting(26, 0)]) + s.gpu(down),
    [t.alert('GPUDown/critical'), t.alert('GPUDriverDown', labels=node)],
  ) + t.neverResolves('GPUDown', 3),
  t.fires(
    'a GPU is down, and then its node',
    target(dies) + driver(until15(1)) + s.gpu([down { minutes: 15 }, s.gone(1)]),
    [t.alert('GPUDown/critical'), exporterDown],
  ) + t.neverResolves('GPUDown', 3),

  t.fires('eight GPUs, then seven', driver(1) + gpus(change(8, 7)), [t.alert('GPUMissing', '1', node)]) + firingAt(11, 'GPUMissing', 1),
  t.fires(
    'two GPUs are missing, and then the exporter dies',
    target(dies) + driver(until15(1)) + gpus(until15(6)) + s.process('gpupulse_gpus_expected', until15(8)),
    [t.alert('GPUMissing', '2', node), exporterDown],
  ) + t.neverResolves('GPUMissing', 2),
  t.fires(
    'seven GPUs after a reboot into a new pod',
    driver(1)
    + s.process('gpupulse_gpus', [s.lasting(10, 8), s.gone(1)], { pod: 'old' })
    + s.process('gpupulse_gpus', [s.gone(20), s.lasting(21, 7)], { pod: 'new' }),
    [t.alert('GPUMissing', '1', node)],
  ),
  t.spares('GPUMissing', 'a GPU is added', driver(1) + gpus(change(7, 8))),
  t.spares('GPUMissing', 'GPUs that are slow to attach', driver(1) + gpus([s.lasting(10, 8), s.lasting(1, 2), s.lasting(30, 8)])),

  t.fires(
    'the driver goes, and takes the blame for its GPUs',
    driver(change(1, 0)) + gpus(change(8, 0)) + s.gpu(after(down)),
    [t.alert('GPUDriverDown', labels=node)],
  ),
  t.spares('GPUDriverDown', 'a driver that loads late', driver([s.lasting(4, 0), s.lasting(37, 1)])),

  t.fires(
    'the driver is down, and then the exporter',
    target(dies) + driver(until15(0)),
    [t.alert('GPUDriverDown', labels=node), exporterDown],
  ) + t.neverResolves('GPUDriverDown', 5),

  t.fires(
    'the codes of the latest fault label the alert',
    s.gpu(s.healthy + serious) + std.flattenArrays([raised(code[0], s.lasting(41, code[1])) for code in [['48', 0], ['95', -2], ['79', -900], ['31', 5]]]),
    [xid('48'), xid('95')],
  ),
  t.fires(
    'an Xid on a node that then leaves discovery',
    s.gpu([s.healthy { minutes: 15 } + serious, s.gone(1)]) + target(until15(1)) + raised('79', until15(0)),
    [xid('79'), t.alert('GPUNodeGone', labels=node)],
  ) + t.neverResolves('GPUSeriousXid', 1),
  t.fires(
    'after Xid 79 and a reboot, nothing hides a new outage',
    driver(1) + target([s.lasting(10, 1), s.lasting(4, 0), s.lasting(27, 1)]) + raised('79', s.lasting(41, 0))
    + s.gpu([down { minutes: 10 } + serious, s.gone(4), s.healthy { minutes: 6, restart: true }, down]),
    [t.alert('GPUDown/critical')],
    earlier=[xid('79')],
  ) + firingAt(13, 'GPUSeriousXid', 1) + firingAt(14, 'GPUSeriousXid', 0),
  t.fires(
    'a card with an Xid is replaced',
    driver(1) + target(1) + raised('79', until15(0)) + s.gpu([s.healthy { minutes: 15 } + serious, s.gone(1)], more={ pci_bus_id: '18' })
    + s.gpu([s.gone(20), s.healthy], more={ uuid: 'GPU-new', pci_bus_id: '18' }),
    [],
    earlier=[xid('79')],
  ),
  local ecc = s.healthy + s.reports('uncorrectable_ecc');
  t.fires('new ECC errors after a reset', s.gpu([ecc { minutes: 10 }, s.healthy { minutes: 2 }, ecc]), [t.alert('GPUUncorrectableECC')])
  + firingAt(10, 'GPUUncorrectableECC', 0),
]
