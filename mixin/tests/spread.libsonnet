local t = import 'cases.libsonnet';
local s = import 'series.libsonnet';

local capped(loss) = s.healthy + s.cause('power_cap', 1, loss);
local hot = s.healthy + s.cause('thermal', 0.1, 0.25, 1) + s.reports('thermal');
local braked = s.idle + s.cause('power_brake', 1, 0.75) + s.reports('power_brake');
local each(count, alert, figure, labels, node='a') = [t.alert(alert, figure, s.place(index, node) + labels) for index in std.range(0, count - 1)];
local eachHot(count, node='a', labels={}) = each(count, 'GPUThermalThrottling/warning', '2.5%', labels { cause: 'thermal' }, node);
local brakeAlerts(index) = [t.alert('GPUHardwareSlowdown/' + severity, null, s.place(index) { cause: 'power_brake' }) for severity in ['warning', 'critical']];
local hotNode(count, node, labels) = s.node(std.repeat([hot], count), node, labels);
local r1 = { rack: 'r1' };
local r2 = { rack: 'r2' };

local thermal = { cause: 'thermal' };
local severe = s.healthy + s.cause('thermal', 1, 0.5) + s.reports('thermal');
local rack(states) = s.node([states, states], 'a', r1) + s.node([states, states], 'b', r1);
local inRack(alert, labels) = each(2, alert, null, r1 + labels, 'a') + each(2, alert, null, r1 + labels, 'b');
local firing(matchers) = 'group(ALERTS{alertstate="firing", %s})' % matchers;
// In no evaluation does a critical alert fire without the one that inhibits all others.
local alwaysInhibited = t.gives(
  'count_over_time((%s unless %s)[40m:1m])' % [firing('severity="critical"'), firing('alertname="GPURackThrottlingSevere"')],
  [],
);

[
  t.fires('three hot GPUs in a node', hotNode(3, 'a', {}), eachHot(3) + [t.alert('GPUNodeThrottling', '3', { instance: 'a', cause: 'thermal' })]),
  t.fires(
    'three idle GPUs braked in a node',
    s.node([braked, braked, braked]),
    brakeAlerts(0) + brakeAlerts(1) + brakeAlerts(2)
    + [t.alert('GPUNodeThrottling', '3', { instance: 'a', cause: 'power_brake' })],
  ),
  t.spares(
    'GPUNodeThrottling',
    'two hot GPUs and a braked one',
    s.node([hot, hot, braked]),
    eachHot(2) + brakeAlerts(2),
  ),
  t.silent('a whole node at its power cap', s.node(std.repeat([capped(0.25)], 4), more=r1)),

  t.fires(
    'four hot GPUs in two nodes of a rack',
    hotNode(2, 'a', r1) + hotNode(2, 'b', r1),
    eachHot(2, 'a', r1) + eachHot(2, 'b', r1) + [t.alert('GPURackThrottling', '4', r1 { cause: 'thermal' })],
  ),
  t.spares('GPURackThrottling', 'three hot GPUs in a rack', hotNode(2, 'a', r1) + hotNode(1, 'b', r1), eachHot(2, 'a', r1) + eachHot(1, 'b', r1)),
  t.spares('GPURackThrottling', 'in two racks', hotNode(2, 'a', r1) + hotNode(2, 'b', r2), eachHot(2, 'a', r1) + eachHot(2, 'b', r2)),
  t.spares('GPURackThrottling', 'in no rack', hotNode(2, 'a', {}) + hotNode(2, 'b', {}), eachHot(2, 'a') + eachHot(2, 'b')),
  t.spares(
    'GPURackThrottling',
    'all in one node',
    hotNode(4, 'a', r1),
    eachHot(4, 'a', r1) + [t.alert('GPUNodeThrottling', '4', r1 { instance: 'a', cause: 'thermal' })],
  ),
  t.spares(
    'GPUNodeThrottling',
    'two clusters have a node of the same name',
    hotNode(2, 'a', { cluster: 'x' }) + s.gpu(hot, more={ cluster: 'y', uuid: 'GPU-y' }),
    eachHot(2, 'a', { cluster: 'x' }) + eachHot(1, 'a', { cluster: 'y', uuid: 'GPU-y' }),
  ),
  t.spares(
    'GPURackThrottling',
    'two replicas scrape each GPU',
    std.flattenArrays([hotNode(1, node, r1 { replica: replica }) for node in ['a', 'b'] for replica in ['0', '1']]),
    eachHot(1, 'a', r1) + eachHot(1, 'b', r1),
  ),

  t.fires(
    'two nodes of a rack overheat and recover',
    rack([s.healthy { minutes: 6 }, severe { minutes: 15 }, s.healthy { minutes: 20 }]),
    [],
    earlier=inRack('GPUThermalThrottling/warning', thermal) + inRack('GPUThermalThrottling/critical', thermal)
            + [t.alert(name, labels=r1 + thermal) for name in ['GPURackThrottling', 'GPURackThrottlingSevere']],
  ) + alwaysInhibited,
  t.fires(
    'a power brake holds a rack for two minutes',
    rack([s.idle { minutes: 10 }, braked { minutes: 2 }, s.idle { minutes: 5 } + s.reports('power_brake'), s.idle]),
    [],
    earlier=inRack('GPUHardwareSlowdown/warning', { cause: 'power_brake' }) + inRack('GPUHardwareSlowdown/critical', { cause: 'power_brake' })
            + [t.alert('GPURackThrottlingSevere', labels=r1 { cause: 'power_brake' })],
  ) + alwaysInhibited,
  t.fires(
    'a power brake stays on in a rack',
    rack(braked),
    inRack('GPUHardwareSlowdown/warning', { cause: 'power_brake' }) + inRack('GPUHardwareSlowdown/critical', { cause: 'power_brake' })
    + [t.alert(name, '4', r1 { cause: 'power_brake' }) for name in ['GPURackThrottling', 'GPURackThrottlingSevere']],
  ),
  t.spares('GPURackThrottlingSevere', 'one hot minute in a rack', rack([s.healthy { minutes: 10 }, severe { minutes: 1 }, s.healthy])),
]
