// Clock lost and busy time for each job or pod that holds a GPU.
//
// The rules take the mean of the last minute, so that they miss no scrape. That mean would charge a new job for the
// job before it. So on a GPU with a new holder, they take only the latest scrape interval.
// The rules' names end in irate because they were released with these names.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);

  // A holder is charged only if it is there now, and was also seen in an earlier scrape.
  local seenTwice(selector) = '%s and count_over_time(%s[5m]) > 1' % [selector, selector];
  local perGPU(rates) = 'max by (%s) (%s)' % [q.key, rates];

  // `owner` has the labels that name a job. `charged` is PromQL for the holders to charge, and `seen` selects all holders.
  local charges(level, owner, charged, seen) =
    local rate(name, matchers='') = q.fragment(|||
      (%(lastMinute)s) unless on (%(key)s) (%(seen)s unless on (%(key)s, %(owner)s) %(seen)s offset 60s)
      or %(latest)s
    |||, {
      lastMinute: q.rateOverLast(60, q.raw(name, matchers)),
      latest: q.latestRate(q.raw(name, matchers)),
      seen: seen,
      owner: owner,
    });
    local lost(matchers='') = rate('clock_lost_seconds_total', matchers);
    local more = {
      level: level,
      job: q.list([q.fleet, owner]),
      held: 'group by (%s, %s) (%s)' % [q.key, owner, charged],
      busy: perGPU(rate('busy_seconds_total')),
      clockKnown: perGPU(rate('sm_clock_observed_busy_seconds_total')),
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

  local processes(label) = q.raw('workload_memory_bytes', label + '!=""');
  local slurmJobs = q.format('gpu_holder:gpupulse_holder:present and on (%(key)s, slurm_job) (%(allocations)s or %(processes)s)', {
    allocations: seenTwice(q.raw('allocation_info', 'slurm_job!=""')),
    processes: seenTwice(processes('slurm_job')),
  });
  local dcgmPods = seenTwice(q.select(config.dcgmMetric, [config.dcgmSelector, config.dcgmPodLabel + '!=""']));
  local recordedPods = 'gpu_namespace_pod:gpupulse_holder:present';

  {
    slurmJobs: charges('slurm_job', 'slurm_job', charged=slurmJobs, seen='gpu_holder:gpupulse_holder:present{slurm_job!=""}'),
    podUIDs: charges('pod_uid', 'pod_uid', charged=seenTwice(processes('pod_uid')), seen=processes('pod_uid')),
    dcgmPods: [
      q.record(recordedPods, |||
        group by (%(key)s, namespace, pod) (%(pods)s)
      |||, { pods: q.copyLabels(dcgmPods, { uuid: 'UUID', namespace: config.dcgmNamespaceLabel, pod: config.dcgmPodLabel }) }),
    ] + charges('namespace_pod', 'namespace, pod', charged=recordedPods, seen=recordedPods),
  }
