// The time account as sums, which `fleet` and the fleet dashboard both read. Each evaluation books the minute before
// it. So sum_over_time gives the seconds of any range, from only one sample for each minute.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local states = import '../lib/states.libsonnet';
  local booked = 'gpu_holder_state:gpupulse_time_seconds:increase1m';

  // An exporter counts time only while it runs. Each state is divided by the sum of all states, so that neither
  // a second target nor a restart changes the result. GPUs that are absent or have no UUID are down.
  local shares = q.record('gpu_state:gpupulse_time:ratio1m', |||
    sum by (%(key)s, state) (%(rates)s) / on (%(key)s) group_left () sum by (%(key)s) (%(rates)s) * %(withPlace)s
    or on (%(key)s) label_replace(%(absent)s, "state", "down", "", "")
    or label_replace(group by (%(slot)s) (%(withoutUUID)s), "state", "down", "", "") unless on (%(node)s) gpu:gpupulse_gpu_absent:info
  |||, {
    rates: '(%s) > 0' % q.rateOverLast(config.accountSeconds, q.raw('time_seconds_total', 'uuid!=""')),
    // A GPU that has just come back has no rate yet, so it counts as absent once more.
    absent: q.onePerGPU(q.fragment(|||
      group by (%(gpu)s) (
        gpu:gpupulse_gpu_absent:info
        or last_over_time(gpu:gpupulse_gpu_absent:info[90s]) and on (%(key)s) %(up)s
      )
    |||, { up: q.raw('gpu_up') })),
    withoutUUID: q.raw('gpu_up', 'uuid=""'),
  });

  // One join cannot match many holders with many states, so each state has its own rule.
  // Holders that share a GPU share its time. Time that nobody holds has no holder's labels.
  local book(state) = q.record(booked, |||
    %(accountSeconds)s * (
      group by (%(key)s, %(holder)s) (gpu_holder:gpupulse_holder:present)
      / on (%(key)s) group_left () count by (%(key)s) (group by (%(key)s, %(holder)s) (gpu_holder:gpupulse_holder:present))
      * on (%(key)s) group_left (%(place)s) %(uniqueShare)s
      or on (%(key)s) %(share)s
    )
  |||, {
    share: 'gpu_state:gpupulse_time:ratio1m{state="%s"}' % state.name,
    uniqueShare: q.onePerGPU(self.share),
  }) { labels: { state: state.name } };

  [shares] + std.map(book, states) + [
    q.record('rack_holder_state:gpupulse_time_seconds:increase1m', |||
      sum by (%(labels)s) (%(booked)s)
    |||, { booked: booked, labels: q.list([q.rack, 'model, namespace, slurm_job, state']) }),
    q.record('fleet:gpupulse_accounted_seconds:increase1m', |||
      %(accountSeconds)s * group by (%(fleet)s) (gpu_state:gpupulse_time:ratio1m)
    |||),
  ]
