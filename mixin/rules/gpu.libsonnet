// How fast each GPU's clock runs, and where its time goes.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local r = (import '../lib/rates.libsonnet')(config);
  local time = 'gpu_state:gpupulse_time_seconds:rate5m';

  [
    // Each target observes one second per second, so the sum is the number of targets that served the GPU.
    q.record('gpu:gpupulse_exporter_overlap:ratio_rate5m', |||
      clamp_min(sum by (%(key)s) (rate(%(observed)s[5m])), 1)
      * %(withPlace)s
    |||, { observed: q.raw('observed_seconds_total') }),

    r.rate('observed_seconds'),
    r.rate('busy_seconds'),
    r.rate('sm_busy_cycles'),
    r.rate('sm_clock_observed_busy_seconds'),
    r.rate('clock_lost_seconds', by='cause'),
    r.ratio('gpu:gpupulse_busy:ratio_rate5m', 'gpu:gpupulse_busy_seconds:rate5m', 'gpu:gpupulse_observed_seconds:rate5m'),
    r.ratio('gpu:gpupulse_sm_busy_clock_hertz:mean5m', 'gpu:gpupulse_sm_busy_cycles:rate5m', 'gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m'),
    q.record('fleet_cause:gpupulse_clock_lost_seconds:rate5m', |||
      sum by (%(labels)s) (gpu_cause:gpupulse_clock_lost_seconds:rate5m)
    |||, { labels: q.list([q.fleet, 'cause']) }),

    // Most states are zero at any time, and are left out.
    r.rate('time_seconds', by='state', counter=q.raw('time_seconds_total', 'state!="down"')) { expr+: '> 0\n' },
    // No exporter counts the time of an absent GPU. Such a GPU was down for all the time that no other state has.
    // For a GPU that is served, the exporter counts the time down.
    q.record(time, |||
      (
        %(absent)s - on (%(key)s) group_left () sum by (%(key)s) (%(time)s{state!="down"})
        or on (%(key)s) %(absent)s
        or on (%(key)s) max by (%(key)s) (rate(%(down)s[5m])) * %(withPlace)s
        or max by (%(slot)s) (rate(%(downWithoutUUID)s[5m])) unless on (%(node)s) gpu:gpupulse_gpu_absent:info
      ) > 0
    |||, {
      time: time,
      absent: q.onePerGPU(q.format('group by (%(gpu)s) (last_over_time(gpu:gpupulse_gpu_absent:info[6m]))')),
      down: q.raw('time_seconds_total', 'state="down"'),
      downWithoutUUID: q.raw('time_seconds_total', 'state="down", uuid=""'),
    }) { labels: { state: 'down' } },
    // This share is absent unless the GPU had some load.
    q.record('gpu:gpupulse_work_lost_to_faults:ratio_rate5m', |||
      sum without (state) (%(time)s{state="slowed_by_fault"})
      / (sum without (state) (%(time)s{state=~"working|slowed_by_fault"}) >= %(minBusyShare)s)
    |||, { time: time }),
  ]
