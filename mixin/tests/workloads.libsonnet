local t = import 'cases.libsonnet';
local s = import 'series.libsonnet';

local hot = s.healthy + s.cause('thermal', 1, 0.5);
local thermal = { cause: 'thermal' };
local hotThenHealthy = [hot { minutes: 20 }, s.healthy];
local first = [s.lasting(20.5, 1e9), s.gone(1)];
local second = [s.gone(20.5), s.lasting(21, 1e9)];
local always = s.lasting(41, 1e9);

local workload(owner, states, index=0) =
  s.gauge('gpupulse_workload_memory_bytes', s.of(index, { command: 'python' } + owner), states);
local dcgm(labels, states) =
  s.gauge('DCGM_FI_DEV_FB_USED', { job: 'dcgm', UUID: 'GPU-a0', gpu: '5', namespace: 'monitoring', pod: 'dcgm-exporter' } + labels, states);
local pod(name) = { exported_namespace: 'team', exported_pod: name };

// Rules run once a minute.
local seconds(metric) = '60 * sum_over_time(%s[1h])' % metric;
local jobLost = 'slurm_job_cause:gpupulse_clock_lost_seconds:irate';
local synchronous = 'slurm_job:gpupulse_synchronous_clock_lost_seconds:irate';
local slowest = 'gpu_slurm_job_cause:gpupulse_slowest_clock_lost_seconds:irate';
local job(id, count, more={}) = std.flattenArrays([workload({ slurm_job: id } + more, always, index) for index in std.range(0, count - 1)]);
local capped = s.healthy + s.cause('power_cap', 1, 0.1);

[
  t.records(
    'one rank at a quarter of its clock holds up the others',
    s.node([s.healthy, s.healthy + s.cause('thermal', 0.8, 0.75) + s.cause('power_cap', 0.2, 0.75), capped, s.healthy, hot]) + job('1', 4),
  )
  + t.gives('sum by (slurm_job) (%s)' % jobLost, [[{ slurm_job: '1' }, 0.85]])
  + t.gives(synchronous, [[{ slurm_job: '1' }, 3]])
  + t.gives(slowest, [[s.place(1) + thermal { slurm_job: '1' }, 0.75]]),

  t.records('a job that loses nothing has no slowest GPU', s.node([s.healthy, s.healthy]) + job('1', 2))
  + t.gives(synchronous, [[{ slurm_job: '1' }, 0]])
  + t.gives(slowest, []),

  t.records(
    'failing clock reads do not hide the slowest GPU',
    s.node([hot { clockKnown: 0.1 }, capped]) + job('1', 2),
  )
  + t.gives(slowest, [[s.place() + thermal { slurm_job: '1' }, 0.5]])
  + t.gives('gpu_slurm_job:gpupulse_clock_lost_seconds:irate{uuid="GPU-a1"}', [[{ slurm_job: '1', uuid: 'GPU-a1' }, 0.1]])
  + t.gives('slurm_job:gpupulse_sm_clock_observed_busy_seconds:irate', [[{ slurm_job: '1' }, 1.1]]),

  local x(replica) = { cluster: 'x', replica: replica };
  local y = { cluster: 'y', uuid: 'GPU-y' };
  t.records(
    'two clusters use the same job id, and one has two replicas',
    std.flattenArrays([s.node([hot, capped], more=x(replica)) + job('1', 2, x(replica)) for replica in ['0', '1']])
    + s.gpu(capped, more=y) + job('1', 1, y),
  )
  + t.gives(synchronous, [[{ cluster: 'x', slurm_job: '1' }, 1], [{ cluster: 'y', slurm_job: '1' }, 0.1]]),

  t.records(
    'a job is not charged for the one before it',
    s.gpu(hotThenHealthy) + workload({ slurm_job: '1' }, first) + workload({ slurm_job: '2' }, second),
  )
  + t.gives(seconds(jobLost), [[thermal { slurm_job: '1' }, 600]])
  + t.gives(seconds('slurm_job:gpupulse_busy_seconds:irate'), [[{ slurm_job: '1' }, 1200], [{ slurm_job: '2' }, 1200]]),

  t.records(
    'a job is not charged for the one after it',
    s.gpu([s.healthy { minutes: 20 }, hot]) + workload({ slurm_job: '1' }, first) + workload({ slurm_job: '2' }, second),
  )
  + t.gives(seconds(jobLost), [[thermal { slurm_job: '2' }, 600]]),

  t.records(
    'a job is not charged for the scrape interval in which it arrives',
    s.gpu(hotThenHealthy) + workload({ slurm_job: '2' }, [s.gone(20), always]),
  )
  + t.gives(seconds(jobLost), []),

  // There are two scrapes for each evaluation, and only one of them has the loss.
  local inTurns(first, second) = std.flattenArrays(std.repeat([[first { minutes: 0.5 }, second { minutes: 0.5 }]], 41));
  t.records(
    'a job loses clock in one half of every minute',
    s.node([inTurns(hot, s.healthy), inTurns(s.healthy, hot)]) + workload({ slurm_job: '1' }, always) + workload({ slurm_job: '2' }, always, index=1),
  )
  + t.gives('60 * sum_over_time(%s[30m])' % jobLost, [[thermal { slurm_job: '1' }, 450], [thermal { slurm_job: '2' }, 450]]),

  t.records(
    'a job is not charged for the part of a minute before it arrives',
    s.gpu([hot { minutes: 19.5 }, s.healthy]) + workload({ slurm_job: '2' }, [s.gone(19.5), always]),
  )
  + t.gives(seconds(jobLost), []),

  t.records('the exporter restarts under a job', s.gpu([hot { minutes: 19.5 }, hot { restart: true }]) + job('1', 1))
  + t.gives(seconds(jobLost), [[thermal { slurm_job: '1' }, 1200]]),

  t.records(
    'GPUs add up; commands and targets do not',
    s.node([hot, hot]) + s.gpu(hot, more={ pod: 'new' })
    + workload({ slurm_job: '1' }, always)
    + workload({ slurm_job: '1', command: 'helper' }, always)
    + workload({ slurm_job: '1', pod: 'new' }, always)
    + workload({ slurm_job: '1' }, always, index=1),
  )
  + t.gives(jobLost, [[thermal { slurm_job: '1' }, 1]]),

  t.records(
    'pods that share a GPU are each slowed',
    s.gpu(hot) + workload({ pod_uid: 'x' }, always) + workload({ pod_uid: 'y' }, always) + workload({ command: 'Xorg' }, always),
  )
  + t.gives('pod_uid_cause:gpupulse_clock_lost_seconds:irate', [[thermal { pod_uid: 'x' }, 0.5], [thermal { pod_uid: 'y' }, 0.5]])
  + t.gives(jobLost, []),

  t.records(
    "pods by dcgm-exporter's labels",
    s.gpu(hotThenHealthy) + dcgm(pod('train'), first) + dcgm(pod('serve'), second) + dcgm({ UUID: 'GPU-a1' }, always) + s.gpu(hot, 1),
  )
  + t.gives(seconds('namespace_pod_cause:gpupulse_clock_lost_seconds:irate'), [[thermal { namespace: 'team', pod: 'train' }, 600]])
  + t.gives('namespace_pod:gpupulse_busy_seconds:irate', [[{ namespace: 'team', pod: 'serve' }, 1]]),
]
