// What happens in an operator's month, and what must page for it.
local t = import 'cases.libsonnet';
local s = import 'series.libsonnet';

local rest(value) = s.lasting(41, value);
local starting = s.idle + s.reports('starting', 'unknown');
local driver(story, more={}) = s.process('gpupulse_driver_up', story, more);
local incidents(condition, counts, times) =
  s.gauge('gpupulse_incidents_total', s.of(0, { condition: condition }), counts)
  + s.gauge('gpupulse_incident_last_timestamp_seconds', s.of(0, { condition: condition }), times);
local firingAt(minute, name, count) = t.gives('count(ALERTS{alertname="%s", alertstate="firing"}) or vector(0)' % name, [[{}, count]], minute + 'm');

// The node is away from minute 10 on. Its driver loads 150 s after the boot.
local reboot(minutes, lastGPU=s.healthy, lastDriver=1) =
  s.process('up', [s.lasting(10, 1), s.lasting(minutes, 0), rest(1)])
  + driver([s.lasting(9.5, 1), s.lasting(0.5, lastDriver), s.gone(minutes), s.lasting(2.5, 0), rest(1)])
  + s.gpu([s.healthy { minutes: 9 }, lastGPU { minutes: 1 }, s.gone(minutes), s.down { minutes: 2.5, restart: true }, starting { minutes: 0.5 }, s.healthy]);

local broken(count, from=function(index) 10) = std.flattenArrays([
  driver([s.lasting(from(index), 1), rest(0)], { instance: 'n%d' % index })
  for index in std.range(0, count - 1)
]);
local eachDriverDown(count) = [t.alert('GPUDriverDown', labels={ instance: 'n%d' % index }) for index in std.range(0, count - 1)];

local stalled = s.healthy + s.reports('stalled', 'notice');
local heldBy(holder, name) = std.flattenArrays([
  s.gauge('gpupulse_allocation_info', s.target(name) + { gpu: std.toString(index), uuid: 'GPU-%s%d' % [name, index] } + holder, rest(1))
  for index in [0, 1]
]);
local hang(labels, text) = t.alert('GPUStalled', labels=labels) { description: text + ' See whether the job still makes progress.' };
local hungNodes = s.node([stalled, stalled]) + s.node([stalled, s.idle], 'b');

