local t = import 'cases.libsonnet';
local s = import 'series.libsonnet';

local always = s.lasting(41, 1);
local hot = s.healthy + s.cause('thermal', 1, 0.5);
local booked = 'gpu_holder_state:gpupulse_time_seconds:increase1m';
local minutesBy(labels, samples) = t.gives('sum by (%s) (sum_over_time(%s[1h])) / 60' % [labels, booked], samples);
local secondsNow(labels, samples) = t.gives('sum by (%s) (%s)' % [labels, booked], samples);
local allocation(holder, story=always, index=0) = s.gauge('gpupulse_allocation_info', s.of(index, holder), story);
local process(owner, index=0) = s.gauge('gpupulse_workload_memory_bytes', s.of(index, owner), always);
local pod(namespace, name='p') = { namespace: namespace, pod: name };
local ownPod = pod('monitoring', 'gpupulse');

[
  t.records('a pod holds a GPU and runs nothing', s.node([s.idle, s.idle]) + allocation(pod('notebooks'), [s.gone(10.5), always]))
  + minutesBy('namespace, state', [[{ namespace: 'notebooks', state: 'idle' }, 30], [{ state: 'idle' }, 50]])
  + t.gives('rack_holder_state:gpupulse_time_seconds:increase1m{namespace!=""}', [[{ model: 'H100', namespace: 'notebooks', state: 'idle' }, 60]])
  + t.gives('sum_over_time(fleet:gpupulse_accounted_seconds:increase1m[1h])', [[{}, 2400]]),

  t.records(
    'a job is not charged for the one before it',
    s.gpu([hot { minutes: 20 }, s.healthy]) + allocation({ slurm_job: '1' }, [s.lasting(20.5, 1), s.gone(1)]) + allocation({ slurm_job: '2' }, [s.gone(20.5), always]),
  )
  + minutesBy('slurm_job, state', [[{ slurm_job: '1', state: 'working' }, 10], [{ slurm_job: '1', state: 'slowed_by_fault' }, 10], [{ slurm_job: '2', state: 'working' }, 20]]),

  t.records(
    'pods that share a GPU share its time, and their containers count once',
    s.gpu(s.healthy) + allocation(pod('x') { container: 'one', mig_instance: '1' }) + allocation(pod('x') { container: 'two', mig_instance: '2' })
    + allocation(pod('x', 'q')) + allocation(pod('y')),
  )
  + secondsNow('namespace', [[{ namespace: 'x' }, 40], [{ namespace: 'y' }, 20]]),

  t.records(
    "the exporter's own pod holds nothing",
    s.node([s.idle, s.idle, s.idle], more=ownPod) + allocation(ownPod { exported_namespace: 'team', exported_pod: 'train' }) + allocation(ownPod { slurm_job: '1' }, index=1),
  )
  + secondsNow('namespace, pod, slurm_job', [[pod('team', 'train'), 60], [{ slurm_job: '1' }, 60], [{}, 60]]),

  t.records(
    'processes count only where there is no allocation',
    s.node(std.repeat([s.healthy], 4)) + allocation(pod('x')) + process({ pod_uid: 'named' }) + process({ pod_uid: 'named' }, 1)
    + process({ pod_uid: 'static' }, 2) + process({ command: 'Xorg' }, 3) + s.gauge('kube_pod_info', pod('y') { uid: 'named' }, always),
  )
  + secondsNow('namespace, pod_uid', [[{ namespace: 'x' }, 60], [{ namespace: 'y', pod_uid: 'named' }, 60], [{ pod_uid: 'static' }, 60], [{}, 60]]),

  // The rules run once a minute, and so always meet the pause at the same point.
  local pausing(index, waits) =
    s.counterByQuarters('gpupulse_time_seconds_total', s.of(index, { state: 'waiting' }), waits)
    + s.counterByQuarters('gpupulse_time_seconds_total', s.of(index, { state: 'working' }), [1 - wait for wait in waits])
    + std.flattenArrays([s.gauge('gpupulse_' + name, s.of(index), s.lasting(82, 1)) for name in ['gpu_info', 'gpu_up', 'observed_seconds_total']]);
  t.records('a job pauses for 15 s of every minute', pausing(0, [1, 0, 0, 0]) + pausing(1, [0, 0, 0, 1])) { interval: '15s' }
  + minutesBy('gpu, state', [[{ gpu: gpu, state: 'waiting' }, 10] for gpu in ['0', '1']] + [[{ gpu: gpu, state: 'working' }, 30] for gpu in ['0', '1']]),

  t.records('two replicas scrape one exporter', s.gpu(hot, more={ replica: '0' }) + s.gpu(hot, more={ replica: '1' }))
  + secondsNow('state', [[{ state: 'working' }, 30], [{ state: 'slowed_by_fault' }, 30]]),
  t.records('a node stays down', s.gpu([s.healthy { minutes: 10.5 }, s.gone(1)]) + s.process('up', [s.lasting(10.5, 1), s.lasting(31, 0)]))
  + minutesBy('state', [[{ state: 'working' }, 10], [{ state: 'down' }, 30]]),
  t.records(
    'a reboot leaves no minute out',
    s.gpu([s.healthy { minutes: 10.5 }, s.gone(9.5), s.healthy { restart: true }]) + s.process('up', [s.lasting(10.5, 1), s.lasting(9.5, 0), always]),
  )
  + minutesBy('state', [[{ state: 'working' }, 30], [{ state: 'down' }, 10]]),
  t.records('a node that was given back is not down', s.gpu([s.healthy { minutes: 10.5 }, s.gone(1)]) + s.process('up', [s.lasting(10.5, 1), s.gone(1)]))
  + minutesBy('state', [[{ state: 'working' }, 10]]),
  t.records('a GPU that is dead at the start is down', s.gpu(s.down, more={ uuid: '', model: '' }) + s.gpu(s.down, 1, more={ uuid: '', model: '' }))
  + secondsNow('state', [[{ state: 'down' }, 120]]),
]
