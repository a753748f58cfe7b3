// Clock lost and busy time for each job or pod that holds a GPU.
//
// A five-minute rate would charge a job for the one before it. So these rules
// take only the latest scrape interval, and only for a holder that is there now
// and was also seen in an earlier scrape.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);

  local holding(selector) = '%s and count_over_time(%s[5m]) > 1' % [selector, selector];
  local perGPU(rates) = 'max by (%s) (%s)' % [q.key, rates];
  local busy = q.latestRate(q.raw('busy_seconds_total'));
  local clockKnown = q.latestRate(q.raw('sm_clock_observed_busy_seconds_total'));
  local lost(matchers='') = q.latestRate(q.raw('clock_lost_seconds_total', matchers));

  local charges(level, owner, holders) =
    local more = {
      level: level,
      job: q.list([q.fleet, owner]),
      held: 'group by (%s, %s) (%s)' % [q.key, owner, holders],
      busy: perGPU(busy),
      clockKnown: perGPU(clockKnown),
      lost: lost(),
    };
    local total(name, rates, filter='') = q.record(name, |||
      sum by (%(job)s) (
        %(held)s
        * on (%(key)s) group_left ()
        %(rates)s
      )%(filter)s
    |||, more { rates: rates, filter: filter });
    [
      total(level + ':gpupulse_busy_seconds:irate', more.busy),
      total(level + ':gpupulse_sm_clock_observed_busy_seconds:irate', more.clockKnown),
    ] + [
      // One join cannot match many holders with many causes, so each cause has its own rule.
      total(level + '_cause:gpupulse_clock_lost_seconds:irate', perGPU(lost('cause="%s"' % cause)), ' > 0') { labels: { cause: cause } }
      for cause in std.objectFields(import '../lib/causes.libsonnet')
    ] + [
      // A GPU whose clock reads fail part of the time must not look faster for that.
      q.record('gpu_%s:gpupulse_clock_lost_seconds:irate' % level, |||
        %(held)s
        * on (%(key)s) group_left ()
        (
          max by (%(key)s) (sum without (cause) (%(lost)s))
          * %(busy)s
          / clamp_min(%(clockKnown)s, 1e-9)
        )
      |||, more),
      // In a synchronous job, every GPU waits for the slowest.
      q.record(level + ':gpupulse_synchronous_clock_lost_seconds:irate', |||
        count by (%(job)s) (%(held)s)
        * max by (%(job)s) (gpu_%(level)s:gpupulse_clock_lost_seconds:irate)
      |||, more),
      q.record('gpu_%s_cause:gpupulse_slowest_clock_lost_seconds:irate' % level, |||
        topk by (%(job)s) (1, gpu_%(level)s:gpupulse_clock_lost_seconds:irate > 0)
        * on (%(key)s) group_left (cause) group by (%(key)s, cause) (topk by (%(key)s) (1, %(lost)s))
        * %(withPlace)s
      |||, more),
    ];

  local processes(label) = holding(q.raw('workload_memory_bytes', label + '!=""'));
  local slurmJobs = q.format('gpu_holder:gpupulse_holder:present and on (%(key)s, slurm_job) (%(allocations)s or %(processes)s)', {
    allocations: holding(q.raw('allocation_info', 'slurm_job!=""')),
    processes: processes('slurm_job'),
  });
  local pods = holding(q.select(config.dcgmMetric, [config.dcgmSelector, config.dcgmPodLabel + '!=""']));

  {
    slurmJobs: charges('slurm_job', 'slurm_job', slurmJobs),
    podUIDs: charges('pod_uid', 'pod_uid', processes('pod_uid')),
    dcgmPods: [
      q.record('gpu_namespace_pod:gpupulse_holder:present', |||
        group by (%(key)s, namespace, pod) (%(pods)s)
      |||, { pods: q.copyLabels(pods, { uuid: 'UUID', namespace: config.dcgmNamespaceLabel, pod: config.dcgmPodLabel }) }),
    ] + charges('namespace_pod', 'namespace, pod', 'gpu_namespace_pod:gpupulse_holder:present'),
  }