[
  t.spares('GPUDriverDown', 'a healthy reboot of 12 minutes', reboot(12) + incidents('no_answer', [s.gone(22), rest(1)], [s.gone(22), rest(1320)])),
  t.spares('GPUDown/critical', 'the GPU goes down while its node shuts down', reboot(12, lastGPU=s.down)),
  t.spares('GPUNVLinkDown', 'the links go down while their node shuts down', reboot(12, lastGPU=s.healthy + s.reports('nvlink_down'))),
  t.spares(
    'GPUDriverDown',
    'the driver is unloaded before a reboot',
    s.process('up', [s.lasting(10, 1), s.lasting(12, 0), rest(1)]) + driver([s.lasting(9, 1), s.lasting(1, 0), s.gone(12), rest(1)]),
  ),
  t.spares(
    'GPUDown/warning',
    'a driver reload',
    driver([s.lasting(10, 1), s.lasting(1, 0), rest(1)]) + s.gpu([s.healthy { minutes: 10 }, s.down { minutes: 1 }, starting { minutes: 1 }, s.healthy]),
  ),
  t.spares(
    'GPUNVLinkDown',
    'one link is down for one scrape',
    s.gpu([s.healthy { minutes: 10 }, s.healthy { minutes: 0.5 } + s.reports('nvlink_down'), s.healthy])
    + incidents('nvlink_down', [s.gone(10), rest(1)], [s.gone(10), rest(600)]),
  ),
  t.silent('a GPU that is starting', s.gpu(starting)),

  t.fires(
    'Xid 79, a crash before the next scrape, and a boot after 8 minutes',
    reboot(8) + incidents('serious_xid', [s.gone(18), rest(1)], [s.gone(18), rest(597)])
    + s.gauge('gpupulse_xid_last_timestamp_seconds', s.of(0, { xid: '79' }), [s.gone(18), rest(597)]),
    [],
    earlier=[t.alert('GPUSeriousXid', labels=s.place() { xid: '79' })],
  ) + firingAt(18, 'GPUSeriousXid', 1) + firingAt(22, 'GPUSeriousXid', 1),
  t.fires(
    'a second memory error, and a crash',
    reboot(8) + incidents('uncorrectable_ecc', [s.lasting(10, 1), s.gone(8), rest(2)], [s.lasting(10, -200000), s.gone(8), rest(597)]),
    [],
    earlier=[t.alert('GPUUncorrectableECC')],
  ) + firingAt(3, 'GPUUncorrectableECC', 0) + firingAt(19, 'GPUUncorrectableECC', 1),
  t.fires(
    'an Xid does not page again after the reboot that ends it',
    reboot(8) + incidents('serious_xid', [s.lasting(10, 1), s.gone(8), rest(1)], [s.lasting(10, 0), s.gone(8), rest(0)]),
    [],
    earlier=[t.alert('GPUSeriousXid')],
  ) + firingAt(19, 'GPUSeriousXid', 0),

  t.fires(
    'all GPUs are handed to virtual machines',
    s.process('up', 1) + driver(1) + s.process('gpupulse_state_saved', 1)
    + s.process('gpupulse_gpus', [s.lasting(10, 1), rest(0)]) + s.process('gpupulse_gpus_expected', [s.lasting(10, 1), s.gone(1)])
    + s.gpu([s.healthy { minutes: 9 }, s.down { minutes: 1 }, s.gone(1)]),
    [],
  ) + t.gives('last_over_time({__name__=~"gpu_holder_state:.+|gpu_condition:.+"}[29m])', []),
  t.fires(
    'a dead GPU is taken out, and repaired is run',
    s.process('up', 1) + driver(1) + s.process('gpupulse_gpus', [s.lasting(20, 2), rest(1)]) + s.process('gpupulse_gpus_expected', [s.lasting(20, 2), rest(1)])
    + s.node([[s.down { minutes: 20 }, s.gone(1)], s.healthy]),
    [],
    earlier=[t.alert('GPUDown/critical')],
  ) + t.gives('last_over_time(gpu_holder_state:gpupulse_time_seconds:increase1m{state="down"}[19m])', []),

  t.fires(
    'two nodes are blind, one of them in both ways',
    s.process('gpupulse_kernel_log_up', 0) + s.process('gpupulse_state_saved', 0) + s.process('gpupulse_state_saved', 0, { instance: 'b' })
    + s.process('gpupulse_kernel_log_up', 1, { instance: 'c' }),
    [t.alert('GPUMonitoringIncomplete', '2', {})],
  ),
  t.fires(
    'a node cannot tell who holds its GPUs',
    s.process('gpupulse_allocation_source_up', 0, { source: 'kubelet' }) + s.process('gpupulse_allocation_source_up', 1, { source: 'slurm' }),
    [t.alert('GPUMonitoringIncomplete', '1', {})],
  ),
  t.spares('GPUMonitoringIncomplete', 'a disk is full for five minutes', s.process('gpupulse_state_saved', [s.lasting(10, 1), s.lasting(5, 0), rest(1)])),

  t.fires(
    'a rollout breaks one node each minute',
    broken(6, function(index) 10 + index),
    eachDriverDown(6) + [t.alert('GPUManyNodesFailing', '6', { fault: 'GPUDriverDown' })],
  ) + firingAt(14, 'GPUDriverDown', 0) + firingAt(15, 'GPUManyNodesFailing', 1),
  t.spares('GPUManyNodesFailing', 'three nodes have no driver', broken(3), eachDriverDown(3)),
  t.spares('GPUManyNodesFailing', 'many nodes boot together', std.flattenArrays([
    driver([s.lasting(3, 0), rest(1)], { instance: 'n%d' % index })
    for index in std.range(0, 5)
  ])),

  t.fires(
    'a Slurm job hangs on two nodes',
    hungNodes + heldBy({ slurm_job: '4242' }, 'a') + heldBy({ slurm_job: '4242' }, 'b') + s.node([s.healthy, s.healthy], 'c') + heldBy({ slurm_job: '7' }, 'c'),
    [hang({ slurm_job: '4242' }, 'Slurm job 4242 seems to hang on 3 of its GPUs. GPU 1 of b differs from the rest of the job.')],
  ),
  t.fires(
    'two pods hang, beside another job of their namespace',
    hungNodes + heldBy({ namespace: 'team', pod: 'exp-1-master-0' }, 'a') + heldBy({ namespace: 'team', pod: 'exp-1-worker-0' }, 'b')
    + s.node([s.healthy, s.healthy], 'c') + heldBy({ namespace: 'team', pod: 'exp-2-0-x7k2p' }, 'c'),
    [hang({ namespace: 'team', pod_group: 'exp-1' }, 'team/exp-1 seems to hang on 3 of its GPUs. GPU 1 of b differs from the rest of the job.')],
  ),
  t.fires(
    'one rank hangs, and the others wait',
    s.node([stalled, s.idle]) + s.node([s.idle, s.idle], 'b') + heldBy({ slurm_job: '1' }, 'a') + heldBy({ slurm_job: '1' }, 'b'),
    [hang({ slurm_job: '1' }, 'Slurm job 1 seems to hang on 1 of its GPUs. GPU 0 of a differs from the rest of the job.')],
  ),
  t.fires('a GPU without a holder hangs', s.gpu(stalled), [hang(s.place(), 'GPU 0 of a is fully utilised, but draws little power and moves no data.')]),
  t.spares('GPUStalled', 'a job hangs for a few minutes', s.gpu([s.healthy { minutes: 10 }, stalled { minutes: 7 }, s.healthy])),
]
